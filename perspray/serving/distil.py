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
from perspray.training.batch import Batch, lay_out
from perspray.training.device import autocast
from perspray.training.packed import PackedEncoder
from perspray.training.spec import Device
from perspray.training.tokens import Tokens
from perspray.training.transfer import send
from perspray.training.trunk import is_frozen

_TRAINED_LAYERS = 2
_EPOCHS = 3
_FEWEST_STEPS = 200
_BATCH_SIZE = 16
# Divided by the encoder's width: 0.00005 for BERT-base.
_LEARNING_RATE = 0.04
_MOST_BYTES_OF_STATES = 2_000_000_000
_HEAD_UNITS = 32
_HEAD_STEPS = 300
_HEAD_PENALTY = 1e-5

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
        with torch.no_grad():
            states = torch.cat([first_states(rows).cpu() for rows in _batches(np.arange(len(probabilities)))])
        head = _head(model)
        _fit_head(head, states, student.directions, probabilities)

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

    def batch_of(rows: np.ndarray) -> Batch:
        return Batch(send(model.device, encoder.lay_out(tokens.take(rows))))

    def trunk(rows: np.ndarray) -> Tensor:
        states = {row: kept[row] for row in rows if row in kept}
        if missing := [row for row in rows if row not in kept]:
            batch = batch_of(np.array(missing))
            computed = encoder.trunk(batch, frozen).to("cpu", encoder.dtype).split(batch.lengths)
            states |= dict(zip(missing, computed, strict=True))
            kept.update({row: states[row] for row in missing if has_room[row]})
        return torch.cat([states[row] for row in rows]).to(model.device)

    def forward(rows: np.ndarray) -> Tensor:
        with autocast(device):
            return encoder(batch_of(rows), True, trunk(rows), frozen).float()

    return forward


def _padded(model: PreTrainedModel, tokens: Tokens, device: Device) -> Forward:
    def forward(rows: np.ndarray) -> Tensor:
        batch, config = Batch(send(model.device, lay_out(tokens.take(rows)))), model.config
        inputs = {"input_ids": batch.pad(batch.ids, config.pad_token_id), "attention_mask": batch.mask}
        if getattr(config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = batch.pad(batch.types)
        with autocast(device):
            return model(**inputs).logits.float()

    return forward


def _head(model: PreTrainedModel) -> nn.Sequential:
    """A stock head of the BERT family, from first tokens' states to logits, on the model's own layers."""
    match model.config.model_type:
        case "bert":
            return nn.Sequential(model.bert.pooler.dense, nn.Tanh(), model.classifier)
        case "distilbert":
            return nn.Sequential(model.pre_classifier, nn.ReLU(), model.classifier)
    return nn.Sequential(model.classifier.dense, nn.Tanh(), model.classifier.out_proj)


def _fit_head(head: nn.Sequential, states: Tensor, directions: Tensor, probabilities: np.ndarray) -> None:
    """Fit a small network that reads `states` [items, width] along `directions` alone, and copy it into `head`."""
    inner, activation, last = head
    assert isinstance(inner, nn.Linear) and isinstance(last, nn.Linear)
    inputs, targets = states @ directions.T, torch.tensor(probabilities, dtype=torch.float32)
    centre, spread = inputs.mean(0), inputs.std(0, correction=0).max().clamp(min=1e-6)
    units = min(_HEAD_UNITS, inner.out_features)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        first, second = nn.Linear(len(directions), units), nn.Linear(units, last.out_features)
    small = nn.Sequential(first, activation, second)
    optimizer = torch.optim.LBFGS(
        small.parameters(), max_iter=_HEAD_STEPS, history_size=20, line_search_fn="strong_wolfe"
    )

    def loss() -> Tensor:
        optimizer.zero_grad()
        penalty = _HEAD_PENALTY * (first.weight.square().sum() + second.weight.square().sum())
        total = functional.cross_entropy(small((inputs - centre) / spread), targets) + penalty
        total.backward()
        return total

    optimizer.step(loss)
    with torch.no_grad():
        inner.weight[:units] = first.weight @ directions / spread
        inner.bias[:units] = first.bias - first.weight @ centre / spread
        last.weight.zero_()
        last.weight[:, :units] = second.weight
        last.bias.copy_(second.bias)


@torch.no_grad()
def _fit_last_layer(model: PreTrainedModel, forward: Forward, probabilities: np.ndarray) -> None:
    """By ridge regression, so that training starts near the winner, and a random head does not undo the encoder."""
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
