"""Small synthetic inputs for the tests."""

import numpy as np
import pandas as pd

from perspray.corpus.corpus import Classes, Corpus, Labels
from perspray.corpus.load import load_corpus
from perspray.demo import planted_camps, synthetic_corpus
from perspray.experiment import resolve

BINARY = Classes(["no", "yes"], [["no"], ["yes"]], positive=1)


def classes(count, **options):
    names = [str(index) for index in range(count)]
    return Classes(names, [[name] for name in names], positive=count - 1, **options)


def annotations(items=200):
    """The demo's corpus, with each annotator's camp as a trait, and a given split."""
    table = synthetic_corpus(items)
    camps = {annotator: topic for topic, camp in planted_camps().items() for annotator in camp}
    number = table["item"].str.extract(r"(\d+)")[0].astype(int)
    split = np.array(["train", "train", "train", "validation", "test"])[number % 5]
    return table.assign(camp=table["annotator"].map(camps), split=split)


def experiment(**settings):
    """Keys are dotted with two underscores: `training__epochs=2`."""
    return resolve({}, {key.replace("__", "."): value for key, value in settings.items()})


def corpus_of(table, **data):
    return load_corpus(experiment(data=data).data, pd.DataFrame(table))


def labels_of(matrix):
    """From [annotators, items], with -1 for no label."""
    annotator, item = np.nonzero(np.asarray(matrix) >= 0)
    return Labels(item, annotator, np.asarray(matrix)[annotator, item])


def corpus_with(labels, classes=BINARY):
    """A corpus of these `Labels`, whose items and annotators are named by their numbers."""
    items = np.array([f"item {number}" for number in range(labels.item.max() + 1)], object)
    annotators = np.array([f"annotator {number}" for number in range(labels.annotator.max() + 1)], object)
    return Corpus(items, items.tolist(), [""] * len(items), np.full(len(items), "train"), annotators, labels, classes)


def camps(annotators, items, per_item, chance, seed=0):
    """Labels by random annotators. `chance(annotator, item)` is the probability of a 1."""
    random = np.random.default_rng(seed)
    annotator = np.concatenate([random.choice(annotators, per_item, replace=False) for _ in range(items)])
    item = np.repeat(np.arange(items), per_item)
    return Labels(item, annotator, (random.random(len(item)) < chance(annotator, item)).astype(int))


def placed_rightly(group, camp):
    """The share of annotators on the right side, where `group` is one of two."""
    agreeing = (np.isin(np.arange(len(camp)), group) == camp).mean()
    return max(agreeing, 1 - agreeing)


def save_encoder(folder, kind="bert", **options):
    """A tiny encoder with random weights, whose vocabulary is the demo's words."""
    import torch
    import transformers
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

    words = sorted(set(" ".join(synthetic_corpus()["text"]).lower().replace(",", " ").replace(".", " ").split()))
    tokens = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", ",", ".", *words, "zebra"]
    tokenizer = Tokenizer(models.WordLevel({token: index for index, token in enumerate(tokens)}, "[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.TemplateProcessing(
        "[CLS] $A [SEP]", "[CLS] $A [SEP] $B:1 [SEP]:1", [("[CLS]", 0), ("[SEP]", 2)]
    )
    special = {"unk_token": "[UNK]", "pad_token": "[PAD]", "cls_token": "[CLS]", "sep_token": "[SEP]"}
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special).save_pretrained(folder)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    sizes |= {"hidden_dim" if kind == "distilbert" else "intermediate_size": 64, "max_position_embeddings": 140}
    ids = {"vocab_size": len(tokens), "pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2}
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **(sizes | ids | options))
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    return folder
