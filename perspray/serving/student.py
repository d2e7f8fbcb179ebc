"""The stock sequence classifier that a transformers export starts as: one fine-tune's encoder, under a stock head."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from transformers import CONFIG_MAPPING, MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING, PreTrainedModel

from perspray.errors import InputError
from perspray.model.fine_tune import StoredFineTune
from perspray.serving.winner import Winner
from perspray.training.encoder import build
from perspray.training.layers import Layer, layers_of
from perspray.training.packed import can_pack

# How far the averaging layer's result outweighs its input, and its two constants outweigh a logit.
# The square of this must fit in fp16.
_DOMINANCE = 100.0


@dataclass(frozen=True)
class Student:
    """In the BERT family, `directions` [count, width] of the first token's state hold the fine-tune's logits.

    For any other encoder they are None, and the encoder must learn to gather a text into that token.
    """

    model: PreTrainedModel
    directions: Tensor | None
    added_layers: int


@torch.no_grad()
def make_student(winner: Winner, start: StoredFineTune) -> Student:
    names, kind = winner.classes.names, CONFIG_MAPPING[start.config["model_type"]]
    if kind not in MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING:
        raise InputError(f"transformers has no sequence classifier for a {kind.model_type} encoder. Try --format onnx")
    settings = {
        "id2label": dict(enumerate(names)),
        "label2id": {name: index for index, name in enumerate(names)},
        "problem_type": "single_label_classification",
        "pad_token_id": start.config.get("pad_token_id") or 0,
        "threshold": winner.model.threshold,
    }
    config = kind.from_dict(start.config | settings)
    added_layers = int(can_pack(start.config) and winner.pooling == "mean")
    if added_layers:
        config.num_hidden_layers += 1
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING[kind](config)
    # A stock head's inner layer starts by passing its input on. The encoder's own layers are replaced next.
    for module in model.modules():
        if isinstance(module, nn.Linear) and module.in_features == module.out_features:
            nn.init.eye_(module.weight)
    model.base_model.load_state_dict(build(start.encoder).state_dict(), strict=False)
    if not can_pack(start.config):
        return Student(model, None, 0)
    directions = _read_by_the_heads(start)
    if added_layers:
        directions = _make_averaging(layers_of(model.base_model)[-1], directions)
    return Student(model, directions, added_layers)


def _read_by_the_heads(fine_tune: StoredFineTune) -> Tensor:
    """[count, width]: directions of the pooled states that decide every head's probabilities, the strongest first."""
    weights = fine_tune.weights["shared"] + fine_tune.weights["own"]
    # What is added to every class changes no probability.
    weights = (weights - weights.mean(1, keepdims=True)).reshape(-1, weights.shape[2])
    _, sizes, directions = np.linalg.svd(weights, full_matrices=False)
    return torch.tensor(sizes[:, None] * directions)


def _make_averaging(layer: Layer, directions: Tensor) -> Tensor:
    """Set a layer to give every token the text's mean along `directions`. Returns where in its output those lie.

    A stock head reads the first token alone, and the winner's heads read the mean of all tokens.
    With queries and keys of zero, attention weighs all tokens alike, and so takes that mean.
    """
    width = layer.value.in_features
    directions = directions[: width // 2 - 1]
    count = len(directions)
    for part in layer.query, layer.key, layer.value, layer.merge, layer.expand, layer.contract:
        part.weight.zero_()
        part.bias.zero_()
    # Layer normalisation subtracts the mean of a state and divides by its spread. Each number has its negative
    # beside it, so the mean is 0, and two large constants make the spread nearly the same for every text.
    layer.value.weight[: 2 * count] = torch.cat([directions, -directions])
    layer.value.bias[-2:] = torch.tensor([_DOMINANCE, -_DOMINANCE])
    layer.merge.weight.fill_diagonal_(_DOMINANCE)
    return torch.eye(count, width)
