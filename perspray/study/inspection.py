"""What can be said of a corpus and its groups before any training."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from perspray.auditing.expectation import crowd_from_text, expect
from perspray.auditing.findings import TYPICAL
from perspray.auditing.groups import describe_groups, telling_items
from perspray.auditing.marks import Marks
from perspray.auditing.strictness import Strictness, measure_strictness
from perspray.auditing.traits import trait_effects
from perspray.corpus.corpus import NOBODY, Corpus
from perspray.corpus.load import load_corpus
from perspray.perspectives.agreement import alpha, fleiss_kappa, mean_cohen_kappa, pairwise_alpha
from perspray.perspectives.clusters import cluster_indices
from perspray.perspectives.evidence import weigh
from perspray.perspectives.groupings import Grouping, TooLittleToLearnFrom, make_groupings
from perspray.perspectives.majority import NO_LABEL, majority
from perspray.perspectives.mining import overlap, renumbered
from perspray.perspectives.perspective import Perspective
from perspray.perspectives.polarization import mean_p_index
from perspray.settings import Experiment

_MOST_ANNOTATORS_FOR_INDICES = 3000


def inspect_experiment(experiment: Experiment, frame: pd.DataFrame | None = None) -> dict[str, Any]:
    """As `inspect_corpus`, for data that may be too small for a sweep, or have no texts."""
    corpus = load_corpus(experiment.data, frame, for_training=False)
    notes = list(corpus.notes)
    try:
        groupings = make_groupings(corpus, experiment, notes)
    except TooLittleToLearnFrom as error:
        groupings = []
        notes.append(f"{error}. No groups are shown, and a sweep needs more.")
    return inspect_corpus(corpus, groupings, notes)


def inspect_corpus(
    corpus: Corpus, groupings: list[Grouping], notes: list[str], counts: dict[str, int | None] | None = None
) -> dict[str, Any]:
    """Plain data, for JSON. Each grouping is shown at its cluster count in `counts`, or else at its lowest."""
    labels, classes = corpus.labels[corpus.labels.annotator != NOBODY], corpus.classes
    votes = labels.votes(len(corpus.items), len(classes))
    tied = (majority(votes, classes) == NO_LABEL) & votes.any(1)
    shown = {each.name: (counts or {}).get(each.name) or next(iter(each.cuts())) for each in groupings}
    splits = dict(zip(*np.unique(corpus.splits.astype(str), return_counts=True), strict=True))
    annotated = replace(corpus, labels=labels)
    marks = Marks.of(annotated)
    strictness = measure_strictness(marks)
    mined = {each.name: each.cuts()[shown[each.name]] for each in groupings if each.mined}
    return _plain(
        {
            "items": int((~np.isin(corpus.splits, corpus.cross_domain)).sum()),
            "annotators": len(corpus.annotators),
            "labels": len(labels),
            "classes": dict(zip(classes.names, votes.sum(0), strict=True)),
            "class_values": dict(zip(classes.names, classes.values, strict=True)),
            "positive": classes.names[classes.positive],
            "splits": splits,
            "tied": tied.sum(),
            "tied_in_test": tied[corpus.splits == "test"].sum(),
            "alpha": alpha(votes, classes.ordinal),
            "fleiss_kappa": fleiss_kappa(votes),
            "overlap": overlap(labels),
            "groups": {
                each.name: {p.name: _who(corpus, p) for p in each.cuts()[shown[each.name]]} for each in groupings
            },
            "groupings": {each.name: _grouping(corpus, each, shown[each.name]) for each in groupings},
            "traits": {trait: list(values) for trait, values in corpus.traits.items()},
            "trait_effects": trait_effects(corpus.traits, marks, strictness).to_dict("records"),
            "mined": {name: _described(annotated, marks, strictness, groups) for name, groups in mined.items()},
            "notes": list(dict.fromkeys(notes)),
        }
    )


def _who(corpus: Corpus, perspective: Perspective) -> list[str]:
    return (corpus.annotators if perspective.annotators is None else corpus.annotators[perspective.annotators]).tolist()


def _described(corpus: Corpus, marks: Marks, strictness: Strictness, mined: list[Perspective]) -> dict[str, Any]:
    """As the audit describes them: from the labels of every split."""
    groups = {each.name: each.annotators for each in mined if each.annotators is not None}
    table = describe_groups(marks, strictness, groups)
    typical = set(table["group"][table["finding"] == TYPICAL])
    if typical and not _has_camps(marks, strictness):
        groups = {name: who for name, who in groups.items() if name not in typical}
    telling = telling_items(corpus, marks, groups)
    return {"groups": table.to_dict("records"), "telling_items": telling.to_dict("records")}


def _has_camps(marks: Marks, strictness: Strictness) -> bool:
    shared = marks.shared()
    overall = crowd_from_text(marks, strictness.shrunk, topics=None)
    return len(shared.labels) > 0 and expect(shared, strictness.shrunk, overall, topics=None).has_camps


def _grouping(corpus: Corpus, grouping: Grouping, count: int | None) -> dict[str, Any]:
    training, perspectives = corpus.labelled_only_in("train"), grouping.cuts()[count]
    evidence = weigh(grouping, count, corpus)
    facts: dict[str, Any] = {
        "perspectives": {each.name: _perspective(training, each) for each in perspectives},
        "evidence": evidence and asdict(evidence),
    }
    annotators, labels = renumbered(training.labels)

    def assignment(groups: list[Perspective]) -> np.ndarray:
        return sum((place * np.isin(annotators, each.annotators) for place, each in enumerate(groups)), np.array(0))  # type: ignore[arg-type]

    if grouping.name == "polarization":
        facts["mean_p_index"] = mean_p_index(labels, assignment(perspectives), len(corpus.classes))
    if grouping.name == "clusters" and grouping.mined and len(annotators) <= _MOST_ANNOTATORS_FOR_INDICES:
        alphas = pairwise_alpha(labels, len(annotators), len(corpus.classes), corpus.classes.ordinal)
        cuts = {k: groups for k, groups in grouping.mined.cuts.items() if len(groups) < len(annotators)}
        facts["indices"] = {k: cluster_indices(alphas, assignment(groups)) for k, groups in cuts.items()}
    return facts


def _perspective(training: Corpus, perspective: Perspective) -> dict[str, Any]:
    members = np.arange(len(training.annotators)) if perspective.annotators is None else perspective.annotators
    labels, classes = training.labels[np.isin(training.labels.annotator, members)], training.classes
    if perspective.items is not None:
        labels = labels[np.isin(labels.item, perspective.items)]
    votes = labels.votes(len(training.items), len(classes))
    decided = majority(votes, classes)
    return {
        "annotators": len(members),
        "training_items": int(votes.any(1).sum()),
        "majority_labels": {name: int((decided == index).sum()) for index, name in enumerate(classes.names)},
        "positive_share": votes[:, classes.positive].sum() / votes.sum(),
        "alpha": alpha(votes, classes.ordinal),
        "cohen_kappa": mean_cohen_kappa(labels, len(training.annotators), len(classes)),
        "traits": {
            f"{trait}: {value}": int(np.isin(who, members).sum())
            for trait, values in training.traits.items()
            for value, who in values.items()
        },
    }


def _plain(value: Any) -> Any:
    """Python's own types, with None for NaN."""
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_plain(each) for each in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and np.isnan(value) else value
