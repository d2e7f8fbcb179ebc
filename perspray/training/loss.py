"""Losses on shares of votes: the focal loss (Lin et al. 2017) to train on, and one to choose an epoch by."""

import numpy as np
import torch
from torch import Tensor

from perspray.training.probabilities import calibrate, fit_calibration, softmax
from perspray.training.spec import Targets


def focal_loss(logits: Tensor, mass: Tensor, gamma: float) -> Tensor:
    """-sum_c mass_c (1 - p_c)^gamma ln p_c, from [..., classes] to [...].

    `mass` is the target's share of each class times any weights.
    """
    return -(mass * focal_logs(logits, gamma)).sum(-1)


def focal_logs(logits: Tensor, gamma: float) -> Tensor:
    """(1 - p_c)^gamma ln p_c. The focal loss is linear in these, so its gradient there is known without a device.

    Value and gradient are finite for every gamma >= 0, however saturated the logits: ln(1 - p_c) comes from the other
    classes, not from a subtraction.
    """
    log_p = logits.log_softmax(-1)
    if not gamma:
        return log_p
    itself = torch.eye(logits.shape[-1], dtype=torch.bool, device=logits.device)
    log_rest = log_p[..., None, :].masked_fill(itself, -torch.inf).logsumexp(-1)
    return log_p * (gamma * log_rest).exp()


def calibrated_loss(logits: np.ndarray, targets: Targets) -> float:
    """The mean over heads of the cross-entropy that is left after calibration, from `logits` [items, heads, classes].

    A later epoch often ranks the items better while its raw loss rises, from a drift in scale or bias.
    """
    losses = []
    for head, labelled in enumerate(targets.weights.T > 0):
        probabilities, shares = softmax(logits[labelled, head]), targets.shares[labelled, head]
        calibrated = calibrate(probabilities, *fit_calibration(probabilities, shares))
        losses.append(-(shares * np.log(np.maximum(calibrated, 1e-12))).sum(1).mean())
    return float(np.mean(losses))


def class_weights(targets: Targets, balanced: bool) -> np.ndarray:
    """[heads, classes]. Balanced, each class of a head weighs the same in total; one that it never saw weighs 1."""
    totals = (targets.shares * targets.weights[..., None]).sum(0)
    if not balanced:
        return np.ones_like(totals)
    return np.divide(totals.mean(1, keepdims=True), totals, out=np.ones_like(totals), where=totals > 0)
