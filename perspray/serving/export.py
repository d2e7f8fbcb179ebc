"""`perspray export`: write the winner in another format, check it, and describe it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from perspray.corpus.corpus import Corpus
from perspray.ensembles.metrics import Goal, Scorer
from perspray.ensembles.split_labels import SplitLabels
from perspray.errors import InputError, listed
from perspray.experiment import load_experiment
from perspray.extras import require
from perspray.model.model import Model
from perspray.runs.corpus import corpus_of_run
from perspray.runs.sheets import read_csv
from perspray.serving.card import onnx_example, transformers_example, write_card
from perspray.serving.check import compared_scores, movements, refuse_if_inexact, refuse_if_worse
from perspray.serving.folder import check_free, filling
from perspray.serving.winner import Answers, Pairs, Winner, texts_in
from perspray.settings import Data

FORMATS = ("onnx", "transformers")


@dataclass(frozen=True)
class ExportResult:
    """What was written, and how it did on the run's validation `items`.

    `moved` has the `mean` and the `largest` distance of each output from the winner's. `scores` has a row for each
    metric, with the `winner`'s score, the `export`'s, the `loss`, and the loss that is `allowed` as noise.
    """

    folder: Path
    files: list[str]
    items: int
    moved: pd.DataFrame
    scores: pd.DataFrame
    notes: list[str]


def export(
    run: str | Path,
    format: str,
    out: str | Path,
    int8: bool = False,
    data: Data | None = None,
    frame: pd.DataFrame | None = None,
    on_step: Callable[[str], None] = lambda step: None,
) -> ExportResult:
    """Write a run's winner so that it runs without perspray.

    Args:
        run: A run folder.
        format: `onnx` for the winner itself, or `transformers` for a stock classifier that is distilled from it.
        out: A new or empty folder.
        int8: Quantise an ONNX export.
        data: Where the run's labels are now, for a run folder that does not keep them.
        frame: The same, as a DataFrame.
        on_step: Hears a sentence as each long step starts.

    Raises:
        InputError: The arguments are wrong, or a library is missing.
        ExportRefused: On the validation items the export is worse than the winner, beyond noise. Nothing is written.
    """
    out = Path(out)
    if format not in FORMATS:
        raise InputError(f'--format is one of {listed(FORMATS)}, and not "{format}"')
    if int8 and format != "onnx":
        raise InputError("--int8 is for --format onnx")
    if format == "onnx":
        require("onnx", "An ONNX export", "onnx", "onnxruntime", "onnxscript")
    check_free(out)
    model = Model(run)
    if model.run is None:
        raise InputError(f"{run} is a model alone. An export is checked on its validation items: give the run folder")
    winner, corpus = Winner(model), corpus_of_run(model.run, data, frame)
    experiment = load_experiment(model.run / "experiment.yaml")
    goal = Goal(experiment.search.metric, experiment.search.precision, experiment.search.recall)
    validation = texts_in(corpus, "validation")

    with filling(out) as folder:
        if format == "onnx":
            example, answer = _write_onnx(winner, corpus, folder, int8, on_step)
        else:
            example, answer = _write_transformers(winner, corpus, folder, on_step)

        on_step(f"Checking it against the winner, on {len(validation):,} validation items.")
        before, after = winner.answers(validation), answer(validation)
        moved = movements(before, after, _stored_probabilities(model.run, corpus))
        scores = compared_scores(before.predictions, after.predictions, SplitLabels.of(corpus, "validation"), goal)
        if format == "onnx" and not int8:
            refuse_if_inexact(moved, winner.ensemble.rule)
        else:
            refuse_if_worse(moved, scores, "--format onnx without --int8 loses nothing")

        by_split = {"validation": after}
        if test := texts_in(corpus, "test"):
            on_step(f"Scoring it for the model card, on {len(test):,} test items.")
            by_split["test"] = answer(test)
        own_scores = {
            split: Scorer(each.predictions, SplitLabels.of(corpus, split), goal).every_score()
            for split, each in by_split.items()
        }
        write_card(folder, winner, corpus, experiment, format, int8, example, own_scores, moved, scores)
        files = sorted(path.name for path in folder.iterdir())
    notes = []
    if winner.trained_in != "fp32":
        notes.append(
            f"The winner was run in fp32 for this check. The sweep made predictions.csv in {winner.trained_in}, "
            "whose rounding is part of that row."
        )
    return ExportResult(out, files, len(validation), moved, scores, notes)


def _write_onnx(
    winner: Winner, corpus: Corpus, folder: Path, int8: bool, on_step: Callable[[str], None]
) -> tuple[str, Callable[[Pairs], Answers]]:
    """Returns the lines that run the export, and a function that does."""
    from perspray.serving.to_onnx import onnx_answers, write_onnx

    on_step("Writing the graph.")
    tokenizers = write_onnx(winner, folder, texts_in(corpus, "train") if int8 else None)
    example = onnx_example(winner, {each.name: each.inputs for each in tokenizers})
    return example, partial(onnx_answers, folder, tokenizers)


def _write_transformers(
    winner: Winner, corpus: Corpus, folder: Path, on_step: Callable[[str], None]
) -> tuple[str, Callable[[Pairs], Answers]]:
    """Returns the lines that run the export, and a function that does."""
    from perspray.serving.to_transformers import transformers_answers, write_transformers

    texts = list(dict.fromkeys(texts_in(corpus, "train", "unlabelled")))
    on_step(f"Distilling the winner on {len(texts):,} texts. That takes about as long as a fine-tune or two.")
    write_transformers(winner, folder, texts)
    return transformers_example(winner), partial(transformers_answers, winner, folder)


def _stored_probabilities(run: Path, corpus: Corpus) -> np.ndarray | None:
    """[validation items, classes] from predictions.csv, or None if it no longer has them all."""
    columns = [f"p_{name}" for name in corpus.classes.names]
    try:
        table = read_csv(run / "predictions.csv", columns).query("split == 'validation'").set_index("item")
        stored = table.loc[corpus.items[corpus.rows("validation")], columns].to_numpy()
    except (OSError, ValueError, KeyError):
        return None
    return stored if len(stored) == len(corpus.rows("validation")) else None
