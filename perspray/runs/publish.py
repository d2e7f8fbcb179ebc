"""Putting new results in the place of the old ones, without losing a file or leaving the folder half changed.

Results are written into a staging folder. Once they are whole, that folder is renamed, and its files are moved
into place. If that is interrupted, the next command to open the run folder finishes it.
"""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path, PurePosixPath

from filelock import FileLock

from perspray.console import say
from perspray.errors import InputError, cannot_write, listed
from perspray.runs.atomic import link_or_copy
from perspray.runs.record import MODEL, RECORD, Record, checksum

EARLIER = "earlier"
_LOCK = ".perspray-results.lock"
_STAGING = ".perspray-staging"
_INCOMING = ".perspray-incoming"


@contextmanager
def publishing(folder: Path, tell: Callable[[str], None], study: str | None = None) -> Iterator[Path]:
    """An empty folder to write results in. If the block ends well, they take their places in `folder`.

    With a `study`, they replace all of the old results; without one, only the files of the same names.
    `tell` hears of any old files that are kept in `earlier/`. Raises `InputError` if somebody else's file is in
    the way, and `SweepError` if the folder cannot be written to.
    """
    staging = folder / _STAGING
    with _locked(folder):
        _install(folder, tell)
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        try:
            yield staging
            old = Record.read(folder)
            written = {name: checksum(staging / name) for name in _names_in(staging)}
            new = Record(old.study, old.files | written) if study is None else Record(study, dict(written))
            refuse_if_in_the_way(folder, old, written)
            if study is not None and old.files and (study != old.study or None in old.files.values()):
                tell(f"The results that were here are now in {_keep(folder, old, old.files)}.")
                Record(old.study, {name: checksum(folder / name) for name in old.files}).write(folder)
            new.write(staging)
            staging.rename(folder / _INCOMING)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        _install(folder, tell)


def finish_publishing(folder: Path) -> None:
    """Call this before reading a run folder, in case its new results are whole but not all in place."""
    if (folder / _INCOMING).exists():
        with _locked(folder):
            _install(folder, lambda text: say(text, stderr=True))


def refuse_if_in_the_way(folder: Path, old: Record, names: Iterable[str]) -> None:
    """Raise `InputError` if writing any of `names` would replace something that perspray did not write."""
    taken = []
    for name in names:
        path = folder / name
        if path.is_dir() or (os.path.lexists(path) and name not in old.files):
            taken.append(path)
        taken += [parent for parent in _parents(folder, name) if parent.is_symlink() or parent.is_file()]
    if taken:
        raise InputError(
            f"perspray would have to replace what it did not write: {listed(dict.fromkeys(taken))}. "
            "Move that away and run the same command again, or choose another folder"
        )


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    try:
        with FileLock(folder / _LOCK):
            yield
    except OSError as error:
        raise cannot_write(folder, error) from None


def _install(folder: Path, tell: Callable[[str], None]) -> None:
    """Move the incoming files into place. Wherever this is stopped, calling it again ends the same way."""
    incoming = folder / _INCOMING
    if (incoming / RECORD).exists():
        old, new = Record.read(folder), Record.read(incoming)
        arriving = [name for name in new.files if (incoming / name).exists()]
        leaving = [name for name in old.files if name not in new.files and not (folder / name).is_dir()]
        refuse_if_in_the_way(folder, old, arriving)
        changed = [
            name
            for name in (*arriving, *leaving)
            if os.path.lexists(folder / name) and checksum(folder / name) not in (old.files[name], new.files.get(name))
        ]
        if changed:
            kept = _keep(folder, old, changed)
            tell(f"Files that may have been edited are kept in {kept}: {listed(changed)}.")
        # The model's description goes first and comes last, so that it never stands beside other weights.
        if MODEL in arriving:
            (folder / MODEL).unlink(missing_ok=True)
        for name in sorted(arriving, key=lambda name: name == MODEL):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (incoming / name).replace(folder / name)
        for name in leaving:
            (folder / name).unlink(missing_ok=True)
            for parent in _parents(folder, name):
                with suppress(OSError):
                    parent.rmdir()
        (incoming / RECORD).replace(folder / RECORD)
    if incoming.exists():
        shutil.rmtree(incoming)


def _keep(folder: Path, old: Record, names: Iterable[str]) -> Path:
    """Give these files a second place, in a new `earlier/<n>/`, with their record."""
    kept = next(path for number in count(1) if not os.path.lexists(path := folder / EARLIER / str(number)))
    kept.mkdir(parents=True)
    present = [name for name in names if (folder / name).is_file() or (folder / name).is_symlink()]
    Record(old.study, {name: old.files[name] for name in present}).write(kept)
    for name in present:
        link_or_copy(folder / name, kept / name)
    return kept


def _names_in(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def _parents(folder: Path, name: str) -> list[Path]:
    """The folders between `folder` and the file `name` in it, the innermost first."""
    return [folder / parent for parent in PurePosixPath(name).parents if parent.parts]
