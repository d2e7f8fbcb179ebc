"""Classifiers that keep the annotators' perspectives. docs/python.md describes this interface.

Each function is imported when it is first used, so that `import perspray` is quick.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from perspray.errors import InputError, SweepError

if TYPE_CHECKING:
    from perspray.api.audit import audit
    from perspray.api.compare import compare
    from perspray.api.evaluate import evaluate
    from perspray.api.export import export
    from perspray.api.inspect import inspect
    from perspray.api.load import load
    from perspray.api.sweep import sweep
    from perspray.api.sweep import sweep as run_sweep
    from perspray.api.threshold import threshold

__all__ = [
    "InputError",
    "SweepError",
    "audit",
    "compare",
    "evaluate",
    "export",
    "inspect",
    "load",
    "run_sweep",
    "sweep",
    "threshold",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'perspray' has no attribute {name!r}")
    function = "sweep" if name == "run_sweep" else name
    return getattr(import_module(f"perspray.api.{function}"), function)


def __dir__() -> list[str]:
    return __all__


class _Package(ModuleType):
    def __setattr__(self, name: str, value: object) -> None:
        """Importing the module that `python -m perspray.sweep` runs would put it in the place of the function."""
        if name != "sweep" or not isinstance(value, ModuleType):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package
