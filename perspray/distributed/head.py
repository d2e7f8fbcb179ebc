"""Commands and copies over SSH, on the head of a cluster that `ray up` made."""

import shutil
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ray.autoscaler import sdk

from perspray.console import say
from perspray.errors import InputError, SweepError

_RECONNECTIONS = 20
_SECONDS_BETWEEN_TRIES = 15
_SSH_FAILED = 255
_NOT_FOUND = 127
_RSYNC_COULD_NOT_WRITE = 11


class Head:
    """Raises `InputError` if the head cannot be reached at first.

    After that a lost connection is tried again, as it is after a laptop's lid was closed. Any other failure raises
    `SweepError` at once.
    """

    def __init__(self, cluster: Path) -> None:
        self._file = str(cluster.resolve())
        sdk.configure_logging(log_style="pretty", verbosity=0)
        if missing := [name for name in ("ssh", "rsync") if not shutil.which(name)]:
            raise InputError(f"--cluster needs {' and '.join(missing)} on this machine")
        try:
            sdk.run_on_cluster(self._file, cmd="rsync --version > /dev/null")
        except Exception as error:
            command = _failed_command(error)
            if command and command.returncode == _NOT_FOUND:
                raise InputError(f"--cluster needs rsync on the head of {cluster}") from None
            raise InputError(
                f"The cluster of {cluster} could not be reached ({_cause(error)}). Has `ray up` run?"
            ) from None

    def run(self, command: str) -> None:
        self._persistently(f"`{command}` failed on the head", lambda: sdk.run_on_cluster(self._file, cmd=command))

    def send(self, source: str, target: str) -> None:
        self._persistently("Copying to the head failed", lambda: self._copy(source, target, down=False))

    def fetch(self, source: str, target: str) -> None:
        self._persistently("Copying from the head failed", lambda: self._copy(source, target, down=True))

    def _copy(self, source: str, target: str, down: bool) -> None:
        with suppress(Exception):
            return sdk.rsync(self._file, source=source, target=target, down=down)
        # rsync's status may not tell a lost connection from other faults. If it is still lost, this raises ssh's.
        sdk.run_on_cluster(self._file, cmd="true")
        # A second try gets past a brief loss, and raises any other fault.
        sdk.rsync(self._file, source=source, target=target, down=down)

    def _persistently(self, failure: str, step: Callable[[], object]) -> None:
        for _ in range(_RECONNECTIONS):
            try:
                step()
                return
            except Exception as error:
                if not _is_lost_connection(error):
                    message = f"{failure}: {_cause(error)}. Once that is mended, the same command resumes."
                    raise SweepError(message) from None
            say("The connection to the cluster was lost. A job that has begun goes on. Trying again.", stderr=True)
            time.sleep(_SECONDS_BETWEEN_TRIES)
        raise SweepError(
            "The cluster cannot be reached. The same command follows the sweep again, and fetches its results."
        )


def _failed_command(error: Exception) -> subprocess.CalledProcessError | None:
    """Ray's own error does not say how ssh or rsync ended."""
    return error.__context__ if isinstance(error.__context__, subprocess.CalledProcessError) else None


def _is_lost_connection(error: Exception) -> bool:
    if command := _failed_command(error):
        return command.returncode == _SSH_FAILED or command.returncode < 0
    # Before each command, Ray asks the cloud where the head is.
    with suppress(ImportError):
        from botocore import exceptions

        if isinstance(error, exceptions.ConnectionError | exceptions.HTTPClientError):
            return True
    return isinstance(error, ConnectionError | TimeoutError)


def _cause(error: Exception) -> str:
    command = _failed_command(error)
    if command is None:
        return f"{type(error).__name__}: {error}"
    if command.cmd[0] != "rsync":
        return f"exit status {command.returncode}, with the output above"
    if command.returncode == _RSYNC_COULD_NOT_WRITE:
        return "rsync could not write its files, so the disk may be full"
    return f"rsync ended with status {command.returncode}"
