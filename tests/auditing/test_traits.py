"""The test of each trait."""

import numpy as np
import pytest
from samples import camps, corpus_with
from scipy.stats import f_oneway

from benchmarks.crowds import with_known_strictness
from perspray.auditing.marks import Marks
from perspray.auditing.strictness import Strictness, measure_strictness
from perspray.auditing.traits import IN_STRICTNESS, IN_VIEWS, NO_EFFECT, SIGNIFICANT, trait_effects
from perspray.corpus.corpus import Labels

EVERYONE = np.arange(60)
OWN_LEANING = np.random.default_rng(1).normal(0, 0.05, 60)


def trait(value_of):
    return {str(value): np.flatnonzero(value_of == value) for value in np.unique(value_of)}


def idle_traits(count):
    return {f"idle {seed}": trait(np.random.default_rng(seed).integers(3, size=60)) for seed in range(count)}


def effects(labels, traits):
    marks = Marks.of(corpus_with(labels))
    return trait_effects(traits, marks, measure_strictness(marks))


def findings(table):
    return dict(zip(table["trait"], table["finding"], strict=True))


def stricter_if_odd(gap):
    return camps(60, 1500, 5, lambda who, item: 0.3 + gap * (who % 2) + OWN_LEANING[who])


def test_with_no_effect_some_trait_is_significant_in_about_5_corpora_of_100():
    significant = 0
    for seed in range(100):
        corpus = with_known_strictness(seed, 150, 30, 4)[0]
        marks = Marks.of(corpus)
        table = trait_effects(corpus.traits, marks, measure_strictness(marks))
        significant += (table["p_adjusted"] <= SIGNIFICANT).any()
    assert 1 <= significant <= 10


def test_the_one_trait_that_matters_is_found_among_four_that_do_not_and_comes_first():
    table = effects(stricter_if_odd(0.1), idle_traits(4) | {"odd": trait(EVERYONE % 2)})
    assert findings(table) == dict.fromkeys(idle_traits(4), NO_EFFECT) | {"odd": IN_STRICTNESS}
    assert table["trait"][:2].tolist() == ["odd", "odd"]
    assert (table["effect_low"][:2] < [-0.05, 0.05]).all() and (table["effect_high"][:2] > [-0.05, 0.05]).all()


def test_groups_that_are_equally_strict_and_part_on_items_differ_in_views():
    labels = camps(60, 1500, 5, lambda who, item: 0.2 + 0.6 * (who % 2 == item % 2))
    assert findings(effects(labels, {"odd": trait(EVERYONE % 2)})) == {"odd": IN_VIEWS}


def test_the_p_value_allows_for_the_number_of_traits():
    labels, odd = stricter_if_odd(0.1), {"odd": trait(EVERYONE % 2)}
    alone, among_five = (effects(labels, traits).iloc[0] for traits in (odd, odd | idle_traits(4)))
    assert among_five["p_strictness"] == alone["p_strictness"] < alone["p_adjusted"]
    assert among_five["p_adjusted"] / alone["p_adjusted"] == pytest.approx(5)


def test_with_equal_errors_it_is_the_analysis_of_variance_on_annotators():
    values, groups = OWN_LEANING + 0.02 * (EVERYONE % 3), trait(EVERYONE % 3)
    strictness = Strictness(values, np.full(60, 0.1), values, values, values[:, None], 0.0)
    table = trait_effects({"third": groups}, Marks.of(corpus_with(stricter_if_odd(0))), strictness)
    assert table["p_strictness"][0] == pytest.approx(f_oneway(*(values[who] for who in groups.values())).pvalue)
    assert table["effect"].tolist() == pytest.approx([values[who].mean() for who in groups.values()])


def test_a_value_that_two_people_hold_is_not_shown():
    table = effects(stricter_if_odd(0.1), {"rare": trait(np.where(EVERYONE < 2, 2, EVERYONE % 2))})
    assert table["value"].tolist() == ["0", "1"]


def test_a_trait_whose_values_never_share_an_item_is_not_tested():
    labels = camps(30, 600, 5, lambda who, item: 0.2 + 0.5 * (item % 2))
    apart = Labels(labels.item, labels.annotator + 30 * (labels.item % 2), labels.value)
    assert findings(effects(apart, {"language": trait(EVERYONE // 30), "odd": trait(EVERYONE % 2)})).keys() == {"odd"}
