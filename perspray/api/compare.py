"""`perspray compare`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from perspray.api.sources import Folder, Source, data_and_frame

if TYPE_CHECKING:
    from perspray.report.compared import Comparison


def compare(first: Folder, second: Folder, *, data: Source | None = None) -> Comparison:
    """Give the paired difference of two runs on the test items that they share, and the items that changed.

    Items are matched by id and text, or else by text alone. Any that either run trained or validated on are left
    out. Both models are scored against the second run's labels, each at its own threshold. Nothing is trained.

    Args:
        first: A run folder.
        second: The run folder to compare with it. A difference is the second's score less the first's.
        data: The labels, as a SOURCE or a DataFrame, for a run folder that does not keep its own.

    Returns:
        The comparison, with its `scores`, the items that `changed`, and the counts of `items`.

    Raises:
        InputError: A folder holds no finished sweep, or the runs have different classes or share no test item.

    Example:
        >>> import perspray
        >>> comparison = perspray.compare("runs/labels", "runs/other")
        >>> list(comparison.scores)
        ['metric', 'first', 'second', 'difference', 'low', 'high', 'better']
    """
    from perspray.report.compared import Comparison
    from perspray.review.comparison import compare_runs
    from perspray.review.scored import ScoredRun, require_finished, unread_data_notes

    folders = [Path(first), Path(second)]
    for folder in folders:
        require_finished(folder)
    settings, frame = data_and_frame(data)
    before, after = (ScoredRun.read(folder, settings, frame) for folder in folders)
    return Comparison(**vars(compare_runs(before, after, [] if data is None else unread_data_notes(folders))))
