"""`perspray audit`."""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from perspray.api.sources import Folder, Settings, Source, as_folder, experiment_and_frame
from perspray.console import say
from perspray.errors import InputError, listed
from perspray.runs.publish import finish_publishing, publishing, refuse_if_in_the_way
from perspray.runs.record import Record, is_finished, read_json

if TYPE_CHECKING:
    from perspray.corpus.corpus import Corpus
    from perspray.report.audit import Audit


def audit(
    source: Source, out: Folder | None = None, settings: Settings | None = None, *, data: Source | None = None
) -> Audit:
    """Describe each annotator and trait, find likely slips, and say what to label next. Nothing is trained.

    On a table it uses the labels alone, which cannot tell the careless from a minority. On a run it adds the texts.

    Args:
        source: Any SOURCE of the command line, a DataFrame, a `datasets.Dataset`, or a run folder.
        out: Where to write the tables and `audit.html`. The default is `runs/<name>-audit`, or `<run>/audit`.
        settings: Dotted keys and their values, as `--set` takes them. Only those of `data` have an effect,
            and on a table also `name` and `synthetic`.
        data: The run's labels, if its folder does not keep them.

    Returns:
        The DataFrames `annotators`, `traits`, `groups`, `members`, `telling_items`, `items` and `slips`, and the
        `folder` that holds them.

    Raises:
        InputError: The data is wrong, no item has two labels, or a file of yours is in the way.
        SweepError: The folder cannot be written to.

    Example:
        >>> import perspray
        >>> found = perspray.audit("labels.csv")
        >>> found.annotators.columns[[0, 2, -1]].tolist()
        ['annotator', 'strictness', 'finding']
        >>> found.folder.as_posix()
        'runs/labels-audit'
    """
    out = None if out is None else as_folder(out, "out")
    if run := _run_folder(source):
        corpus, summary = _corpus_of_run(run, data, settings), read_json(run / "summary.json")
        name, synthetic, folder = summary["name"], summary["synthetic"], out or run / "audit"
    elif data is not None:
        raise InputError("--data gives the labels of a run, and the source is not a run folder. Leave --data out")
    else:
        experiment, frame = experiment_and_frame(source, settings)
        name, synthetic = experiment.name, experiment.is_synthetic
        folder = out or Path("runs") / f"{name}-audit"
        from perspray.corpus.load import load_corpus

        corpus = load_corpus(experiment.data, frame, for_training=False)

    from perspray.auditing.audit import audit_corpus
    from perspray.report.audit import FILES, Audit, write_audit
    from perspray.review.audit import audit_of_run

    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. --out names a folder")
    finish_publishing(folder)
    refuse_if_in_the_way(folder, Record.read(folder), FILES)
    tables = audit_of_run(run, corpus) if run else audit_corpus(corpus)
    notes = _notes(corpus, settings, heeded=["data"] if run else ["name", "synthetic", "data"])
    result = Audit(**vars(tables), name=name, synthetic=synthetic, notes=notes, folder=folder)
    with publishing(folder, partial(say, stderr=True)) as staged:
        write_audit(result, staged)
    return result


def _run_folder(source: Source) -> Path | None:
    """None if the source is data."""
    if not isinstance(source, str | os.PathLike) or not (folder := Path(source).expanduser()).is_dir():
        return None
    finish_publishing(folder)
    if is_finished(folder):
        return folder
    if (folder / "fine-tunes").is_dir():
        raise InputError(f"{folder} holds no finished sweep. Running its command again resumes it")
    if (folder / "model.json").exists():
        raise InputError(f"{folder} is a model, which holds no labels. Give the run folder that it came from")
    if (folder / "audit.html").exists():
        raise InputError(f"{folder} is an audit's output folder. Give the table or the run folder that was audited")
    return None


def _corpus_of_run(run: Path, data: Source | None, settings: Settings | None) -> Corpus:
    from perspray.runs.corpus import corpus_of_run

    if data is not None:
        experiment, frame = experiment_and_frame(data, settings)
        return corpus_of_run(run, experiment.data, frame)
    if settings:
        raise InputError("A run keeps its labels as they were read. To read them with other settings, also give --data")
    return corpus_of_run(run)


def _notes(corpus: Corpus, settings: Settings | None, heeded: list[str]) -> list[str]:
    from perspray.perspectives.slots import slots_note

    notes = list(corpus.notes)
    if note := slots_note(corpus):
        notes.append(note)
    if unused := [key for key in settings or {} if key.partition(".")[0] not in heeded]:
        notes.append(f"Settings that have no effect on an audit: {listed(unused)}.")
    return notes
