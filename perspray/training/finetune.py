"""One fine-tune, top to bottom."""

import math
import time
from collections.abc import Callable
from contextlib import closing, nullcontext
from dataclasses import replace

import numpy as np
import torch

from perspray.training.annotator import AnnotatorObjective
from perspray.training.classifier import Classifier
from perspray.training.objectives import SharesObjective
from perspray.training.spec import Diverged, Encoder, FineTuneResult, FineTuneSpec, Weights
from perspray.training.stepper import Stepper
from perspray.training.tokens import Tokens
from perspray.training.trunk import is_frozen
from perspray.training.vocabulary import only_rows_in_use


def fine_tune(
    encoder: Encoder, tokens: Tokens, spec: FineTuneSpec, on_step: Callable[[float], None] = lambda done: None
) -> tuple[FineTuneResult, Weights]:
    """Train until the validation loss stops falling, and return the best epoch's logits and weights.

    The weights of a frozen trunk are not among them.
    `on_step` hears what share of all the planned steps is done. Raises `Diverged` if the loss is not finite.
    """
    started = time.perf_counter()
    hyperparameters, train, validation = spec.hyperparameters, spec.train, spec.validation
    frozen_layers, batch_size = hyperparameters.frozen_layers, hyperparameters.batch_size
    torch.manual_seed(hyperparameters.seed)
    shuffle = np.random.default_rng(hyperparameters.seed)
    objective = AnnotatorObjective(spec) if hyperparameters.annotator_head else SharesObjective(spec)
    classes = train.shares.shape[2]
    model = Classifier(encoder, objective.heads, classes, hyperparameters.pooling, spec.device, frozen_layers)
    own_rates = objective.start(model)
    predicted = validation.rows if spec.validation_only else spec.predict
    if hyperparameters.head_only:
        tokens = _run_once_and_freeze(model, tokens, np.union1d(train.rows, np.union1d(validation.rows, predicted)))

    steps = max(1, round(hyperparameters.epochs * math.ceil(len(train.rows) / batch_size)))
    losses: list[float] = []
    trains_embeddings = not (frozen_layers or hyperparameters.head_only)
    with (
        only_rows_in_use(model.encoder, tokens.take(train.rows).ids) if trains_embeddings else nullcontext(),
        closing(Stepper(model, objective, own_rates, hyperparameters, steps)) as stepper,
    ):
        while stepper.taken < steps:
            model.train()
            epoch, order = len(losses), shuffle.permutation(len(train.rows))
            for batch in np.split(order, range(batch_size, len(order), batch_size))[: steps - stepper.taken]:
                stepper.step(tokens.take(train.rows[batch]), batch)
                on_step(stepper.taken / steps)
            logits = model.predict(tokens, validation.rows)
            if not math.isfinite(loss := objective.validation_loss(logits)):
                raise Diverged(f"the validation loss is {loss} after epoch {epoch + 1}; lower the learning rate")
            losses.append(loss)
            best = int(np.argmin(losses))
            if best == epoch:
                best_logits = logits
                best_values = [parameter.detach().to("cpu", copy=True) for parameter in stepper.parameters]
            elif epoch - best >= hyperparameters.patience:
                break
        for parameter, values in zip(stepper.parameters, best_values, strict=True):
            parameter.data.copy_(values)
    # The optimizer's state would otherwise stay in memory while the other items are predicted.
    del stepper
    terms = objective.finish(model)

    in_validation = np.isin(spec.predict, validation.rows)
    logits = np.full((len(spec.predict), objective.heads, classes), np.nan, np.float32)
    logits[in_validation] = best_logits[np.searchsorted(validation.rows, spec.predict[in_validation])]
    if not spec.validation_only:
        logits[~in_validation] = model.predict(tokens, spec.predict[~in_validation])
    weights = {
        name: tensor.cpu().contiguous().numpy()
        for name, tensor in model.state_dict().items()
        if not is_frozen(name.removeprefix("encoder."), frozen_layers)
    }
    return FineTuneResult(logits, losses, time.perf_counter() - started, terms), weights


def _run_once_and_freeze(model: Classifier, tokens: Tokens, rows: np.ndarray) -> Tokens:
    """The tokens with what the encoder makes of these rows, so that a step runs nothing but the heads."""
    pooled = np.zeros((len(tokens.lengths), model.shared.shape[1]), np.float32)
    pooled[rows] = model.pooled_states(tokens, rows)
    model.encoder.requires_grad_(False)
    return replace(tokens, pooled=pooled)
