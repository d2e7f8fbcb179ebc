"""Focal loss (Lin et al. 2017) on shares of votes."""

import numpy as np
import torch
from torch import Tensor

from perspray.training.job import Targets


def focal_loss(logits: Tensor, mass: Tensor, gamma: float) -> Tensor:
    """-sum_c mass_c (1 - p_c)^gamma ln p_c, from [..., classes] to [...].

    `mass` is the target's share of each class times any weights. Value and gradient are finite for every
    gamma >= 0, however saturated the logits: ln(1 - p_c) comes from the other classes, not from a subtraction.
    """
    log_p = logits.log_softmax(-1)
    if gamma:
        itself = torch.eye(logits.shape[-1], dtype=torch.bool, device=logits.device)
        log_rest = log_p[..., None, :].masked_fill(itself, -torch.inf).logsumexp(-1)
        log_p = log_p * (gamma * log_rest).exp()
    return -(mass * log_p).sum(-1)


def class_weights(targets: Targets, balanced: bool) -> np.ndarray:
    """[heads, classes]. Balanced, each class of a head weighs the same in total; one that it never saw weighs 1."""
    totals = (targets.shares * targets.weights[..., None]).sum(0)
    if not balanced:
        return np.ones_like(totals)
    return np.divide(totals.mean(1, keepdims=True), totals, out=np.ones_like(totals), where=totals > 0)
