"""Encoders that ship no `tokenizer.json`, as tiny stand-ins with the same files."""

import io
import json
import shutil
from fnmatch import fnmatch
from functools import cache

import numpy as np
import pytest
import sentencepiece
import torch
import transformers
from engines import without_ray
from huggingface_hub.errors import LocalEntryNotFoundError
from hypothesis import example, given, settings
from hypothesis import strategies as st
from samples import annotations, corpus_of, experiment
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

import perspray
from perspray.runs.sheets import read_csv
from perspray.study import encoders
from perspray.training.classifier import Classifier
from perspray.training.encoder import read_encoder
from perspray.training.spec import Device
from perspray.training.tokens import tokenize

NAMES = "deberta_v3", "albert", "xlnet", "bertweet"
TABLE = annotations(300)
TEXTS = TABLE.drop_duplicates("item")["text"].tolist()
SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
BRACKETED = {"pad_id": 0, "bos_id": 1, "eos_id": 2, "unk_id": 3, "pad_piece": "[PAD]", "bos_piece": "[CLS]"}
BRACKETED |= {"eos_piece": "[SEP]", "unk_piece": "[UNK]"}


def save_pieces(path, **options):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(TEXTS), model_writer=model, vocab_size=75, minloglevel=2, num_threads=1, **options
    )
    path.write_bytes(model.getvalue())


def deberta_v3(folder):
    save_pieces(folder / "spm.model", **BRACKETED)
    (folder / "tokenizer_config.json").write_text('{"do_lower_case": false, "vocab_type": "spm"}')
    relative = {"relative_attention": True, "position_buckets": 16, "pos_att_type": "p2c|c2p", "share_att_key": True}
    return transformers.DebertaV2Config(vocab_size=100, position_biased_input=False, **SIZES, **relative)


def albert(folder):
    save_pieces(folder / "spiece.model", pad_id=0, unk_id=1, bos_id=-1, eos_id=-1, control_symbols="[CLS],[SEP],[MASK]")
    return transformers.AlbertConfig(vocab_size=75, embedding_size=16, **SIZES)


def xlnet(folder):
    save_pieces(folder / "spiece.model", control_symbols="<cls>,<sep>,<pad>,<mask>,<eod>", user_defined_symbols="<eop>")
    return transformers.XLNetConfig(vocab_size=75, d_model=32, n_layer=2, n_head=2, d_inner=64)


def bertweet(folder):
    """As with fastBPE, the vocabulary has only the pieces that are left in the corpus once all merges are made."""
    learner, texts = Tokenizer(models.BPE(end_of_word_suffix="</w>")), [*TEXTS, *["@@ @a a@@ @USER"] * 50]
    learner.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    learner.train_from_iterator(texts, trainers.BpeTrainer(vocab_size=240, end_of_word_suffix="</w>"))
    merges = json.loads(learner.to_str())["model"]["merges"]
    pieces = sorted({piece for each in learner.encode_batch(texts) for piece in each.tokens})
    tokens = dict.fromkeys(each.removesuffix("</w>") if each.endswith("</w>") else f"{each}@@" for each in pieces)
    (folder / "bpe.codes").write_text("".join(f"{first} {second} 9\n" for first, second in merges))
    (folder / "vocab.txt").write_text("".join(f"{token} 9\n" for token in tokens))
    own = {"tokenizer_class": "BertweetTokenizer", "max_position_embeddings": 130, "type_vocab_size": 1}
    return transformers.RobertaConfig(vocab_size=len(tokens) + 5, **SIZES, **own)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    made = {}
    for write in deberta_v3, albert, xlnet, bertweet:
        folder = made[write.__name__] = tmp_path_factory.mktemp(write.__name__)
        torch.manual_seed(0)
        transformers.AutoModel.from_config(write(folder)).save_pretrained(folder)
    return made


@pytest.fixture(scope="module")
def runs(folders, tmp_path_factory):
    @cache
    def run(name):
        training = {"learning_rate": 5e-3, "focal_gamma": 0, "epochs": 4, "patience": 4, "precision": "fp32"}
        chosen = {"encoders": [str(folders[name])], "groupings": "everyone", "training": training, "search.trials": 1}
        with without_ray():
            return perspray.run_sweep(TABLE, tmp_path_factory.mktemp("run"), chosen, quiet=True)

    return run


@pytest.mark.parametrize("name", NAMES)
def test_a_sweep_ships_a_model_that_predicts_as_it_was_scored_with_the_stock_ids(folders, runs, tmp_path, name):
    run = runs(name)
    assert run.summary["winner"]["test"]["cross_entropy"] < run.floor("test", "cross_entropy") - 0.02
    model = shutil.copytree(run.folder / "model", tmp_path / "model")
    expected = read_csv(run.folder / "predictions.csv", ["p_rude"]).query("split == 'test'")
    held_out = TABLE.drop_duplicates("item").set_index("item")["text"][expected["item"]]
    np.testing.assert_allclose(perspray.load(model).predict_proba(held_out)[:, 1], expected["p_rude"], atol=1e-4)

    shipped = Tokenizer.from_file(str(model / "fine-tune-1/tokenizer.json"))
    stock = transformers.AutoTokenizer.from_pretrained(folders[name])
    assert [each.ids for each in shipped.encode_batch(TEXTS)] == stock(TEXTS)["input_ids"]
    assert shipped.encode(*TEXTS[:2]).ids == stock(*TEXTS[:2])["input_ids"]
    assert stock.unk_token_id not in shipped.encode(TEXTS[0]).ids


