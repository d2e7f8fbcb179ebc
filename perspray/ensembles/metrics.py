"""Scores. Each is computed for many weightings of the items at once, which makes a bootstrap one product."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from perspray.corpus.corpus import NOBODY
from perspray.ensembles.bootstrap import resamples
from perspray.ensembles.rules import RULES, Predictions
from perspray.ensembles.split_labels import SplitLabels, Views, likeliest
from perspray.perspectives.majority import NO_LABEL
from perspray.settings import PANEL

OF_ANNOTATORS = ("annotator_cross_entropy", "annotator_error", "annotator_distance")
LOWER_IS_BETTER = {"cross_entropy", "manhattan", "wasserstein", *OF_ANNOTATORS}
FOR_RATINGS = ("wasserstein", "annotator_distance")
_BY_CLASS = ("precision", "recall", "f1")
_OF_RANKING = ("average_precision", "recall_at_precision", "precision_at_recall")
NEED_POSITIVES = (*_BY_CLASS, *_OF_RANKING)
_SMALLEST_PROBABILITY = 1e-12


def is_of_labels(metric: str) -> bool:
    """Whether the metric reads the predicted labels, and not the probabilities."""
    return metric.removeprefix("macro_") in (*_BY_CLASS, "accuracy")


@dataclass(frozen=True)
class Goal:
    """The search's metric, and the levels that `recall_at_precision` and `precision_at_recall` hold."""

    metric: str
    precision: float = 0.9
    recall: float = 0.9

    def may_choose(self, rule: str) -> bool:
        """Whether the rule can be shipped. `panel` needs to know who judged.

        The papers' rules have no threshold, so a metric that is blind to labels could ship one that never fires.
        """
        if rule in RULES:
            return is_of_labels(self.metric)
        return rule != PANEL

    @property
    def sign(self) -> int:
        return -1 if self.metric in LOWER_IS_BETTER else 1


@dataclass(frozen=True)
class Scorer:
    """Predictions against one split's labels. Tied items count only in the scores of shares and of annotators.

    `of_each_label` [labels, classes] are the probabilities for each annotator. Without them, an annotator gets the
    plain mean of their `views`, or else the `predictions`.
    """

    predictions: Predictions
    observed: SplitLabels
    goal: Goal
    views: Views | None = None
    of_each_label: np.ndarray | None = None

    def every_score(self) -> dict[str, float | None]:
        """All that apply, and for each class its `precision_<class>`, `recall_<class>` and `f1_<class>`.

        One that is undefined is None.
        """
        ones, classes = np.ones((1, self.observed.items)), self.observed.classes
        scores = {name: self.where_defined(name, ones)[0] for name in self._names()}
        for name, values in defined_by_class(self.predictions.labels, self.observed.gold, len(classes)).items():
            scores[name] = values[classes.positive]
            scores |= {f"{name}_{each}": value for each, value in zip(classes.names, values, strict=True)}
        return {name: None if np.isnan(value) else float(value) for name, value in scores.items()}

    def scores_of_labels(self) -> dict[str, float | None]:
        """Those of `every_score` that a threshold changes."""
        by_class = {f"{name}_{each}" for name in _BY_CLASS for each in self.observed.classes.names}
        return {name: value for name, value in self.every_score().items() if is_of_labels(name) or name in by_class}

    def headlines(self) -> dict[str, np.ndarray]:
        """The search's metric, macro-F1 and cross-entropy under `resamples`: NaN in those that cannot be scored."""
        names = dict.fromkeys([self.goal.metric, "macro_f1", "cross_entropy"])
        return {
            name: self.where_defined(name, resamples(self.observed.items)) for name in names if name in self._names()
        }

    def score(self, metric: str, weights: np.ndarray) -> np.ndarray:
        """`weights` [weightings, items] to [weightings]. To choose by, undefined is 0."""
        observed, (labels, probabilities) = self.observed, self.predictions
        positive = observed.classes.positive
        if metric in _OF_RANKING:
            return self._of_ranking(metric, weights)
        if metric in _BY_CLASS:
            return _by_class(labels, observed.gold, len(observed.classes), weights)[metric][:, positive]
        if metric.startswith("macro_"):
            return _macro(metric.removeprefix("macro_"), labels, observed.gold, len(observed.classes), weights)
        if metric == "perspective_f1":
            return self._perspective_f1(weights)
        if metric == "accuracy":
            return _ratio(weights @ (labels == observed.gold), weights @ (observed.gold != NO_LABEL))
        match metric:
            case "cross_entropy":
                by_item = -(observed.shares * np.log(np.maximum(probabilities, _SMALLEST_PROBABILITY))).sum(1)
            case "manhattan":
                by_item = np.abs(probabilities - observed.shares).sum(1)
            case "wasserstein":
                by_item = np.abs((probabilities - observed.shares).cumsum(1)).sum(1)
            case "annotator_cross_entropy":
                of_given = self.annotator_probabilities[np.arange(len(observed.labels)), observed.labels.value]
                losses = -np.log(np.maximum(of_given, _SMALLEST_PROBABILITY))
                by_item = np.bincount(observed.labels.item, losses, observed.items) / observed.votes.sum(1)
            case "annotator_error" | "annotator_distance":
                misses = np.abs(self.annotator_labels - observed.labels.value)
                misses = misses > 0 if metric == "annotator_error" else misses
                by_item = np.bincount(observed.labels.item, misses, observed.items) / observed.votes.sum(1)
            case _:
                raise ValueError(f"no metric is named {metric}")
        return weights @ by_item / weights.sum(1)

    @cached_property
    def annotator_probabilities(self) -> np.ndarray:
        if self.of_each_label is not None:
            return self.of_each_label
        return (self.views or Views(np.empty(0), [])).of_each_label(self.observed, self.predictions.probabilities)

    @cached_property
    def annotator_labels(self) -> np.ndarray:
        return likeliest(self.annotator_probabilities, self.observed.classes)

    def where_defined(self, metric: str, weights: np.ndarray) -> np.ndarray:
        """As `score`, but NaN under a weighting that has no item to take that score on."""
        observed = self.observed
        if metric in NEED_POSITIVES:
            needed = observed.gold == observed.classes.positive
        elif metric == "accuracy" or metric.startswith("macro_"):
            needed = observed.gold != NO_LABEL
        elif metric == "perspective_f1" and self.views:
            needed = np.any([observed.gold_of(each) != NO_LABEL for each in self.views.annotators], 0)
        else:
            return self.score(metric, weights)
        return np.where(weights @ needed > 0, self.score(metric, weights), np.nan)

    def _names(self) -> list[str]:
        names = [f"macro_{name}" for name in reversed(_BY_CLASS)] + ["accuracy", *_BY_CLASS, *_OF_RANKING]
        names += [
            "cross_entropy",
            "manhattan",
            "annotator_cross_entropy",
            "annotator_error",
            *FOR_RATINGS * self.observed.classes.ordinal,
        ]
        names += ["perspective_f1"] * (self.views is not None)
        if (self.observed.labels.annotator == NOBODY).all():
            names = [name for name in names if not name.startswith(("annotator", "perspective"))]
        return names

    def _perspective_f1(self, weights: np.ndarray) -> np.ndarray:
        assert self.views is not None
        classes, scores = self.observed.classes, []
        for probabilities, annotators in zip(self.views.probabilities, self.views.annotators, strict=True):
            if ((own := self.observed.gold_of(annotators)) != NO_LABEL).any():
                scores.append(_macro("f1", likeliest(probabilities, classes), own, len(classes), weights))
        return np.mean(scores, 0) if scores else np.zeros(len(weights))

    def _of_ranking(self, metric: str, weights: np.ndarray) -> np.ndarray:
        positive = self.observed.classes.positive
        _, precision, recall = curve(self.predictions.probabilities[:, positive], self.observed.gold, positive, weights)
        if metric == "average_precision":
            return (np.diff(recall, prepend=0) * precision).sum(1)
        if metric == "recall_at_precision":
            return (recall * (precision >= self.goal.precision)).max(1, initial=0)
        return (precision * (recall >= self.goal.recall)).max(1, initial=0)


