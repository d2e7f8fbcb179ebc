"""What the Python interface takes as data: a SOURCE of the command line, a DataFrame, or a `datasets.Dataset`.

pandas is imported only for data in memory, so that the command line answers a bad setting at once.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from perspray.errors import InputError
from perspray.experiment import load_experiment, resolve
from perspray.settings import Data, Experiment

if TYPE_CHECKING:
    import pandas as pd
    from datasets import Dataset, DatasetDict

type Folder = str | os.PathLike[str]
type Source = str | os.PathLike[str] | pd.DataFrame | Dataset | DatasetDict
type Settings = Mapping[str, Any]


def experiment_and_frame(source: Source, settings: Settings | None = None) -> tuple[Experiment, pd.DataFrame | None]:
    """The checked settings, and for data in memory the table that stands in for `data.path`."""
    if isinstance(source, str | os.PathLike):
        return load_experiment(os.fspath(source), settings), None
    return resolve({}, settings), _as_frame(source)


def data_and_frame(data: Source | None) -> tuple[Data | None, pd.DataFrame | None]:
    """A function's `data` argument, as the last two arguments of `runs.corpus.corpus_of_run`."""
    if data is None:
        return None, None
    experiment, frame = experiment_and_frame(data)
    return (experiment.data, None) if frame is None else (None, frame)


def _as_frame(source: object) -> pd.DataFrame:
    import pandas as pd

    if isinstance(source, pd.DataFrame):
        return source
    import datasets

    if isinstance(source, datasets.Dataset):
        return _with_class_names(source)
    if not isinstance(source, datasets.DatasetDict):
        raise InputError(
            f"the data is a {type(source).__name__}. Give a path, a pandas DataFrame, "
            "or a Dataset or DatasetDict that is not streamed"
        )
    if not source:
        raise InputError("the DatasetDict has no splits")
    frames = {str(split): _with_class_names(part) for split, part in source.items()}
    # A dataset with one split calls it "train", whatever it holds.
    if len(frames) > 1:
        frames = {split: frame.assign(split=split) for split, frame in frames.items()}
    return pd.concat(frames.values(), ignore_index=True)


def _with_class_names(dataset: Dataset) -> pd.DataFrame:
    """A `ClassLabel` column stores the number of each name, and -1 for no label."""
    from datasets import ClassLabel, List

    frame = dataset.to_pandas()
    for column, feature in dataset.features.items():
        if isinstance(feature, ClassLabel):
            frame[column] = frame[column].map(dict(enumerate(feature.names)))
        elif isinstance(feature, List) and isinstance(feature.feature, ClassLabel):
            name_of = dict(enumerate(feature.feature.names)).get
            frame[column] = [None if numbers is None else list(map(name_of, numbers)) for numbers in frame[column]]
    return frame
