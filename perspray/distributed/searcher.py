"""One system's Optuna study, whose trials do not depend on what finishes first."""

from dataclasses import asdict
from itertools import count

import optuna
from ray.tune.search.optuna import OptunaSearch

from perspray.study.space import Setting, Space

_MOST_REPEATS = 24


class SystemSearch:
    """Trials come in rounds of `parallel`. A round is proposed once the last is over, from its scores in order.

    So the same scores always give the same trials, and a sweep resumes by replaying itself on stored fine-tunes.
    """

    def __init__(self, space: Space, trials: int, parallel: int, sign: int) -> None:
        self._space, self._left, self._parallel = space, trials, parallel
        self._every = space.every_setting()
        self._names = count()
        self._proposed: list[tuple[str | None, Setting]] = []
        self._scores: dict[int, float | None] = {}
        self._handed = self._told = 0
        first = space.spread(min(parallel, trials))
        values = asdict(space)
        self._optuna = OptunaSearch(
            {name: optuna.distributions.IntDistribution(0, len(each) - 1) for name, each in values.items()},
            metric="score",
            mode="max" if sign > 0 else "min",
            points_to_evaluate=[{name: values[name].index(x) for name, x in asdict(s).items()} for s in first],
            sampler=optuna.samplers.TPESampler(seed=0, n_startup_trials=min(2, len(first)), constant_liar=True),
        )
        if len(self._every) <= trials:
            # There is nothing to learn before trying all.
            self._proposed = [(None, each) for each in dict.fromkeys(first + self._every)]
            self._left = 0

    @property
    def exhausted(self) -> bool:
        return not self._left and self._handed == len(self._proposed)

    @property
    def finished(self) -> bool:
        return self.exhausted and len(self._scores) == len(self._proposed)

    @property
    def handed(self) -> int:
        return self._handed

    def ask(self) -> tuple[int, Setting] | None:
        """The next trial's number and setting, or None until more is known."""
        if self._left and len(self._scores) == len(self._proposed):
            self._next_round()
        if self._handed == len(self._proposed):
            return None
        self._handed += 1
        return self._handed - 1, self._proposed[self._handed - 1][1]

    def tell(self, number: int, score: float | None) -> None:
        self._scores[number] = score

    def _next_round(self) -> None:
        for number in range(self._told, len(self._proposed)):
            name, score = self._proposed[number][0], self._scores[number]
            if name is not None:
                self._optuna.on_trial_complete(name, None if score is None else {"score": score}, error=score is None)
        self._told = len(self._proposed)
        for _ in range(min(self._parallel, self._left)):
            self._proposed.append(self._untried())
            self._left -= 1

    def _untried(self) -> tuple[str | None, Setting]:
        """Optuna's next new setting; if it only repeats itself, the untried one nearest to what it wants."""
        tried, values = {setting for _, setting in self._proposed}, asdict(self._space)
        for _ in range(_MOST_REPEATS):
            name = str(next(self._names))
            wanted = self._optuna.suggest(name)
            setting = Setting(**{key: values[key][index] for key, index in wanted.items()})
            if setting not in tried:
                return name, setting
            self._optuna.on_trial_complete(name, error=True)

        def distance(setting: Setting) -> int:
            return sum(abs(values[key].index(value) - wanted[key]) for key, value in asdict(setting).items())

        return None, min((each for each in self._every if each not in tried), key=distance)
