"""`perspray evaluate`."""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from perspray.api.sources import Folder, Settings, Source, experiment_and_frame

if TYPE_CHECKING:
    from perspray.model.model import Model
    from perspray.report.evaluated import Evaluation


def evaluate(model: Folder | Model, source: Source, settings: Settings | None = None) -> Evaluation:
    """Score a stored model on other labels. Items that its run trained or validated on are scored apart.

    Args:
        model: A run folder, a copy of its `model/`, or what `sweep` or `load` returned.
        source: Annotations, or one label for each text: a DataFrame, a `Dataset` or `DatasetDict`, or any SOURCE.
        settings: Dotted keys and their values, as `--set` takes them. Those of `data` default to the run's.

    Returns:
        The table `scores`, with a row for each metric and a column for each split, and `notes` on the reading.

    Raises:
        InputError: There is no model there, or the labels do not fit its classes.

    Example:
        >>> import pandas as pd
        >>> import perspray
        >>> new = pd.DataFrame({"text": ["The train, you fool.", "The garden today."], "label": ["rude", "fine"]})
        >>> scores = perspray.evaluate("runs/labels", new).scores
        >>> float(scores.loc["accuracy", "all"])
        1.0
    """
    experiment, frame = experiment_and_frame(source, settings)
    from perspray.model.evaluate import evaluate as scores_of
    from perspray.model.model import Model
    from perspray.report.evaluated import Evaluation

    notes: list[str] = []
    model = model if isinstance(model, Model) else Model(Path(model))
    if frame is None:
        return Evaluation(scores_of(model, experiment, notes), notes)
    from perspray.corpus.cells import from_frame

    # Evaluation reads the labels from a path.
    with TemporaryDirectory() as folder:
        path = Path(folder) / "table.parquet"
        from_frame(frame).to_parquet(path, index=False)
        data = experiment.data.model_copy(update={"path": str(path)})
        return Evaluation(scores_of(model, experiment.model_copy(update={"data": data}), notes), notes)
