"""An export's folder: it gets all of the export or none, and no file is ever replaced."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from perspray.errors import InputError
from perspray.runs.atomic import PARTIAL


def check_free(out: Path) -> None:
    """Raise `InputError` unless `out` is new or empty. Hidden files, such as a `.git`, do not count."""
    if os.path.lexists(out) and not os.path.isdir(out):  # noqa: PTH112, since Path.is_dir may raise
        raise InputError(f"{out} is a file. --out names a folder")
    if present := sorted(path.name for path in out.glob("[!.]*")):
        raise InputError(f"{out} already holds {present[0]}. An export replaces nothing: give a new or empty folder")


@contextmanager
def filling(out: Path) -> Iterator[Path]:
    """A folder to write in. Its files move into `out` only if the block ends well."""
    new = [folder for folder in (out, *out.parents) if not os.path.lexists(folder)]
    staging = out / f".{os.getpid()}{PARTIAL}"
    try:
        staging.mkdir(parents=True)
        yield staging
        check_free(out)
        for path in list(staging.iterdir()):
            # safetensors lets only the owner read its files, and a server often runs as somebody else.
            path.chmod(staging.stat().st_mode & 0o666)
            path.rename(out / path.name)
    except OSError as error:
        raise InputError(f"{out} cannot be written to: {error.strerror or error}. Choose another --out") from None
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        for folder in new:
            with suppress(OSError):
                folder.rmdir()
