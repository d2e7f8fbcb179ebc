"""Training a stock sequence classifier to give the winner's probabilities."""

import math
from collections.abc import Callable

import numpy as np
import torch
from sklearn.linear_model import RidgeCV
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedModel, get_linear_schedule_with_warmup

from perspray.training.batch import Batch
from perspray.training.device import autocast
from perspray.training.packed import PackedEncoder, can_pack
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

# From rows of the tokens to their logits [rows, classes].
Forward = Callable[[np.ndarray], Tensor]


def distil(student: PreTrainedModel, tokens: Tokens, probabilities: np.ndarray, device: Device) -> None:
    """Train `student`, whose encoder starts as the winner's, on the winner's `probabilities` [items, classes].

    Dropout stays off, since the targets have no noise to guard against.
    """
    student.to(device.kind).eval()
    student.get_input_embeddings().requires_grad_(False)
    forward = (_packed if can_pack(student.config.to_dict()) else _padded)(student, tokens, device)
    _fit_last_layer(student, forward, probabilities)

    targets = torch.tensor(probabilities, dtype=torch.float32, device=device.kind)
    per_epoch, shuffle = math.ceil(len(targets) / _BATCH_SIZE), np.random.default_rng(0)
    epochs = max(_EPOCHS, math.ceil(_FEWEST_STEPS / per_epoch))
    parameters = [each for each in student.parameters() if each.requires_grad]
    optimizer = torch.optim.AdamW(parameters, _LEARNING_RATE / student.config.hidden_size, weight_decay=0, fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, epochs * per_epoch // 10, epochs * per_epoch)
    for _ in range(epochs):
        for rows in _batches(shuffle.permutation(len(targets))):
            functional.cross_entropy(forward(rows), targets[rows]).backward()
            nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
    student.cpu()


def _packed(student: PreTrainedModel, tokens: Tokens, device: Device) -> Forward:
    """Only the top layers train. The others run once, for as many items as there is room for."""
    base, encoder = student.base_model, PackedEncoder(student.base_model, device)
    frozen = max(0, len(encoder.layers) - _TRAINED_LAYERS)
    for name, parameter in base.named_parameters():
        parameter.requires_grad_(not (name.startswith("embeddings.") or is_frozen(name, frozen)))
    kept: dict[int, Tensor] = {}
    has_room = tokens.starts * student.config.hidden_size * encoder.dtype.itemsize < _MOST_BYTES_OF_STATES

    def trunk(rows: np.ndarray) -> Tensor:
        states = {row: kept[row] for row in rows if row in kept}
        if missing := [row for row in rows if row not in kept]:
            batch = encoder.batch(tokens.take(np.array(missing)), student.device)
            computed = encoder.trunk(batch, frozen).to("cpu", encoder.dtype).split(batch.lengths)
            states |= dict(zip(missing, computed, strict=True))
            kept.update({row: states[row] for row in missing if has_room[row]})
        return torch.cat([states[row] for row in rows]).to(student.device, torch.float32)

    def forward(rows: np.ndarray) -> Tensor:
        with autocast(device):
            first = encoder(encoder.batch(tokens.take(rows), student.device), True, trunk(rows), frozen).float()
        match student.config.model_type:
            case "bert":
                return student.classifier(base.pooler(first[:, None]))
            case "distilbert":
                return student.classifier(student.pre_classifier(first).relu())
        return student.classifier(first[:, None])

    return forward


def _padded(student: PreTrainedModel, tokens: Tokens, device: Device) -> Forward:
    def forward(rows: np.ndarray) -> Tensor:
        batch, config = Batch(tokens.take(rows), student.device), student.config
        inputs = {"input_ids": batch.pad(batch.ids, config.pad_token_id), "attention_mask": batch.mask}
        if getattr(config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = batch.pad(batch.types)
        with autocast(device):
            return student(**inputs).logits.float()

    return forward


@torch.no_grad()
def _fit_last_layer(student: PreTrainedModel, forward: Forward, probabilities: np.ndarray) -> None:
    """By ridge regression, so that training starts near the winner, and a random head does not undo the encoder."""
    *_, last = (module for module in student.modules() if isinstance(module, nn.Linear))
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
