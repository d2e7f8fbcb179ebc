"""Judging one setting of a system on validation."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from perspray.ensembles.bootstrap import choose, resamples
from perspray.ensembles.ensemble import Ensemble, fit_mean
from perspray.ensembles.metrics import Goal, Scorer
from perspray.ensembles.rules import RULES
from perspray.ensembles.truth import Truth, Views
from perspray.study.space import Setting
from perspray.study.system import Member, System
from perspray.training.probabilities import softmax

Logits = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Trial:
    """`scores` are those of its best rule, under `resamples`. A failed trial has an `error` instead."""

    system: int
    number: int
    setting: Setting
    rule: str | None = None
    scores: np.ndarray = field(default_factory=lambda: np.full(1, np.nan))
    error: str | None = None
    finished: float = 0.0

    @property
    def score(self) -> float:
        return float(self.scores[0])


@dataclass(frozen=True)
class Judge:
    """The validation labels, where their items stand among the logits, and the metric."""

    truth: Truth
    places: np.ndarray
    goal: Goal

    def ensembles(
        self, members: Sequence[Member], logits: Logits, rules: Iterable[str] = RULES
    ) -> list[tuple[Ensemble, Scorer]]:
        """`mean` and the papers' `rules` on these members. What was fitted on validation is scored cross-fitted."""
        views = views_of(members, logits, self.places)
        fitted = [fit_mean("mean", views.probabilities, self.truth, self.goal)]
        fitted += [(each, each.predict(views.probabilities, self.truth.classes)) for each in map(Ensemble, rules)]
        return [(ensemble, Scorer(verdict, self.truth, self.goal, views)) for ensemble, verdict in fitted]

    def judge(self, trial: Trial, system: System, logits: Logits) -> Trial:
        """The trial with its best rule and, where one fine-tune serves every cluster count, its best count."""
        counts = list(system.draws[0]) if trial.setting.clusters is None else [trial.setting.clusters]
        rules, candidates = list(filter(self.goal.may_choose, RULES)), []
        for count in counts:
            setting = replace(trial.setting, clusters=count)
            for ensemble, scorer in self.ensembles(system.members(setting, 0), logits, rules):
                scores = scorer.score(self.goal.metric, resamples(self.truth.items))
                candidates.append(replace(trial, setting=setting, rule=ensemble.rule, scores=scores))
        return best_trial(candidates, self.goal)


def best_trial(trials: Sequence[Trial], goal: Goal) -> Trial:
    """The best on validation, with more clusters taken only where they gain over two standard errors."""
    trials = sorted(trials, key=lambda trial: trial.number)
    counts = [each.setting.clusters or 0 for each in trials]
    return trials[choose([each.scores for each in trials], counts, goal.sign, errors=2)]


def views_of(members: Sequence[Member], logits: Logits, places: np.ndarray) -> Views:
    probabilities = softmax(np.stack([logits[member.key][places, member.head] for member in members]))
    return Views(probabilities, [member.perspective.annotators for member in members])
