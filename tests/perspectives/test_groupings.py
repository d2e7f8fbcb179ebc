from typing import get_args

import numpy as np
import pytest
from samples import annotations, corpus_of, experiment

from perspray.demo import planted_camps, synthetic_corpus
from perspray.errors import InputError
from perspray.perspectives.evidence import weigh
from perspray.perspectives.groupings import make_groupings
from perspray.perspectives.perspective import Perspective
from perspray.perspectives.targets import training_head, validation_head
from perspray.settings import GroupingName


def groupings(table, notes=None, **settings):
    corpus = corpus_of(table)
    made = make_groupings(corpus, experiment(**settings), [] if notes is None else notes)
    return corpus, {each.name: each for each in made}


def described(grouping, seed=0):
    return {
        (count, each.name): (np.array(each.annotators).tolist(), np.array(each.items).tolist())
        for count, group in grouping.cuts(seed).items()
        for each in group
    }


@pytest.mark.parametrize("name", get_args(GroupingName))
def test_every_grouping_reads_training_labels_only_and_ignores_row_order(name):
    table = annotations()
    flipped = table.assign(label=table["label"].where(table["split"] == "train", "rude")).sample(frac=1, random_state=0)
    first, second = (described(groupings(each, groupings=name)[1][name]) for each in (table, flipped))
    assert first == second
    assert len(first) > (name != "everyone")


@pytest.mark.parametrize("name", ["clusters", "leanings"])
def test_mining_finds_the_demos_camps_and_they_hold_on_held_out_items(name):
    corpus, made = groupings(synthetic_corpus(), groupings=name)
    found = {frozenset(corpus.annotators[each.annotators]) for each in made[name].cuts()[3]}
    assert found == set(map(frozenset, planted_camps().values()))
    evidence = weigh(made[name], 3, corpus)
    assert evidence.p_value < 0.02 and evidence.stability == 1


def test_groups_mined_from_shuffled_labels_do_not_hold():
    table = synthetic_corpus()
    corpus, made = groupings(table.assign(label=np.random.default_rng(0).permutation(table["label"])))
    evidence = weigh(made["clusters"], 3, corpus)
    assert evidence.p_value > 0.05 and not evidence.unbeaten


@pytest.mark.parametrize("name", ["random_items", "random_annotators"])
def test_random_groupings_match_the_traits_in_size_and_are_drawn_for_each_seed(name):
    corpus, made = groupings(annotations(), groupings=["traits", name], seeds=2)
    assert described(made[name], 0) != described(made[name], 1)
    for model, drawn in zip(made["traits"].cuts()[None], made[name].cuts(1)[None], strict=True):
        if name == "random_items":
            assert len(set(drawn.items)) == np.count_nonzero(training_head(corpus, model, soft=True)[1])
        else:
            assert len(set(drawn.annotators)) == len(model.annotators)


def test_own_groupings_come_from_a_file_or_from_chosen_traits(tmp_path):
    (tmp_path / "groups.csv").write_text("Worker;Group\nsynthetic-1;a\nsynthetic-2;A\nsynthetic-2;b\nsynthetic-3;\n")
    own = [{"name": "mine", "file": tmp_path / "groups.csv"}, {"name": "camps", "traits": "CAMP"}]
    _, made = groupings(annotations(), groupings=own)
    assert [each.annotators.tolist() for each in made["mine"].cuts()[None]] == [[0, 1], [1]]
    assert [each.name for each in made["camps"].cuts()[None]] == ["camp: food", "camp: music", "camp: sport"]


def test_the_default_groupings_fit_the_data():
    table = annotations()
    assert list(groupings(table)[1]) == ["everyone", "traits", "clusters", "leanings"]
    three = table[table["annotator"].isin(["synthetic-1", "synthetic-2", "synthetic-3"])].drop(columns="camp")
    made = groupings(three)[1]
    assert "traits" not in made and list(made["clusters"].cuts()) == [2]
    crowd = table.assign(annotator=table["annotator"] + table["item"].str[-1]).drop(columns="camp")
    assert list(groupings(crowd)[1]) == ["everyone", "leanings"]
    assert list(groupings(table.drop_duplicates("item").drop(columns="camp"))[1]) == ["everyone"]


def test_a_perspective_with_a_handful_of_items_or_one_class_is_left_out_and_named():
    table, notes = annotations(), []
    table.loc[table["camp"] == "food", "label"] = "fine"
    table.loc[:20:7, ["annotator", "camp"]] = "visitor", "rare"
    made = groupings(table, notes, groupings="traits")[1]
    assert [each.name for each in made["traits"].cuts()[None]] == ["camp: music", "camp: sport"]
    assert '"camp: food (one class)", "camp: rare (3 labelled items)"' in notes[0]


def test_a_grouping_that_was_asked_for_must_be_possible():
    with pytest.raises(InputError, match="traits needs traits"):
        groupings(synthetic_corpus(60), groupings="traits")
    with pytest.raises(InputError, match="clusters is 20"):
        groupings(synthetic_corpus(60), groupings="clusters", clusters=20)


def test_a_member_with_too_few_validation_labels_stops_on_everyones():
    table = annotations()
    corpus = corpus_of(table[(table["annotator"] != "synthetic-1") | (table["split"] == "train")])
    everyone, absent, present = (
        validation_head(corpus, Perspective("", who), soft=True)[1] for who in (None, np.array([0]), np.array([1]))
    )
    np.testing.assert_array_equal(absent, everyone)
    assert present.max() == 1
