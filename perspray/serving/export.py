"""An export's steps: write the winner in another format, check the files, and describe them."""

from collections.abc import Callable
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
from perspray.runs.record import CORPUS
from perspray.runs.sheets import read_csv
from perspray.serving import card, check
from perspray.serving.folder import check_free, filling
from perspray.serving.result import ExportResult
from perspray.serving.texts import Pairs, synthetic_texts, texts_in
from perspray.serving.winner import Answers, Winner
from perspray.settings import Data

FORMATS = ("onnx", "transformers")
_SYNTHETIC_TEXTS = 200

OnStep = Callable[[str], None]
# Runs the written files on some texts.
Answering = Callable[[Pairs], Answers]


def write_export(
    run: Path, format: str, out: Path, int8: bool, data: Data | None, frame: pd.DataFrame | None, on_step: OnStep
) -> ExportResult:
    """`data` or `frame` stands in for the run's own labels. `on_step` hears a sentence as each long step starts."""
    if format not in FORMATS:
        raise InputError(f'--format is one of {listed(FORMATS)}, and not "{format}"')
    if int8 and format != "onnx":
        raise InputError("--int8 is for --format onnx")
    if format == "onnx":
        require("onnx", "An ONNX export", "onnx", "onnxruntime", "onnxscript")
    check_free(out)
    winner, notes = Winner(Model(run)), list[str]()
    corpus = _corpus(run, winner, data, frame, is_needed=format != "onnx", notes=notes)
    if corpus:
        training = list(dict.fromkeys(texts_in(corpus, "train", "unlabelled")))
        checked = texts_in(corpus, "validation")
        checked_on = f"{len(checked):,} validation items"
    else:
        tokenizer, most_tokens = winner.fine_tunes[0].tokenizer, winner.model.max_tokens
        texts = synthetic_texts(tokenizer, 2 * _SYNTHETIC_TEXTS, most_tokens, winner.reads_pairs)
        training, checked = texts[:_SYNTHETIC_TEXTS], texts[_SYNTHETIC_TEXTS:]
        checked_on = f"{len(checked):,} synthetic texts, made of random words from its vocabulary"

    with filling(out) as folder:
        if format == "onnx":
            example, answer = _write_onnx(winner, folder, training if int8 else None, on_step)
        else:
            example, answer = _write_transformers(winner, folder, training, on_step)

        on_step("Checking it against the winner.")
        before, after = winner.answers(checked), answer(checked)
        moved = check.movements(before, after, _stored_probabilities(winner, corpus))
        scores = None
        if corpus:
            observed = SplitLabels.of(corpus, "validation")
            scores = check.compared_scores(before.predictions, after.predictions, observed, _goal(winner))
        if format == "onnx" and not int8:
            check.refuse_if_inexact(moved, winner.ensemble.rule)
        elif scores is None:
            check.refuse_if_divergent(before.predictions, after.predictions)
        else:
            check.refuse_if_worse(moved, scores)

        notes += _notes_on(winner, format, moved)
        files = sorted([card.FILE, *(path.name for path in folder.iterdir())])
        result = ExportResult(out, files, checked_on, moved, scores, notes)
        own_scores = _own_scores(winner, corpus, after, answer) if corpus else {}
        card.write_card(folder, winner, corpus, format, int8, example, own_scores, result)
    return result


def _corpus(
    run: Path, winner: Winner, data: Data | None, frame: pd.DataFrame | None, is_needed: bool, notes: list[str]
) -> Corpus | None:
    """The run's corpus. If it is gone, was not given and is not needed, then None, and a note says why."""
    folder, is_given = winner.model.run, data is not None or frame is not None
    if folder is None:
        if is_needed or is_given:
            raise InputError(
                f"{run} is a model alone, and does not know its training and validation items. "
                "Give the run folder, or use --format onnx without --data"
            )
        notes.append(f"{run} is a model alone, so the export has no scores. For those, give the run folder.")
        return None
    try:
        return corpus_of_run(folder, data, frame)
    except InputError as error:
        if is_needed or is_given or (folder / CORPUS).exists():
            raise
        notes.append(f"The export has no scores. {error}.")
        return None


def _write_onnx(winner: Winner, folder: Path, int8_texts: Pairs | None, on_step: OnStep) -> tuple[str, Answering]:
    """Returns the lines that run the export, and a function that does."""
    from perspray.serving.to_onnx import onnx_answers, write_onnx

    on_step("Writing the graph.")
    tokenizers = write_onnx(winner, folder, int8_texts)
    example = card.onnx_example(winner, {each.name: each.inputs for each in tokenizers})
    return example, partial(onnx_answers, folder, tokenizers)


def _write_transformers(winner: Winner, folder: Path, texts: Pairs, on_step: OnStep) -> tuple[str, Answering]:
    """Returns the lines that run the export, and a function that does."""
    from perspray.serving.to_transformers import transformers_answers, write_transformers

    write_transformers(winner, folder, texts, on_step)
    return card.transformers_example(winner), partial(transformers_answers, winner, folder)


def _goal(winner: Winner) -> Goal:
    assert winner.model.run is not None
    search = load_experiment(winner.model.run / "experiment.yaml").search
    return Goal(search.metric, search.precision, search.recall)


def _own_scores(
    winner: Winner, corpus: Corpus, on_validation: Answers, answer: Answering
) -> dict[str, dict[str, float | None]]:
    """The export's scores, by split. It has passed its check by now, so the test items decide nothing."""
    by_split = {"validation": on_validation}
    if test := texts_in(corpus, "test"):
        by_split["test"] = answer(test)
    return {
        split: Scorer(each.predictions, SplitLabels.of(corpus, split), _goal(winner)).every_score()
        for split, each in by_split.items()
    }


def _notes_on(winner: Winner, format: str, moved: pd.DataFrame) -> list[str]:
    notes = []
    if winner.trained_in != "fp32" and check.STORED in moved.index:
        notes.append(
            f"The winner was run in fp32 for this check. The sweep made {check.STORED} in {winner.trained_in}, "
            "whose rounding is part of that row."
        )
    if winner.withheld and format == "onnx":
        notes.append(
            f"The export neither names nor outputs {listed(winner.withheld)}, which could single somebody out. "
            "The graph still needs their heads for its probabilities. --format transformers holds no such head."
        )
    return notes


def _stored_probabilities(winner: Winner, corpus: Corpus | None) -> np.ndarray | None:
    """[validation items, classes] from predictions.csv, or None if it no longer has them all."""
    if corpus is None or winner.model.run is None:
        return None
    columns = [f"p_{name}" for name in corpus.classes.names]
    try:
        table = read_csv(winner.model.run / check.STORED, columns).query("split == 'validation'").set_index("item")
        stored = table.loc[corpus.items[corpus.rows("validation")], columns].to_numpy()
    except (OSError, ValueError, KeyError):
        return None
    return stored if len(stored) == len(corpus.rows("validation")) else None
