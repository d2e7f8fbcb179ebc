"""Libraries that only some commands need."""

from importlib.util import find_spec

from perspray.errors import InputError


def require(extra: str, purpose: str, *modules: str) -> None:
    """Raise `InputError`, with the command that installs perspray's `extra`, if any of `modules` is missing."""
    if missing := [name for name in modules if find_spec(name) is None]:
        raise InputError(f"{purpose} needs {', '.join(missing)}. To install it: pip install 'perspray[{extra}]'")
