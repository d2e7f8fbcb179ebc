"""Libraries that only some commands need."""

import shlex
import sys
from importlib.util import find_spec

from perspray.errors import InputError


def require(extra: str, purpose: str, *modules: str) -> None:
    """Raise `InputError`, with the command that installs perspray's `extra`, if any of `modules` is missing."""
    if missing := [name for name in modules if not _is_installed(name)]:
        raise InputError(f"{purpose} needs {', '.join(missing)}. To install what is missing: {_install_command(extra)}")


def _is_installed(module: str) -> bool:
    """A folder in the working directory, such as `wandb/` or `onnx/`, is found too, but it has no origin."""
    found = find_spec(module)
    return found is not None and found.origin is not None


def _install_command(extra: str) -> str:
    """It names this Python, since the `pip` on the path may belong to another, as it often does in a notebook."""
    python, package = shlex.quote(sys.executable), shlex.quote(f"perspray[{extra}]")
    if _is_installed("pip"):
        return f"{python} -m pip install {package}"
    return f"uv pip install {package} --python {python}"
