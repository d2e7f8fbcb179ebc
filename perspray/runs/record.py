"""`run.json`: which study a run folder holds, and which of its files perspray wrote."""

import hashlib
import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from perspray.errors import InputError
from perspray.runs.atomic import write_text

FORMAT = 2
RECORD = "run.json"
CORPUS = "corpus-as-read.json"
PREDICTIONS = "predictions.csv"
BASELINE_PREDICTIONS = "majority_vote_predictions.csv"
MODEL = "model/model.json"
# What a sweep writes. The other names in `tables/` and `model/` depend on the study.
RESULTS = (
    "summary.json",
    "experiment.yaml",
    "winner.yaml",
    "scores.csv",
    "intervals.csv",
    "perspective_scores.csv",
    "trials.csv",
    "splits.csv",
    CORPUS,
    PREDICTIONS,
    BASELINE_PREDICTIONS,
    "annotator_predictions.csv",
    "annotators.json",
    "details.json",
    "report.html",
    MODEL,
)


@dataclass(frozen=True)
class Record:
    """`files` is {path within the folder: its checksum}. Format 1 stored no checksums, and there they are None."""

    study: str = ""
    files: dict[str, str | None] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> "Record":
        """The folder's record, or an empty one. Raises `InputError` if its `run.json` is another program's."""
        if not os.path.lexists(folder / RECORD):
            # Format 1 put no run.json beside the results that it moved to earlier/.
            return cls(files=_files_of_format_1(folder)) if is_finished(folder) else cls()
        content = read_json(folder / RECORD)
        study, files = content.get("study"), content.get("files")
        if content == {"format": 1, "study": study} and re.fullmatch("[0-9a-f]{32}", str(study)):
            return cls(str(study), _files_of_format_1(folder))
        if isinstance(study, str) and isinstance(files, dict) and "format" in content and all(map(_is_inside, files)):
            return cls(study, files)
        raise InputError(
            f"{folder} is not a run folder: its {RECORD} is another program's, or is damaged. "
            "Move that file away, or choose another folder"
        )

    def write(self, folder: Path) -> None:
        write_text(folder / RECORD, json.dumps({"format": FORMAT, "study": self.study, "files": self.files}, indent=1))


def checksum(path: Path) -> str:
    """The SHA-256 of a file. perspray writes no symbolic link, so a link gets a value that no file has."""
    if path.is_symlink() or not path.is_file():
        return "not a file"
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_finished(folder: Path) -> bool:
    return {"format", "winner", "versions"} <= read_json(folder / "summary.json").keys()


def read_json(path: Path) -> dict[str, Any]:
    """One of our own files, or {} if it is absent or damaged. One from a later perspray is refused."""
    try:
        content = dict(json.loads(path.read_bytes()))
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError, TypeError, RecursionError):
        return {}
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    if isinstance(content.get("format"), int) and content["format"] > FORMAT:
        raise InputError(f"{path} has format {content['format']}, and this perspray reads {FORMAT}. Upgrade perspray")
    return content


def write_json(path: Path, content: dict[str, Any]) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def _is_inside(name: str) -> bool:
    path = PurePosixPath(name)
    return bool(path.parts) and not path.is_absolute() and ".." not in path.parts


def _files_of_format_1(folder: Path) -> dict[str, str | None]:
    """The files that are there under a name that format 1 gave to a result."""
    splits = ["validation", "test", *read_json(folder / "summary.json").get("winner", {}).get("cross_domain", {})]
    tables = [f"{kind}-{split}" for kind in ("ensembles", "members", "inclusive") for split in splits]
    tables += ["against-perspectives", "trials", "agreement", "perspectives"]
    tables += [f"make-up-{grouping}" for grouping in ("clusters", "leanings", "polarization")]
    fine_tunes = read_json(folder / MODEL).get("fine_tunes", [])
    names = [name for name in RESULTS if name not in ("splits.csv", CORPUS, BASELINE_PREDICTIONS, "annotators.json")]
    names += [f"tables/{table}.{kind}" for table in tables for kind in ("csv", "md", "tex")]
    names += [
        f"model/{fine_tune}/{name}"
        for fine_tune in fine_tunes
        for name in ("config.json", "tokenizer.json", "model.safetensors")
    ]
    return {name: None for name in names if _is_inside(name) and (folder / name).is_file()}
