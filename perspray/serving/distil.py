"""Training a stock sequence classifier to give the winner's probabilities.

Dropout stays off, since the targets have no noise to guard against.
"""

import math
from collections.abc import Callable

import numpy as np
import torch
from sklearn.linear_model import RidgeCV
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedModel, get_linear_schedule_with_warmup

from perspray.serving.student import Student
from perspray.training.batch import Batch
from perspray.training.device import autocast
from perspray.training.packed import PackedEncoder
from perspray.training.spec import Device
from perspray.training.tokens import Tokens
from perspray.training.trunk import is_frozen

_TRAINED_LAYERS = 2
_EPOCHS = 3
_FEWEST_STEPS = 200
_BATCH_SIZE = 16
# Divided by the encoder's width: 0.00005 for BERT-base.
_LEARNING_RATE = 0.04
_MOST_BYTES_OF_STATES = 2_000_000_000
# The standard deviation of an inner unit's input, at which its activation function bends only gently.
_SPREAD = 0.3

# From rows of the tokens to a vector for each: its logits, or its first token's state.
Forward = Callable[[np.ndarray], Tensor]


def distil(student: Student, tokens: Tokens, probabilities: np.ndarray, device: Device, head_only: bool) -> None:
    """Fit the student's head to the winner's `probabilities` [items, classes], and then train it with its encoder."""
    model = student.model.to(device.kind).eval()
    model.get_input_embeddings().requires_grad_(False)
    if student.directions is None:
        forward = _padded(model, tokens, device)
        _fit_last_layer(model, forward, probabilities)
    else:
        first_states = _packed(model, tokens, device, _TRAINED_LAYERS + student.added_layers)
        inner, head = _head(model)
        with torch.no_grad():
            states = torch.cat([first_states(rows) for rows in _batches(np.arange(len(probabilities)))])
        _fit_inner_layer(inner, states, student.directions.to(states.device))
        _fit_last_layer(model, lambda rows: head(states[rows]), probabilities)

        def forward(rows: np.ndarray) -> Tensor:
            return head(first_states(rows))

    if not head_only:
        _train(model, forward, probabilities)
    model.cpu()


def _train(model: PreTrainedModel, forward: Forward, probabilities: np.ndarray) -> None:
    targets = torch.tensor(probabilities, dtype=torch.float32, device=model.device)
    per_epoch, shuffle = math.ceil(len(targets) / _BATCH_SIZE), np.random.default_rng(0)
    epochs = max(_EPOCHS, math.ceil(_FEWEST_STEPS / per_epoch))
    parameters = [each for each in model.parameters() if each.requires_grad]
    optimizer = torch.optim.AdamW(parameters, _LEARNING_RATE / model.config.hidden_size, weight_decay=0, fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, epochs * per_epoch // 10, epochs * per_epoch)
    for _ in range(epochs):
        for rows in _batches(shuffle.permutation(len(targets))):
            functional.cross_entropy(forward(rows), targets[rows]).backward()
            nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()


def _packed(model: PreTrainedModel, tokens: Tokens, device: Device, trained_layers: int) -> Forward:
    """Gives the first tokens' states. The layers that do not train run once, for as many items as there is room for."""
    encoder = PackedEncoder(model.base_model, device)
    frozen = max(0, len(encoder.layers) - trained_layers)
    for name, parameter in model.base_model.named_parameters():
        parameter.requires_grad_(not (name.startswith("embeddings.") or is_frozen(name, frozen)))
    kept: dict[int, Tensor] = {}
    has_room = tokens.starts * model.config.hidden_size * encoder.dtype.itemsize < _MOST_BYTES_OF_STATES

    def trunk(rows: np.ndarray) -> Tensor:
        states = {row: kept[row] for row in rows if row in kept}
        if missing := [row for row in rows if row not in kept]:
            batch = encoder.batch(tokens.take(np.array(missing)), model.device)
            computed = encoder.trunk(batch, frozen).to("cpu", encoder.dtype).split(batch.lengths)
            states |= dict(zip(missing, computed, strict=True))
            kept.update({row: states[row] for row in missing if has_room[row]})
        return torch.cat([states[row] for row in rows]).to(model.device)

    def forward(rows: np.ndarray) -> Tensor:
        with autocast(device):
            return encoder(encoder.batch(tokens.take(rows), model.device), True, trunk(rows), frozen).float()

    return forward


def _padded(model: PreTrainedModel, tokens: Tokens, device: Device) -> Forward:
    def forward(rows: np.ndarray) -> Tensor:
        batch, config = Batch(tokens.take(rows), model.device), model.config
        inputs = {"input_ids": batch.pad(batch.ids, config.pad_token_id), "attention_mask": batch.mask}
        if getattr(config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = batch.pad(batch.types)
        with autocast(device):
            return model(**inputs).logits.float()

    return forward


def _head(model: PreTrainedModel) -> tuple[nn.Linear, Callable[[Tensor], Tensor]]:
    """The inner layer of a head of the BERT family, and the whole head, from first tokens' states to logits."""
    match model.config.model_type:
        case "bert":
            return model.bert.pooler.dense, lambda states: model.classifier(model.bert.pooler(states[:, None]))
        case "distilbert":
            return model.pre_classifier, lambda states: model.classifier(model.pre_classifier(states).relu())
    return model.classifier.dense, lambda states: model.classifier(states[:, None])


@torch.no_grad()
def _fit_inner_layer(inner: nn.Linear, states: Tensor, directions: Tensor) -> None:
    """Each unit reads a random mix of the `directions`. A weighted sum of many such units fits any smooth function."""
    random = torch.Generator().manual_seed(0)
    mixes = torch.randn(inner.out_features, 1 + len(directions), generator=random).to(states.device)
    weights = mixes[:, 1:] @ directions
    inputs = states @ weights.T
    scales = _SPREAD / inputs.std(0, correction=0).clamp(min=1e-6)
    inner.weight.copy_(weights * scales[:, None])
    inner.bias.copy_(2 * _SPREAD * mixes[:, 0] - inputs.mean(0) * scales)


@torch.no_grad()
def _fit_last_layer(model: PreTrainedModel, forward: Forward, probabilities: np.ndarray) -> None:
    """By ridge regression on the logarithms of the probabilities."""
    *_, last = (module for module in model.modules() if isinstance(module, nn.Linear))
    logs = np.log(np.maximum(probabilities, 1e-4))
    inputs: list[Tensor] = []

    def keep(module: nn.Module, given: tuple[Tensor]) -> None:
        inputs.append(given[0].float().cpu())

    with last.register_forward_pre_hook(keep):
        for rows in _batches(np.arange(len(logs))):
            forward(rows)
            if inputs[-1].dim() > 2:
                # A causal model's head reads every token, and which one counts is decided afterwards.
                return
    fit = RidgeCV(np.logspace(-2, 4, 13), fit_intercept=last.bias is not None)
    fit.fit(torch.cat(inputs).double().numpy(), logs - logs.mean(1, keepdims=True))
    last.weight.copy_(torch.tensor(fit.coef_))
    if last.bias is not None:
        last.bias.copy_(torch.tensor(fit.intercept_))


def _batches(rows: np.ndarray) -> list[np.ndarray]:
    return np.split(rows, range(_BATCH_SIZE, len(rows), _BATCH_SIZE))
