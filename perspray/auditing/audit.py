"""The audit of a corpus, as tables."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from perspray.auditing import findings as words
from perspray.auditing import items as of_items
from perspray.auditing.expectation import Expectation, crowd_from_text, expect
from perspray.auditing.groups import Departure, departure, describe_groups, mine_groups, telling_items
from perspray.auditing.marks import Marks, class_marks
from perspray.auditing.reliability import Reliability, measure_reliability
from perspray.auditing.slips import find_slips
from perspray.auditing.strictness import Strictness, measure_strictness
from perspray.auditing.traits import IN_BOTH, IN_VIEWS, NO_EFFECT, trait_effects
from perspray.corpus.corpus import Classes, Corpus
from perspray.errors import InputError


@dataclass(frozen=True)
class Reading:
    """What a run knows from the texts.

    `topics` are those of `topics_of`. `predicted` [items, classes] holds the model's probabilities for the items
    that it did not train on, and NaN for the others.
    """

    topics: np.ndarray
    predicted: np.ndarray


@dataclass(frozen=True)
class AuditTables:
    """docs/audit.md describes each table."""

    annotators: pd.DataFrame
    traits: pd.DataFrame
    groups: pd.DataFrame
    members: pd.DataFrame
    telling_items: pd.DataFrame
    items: pd.DataFrame
    slips: pd.DataFrame
    has_texts: bool
    trait_names: list[str]
    classes: Classes


def audit_corpus(
    corpus: Corpus,
    reading: Reading | None = None,
    mined: dict[str, np.ndarray] | None = None,
    unstable: Collection[str] = (),
) -> AuditTables:
    """`mined` are groups that were found already. The `unstable` among them are never the group to ask.

    Raises `InputError` if no item has two labels.
    """
    marks = Marks.of(corpus)
    shared = marks.shared()
    if not len(shared.labels):
        raise InputError("No item has two labels, so annotators cannot be compared. Have some items labelled twice")
    topics = reading.topics if reading else None
    strictness = measure_strictness(shared)
    from_text = crowd_from_text(marks, strictness.shrunk, topics)
    if reading:
        predicted = reading.predicted @ class_marks(corpus.labels, corpus.classes)
        from_text = np.where(np.isnan(predicted), from_text, predicted)
    expectation = expect(shared, strictness.shrunk, from_text, topics)
    reliability = measure_reliability(shared, expectation)
    findings = words.findings(strictness, reliability, marks.deviation, has_texts=reading is not None)
    traits = trait_effects(corpus.traits, shared, strictness)

    annotators_differ = expectation.has_camps or np.isin(findings, [words.STRICT, words.LENIENT]).any()
    if not mined:
        mined = mine_groups(shared, corpus.classes) if annotators_differ else {}
    groups = describe_groups(marks, strictness, mined, findings)
    # Groups that differ by chance or by carelessness would still have items on which they are far apart.
    without_a_view = [words.CARELESS] if expectation.has_camps else [words.CARELESS, words.TYPICAL]
    distinct = groups["group"][~groups["finding"].isin(without_a_view)]
    with_a_view = {name: mined[name] for name in distinct} if annotators_differ else {}
    by_traits = _holders(corpus, traits[traits["finding"] != NO_EFFECT])
    corrected = marks.values - strictness.shrunk[marks.labels.annotator]
    departures = {name: departure(marks, corrected, who) for name, who in (by_traits | with_a_view).items()}
    by_views = _holders(corpus, traits[traits["finding"].isin([IN_VIEWS, IN_BOTH])])
    of_camps = departures if expectation.has_camps else {name: departures[name] for name in by_views}

    to_ask = {name: each for name, each in departures.items() if name not in unstable}
    members = [(name, each) for name, who in mined.items() for each in corpus.annotators[who]]
    return AuditTables(
        annotators=_annotators(corpus, marks, strictness, reliability, findings),
        traits=traits,
        groups=groups,
        members=pd.DataFrame(members, columns=["group", "annotator"]),
        telling_items=telling_items(corpus, marks, with_a_view),
        items=_items(corpus, marks, from_text, to_ask, of_camps),
        slips=_slips(corpus, shared, expectation, findings),
        has_texts=reading is not None,
        trait_names=list(corpus.traits),
        classes=corpus.classes,
    )


def _holders(corpus: Corpus, effects: pd.DataFrame) -> dict[str, np.ndarray]:
    """The annotators of each row of a table of traits."""
    return {f"{row.trait}: {row.value}": corpus.traits[row.trait][row.value] for row in effects.itertuples()}


def _annotators(
    corpus: Corpus, marks: Marks, strictness: Strictness, reliability: Reliability, findings: np.ndarray
) -> pd.DataFrame:
    table = {
        "annotator": corpus.annotators,
        "labels": marks.counts,
        "strictness": strictness.value,
        "strictness_low": strictness.low,
        "strictness_high": strictness.high,
        "agreement": _agreement(marks.shared()),
        "reliability": reliability.value,
        "finding": findings,
    }
    return pd.DataFrame(table)


def _agreement(shared: Marks) -> np.ndarray:
    """[annotators]: the share of an item's other labels that are the same as theirs, as a mean over their items."""
    return shared.by_annotator(shared.agreeing / shared.colleagues) / np.where(shared.counts, shared.counts, np.nan)


def _items(
    corpus: Corpus,
    marks: Marks,
    from_text: np.ndarray,
    departures: dict[str, Departure],
    of_camps: dict[str, Departure],
) -> pd.DataFrame:
    """Any group in `departures` may be asked for a label. Those `of_camps` differ in more than strictness."""
    votes = corpus.votes()
    gap, group, weight = of_items.disputes(of_camps, marks.items, corpus.classes.ordinal)
    distinct, kind = np.unique(votes, axis=0, return_inverse=True)
    table = {
        "item": corpus.items,
        "worth": of_items.worth_of_a_label(marks, from_text),
        "ask": of_items.group_to_ask(departures, marks.items),
        "labels": votes.sum(1),
        "votes": np.array([corpus.classes.in_words(each) for each in distinct], object)[kind],
        "disputed_by": group,
        "dispute": gap,
        "dispute_weight": np.where(weight > 0, weight, np.nan),
        "text": corpus.texts,
        "second_text": corpus.pairs,
    }
    return pd.DataFrame(table).sort_values("worth", ascending=False, kind="stable", ignore_index=True)


def _slips(corpus: Corpus, shared: Marks, expectation: Expectation, findings: np.ndarray) -> pd.DataFrame:
    """Dissent is no slip in somebody who has, or may have, a view of their own."""
    places, surprise = find_slips(shared, expectation, corpus.classes.ordinal)
    kept = ~np.isin(findings[shared.labels.annotator[places]], [words.OWN_VIEW, words.UNEXPLAINED])
    labels, votes = shared.labels[places[kept]], corpus.votes()
    others = votes[labels.item] - np.eye(len(corpus.classes), dtype=int)[labels.value]
    table = {
        "item": corpus.items[labels.item],
        "annotator": corpus.annotators[labels.annotator],
        "label": np.array(corpus.classes.names, object)[labels.value],
        "others_votes": [corpus.classes.in_words(each) for each in others],
        "surprise": surprise[kept],
        "text": [corpus.texts[row] for row in labels.item],
        "second_text": [corpus.pairs[row] for row in labels.item],
    }
    return pd.DataFrame(table)
