"""Fine-tunes that need no files: encoders with random weights, random tokens, and labels that follow from them."""

from dataclasses import replace

import numpy as np
import torch
import transformers

from perspray.training.encoder import as_arrays
from perspray.training.spec import AnnotatorHead, Device, Encoder, FineTuneSpec, Hyperparameters, SingleLabels, Targets
from perspray.training.tokens import Tokens

SHAPES = {
    "random:distilbert": transformers.DistilBertConfig(),
    "random:roberta": transformers.RobertaConfig(vocab_size=50265, max_position_embeddings=514, type_vocab_size=1),
    "random:distilroberta": transformers.RobertaConfig(
        vocab_size=50265, max_position_embeddings=514, type_vocab_size=1, num_hidden_layers=6
    ),
    "random:tiny": transformers.BertConfig(
        hidden_size=32, num_hidden_layers=6, num_attention_heads=2, intermediate_size=64
    ),
}
_ANNOTATORS = 12
_LABELS_AN_ITEM = 4


def random_encoder(config: transformers.PreTrainedConfig) -> Encoder:
    torch.manual_seed(0)
    return as_arrays(transformers.AutoModel.from_config(config))


def random_tokens(items: int, mean_length: int, max_tokens: int) -> Tokens:
    """Lengths are log-normal and ids follow Zipf's law, much as in real texts."""
    random, spread = np.random.default_rng(0), 0.7
    lengths = random.lognormal(np.log(mean_length) - spread**2 / 2, spread, items).clip(4, max_tokens).astype(int)
    ids = (1000 + random.zipf(1.3, lengths.sum()) % 29_000).astype(np.int32)
    return Tokens(ids, np.zeros(len(ids), np.int8), lengths, lengths.cumsum() - lengths, np.zeros(items, bool))


def spec_for(tokens: Tokens, device: Device, layout: str = "joint", **hyperparameters) -> FineTuneSpec:
    """An item is positive if its first id is odd, and a tenth of the labels are slips. The last fifth is validation."""
    random, rows = np.random.default_rng(0), np.arange(len(tokens.lengths))

    def targets(own: np.ndarray) -> Targets:
        item = np.repeat(np.arange(len(own)), _LABELS_AN_ITEM)
        value = (tokens.ids[tokens.starts[own]][item] + (random.random(len(item)) < 0.1)) % 2
        labels = SingleLabels(item, np.arange(len(item)) % _ANNOTATORS, value.astype(np.int64), _ANNOTATORS, False)
        shares = np.eye(2, dtype=np.float32)[value].reshape(len(own), _LABELS_AN_ITEM, 2).mean(1, keepdims=True)
        return Targets(own, shares, np.ones((len(own), 1), np.float32), labels)

    train, validation = np.split(rows, [len(rows) * 4 // 5])
    head = AnnotatorHead() if layout == "annotator" else None
    usual = Hyperparameters(5e-5, 0.0, False, 1, 1, 16, 0.06, "mean", 0, annotator_head=head)
    return FineTuneSpec(targets(train), targets(validation), validation, replace(usual, **hyperparameters), device)
