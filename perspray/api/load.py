"""A model for `perspray predict`, or for a program of the user's."""

from pathlib import Path

from perspray.api.sources import Folder
from perspray.model.model import Model


def load(path: Folder, threshold: float | None = None) -> Model:
    """Load a model to predict with. That needs no Ray.

    Args:
        path: A run folder, a copy of its `model/`, or what `sweep` returned. Only a run knows single annotators.
        threshold: Give the positive class from this probability up, in place of the model's own threshold.

    Returns:
        The model, with `predict`, `predict_proba` and `predict_table`.

    Raises:
        InputError: There is no model there, it is damaged, or it cannot take that threshold.

    Example:
        >>> import perspray
        >>> model = perspray.load("runs/labels")
        >>> model.predict(["Let us discuss the train today, you fool.", "Let us discuss the garden today."])
        ['rude', 'fine']
    """
    return Model(Path(path), threshold=threshold)
