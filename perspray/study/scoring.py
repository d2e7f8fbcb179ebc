"""The tables of scores, made once the winner is settled. Nothing else reads the test labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from perspray.corpus.corpus import Corpus
from perspray.ensembles.bootstrap import interval, interval_or_none, with_seed_noise
from perspray.ensembles.metrics import Scorer, defined_by_class
from perspray.ensembles.rules import Predictions, best_class
from perspray.ensembles.split_labels import SplitLabels, Views
from perspray.perspectives.majority import NO_LABEL
from perspray.perspectives.perspective import with_grouping
from perspray.settings import CONTROLS, PANEL
from perspray.study.candidates import Candidate, Entry, as_one_member
from perspray.study.plan import Plan
from perspray.study.views import Logits, panel_views, views_of

SCORE_COLUMNS = ["encoder", "grouping", "rule", "member", "seed", "split", "metric", "value"]


@dataclass(frozen=True)
class Tables:
    scores: pd.DataFrame
    intervals: pd.DataFrame
    against_perspectives: pd.DataFrame


class Scoring:
    def __init__(self, plan: Plan, corpus: Corpus, logits: Logits) -> None:
        self.plan, self.corpus, self.logits = plan, corpus, logits
        self.observed = {split: SplitLabels.of(corpus, split) for split in ("validation", "test", *corpus.cross_domain)}

    def predict(self, entry: Entry, split: str) -> tuple[Predictions, Views]:
        places = self.plan.places(split)
        if entry.panel:
            views = panel_views(entry.panel, self.logits, places, self.observed[split])
        else:
            views = views_of(entry.members, self.logits, places)
        return entry.ensemble.predict(views.probabilities, self.corpus.classes), views

    def scorer(self, entry: Entry, split: str) -> Scorer:
        predictions, views = self.predict(entry, split)
        views = as_one_member(predictions.probabilities) if entry.ensemble.rule == "selected" else views
        observed = self.observed[split]
        of_each_label = entry.for_annotators.probabilities(views, observed) if entry.for_annotators else None
        return Scorer(predictions, observed, self.plan.goal, views, of_each_label)

    def winners_scorer(self, winner: Candidate, split: str) -> Scorer:
        """Its predictions from the text alone, and for single annotators what `predict --annotator` would say."""
        scorer = self.scorer(winner.shipped, split)
        if winner.known_annotators is None:
            return scorer
        return replace(scorer, of_each_label=self.scorer(winner.known_annotators, split).annotator_probabilities)

    def test_intervals(self, winner: Candidate) -> dict[str, tuple[float, float] | None]:
        """None for a score that is undefined."""
        headlines = self.winners_scorer(winner, "test").headlines()
        return {metric: interval_or_none(draws) for metric, draws in headlines.items()}

    def tables(self, candidates: Sequence[Candidate]) -> Tables:
        scores: list[tuple[object, ...]] = []
        against = []
        resampled: dict[tuple[int, str, str], dict[int, np.ndarray]] = {}
        perspectives = self._test_labels_by_perspective(candidates)
        for index, candidate in enumerate(candidates):
            name = _name(candidate)
            for seed, entry in candidate.entries.items():
                # Nobody is known to have judged a cross-domain set.
                for split in ("validation", "test") if candidate.rule == PANEL else self.observed:
                    scorer = self.scorer(entry, split)
                    own = split == "validation"
                    values = entry.scores if own else scorer.every_score()
                    scores += [(*name, "", seed, split, *each) for each in values.items()]
                    for metric, draws in (entry.resampled if own else scorer.headlines()).items():
                        resampled.setdefault((index, split, metric), {})[seed] = draws
                    if candidate.rule == "mean":
                        members = self._member_scores(entry, scorer)
                        scores += [(*name[:2], "", member, seed, split, *each) for member, *each in members]
                    if split == "test":
                        against += [(*name, seed, *each) for each in self._against(scorer, perspectives)]
        for split in self.observed:
            scores += [("", "", "prior", "", 0, split, *each) for each in self.prior(split).every_score().items()]
        against_columns = ["encoder", "grouping", "rule", "seed", "perspective", "metric", "value"]
        return Tables(
            pd.DataFrame(scores, columns=SCORE_COLUMNS),
            pd.DataFrame(self._intervals(candidates, resampled)),
            pd.DataFrame(against, columns=against_columns),
        )

    def _member_scores(self, entry: Entry, scorer: Scorer) -> Iterator[tuple[str, str, float | None]]:
        """Each member alone against the gold labels, and as `perspective_f1` against its own."""
        assert scorer.views is not None
        for member, probabilities in zip(entry.members, scorer.views.probabilities, strict=True):
            predictions = Predictions(best_class(probabilities, self.corpus.classes.positive), probabilities)
            annotators = member.perspective.annotators
            judged = (scorer.observed.gold_of(annotators) != NO_LABEL).any()
            views = Views(probabilities[None], [annotators]) if judged else None
            for metric, value in Scorer(predictions, scorer.observed, scorer.goal, views).every_score().items():
                yield member.perspective.name, metric, value

    def _test_labels_by_perspective(self, candidates: Sequence[Candidate]) -> dict[str, np.ndarray]:
        named = {
            with_grouping(each.groupings[0], member.perspective.name): member.perspective.annotators
            for each in candidates
            if each.rule == "mean" and each.groupings[0] not in CONTROLS
            for member in each.shipped.members
        }
        golds = {name: self.observed["test"].gold_of(annotators) for name, annotators in named.items()}
        return {name: gold for name, gold in golds.items() if (gold != NO_LABEL).any()}

    def _against(self, scorer: Scorer, perspectives: dict[str, np.ndarray]) -> Iterator[tuple[str, str, float]]:
        classes = self.corpus.classes
        for name, gold in perspectives.items():
            for metric, values in defined_by_class(scorer.predictions.labels, gold, len(classes)).items():
                yield name, metric, float(values[classes.positive])

    def prior(self, split: str) -> Scorer:
        """The floor, which ignores the text."""
        observed = self.observed[split]
        prior = np.tile(SplitLabels.of(self.corpus, "train").shares.mean(0), (observed.items, 1))
        return Scorer(Predictions(best_class(prior, observed.classes.positive), prior), observed, self.plan.goal)

    def _intervals(
        self, candidates: Sequence[Candidate], resampled: dict[tuple[int, str, str], dict[int, np.ndarray]]
    ) -> Iterator[dict[str, Any]]:
        goal = self.plan.goal
        means = {key: np.mean(list(by_seed.values()), 0) for key, by_seed in resampled.items()}
        for (index, split, metric), draws in means.items():
            candidate = candidates[index]
            row: dict[str, Any] = dict(zip(("encoder", "grouping", "rule"), _name(candidate), strict=True))
            row |= {
                "split": split,
                "metric": metric,
                **dict(zip(("value", "low", "high"), interval(draws), strict=True)),
            }
            # Like against like: the same encoder and rule, and for `selected` the best calibrated baseline.
            baselines = [
                other
                for other, each in enumerate(candidates)
                if each.groupings == ["everyone"]
                and each.rule == ("mean" if candidate.rule in ("selected", PANEL) else candidate.rule)
                and (candidate.rule == "selected" or each.encoders == candidate.encoders)
                and other != index
            ]
            difference: Sequence[float] = [np.nan] * 3
            own = resampled[index, split, metric]
            seeds = set(own)
            if baselines:
                baseline = max(baselines, key=lambda other: goal.sign * means[other, "validation", goal.metric][0])
                theirs = resampled[baseline, split, metric]
                seeds &= set(theirs)
                by_seed = np.array([own[seed][0] - theirs[seed][0] for seed in sorted(seeds)])
                difference = interval(with_seed_noise(draws - means[baseline, split, metric], by_seed))
            row["seeds"] = len(seeds)
            yield row | dict(zip(("difference", "difference_low", "difference_high"), difference, strict=True))


def _name(candidate: Candidate) -> tuple[str, str, str]:
    return " + ".join(candidate.encoders), " + ".join(candidate.groupings), candidate.rule
