"""Learning from every single label, with a few terms for each annotator. docs/methods.md has the formula."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from perspray.training.classifier import Classifier
from perspray.training.first_terms import first_terms
from perspray.training.loss import class_weights, focal_logs, focal_loss
from perspray.training.probabilities import calibrate, fit_calibration, softmax
from perspray.training.spec import FineTuneSpec
from perspray.training.terms import label_logits
from perspray.training.transfer import Arrays, Sent

# An annotator's prior adds |bias|^2, and this many times |factors|^2, to the loss summed over all labels.
_PENALTY_OF_FACTORS = 2.0
# These start from nothing, and so learn faster than the encoder.
_RATE_OF_HEADS = 5e-4
_RATE_OF_TERMS = 3e-3


class AnnotatorObjective(nn.Module):
    """The classifier's first head is the common view of a text, and each other is a direction in which to differ."""

    def __init__(self, spec: FineTuneSpec) -> None:
        super().__init__()
        assert spec.train.labels and spec.hyperparameters.annotator_head
        self.spec, self.labels, self.head = spec, spec.train.labels, spec.hyperparameters.annotator_head
        self.heads = 1 + self.head.directions
        labels, classes = self.labels, spec.train.shares.shape[2]
        self.sizes = np.bincount(labels.item)
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.most_labels = np.cumsum(np.sort(self.sizes)[::-1])
        self.mean_weight = float(spec.train.weights.mean())
        self.by_class = class_weights(spec.train, spec.hyperparameters.balanced)[0]
        weights = (spec.train.weights[:, 0] / self.sizes)[labels.item]
        self.mass = (weights * self.by_class[labels.value]).astype(np.float32)
        self.weight_of_annotators = np.bincount(labels.annotator, weights, labels.annotators)
        # Each label bears its part of its annotator's prior, so only the annotators in a batch have a gradient.
        self.share_of_prior = (weights / self.weight_of_annotators[labels.annotator]).astype(np.float32)
        self.is_ordered = labels.ordinal and self.head.ordered
        self.kept = _along_the_scale(classes) if self.is_ordered else torch.eye(classes)

        prior = np.log(np.bincount(labels.value, self.mass, classes) + 1)
        self.common_bias = nn.Parameter(torch.tensor(prior - prior.mean(), dtype=torch.float32))
        bias, factors = first_terms(labels, self.mass, self.common_bias.detach(), self.head.directions, self.kept)
        self.bias = nn.Parameter(bias if self.head.strictness else torch.zeros_like(bias), self.head.strictness)
        self.factors = nn.Parameter(factors, self.head.directions > 0)

    def start(self, model: Classifier) -> dict[Tensor, float]:
        """Set the heads' first values. Returns the least learning rates of the parameters that have one."""
        self.to(model.bias.device)
        heads = model.own.requires_grad_(True)
        # Drawn on the host, so that a seed gives the same start on any device.
        heads.data.copy_(torch.empty(heads.shape).normal_(std=0.02))
        model.shared.requires_grad_(False).zero_()
        model.bias.requires_grad_(False)
        if self.is_ordered:
            parametrize.register_parametrization(model, "own", _Projected(self.kept.to(model.bias.device)))
        return {heads: _RATE_OF_HEADS, **dict.fromkeys(self.parameters(), _RATE_OF_TERMS)}

    def lay_out(self, items: np.ndarray, weight: np.float32, fixed: bool = False) -> Arrays:
        """What `backward` needs for `weight` times these training items' loss.

        That loss is the sum over their labels of the focal loss, and of each label's share of its annotator's prior.
        With `fixed`, there are as many labels as any so many items have. The spare ones repeat others, with no weight.
        """
        sizes = self.sizes[items]
        owners = np.repeat(np.arange(len(items)), sizes)
        own = np.repeat(self.starts[items] - (np.cumsum(sizes) - sizes), sizes) + np.arange(len(owners))
        weights = np.zeros((self.most_labels[len(items) - 1] if fixed else len(own), 1), np.float32)
        weights[: len(own)] = weight / np.float32(self.mean_weight)
        taken = np.arange(len(weights)) % len(own)
        owners, own = owners[taken], own[taken]
        given = np.eye(len(self.by_class), dtype=np.float32)[self.labels.value[own]] * self.mass[own, None]
        prior = 2 * weights * self.share_of_prior[own, None]
        return {
            "of_labels": np.stack([owners, self.labels.annotator[own]], dtype=np.int64),
            "slopes": -weights * given,
            "pulls": np.stack([prior, _PENALTY_OF_FACTORS * prior]),
        }

    def backward(self, logits: Tensor, sent: Sent) -> None:
        """Add the gradient of that loss, from `logits` [items, heads, classes]."""
        item, annotator = sent["of_labels"]
        # Unlike indexing, index_select adds up its gradient in one order, whatever the number of threads.
        factors, bias = self.factors.index_select(0, annotator), self.bias.index_select(0, annotator)
        common, directions = logits.index_select(0, item).split([1, self.head.directions], dim=1)
        of_labels = common.squeeze(1) + (factors[..., None] * directions).sum(1) + self.common_bias + bias
        gradients = {focal_logs(of_labels, self.spec.hyperparameters.focal_gamma): sent["slopes"]}
        for terms, pull in zip((bias, factors), sent["pulls"], strict=True):
            if terms.requires_grad:
                gradients[terms] = pull * terms.detach()
        torch.autograd.backward(list(gradients), list(gradients.values()))

    def validation_loss(self, logits: np.ndarray) -> float:
        """The loss of single labels, with every item weighing the same."""
        labels, hyperparameters = self.spec.validation.labels, self.spec.hyperparameters
        assert labels is not None
        of_labels = label_logits(logits, self._terms(), labels.item, labels.annotator)
        given, weights = np.eye(logits.shape[2])[labels.value], 1 / np.bincount(labels.item)[labels.item]
        if hyperparameters.stop_calibrated and np.isfinite(of_labels).all():
            probabilities = softmax(of_labels)
            calibrated = calibrate(probabilities, *fit_calibration(probabilities, given, weights))
            losses = -(given * np.log(np.maximum(calibrated, 1e-12))).sum(1)
        else:
            mass = torch.from_numpy(given * self.by_class)
            losses = focal_loss(torch.from_numpy(of_labels), mass, hyperparameters.focal_gamma).numpy()
        return float(np.average(losses, weights=weights))

    def finish(self, model: Classifier) -> np.ndarray | None:
        """Leave the model as it is to be stored. Returns the annotators' terms."""
        if self.is_ordered:
            parametrize.remove_parametrizations(model, "own")
        return self._terms()

    @torch.no_grad()
    def _terms(self) -> np.ndarray:
        factors, bias = self.factors.detach().cpu().numpy(), (self.common_bias + self.bias).cpu().numpy()
        return np.column_stack([self.weight_of_annotators, factors, bias]).astype(np.float32)


class _Projected(nn.Module):
    def __init__(self, projection: Tensor) -> None:
        super().__init__()
        self.projection = projection

    def forward(self, weights: Tensor) -> Tensor:
        """`weights` is [heads, levels, width]."""
        return self.projection @ weights


def _along_the_scale(levels: int) -> Tensor:
    """[levels, levels]: the projection onto logits that are a parabola in the level.

    A text can then move the ratings up or down, and towards the middle or the ends, but not single out a level.
    """
    basis = np.linalg.qr(np.vander(np.linspace(-1, 1, levels), min(3, levels)))[0]
    return torch.tensor(basis @ basis.T, dtype=torch.float32)
