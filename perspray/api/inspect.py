"""`perspray inspect`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from perspray.api.sources import Settings, Source, experiment_and_frame

if TYPE_CHECKING:
    from perspray.report.inspected import Inspection


def inspect(source: Source, settings: Settings | None = None) -> Inspection:
    """Show how the labels were read, how far annotators agree, and their groups. Nothing is trained or written.

    Args:
        source: The labels: a DataFrame, a `Dataset` or `DatasetDict`, or any SOURCE of the command line.
        settings: Dotted keys and their values, as `--set` takes them: `{"data.positive": "rude"}`.

    Returns:
        The tables `classes` and `perspectives`, and in `facts` all that `--json` prints.

    Raises:
        InputError: The data or the settings are wrong.

    Example:
        >>> import pandas as pd
        >>> import perspray
        >>> labels = pd.read_csv("labels.csv", dtype=str, keep_default_na=False)
        >>> found = perspray.inspect(labels, {"groupings": "clusters", "clusters": 3})
        >>> found.facts["annotators"]
        12
        >>> found.perspectives["annotators"].tolist()
        [4, 4, 4]
    """
    experiment, frame = experiment_and_frame(source, settings)
    from perspray.report.inspected import Inspection
    from perspray.study.inspection import inspect_experiment

    return Inspection(inspect_experiment(experiment, frame), experiment.is_synthetic)
