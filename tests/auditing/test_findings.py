"""What is said of each annotator, on crowds where the truth is known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import camps, classes, corpus_with, experiment, labels_of

from benchmarks.crowds import with_a_minority, with_known_strictness
from perspray.auditing import findings
from perspray.auditing.audit import Reading, audit_corpus
from perspray.auditing.topics import topics_of
from perspray.corpus.load import load_corpus
from perspray.errors import InputError

IS_RUDE = np.random.default_rng(1).random(1000) < 0.3
USUAL_CHANCE = np.where(IS_RUDE, 0.85, 0.1)


def with_texts(corpus):
    return audit_corpus(corpus, Reading(topics_of(corpus.texts), np.full(corpus.votes().shape, np.nan)))


def annotators(chance):
    return audit_corpus(corpus_with(camps(20, 1000, 5, chance))).annotators


@pytest.fixture(scope="module")
def crowd():
    return with_a_minority(0)


def test_with_texts_the_careless_are_the_least_reliable_and_the_minority_has_a_view(crowd):
    corpus, kinds = crowd
    table = with_texts(corpus).annotators
    assert (kinds[table.nsmallest(15, "reliability").index] == "careless").sum() >= 14
    assert set(kinds[table["finding"] == findings.CARELESS]) == {"careless"}
    assert (table["finding"][kinds == "careless"] == findings.CARELESS).sum() >= 12
    assert (table["finding"][kinds == "minority"] == findings.OWN_VIEW).sum() >= 27


def test_without_texts_nobody_is_called_careless_outright(crowd):
    found = set(audit_corpus(crowd[0]).annotators["finding"])
    assert findings.UNEXPLAINED in found and findings.CARELESS not in found


def test_a_lone_view_is_told_from_carelessness_by_the_texts_and_not_without_them(crowd):
    """One annotator calls rude exactly the items about football, golf and the like, and nobody else does."""
    corpus, random = crowd[0], np.random.default_rng(0)
    is_sport = np.array([text.split()[0] in ("football", "tennis", "cricket", "golf") for text in corpus.texts[:1000]])
    labels = camps(8, 1000, 4, lambda who, item: np.choose(who.clip(max=2), [is_sport[item], 0.5, USUAL_CHANCE[item]]))
    corpus = replace(corpus_with(labels), texts=corpus.texts[:1000])
    assert audit_corpus(corpus).annotators["finding"][:2].tolist() == [findings.UNEXPLAINED] * 2
    assert with_texts(corpus).annotators["finding"][:2].tolist() == [findings.OWN_VIEW, findings.CARELESS]
    unrelated_texts = replace(corpus, texts=random.permutation(corpus.texts).tolist())
    assert with_texts(unrelated_texts).annotators["finding"][0] == findings.CARELESS


def test_the_strict_and_the_lenient_are_named_and_are_not_unreliable():
    shift = np.array([0.3, -0.45, *[0] * 18])
    table = annotators(lambda who, item: USUAL_CHANCE[item] + shift[who])
    assert table["finding"].tolist() == [findings.STRICT, findings.LENIENT, *[findings.TYPICAL] * 18]


@pytest.mark.parametrize("chance", [0, 1, 0.5, 0.3], ids=["always no", "always yes", "a coin", "the usual rate"])
def test_answers_that_ignore_the_items_are_not_taken_for_strictness(chance):
    table = annotators(lambda who, item: np.where(who == 0, chance, USUAL_CHANCE[item]))
    assert table["finding"].tolist() == [findings.UNEXPLAINED, *[findings.TYPICAL] * 19]
    assert table["reliability"][0] < 0.05 < 0.5 < table["reliability"][1:].min()


def test_where_positives_are_rare_one_who_met_none_is_not_accused():
    corpus = with_known_strictness(0, 1500, 200, 3, centre=-4)[0]
    table = audit_corpus(corpus).annotators
    said_no_throughout = np.bincount(corpus.labels.annotator, corpus.labels.value, 200) == 0
    assert (said_no_throughout & (table["labels"] >= 10)).sum() > 20
    assert findings.UNEXPLAINED not in set(table["finding"][said_no_throughout])


def test_in_a_crowd_of_coins_the_least_reliable_are_not_called_typical():
    table = audit_corpus(corpus_with(camps(300, 6000, 5, lambda who, item: 0.5, seed=2))).annotators
    assert set(table.nsmallest(30, "reliability")["finding"]) == {findings.UNCLEAR}


def test_nine_shared_labels_are_too_few_however_many_others_there_are():
    table = np.tile(IS_RUDE[:300].astype(int), (4, 1))
    table[0, 9:100] = table[1:, 100:] = -1
    first = audit_corpus(corpus_with(labels_of(table))).annotators.iloc[0]
    assert (first["labels"], first["finding"]) == (209, findings.TOO_FEW) and np.isnan(first["reliability"])


def test_agreement_is_the_mean_share_of_colleagues_who_say_the_same():
    table = audit_corpus(corpus_with(labels_of([[1, 0, 1], [1, 1, -1], [0, -1, -1]]))).annotators
    assert table["agreement"].tolist() == [0.25, 0.25, 0]


@pytest.mark.parametrize("ordinal", [False, True])
def test_a_random_annotator_is_found_among_five_classes(ordinal):
    random = np.random.default_rng(0)
    table = np.where(random.random((6, 300)) < 0.7, random.integers(5, size=300), random.integers(5, size=(6, 300)))
    table[0] = random.integers(5, size=300)
    found = audit_corpus(corpus_with(labels_of(table), classes(5, ordinal=ordinal))).annotators["finding"]
    assert found.tolist() == [findings.UNEXPLAINED, *[findings.TYPICAL] * 5]


def test_neither_group_of_hs_brexit_is_called_careless(corpora):
    corpus = load_corpus(experiment(data__path=str(corpora / "hs-brexit")).data)
    for tables in audit_corpus(corpus), with_texts(corpus):
        assert set(tables.annotators["finding"]) <= {findings.TYPICAL, findings.STRICT, findings.LENIENT}
        assert tables.members.groupby("group")["annotator"].agg(set).tolist().count({"Ann1", "Ann2", "Ann3"}) == 1


@pytest.mark.filterwarnings("error")
@given(st.integers(2, 8), st.integers(1, 30), st.integers(2, 4), st.floats(0, 1), st.booleans(), st.integers(0, 99))
def test_any_small_table_is_audited_or_refused_in_words(people, items, count, sameness, ordinal, seed):
    random = np.random.default_rng(seed)
    table = np.where(random.random((people, items)) < sameness, 0, random.integers(-1, count, (people, items)))
    table[0, 0] = 0
    corpus = corpus_with(labels_of(table), classes(count, ordinal=ordinal))
    for audit in audit_corpus, with_texts:
        if (table >= 0).sum(0).max() < 2:
            with pytest.raises(InputError, match="No item has two labels"):
                audit(corpus)
            continue
        tables = audit(corpus)
        assert set(tables.annotators["finding"]) <= set(findings.FINDINGS)
        assert np.isfinite(tables.items["worth"]).all()


def with_labels_changed(corpus, who, change):
    labels = corpus.labels
    return replace(corpus, labels=replace(labels, value=np.where(labels.annotator == who, change, labels.value)))


def test_swapped_labels_are_flagged_and_hide_no_careless_annotator():
    chance = np.tile(USUAL_CHANCE, (20, 1))
    corpus = corpus_with(camps(20, 1000, 5, lambda annotator, item: chance[annotator, item]))
    corpus = with_labels_changed(corpus, 0, 1 - corpus.labels.value)
    corpus = with_labels_changed(corpus, 1, np.random.default_rng(0).integers(2, size=len(corpus.labels)))
    table = audit_corpus(corpus).annotators
    assert table.index[table["finding"] == findings.UNEXPLAINED].tolist() == [0, 1]
    assert table["reliability"][0] < -0.3


@pytest.mark.parametrize("answer", [0, 1])
def test_one_answer_throughout_is_flagged_in_a_crowd_that_agrees_only_loosely(answer):
    chance = np.where(IS_RUDE, 0.55, 0.25)
    corpus = corpus_with(camps(20, 1000, 5, lambda annotator, item: chance[item]))
    first = audit_corpus(with_labels_changed(corpus, 0, answer)).annotators.iloc[0]
    assert (first["finding"], first["reliability"]) == (findings.UNEXPLAINED, 0)
