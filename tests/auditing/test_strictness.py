"""Strictness, and its interval."""

import numpy as np
import pytest
from samples import BINARY, camps, classes, corpus_with, labels_of

from benchmarks.crowds import with_known_strictness
from perspray.auditing.marks import Marks
from perspray.auditing.strictness import measure_strictness
from perspray.corpus.corpus import Classes, Labels


def strictness_of(labels, of=BINARY):
    return measure_strictness(Marks.of(corpus_with(labels, of)))


def test_on_a_complete_table_it_is_the_annotators_rate_less_the_crowds():
    table = (np.random.default_rng(0).random((5, 2000)) < np.linspace(0.1, 0.5, 5)[:, None]).astype(int)
    assert strictness_of(labels_of(table)).value == pytest.approx(table.mean(1) - table.mean(), abs=0.002)


@pytest.mark.parametrize("design", [(300, 6, 6), (600, 60, 5), (600, 200, 3)])
def test_the_intervals_cover_the_truth_about_95_times_in_100(design):
    covered = []
    for seed in range(1200 // design[1]):
        corpus, truth = with_known_strictness(seed, *design)
        found = measure_strictness(marks := Marks.of(corpus))
        covered += ((found.low <= truth) & (truth <= found.high))[marks.counts > 0].tolist()
    assert 0.93 < np.mean(covered) < 0.98


def test_a_queue_of_worse_items_makes_nobody_strict():
    mild, harsh = (camps(6, 1000, 3, lambda who, item, rate=rate: rate) for rate in (0.1, 0.7))
    labels = Labels(
        np.append(mild.item, harsh.item + 1000),
        np.append(mild.annotator, harsh.annotator + 6),
        np.append(mild.value, harsh.value),
    )
    assert np.abs(strictness_of(labels).value).max() < 0.06


def test_strict_colleagues_do_not_make_an_annotator_lenient():
    """Annotator 0 is average, and shares items only with 1 and 2, who are strict."""
    rates = np.array([0.4, 0.7, 0.7, 0.1, 0.1])
    table = (np.random.default_rng(0).random((5, 4000)) < rates[:, None]).astype(int)
    table[0, 2000:] = table[3:, :2000] = -1
    assert strictness_of(labels_of(table)).value == pytest.approx(rates - rates.mean(), abs=0.03)


@pytest.mark.parametrize(("positive", "sign"), [(4, 1), (3, 1), (1, -1), (0, -1)])
def test_for_ratings_it_is_a_share_of_the_scale_towards_the_positive_end(positive, sign):
    usual = np.random.default_rng(0).integers(4, size=500)
    scale = Classes(**vars(classes(5, ordinal=True)) | {"positive": positive})
    found = strictness_of(labels_of([usual, usual, usual, usual + 1]), scale)
    assert found.value == pytest.approx(sign * np.array([-1, -1, -1, 3]) / 16, abs=0.002)


def test_an_annotator_who_shares_no_item_has_none():
    found = strictness_of(labels_of([[1, 0, -1], [1, 1, -1], [-1, -1, 1]]))
    assert np.isnan([found.value, found.low, found.high]).tolist() == [[False, False, True]] * 3
