"""`perspray export`."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from perspray.api.sources import Folder, Source, data_and_frame

if TYPE_CHECKING:
    from perspray.serving.result import ExportResult


def export(
    run: Folder, format: str, out: Folder, int8: bool = False, *, data: Source | None = None, quiet: bool = False
) -> ExportResult:
    """Write a run's winner so that it runs without perspray, and check the written files against the winner.

    The check is on the run's validation items. Where those cannot be had, an ONNX export is checked on synthetic texts.

    Args:
        run: A run folder. For `onnx`, a copy of its `model/` will do.
        format: `onnx` for the winner itself, or `transformers` for a stock classifier that is distilled from it.
        out: A new or empty folder.
        int8: Quantise an ONNX export, which makes it smaller and faster.
        data: The run's labels, if its folder does not keep them: a DataFrame, a `Dataset`, or any SOURCE.
        quiet: Print no progress.

    Returns:
        The `files` that were written, how far the outputs `moved` from the winner's, and the `scores` of both.

    Raises:
        InputError: The arguments are wrong, or a library is missing.
        SweepError: The export is worse than the winner, beyond noise. Nothing has been written.

    Example:
        >>> import perspray
        >>> result = perspray.export("runs/labels", "onnx", "exported", quiet=True)
        >>> result.files
        ['README.md', 'model.onnx', 'tokenizer.json']
    """
    settings, frame = data_and_frame(data)
    from perspray.console import say
    from perspray.serving.export import write_export

    on_step = (lambda step: None) if quiet else partial(say, stderr=True)
    return write_export(Path(run), format, Path(out), int8, settings, frame, on_step)
