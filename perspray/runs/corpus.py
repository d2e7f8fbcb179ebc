"""The corpus of a finished run, which the run folder keeps as it was read."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from perspray.corpus.corpus import Classes, Corpus, Labels
from perspray.corpus.load import corpus_from_export
from perspray.corpus.sources import read_source, source_name
from perspray.errors import InputError
from perspray.experiment import load_experiment
from perspray.runs.atomic import write_text
from perspray.runs.record import CORPUS, FORMAT, MODEL, read_json
from perspray.runs.splits import RUN_SPLITS, hashed_items, read_splits
from perspray.settings import Data


def write_corpus(run: Path, corpus: Corpus) -> None:
    """Of the cross-domain sets, whose items come last, only the ids and labels are kept."""
    own = int((~np.isin(corpus.splits, corpus.cross_domain)).sum())
    labels = corpus.labels[corpus.labels.item < own]
    content = {
        "format": FORMAT,
        "items": corpus.items[:own].tolist(),
        "texts": corpus.texts[:own],
        "pairs": corpus.pairs[:own],
        "splits": corpus.splits[:own].tolist(),
        "annotators": corpus.annotators.tolist(),
        "labels": {name: column.tolist() for name, column in vars(labels).items()},
        "classes": asdict(corpus.classes),
        "text_columns": corpus.text_columns,
        "traits": {trait: {v: who.tolist() for v, who in values.items()} for trait, values in corpus.traits.items()},
        "may_be_slots": corpus.may_be_slots,
        "cross_domain": {
            name: {
                "items": corpus.items[corpus.rows(name)].tolist(),
                "labels": corpus.labelled_only_in(name).labels.value.tolist(),
            }
            for name in corpus.cross_domain
        },
    }
    write_text(run / CORPUS, json.dumps(content, separators=(",", ":")))


def corpus_of_run(run: Path, data: Data | None = None, frame: pd.DataFrame | None = None) -> Corpus:
    """The run's items, labels and splits. Raises `InputError`, which says what to give, if they cannot be had.

    A folder that does not keep them is served from the run's own file, or from `data` or `frame` in its place.
    """
    if data is None and frame is None and (run / CORPUS).exists():
        return _stored(run / CORPUS)
    settings = load_experiment(run / "experiment.yaml").data
    if data is not None:
        settings = settings.model_copy(update={name: getattr(data, name) for name in data.model_fields_set})
    try:
        classes = Classes(**read_json(run / MODEL)["classes"])
        corpus = corpus_from_export(read_source(settings, frame=frame), settings, classes)
        return _in_the_runs_splits(corpus, run, settings)
    except (ValueError, OSError, KeyError) as error:
        raise InputError(
            f"{run} has no {CORPUS}, and its data could not be read again: {str(error).rstrip('.')}. "
            "Name the file that it was trained on with --data, or run the sweep's command again"
        ) from None


def cross_domain_labels(run: Path) -> dict[str, dict[str, list[Any]]]:
    """For each cross-domain set that the folder keeps, its `items` and their `labels`, as indexes of classes."""
    return dict(read_json(run / CORPUS).get("cross_domain", {}))


def _stored(path: Path) -> Corpus:
    content = read_json(path)
    try:
        return Corpus(
            items=np.array(content["items"], object),
            texts=content["texts"],
            pairs=content["pairs"],
            splits=np.array(content["splits"], object),
            annotators=np.array(content["annotators"], object),
            labels=Labels(**{name: np.array(column) for name, column in content["labels"].items()}),
            classes=Classes(**content["classes"]),
            text_columns=content["text_columns"],
            traits={
                trait: {value: np.array(who) for value, who in values.items()}
                for trait, values in content["traits"].items()
            },
            may_be_slots=content["may_be_slots"],
        )
    except (KeyError, TypeError):
        raise InputError(f"{path} is cut short or damaged. Running the sweep's command again restores it") from None


def _in_the_runs_splits(corpus: Corpus, run: Path, settings: Data) -> Corpus:
    """An item that the run did not have, with this id and text, counts as unlabelled."""
    known = read_splits(run, [settings])
    if known is None:
        raise ValueError(f"{source_name(settings)} does not hold the run's items")
    splits = hashed_items(corpus).merge(known, "left", ["item", "text_hash"])["split"]
    splits = splits.where(corpus.splits != "unlabelled")
    if lost := int((known["split"] != "train").sum() - splits.isin(["validation", "test"]).sum()):
        raise ValueError(f"{source_name(settings)} lacks {lost:,} of the run's validation and test items")
    return replace(corpus, splits=splits.fillna("unlabelled").to_numpy(object)).labelled_only_in(*RUN_SPLITS)
