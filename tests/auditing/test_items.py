"""Groups, disputed items, slips, and what to label next."""

import numpy as np
import pytest
from samples import camps, corpus_with, labels_of

from benchmarks.audit import errors_while_buying
from benchmarks.crowds import with_known_strictness
from perspray.auditing import findings
from perspray.auditing.audit import Reading, audit_corpus

SEVERITY = np.random.default_rng(1).random(600)
IS_CONTESTED = np.arange(600) % 10 == 0


def numbers(names):
    return names.str.extract(r"(\d+)$")[0].astype(int).to_numpy()


def two_camps():
    """Annotators 0 to 3 object to one half of the contested items, and 4 to 7 to the other. Nobody is stricter."""
    table = np.tile(SEVERITY > 0.7, (8, 1)).astype(int)
    table[:, IS_CONTESTED] = np.arange(8)[:, None] // 4 == np.arange(60) % 2
    return table


def test_camps_are_found_and_the_items_that_part_them_are_disputed_and_telling():
    tables = audit_corpus(corpus_with(labels_of(two_camps())))
    groups = {tuple(numbers(rows["annotator"])) for _, rows in tables.members.groupby("group")}
    assert groups == {(0, 1, 2, 3), (4, 5, 6, 7)}
    disputed = tables.items.dropna(subset="dispute")
    assert sorted(numbers(disputed["item"])) == np.flatnonzero(IS_CONTESTED).tolist()
    assert disputed["dispute"].abs().to_numpy() == pytest.approx(1, abs=0.01)
    assert len(tables.telling_items) == 6 and IS_CONTESTED[numbers(tables.telling_items["item"])].all()
    assert tables.slips.empty


def test_groups_that_differ_in_strictness_are_called_so_and_dispute_nothing():
    labels = camps(12, 600, 8, lambda who, item: 0.5 * SEVERITY[item] + 0.3 * (who < 5))
    tables = audit_corpus(corpus_with(labels))
    assert tables.groups[["annotators", "finding"]].to_numpy().tolist() == [[7, findings.LENIENT], [5, findings.STRICT]]
    assert tables.items["dispute"].isna().all()


def test_where_only_strictness_differs_the_middle_group_has_no_telling_items():
    labels = camps(15, 600, 10, lambda who, item: 0.4 * SEVERITY[item] + 0.25 * (who % 3))
    tables = audit_corpus(corpus_with(labels))
    told = tables.groups[tables.groups["group"].isin(tables.telling_items["group"])]
    assert len(tables.groups) == 3 and set(told["finding"]) == {findings.STRICT, findings.LENIENT}


def test_crowds_that_differ_by_chance_alone_seldom_have_groups():
    crowds = [camps(30, 600, 5, lambda who, item: SEVERITY[item], seed) for seed in range(10)]
    assert sum(not audit_corpus(corpus_with(labels)).groups.empty for labels in crowds) <= 2


def test_the_group_to_ask_is_the_one_that_has_not_seen_the_item():
    table = two_camps()
    table[:4, 1] = table[4:, 2] = -1
    tables = audit_corpus(corpus_with(labels_of(table)))
    group_of = dict(zip(numbers(tables.members["annotator"]), tables.members["group"], strict=True))
    asked = tables.items[tables.items["ask"] != ""]
    assert dict(zip(numbers(asked["item"]), asked["ask"], strict=True)) == {1: group_of[0], 2: group_of[4]}


def test_a_lone_label_on_a_clear_item_is_a_slip():
    table = np.tile(SEVERITY > 0.7, (6, 1)).astype(int)
    slips = {(5, 0), (17, 2), (300, 5)}
    for item, annotator in slips:
        table[annotator, item] ^= 1
    found = audit_corpus(corpus_with(labels_of(table))).slips
    assert set(zip(numbers(found["item"]), numbers(found["annotator"]), strict=True)) == slips


def test_another_label_is_worth_more_where_votes_are_few_split_or_surprising():
    random = np.random.default_rng(0)
    table = (random.random((6, 600)) < SEVERITY**4).astype(int)
    cases = {"none": [], "no": [0], "yes": [1], "agreed": [0, 0], "split": [0, 1], "many": [0] * 6}
    for item, votes in enumerate(cases.values()):
        table[:, item] = votes + [-1] * (6 - len(votes))
    items = audit_corpus(corpus_with(labels_of(table))).items
    worth = dict(zip(cases, items.set_index("item")["worth"][[f"item {each}" for each in range(6)]], strict=True))
    assert worth["none"] > worth["no"] > worth["agreed"] > worth["many"]
    assert worth["yes"] > worth["no"] and worth["split"] > worth["agreed"]
    assert items["worth"].is_monotonic_decreasing


def test_buying_in_that_order_beats_fewest_labels_first_which_beats_chance():
    corpus = with_known_strictness(0, 2000, 60, 8, centre=-2)[0]
    orders = "ours, labels alone", "fewest labels first", "random"
    ours, fewest, by_chance = (errors_while_buying(corpus, None, order, 0)[1] for order in orders)
    assert ours < 0.95 * fewest < fewest < by_chance


def test_of_unlabelled_items_the_one_that_the_model_is_unsure_of_comes_first():
    table = two_camps()
    table[:, :3] = -1
    predicted = np.full((600, 2), np.nan)
    predicted[:3] = [[0.95, 0.05], [0.5, 0.5], [0.2, 0.8]]
    topics = np.random.default_rng(0).normal(size=(600, 2))
    items = audit_corpus(corpus_with(labels_of(table)), Reading(topics, predicted)).items
    assert numbers(items["item"][:3]).tolist() == [1, 2, 0]
