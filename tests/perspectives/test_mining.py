import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import BINARY, camps, classes, experiment, labels_of, placed_rightly

from perspray.corpus.corpus import Labels
from perspray.corpus.load import load_corpus
from perspray.errors import InputError
from perspray.perspectives.mining import mine
from perspray.perspectives.polarization import exact_search, local_search, mean_p_index, most_polarized


@pytest.mark.parametrize(("labels", "expected"), [("111000", 1), ("111111", 0), ("111100", 40 / 81)])
def test_the_p_index_of_one_item(labels, expected):
    matrix = np.array(list(labels), int)[:, None]
    assert mean_p_index(labels_of(matrix), np.array([0, 0, 0, 1, 1, 1]), 2) == pytest.approx(expected)


def test_polarization_finds_the_real_groups_of_hs_brexit(corpora):
    corpus = load_corpus(experiment(data__path=corpora / "hs-brexit").data)
    side = most_polarized(corpus.labels, 6, corpus.classes)
    assert corpus.annotators[side == 0].tolist() == ["Ann1", "Ann2", "Ann3"]
    assert mean_p_index(corpus.labels, side, 2) == pytest.approx(0.1445, abs=5e-5)


@given(st.integers(0, 10**6), st.integers(4, 8), st.integers(2, 3), st.sampled_from([0.6, 1]))
def test_the_local_search_equals_the_exact_one(seed, annotators, count, density):
    random = np.random.default_rng(seed)
    shape = annotators, 25
    labels = labels_of(np.where(random.random(shape) < density, random.integers(count, size=shape), -1))
    exact, local = exact_search(labels, annotators, count), local_search(labels, annotators, classes(count))
    assert mean_p_index(labels, local, count) == pytest.approx(mean_p_index(labels, exact, count))
    assert min(local.sum(), annotators - local.sum()) >= 2


@pytest.mark.parametrize("minority", [50, 20])
def test_polarization_recovers_planted_camps_among_a_hundred(minority):
    camp = np.arange(100) < minority
    labels = camps(100, 2000, 5, lambda who, item: np.where((item % 2 == 0) == camp[who], 0.8, 0.2))
    assert placed_rightly(mine("polarization", labels, BINARY, []).cuts[None][0].annotators, camp) == 1


def test_leanings_places_a_crowd_by_topic_from_ten_labels_each():
    camp = np.arange(7912) % 2 == 0
    labels = camps(7912, 15824, 5, lambda who, item: np.where((item % 2 == 0) == camp[who], 0.85, 0.15))
    assert placed_rightly(mine("leanings", labels, BINARY, [2]).cuts[2][0].annotators, camp) >= 0.85


def test_leanings_finds_the_strict_and_the_lenient_across_work_queues():
    strict = np.arange(300) % 2 == 0
    severity = np.random.default_rng(1).random(12000)
    queues = [
        camps(
            50, 2000, 3, lambda who, item, q=q: 0.01 + 0.9 * (severity[2000 * q + item] > 0.985 - 0.06 * strict[who]), q
        )
        for q in range(6)
    ]
    parts = [(each.item + 2000 * q, each.annotator + 50 * q, each.value) for q, each in enumerate(queues)]
    labels = Labels(*map(np.concatenate, zip(*parts, strict=True)))
    assert placed_rightly(mine("leanings", labels, BINARY, [2]).cuts[2][0].annotators, strict) >= 0.85


def test_past_its_limit_mining_refuses_at_once():
    crowd = np.arange(12_002)
    with pytest.raises(InputError, match=r"at most 12,000 annotators.*traits"):
        mine("clusters", Labels(crowd // 2, crowd, crowd % 2), BINARY, [2])
