"""Taking a run folder for one sweep."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from perspray.errors import InputError
from perspray.runs.atomic import PARTIAL, remove, write_text

FORMAT = 1
FINE_TUNES = "fine-tunes"
_MARK = "run.json"
_LOCK = ".lock"
_EARLIER = "earlier"
# summary.json is written last and moved first: where it stands, the results beside it are whole.
RESULTS = (
    "summary.json",
    "experiment.yaml",
    "winner.yaml",
    "scores.csv",
    "intervals.csv",
    "perspective_scores.csv",
    "trials.csv",
    "predictions.csv",
    "annotator_predictions.csv",
    "details.json",
    "report.html",
    "tables",
    "model",
)


@contextmanager
def open_run(folder: Path, study: str, notes: list[str]) -> Iterator[None]:
    """Hold the folder's lock, which ends with the process however that ends.

    `study` hashes the settings and the data. Results of another study move to `earlier/`; fine-tunes are shared.
    """
    check_usable(folder)
    try:
        (folder / FINE_TUNES).mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / _LOCK).acquire(timeout=0)
    except Timeout:
        raise InputError(f"{folder} is in use by another sweep. Wait for it, or choose another --out") from None
    except OSError as error:
        raise InputError(f"{folder} cannot be written to: {error.strerror}. Choose another --out") from None
    with lock:
        for partial in [*folder.glob(f".*{PARTIAL}"), *(folder / FINE_TUNES).glob(".*")]:
            remove(partial)
        if read_json(folder / _MARK).get("study") != study and (folder / "summary.json").exists():
            earlier = next(path for n in count(1) if not (path := folder / _EARLIER / str(n)).exists())
            earlier.mkdir(parents=True)
            for name in RESULTS:
                if (folder / name).exists():
                    (folder / name).rename(earlier / name)
            notes.append(f"The results that were here came from other settings or data. They are now in {earlier}.")
        write_text(folder / _MARK, json.dumps({"format": FORMAT, "study": study}))
        yield


def check_usable(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. --out names a folder")
    if (folder / _MARK).exists():
        read_json(folder / _MARK)
    elif taken := [name for name in RESULTS if (folder / name).exists()]:
        raise InputError(
            f"{folder} is not a run folder, and a sweep would replace its {taken[0]}. Choose another --out"
        )


def read_json(path: Path) -> dict[str, Any]:
    """One of our own files, or {} if it is absent or damaged. One from a later perspray is refused."""
    try:
        content = dict(json.loads(path.read_bytes()))
    except (FileNotFoundError, NotADirectoryError, ValueError, TypeError):
        return {}
    if content.get("format", FORMAT) != FORMAT:
        raise InputError(f"{path} has format {content['format']}, and this perspray reads {FORMAT}. Upgrade perspray")
    return content