@pytest.mark.parametrize("name", NAMES)
def test_in_bf16_an_item_has_nearly_its_states_in_fp32_whatever_is_padded_beside_it(folders, name):
    encoder, tokenizer, _ = read_encoder(folders[name])
    tokens = tokenize(tokenizer, ["you", *TEXTS[:3]], ["", "", "pizza", ""], 128)
    exact, rounded = (Classifier(encoder, 1, 2, "mean", Device("cpu", each)) for each in ("fp32", "bf16"))
    alone = np.concatenate([exact.pooled_states(tokens, np.array([row])) for row in range(4)])
    np.testing.assert_allclose(rounded.pooled_states(tokens, np.arange(4)), alone, atol=0.03)
    rounded(tokens).sum().backward()
    assert rounded.encoder.get_input_embeddings().weight.grad.isfinite().all()


def test_a_stock_pipeline_runs_an_export_of_xlnet_and_padding_changes_nothing(runs, tmp_path):
    perspray.export(runs("xlnet").folder, "transformers", tmp_path, quiet=True)
    classify = transformers.pipeline("text-classification", str(tmp_path), device="cpu")
    texts = ["you fool", *TEXTS[:3]]
    alone, together = ([each["score"] for each in classify(texts, batch_size=size)] for size in (1, 4))
    assert together == pytest.approx(alone, abs=1e-5)


@pytest.fixture(scope="module")
def both(folders):
    encoder, tokenizer, _ = read_encoder(folders["bertweet"])
    stock = transformers.AutoTokenizer.from_pretrained(folders["bertweet"], split_special_tokens=True)
    return encoder.weights["embeddings.word_embeddings.weight"], Tokenizer.from_str(tokenizer.to_str()), stock


WORDS = sorted(set(" ".join(TEXTS).split()))
BITS = st.sampled_from([*WORDS, *"aeiost@é😀", "@@", "<s>", *" " * 30, "\n", "\t", "\x1c", "\x85", "\xa0"])


@settings(max_examples=300)
@given(st.lists(BITS | st.builds(lambda word, end: word[:end], st.sampled_from(WORDS), st.integers(1, 6))).map("".join))
@example(" a@@ @@ the\n\n pizza\n")
def test_bertweets_ids_are_the_stock_ones_or_new_names_for_the_same_vector(both, text):
    table, tokenizer, stock = both
    ids, expected = tokenize(tokenizer, [text], [""], 10_000).ids, np.array(stock(text)["input_ids"])
    np.testing.assert_array_equal(table[ids], table[expected])
    assert (ids == expected)[ids < len(stock)].all()


def test_a_piece_that_bertweets_vocabulary_lacks_has_the_vector_of_unk(both):
    table, tokenizer, stock = both
    cut_short = " ".join(f"{word[:end]}x" for word in WORDS for end in range(2, 6))
    ids = np.array(tokenizer.encode(cut_short).ids)
    assert (ids >= len(stock)).any() and (table[ids[ids >= len(stock)]] == table[stock.unk_token_id]).all()


def test_xlnet_reads_any_length_and_bertweet_128_tokens(folders):
    corpus, training = corpus_of(TABLE), experiment(training__max_tokens=5000).training
    assert not encoders.prepare(str(folders["xlnet"]), corpus, training, []).tokens.cut.any()
    with pytest.raises(perspray.InputError, match="reads at most 128"):
        encoders.prepare(str(folders["bertweet"]), corpus, training, [])


@pytest.mark.parametrize(
    ("config", "message"),
    [({"normalization": True}, "cannot normalise tweets"), ({"tokenizer_class": "EsmTokenizer"}, "only in Python")],
)
def test_a_tokenizer_that_cannot_be_shipped_is_refused(folders, tmp_path, config, message):
    folder = shutil.copytree(folders["bertweet"], tmp_path / "encoder")
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    with pytest.raises(perspray.InputError, match=message):
        encoders.prepare(str(folder), corpus_of(TABLE), experiment().training, [])


@pytest.mark.parametrize("name", ["deberta_v3", "xlnet", "bertweet"])
def test_every_file_is_fetched_from_the_hub_and_only_once(folders, tmp_path, monkeypatch, name):
    files, fetches = sorted(each.name for each in folders[name].iterdir()), []

    def snapshot_download(_, allow_patterns, local_files_only=False, **__):
        if not local_files_only:
            fetches.append(name)
            for file in (file for file in files if any(fnmatch(file, pattern) for pattern in allow_patterns)):
                shutil.copy(folders[name] / file, tmp_path)
        if not any(tmp_path.iterdir()):
            raise LocalEntryNotFoundError("not cached")
        return tmp_path

    monkeypatch.setattr(encoders, "snapshot_download", snapshot_download)
    monkeypatch.setattr(encoders, "_files", lambda _: files)
    for _ in range(2):
        assert sorted(each.name for each in encoders.locate("someone/encoder").iterdir()) == files
    assert len(fetches) == 1
    lost = {"deberta_v3": "spm.model", "xlnet": "spiece.model", "bertweet": "bpe.codes"}[name]
    (tmp_path / lost).unlink()
    assert (encoders.locate("someone/encoder") / lost).exists()
