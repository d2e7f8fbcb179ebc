"""`perspray evaluate`: a stored model's scores on other labels."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from perspray.corpus import columns
from perspray.corpus.corpus import Corpus, Labels
from perspray.corpus.export import Export
from perspray.corpus.gold import with_test_set
from perspray.corpus.load import corpus_from_export
from perspray.corpus.sources import read_source, source_name
from perspray.corpus.wide import annotator_columns
from perspray.ensembles.metrics import Goal, Scorer
from perspray.ensembles.split_labels import SplitLabels
from perspray.errors import InputError
from perspray.experiment import load_experiment
from perspray.model.inherit import inherited, with_file_settings, with_table_settings
from perspray.model.inputs import text_columns_in
from perspray.model.model import Model
from perspray.runs.splits import RUN_SPLITS, read_splits, splits_in_run
from perspray.settings import Data, Experiment

_ALL = "all"
_NEW = "new"


def evaluate(model: Model, experiment: Experiment, notes: list[str], frame: pd.DataFrame | None = None) -> pd.DataFrame:
    """The scores, with a row for each metric and a column for each split. An undefined score is NaN.

    Items that the model's run trained or validated on are never scored together with others.
    `frame` stands in for `data.path`.
    """
    run = load_experiment(model.run / "experiment.yaml") if model.run else Experiment()
    corpus = _read(model, experiment.data, run.data, frame, notes)
    known = _known_items(model.run, run.data, experiment.data, frame) if model.run else None
    if known is not None:
        corpus = _apart_from_training(corpus, known, notes)
    else:
        notes.append("The model's training items are not known here: any that the file holds make its scores too high.")
    notes.append(f"Precision, recall and F1 are of the class {corpus.classes.described(corpus.classes.positive)}.")

    search = run.search.model_copy(update=experiment.search.model_dump(exclude_unset=True))
    goal, scores = Goal(search.metric, search.precision, search.recall), {}
    present = set(corpus.splits) - {"unlabelled"}
    for name in [*(each for each in RUN_SPLITS if each in present), *sorted(present - set(RUN_SPLITS))]:
        predictions = model.labels_and_probabilities(
            (corpus.texts[row], corpus.pairs[row]) for row in corpus.rows(name)
        )
        scores[name] = Scorer(predictions, SplitLabels.of(corpus, name), goal).every_score()
    notes.append("Items scored: " + ", ".join(f"{len(corpus.rows(name)):,} {name}" for name in scores) + ".")
    table = pd.DataFrame(scores, dtype=float)
    # A model holds no annotator ids, so it cannot say which perspective speaks for whom.
    return table[~table.index.str.startswith("annotator_")]


def _read(model: Model, given: Data, run: Data, frame: pd.DataFrame | None, notes: list[str]) -> Corpus:
    """The file's items, in the splits that it names, or else all in one."""
    data, source = with_file_settings(given, run), source_name(given)
    # A survey's reader needs the traits, to know which columns are not items.
    export = read_source(data.model_copy(update={"traits": data.traits or run.traits}), frame=frame)
    data, table = with_table_settings(data, run, export), export.table
    if taken := inherited(data, given):
        notes.append(f"Taken from the run: {', '.join(taken)}.")
    if not data.texts_path:
        data = data.model_copy(update={"text": text_columns_in(model, export, data.text, source)})
    split = data.split is not False and columns.find(table, "split", data.split, source)
    if _names_annotators(export, data, source):
        only_labels = data.model_copy(update={"traits": {}, "validation_share": 0})
        corpus = corpus_from_export(export, only_labels, model.definition)
        if not split:
            corpus.splits[corpus.splits != "unlabelled"] = _ALL
    else:
        nothing = np.empty(0, int)
        empty = Corpus(nothing, [], [], nothing, nothing, Labels(nothing, nothing, nothing), model.definition)
        corpus, positive = with_test_set(empty, table[split] if split else _ALL, export, data, "data")
        corpus = replace(corpus, classes=replace(corpus.classes, positive=positive))
    notes += corpus.notes
    return corpus


def _names_annotators(export: Export, data: Data, source: str) -> bool:
    names = list(export.table)
    if export.annotator or data.annotator or columns.with_usual_name(names, "annotator"):
        return True
    return bool(annotator_columns(names, data, source))


def _known_items(folder: Path, run: Data, given: Data, frame: pd.DataFrame | None) -> pd.DataFrame | None:
    run = run.model_copy(update={"traits": {}, "traits_path": None})
    try:
        return read_splits(folder, [run.model_copy(update={"path": given.path}), run], frame)
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{folder} is damaged ({error}). Running its sweep again restores it") from None


def _apart_from_training(corpus: Corpus, known: pd.DataFrame, notes: list[str]) -> Corpus:
    """If the run trained or validated on any of the items, each that it had goes into its split there."""
    in_run, labelled = splits_in_run(corpus, known), corpus.splits != "unlabelled"
    if not (labelled & in_run.any(axis=1) & ~in_run["test"]).any():
        return corpus
    notes.append("The run's own items are scored in the splits that they had there. Only test and new ones are unseen.")
    # The file's own names for its other items must not pool them with the run's.
    others = np.array([_NEW if name == _ALL else f"{_NEW} {name}" for name in corpus.splits], object)
    # A text that several of the run's splits have goes where the file puts it, or else where the model saw most of it.
    conditions = [in_run[split] & (corpus.splits == split) for split in RUN_SPLITS] + [in_run[s] for s in RUN_SPLITS]
    splits = np.select([~labelled, *conditions], ["unlabelled", *RUN_SPLITS, *RUN_SPLITS], others)
    return replace(corpus, splits=splits)
