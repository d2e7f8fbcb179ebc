"""A search as one Ray Tune experiment."""

from collections.abc import Callable
from typing import Any

from ray import tune

from perspray.distributed.callbacks import tracking_callbacks
from perspray.distributed.ray_internals import HEAD_NODE
from perspray.distributed.scheduler import RaceScheduler
from perspray.distributed.searcher import EverySystem
from perspray.distributed.trial import TrialSteps
from perspray.study.search import Search


def run_on_tune(search: Search, broker: Any, workers: int, storage: str, raise_fault: Callable[[], None]) -> None:
    """Returns once every trial has ended, unless `raise_fault` raises. Tune writes its files into `storage`."""
    plan = search.plan
    body = tune.with_parameters(TrialSteps, broker=broker, systems=plan.raced, scorer=plan.validation_scorer)
    with tracking_callbacks(search) as callbacks:
        tune.Tuner(
            # Trials are scored where the broker is, and on no spot instance.
            tune.with_resources(body, {HEAD_NODE: 0.001}),
            tune_config=tune.TuneConfig(
                search_alg=EverySystem(search, workers),
                scheduler=RaceScheduler(search, broker, raise_fault),
                num_samples=-1,
                reuse_actors=True,
                # Tune stores a pickle of these with every trial, so they must hold on to nothing.
                trial_name_creator=lambda trial: trial.config["name"],
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name="search",
                storage_path=storage,
                verbose=0,
                # In a notebook, the reporter that Tune would choose erases all that the cell has printed.
                progress_reporter=tune.CLIReporter(),
                callbacks=callbacks,
                failure_config=tune.FailureConfig(max_failures=2),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
