import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from samples import save_encoder
from tokenizers import Tokenizer, processors

from perspray.training.classifier import Classifier
from perspray.training.encoder import read_encoder
from perspray.training.spec import Device
from perspray.training.threads import share_among_cores
from perspray.training.tokens import tokenize

WORDS = st.lists(st.sampled_from(["pizza", "soup", "zebra", ","]), max_size=20).map(" ".join)
AROUND = {
    "none": None,
    "gpt2": processors.ByteLevel(),
    "bert": processors.BertProcessing(("[SEP]", 2), ("[CLS]", 0)),
    "roberta": processors.RobertaProcessing(("[SEP]", 2), ("[CLS]", 0)),
}


@given(WORDS.filter(bool), WORDS, st.integers(8, 30), st.sampled_from([*AROUND, "template"]))
@example(text="pizza", pair="soup", limit=8, around="none")
def test_texts_are_cut_as_the_tokenizer_itself_would_cut_them(encoder, text, pair, limit, around):
    tokenizer = Tokenizer.from_file(str(encoder / "tokenizer.json"))
    tokenizer.post_processor = AROUND.get(around, tokenizer.post_processor)
    tokens = tokenize(tokenizer, [text], [pair], limit)
    tokenizer.enable_truncation(limit)
    expected = tokenizer.encode(text, pair or None)
    # With no post-processor at all, the library's own fast path gives a pair's second text the type 0.
    types = [0] * len(expected) if around == "none" else expected.type_ids
    assert (tokens.ids.tolist(), tokens.types.tolist()) == (expected.ids, types)
    assert tokens.cut[0] == bool(expected.overflowing)


def test_only_the_start_of_a_huge_text_is_read(encoder):
    tokens = tokenize(read_encoder(encoder)[1], ["pizza" + " " * 800 + "soup", "pizza"], ["", ""], 8)
    assert tokens.lengths.tolist() == [3, 3] and tokens.cut.tolist() == [True, False]


@pytest.mark.parametrize("texts", [[""], ["", "pizza"]])
def test_an_empty_text_has_finite_logits_where_there_are_no_special_tokens(tmp_path, texts):
    encoder, tokenizer, _ = read_encoder(save_encoder(tmp_path, "gpt2"))
    tokenizer.post_processor = None
    tokens = tokenize(tokenizer, texts, [""] * len(texts), 8)
    logits = Classifier(encoder, 1, 2, "mean", Device("cpu", "fp32")).predict(tokens, np.arange(len(texts)))
    assert np.isfinite(logits).all()


@pytest.mark.parametrize("parts", [1, 7])
def test_each_core_gets_whole_parts_and_torchs_setting_is_restored(parts):
    before, seen = torch.get_num_threads(), []
    torch.set_num_threads(3)
    try:
        share_among_cores(lambda own: seen.extend((part, torch.get_num_threads()) for part in own), range(parts))
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(before)
    assert sorted(seen) == [(part, 1) for part in range(parts)]