def _by_class(labels: np.ndarray, gold: np.ndarray, classes: int, weights: np.ndarray) -> dict[str, np.ndarray]:
    """Precision, recall and F1, each [weightings, classes]; 0 where there is nothing to divide by."""
    return _rates(*_counts(labels, gold, classes, weights))


def defined_by_class(labels: np.ndarray, gold: np.ndarray, classes: int) -> dict[str, np.ndarray]:
    """Precision, recall and F1, each [classes]. NaN for a class that no item has; precision too if none is said."""
    hits, said, true = (each[0] for each in _counts(labels, gold, classes, np.ones((1, len(gold)))))
    rates = {name: np.where(true > 0, values, np.nan) for name, values in _rates(hits, said, true).items()}
    return rates | {"precision": np.where(said > 0, rates["precision"], np.nan)}


def _rates(hits: np.ndarray, said: np.ndarray, true: np.ndarray) -> dict[str, np.ndarray]:
    return {"precision": _ratio(hits, said), "recall": _ratio(hits, true), "f1": _ratio(2 * hits, said + true)}


def curve(
    scores: np.ndarray, gold: np.ndarray, positive: int, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Thresholds [cuts], falling, and the precision and recall [weightings, cuts] of `scores >= threshold`."""
    order = np.flatnonzero(gold != NO_LABEL)
    order = order[np.argsort(-scores[order], kind="stable")]
    ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    weights = weights[:, order]
    hits, said = (weights * (gold[order] == positive)).cumsum(1)[:, ends], weights.cumsum(1)[:, ends]
    return scores[order][ends], _ratio(hits, said), _ratio(hits, hits[:, -1:])


def _macro(name: str, labels: np.ndarray, gold: np.ndarray, classes: int, weights: np.ndarray) -> np.ndarray:
    """The mean over the classes that occur or are predicted, as in scikit-learn."""
    hits, said, true = _counts(labels, gold, classes, weights)
    return _ratio(_rates(hits, said, true)[name].sum(1), (said + true > 0).sum(1))


def _counts(labels: np.ndarray, gold: np.ndarray, classes: int, weights: np.ndarray) -> list[np.ndarray]:
    true = np.arange(classes)[:, None] == gold
    said = (np.arange(classes)[:, None] == labels) & (gold != NO_LABEL)
    return np.split(weights @ np.vstack([said & true, said, true], dtype=weights.dtype).T, 3, axis=1)


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.zeros(np.broadcast_shapes(above.shape, below.shape)), where=below > 0)
