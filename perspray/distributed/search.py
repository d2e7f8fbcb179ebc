"""Running every system's search on Ray Tune."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from ray import tune

from perspray.distributed.searcher import StudySearcher, SystemSearch
from perspray.distributed.trial import run_trial
from perspray.runs.store import Store
from perspray.study.plan import Plan
from perspray.study.trial import Trial, best_trial

_MOST_TRIALS_AT_ONCE = 64
# Where the broker is, and no spot instance.
_ON_THE_HEAD = {"node:__internal_head__": 0.001}


class Search:
    """Holds the trials, and as they end drops the weights that can no longer be shipped."""

    def __init__(self, plan: Plan, store: Store, on_trial: Callable[[Trial], None]) -> None:
        self.trials: list[Trial] = []
        self._plan, self._store, self._on_trial = plan, store, on_trial
        self._running: dict[tuple[int, int], Trial] = {}
        self._started = time.monotonic()
        # A replay passes through early leaders, and must not drop the weights of the one that it will end on.
        self._inherited = store.keys_with_weights()

    def run(self, broker: Any, workers: int, storage: str, stopped: Callable[[], bool]) -> None:
        plan, settings = self._plan, self._plan.experiment.search
        searches = [
            SystemSearch(each.space, settings.trials, settings.parallel, plan.goal.sign) for each in plan.systems
        ]
        body = tune.with_parameters(run_trial, broker=broker, systems=plan.systems, judge=plan.judge)
        fewest = min(len(tasks) for system in plan.systems for tasks in system.tasks[0].values())
        names = [f"{system.encoder.rpartition('/')[2]}-{system.grouping}" for system in plan.systems]
        tune.Tuner(
            tune.with_resources(body, _ON_THE_HEAD),
            tune_config=tune.TuneConfig(
                search_alg=StudySearcher(searches, self._start, self._end, stopped),
                num_samples=sum(map(plan.trials, plan.systems)),
                # One more than fills the workers, so that none waits while a trial is scored.
                max_concurrent_trials=min(_MOST_TRIALS_AT_ONCE, math.ceil(workers / fewest) + 1),
                reuse_actors=True,
                trial_name_creator=lambda trial: f"{names[trial.config['system']]}-{trial.config['number'] + 1}",
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name="search", storage_path=storage, verbose=0, failure_config=tune.FailureConfig(max_failures=2)
            ),
        ).fit()

    def best(self, system: int) -> Trial | None:
        finished = [trial for trial in self.trials if trial.system == system and not trial.error]
        return best_trial(finished, self._plan.goal) if finished else None

    def _start(self, trial: Trial) -> None:
        self._running[trial.system, trial.number] = trial

    def _end(self, trial: Trial) -> None:
        del self._running[trial.system, trial.number]
        trial = replace(trial, finished=time.monotonic() - self._started)
        self.trials.append(trial)
        # A later trial can make the best of any cluster count its system's best.
        rivals = defaultdict(list)
        for each in (each for each in self.trials if not each.error):
            rivals[each.system, each.setting.clusters].append(each)
        leaders = [best_trial(group, self._plan.goal) for group in rivals.values()]
        wanted = self._keys([*leaders, *self._running.values()]) | self._inherited
        self._store.drop_weights(self._keys(each for each in self.trials if each.system == trial.system) - wanted)
        self._on_trial(trial)

    def _keys(self, trials: Iterable[Trial]) -> set[str]:
        return {order.key for each in trials for order in self._plan.systems[each.system].orders(each.setting, 0)}
