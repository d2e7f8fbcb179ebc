"""What a fine-tune learns: each perspective's shares of votes, with a head for each."""

import numpy as np
import torch
from torch import Tensor, nn

from perspray.training.classifier import Classifier
from perspray.training.loss import calibrated_loss, class_weights, focal_logs, focal_loss
from perspray.training.spec import FineTuneSpec
from perspray.training.transfer import Arrays, Sent


class SharesObjective(nn.Module):
    """`heads` is how many the classifier needs."""

    def __init__(self, spec: FineTuneSpec) -> None:
        super().__init__()
        self.spec, train, validation = spec, spec.train, spec.validation
        self.heads = train.shares.shape[1]
        by_class = class_weights(train, spec.hyperparameters.balanced)
        # In training an item weighs what its targets say; in validation every head weighs the same.
        self.mass = train.shares * by_class * train.weights[..., None] / train.weights.sum(1).mean()
        self.validation_mass = (
            validation.shares * by_class * (validation.weights / validation.weights.sum(0))[..., None]
        )

    def start(self, model: Classifier) -> dict[Tensor, float]:
        """Set the heads' first values. Returns the least learning rates of the parameters that have one."""
        # A bias moves too slowly, at a fine-tuning rate, to find how strict its perspective is.
        model.bias.data.copy_(torch.from_numpy(self.mass.sum(0) + 1).log().log_softmax(-1))
        return {}

    def lay_out(self, items: np.ndarray, weight: np.float32, fixed: bool = False) -> Arrays:
        """What `backward` needs for `weight` times these training items' loss. The sizes are always fixed."""
        return {"slopes": -weight * self.mass[items]}

    def backward(self, logits: Tensor, sent: Sent) -> None:
        """Add the gradient of that loss, from `logits` [items, heads, classes]."""
        focal_logs(logits, self.spec.hyperparameters.focal_gamma).backward(sent["slopes"])

    def validation_loss(self, logits: np.ndarray) -> float:
        """What chooses the epoch, or a value that is not finite if the training loss is not."""
        hyperparameters = self.spec.hyperparameters
        focal = focal_loss(
            torch.from_numpy(logits), torch.from_numpy(self.validation_mass), hyperparameters.focal_gamma
        )
        if hyperparameters.stop_calibrated and focal.isfinite().all():
            return calibrated_loss(logits, self.spec.validation)
        return float(focal.sum()) / self.heads

    def finish(self, model: Classifier) -> np.ndarray | None:
        """Leave the model as it is to be stored. Returns the annotators' terms, if it has any."""
        return None
