"""`perspray threshold`."""

from __future__ import annotations

from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING

from perspray.api.sources import Folder, Source, as_folder, data_and_frame
from perspray.errors import InputError

if TYPE_CHECKING:
    from perspray.report.thresholded import ThresholdResult


def threshold(
    run: Folder,
    *,
    recall: float | None = None,
    precision: float | None = None,
    value: float | None = None,
    save: bool = False,
    data: Source | None = None,
) -> ThresholdResult:
    """Choose a threshold on the validation items, and show what it catches and misses on the test items.

    Give one of `recall`, `precision` and `value`, or none for the model's own threshold. Nothing is trained.

    Args:
        run: A run folder, of two classes or of ratings. Of ratings, the half of the scale that has the positive
            class is flagged.
        recall: Catch at least this share of the validation items that the majority flags.
        precision: Be right in at least this share of the flags on validation.
        value: Flag from this probability up.
        save: Make it the model's threshold. That needs two classes.
        data: The labels, as a SOURCE or a DataFrame, for a run folder that does not keep its own.

    Returns:
        The `threshold`, its `scores` on validation and test, the misses of the `groups`, and other `cuts`.

    Raises:
        InputError: The arguments are wrong, no threshold reaches the precision, or the classes have no order.
        SweepError: The folder cannot be written to.

    Example:
        >>> import perspray
        >>> chosen = perspray.threshold("runs/labels", recall=0.9)
        >>> bool(chosen.scores.set_index(["split", "measure"]).loc[("validation", "recall"), "value"] >= 0.9)
        True
    """
    from perspray.console import say
    from perspray.ensembles.threshold import require_two_classes
    from perspray.report.thresholded import threshold_result
    from perspray.review.choosing import choose_threshold
    from perspray.review.scored import ScoredRun, require_finished, unread_data_notes
    from perspray.runs.publish import publishing

    target = _checked_target(recall, precision, value, save)
    folder = as_folder(run, "run")
    require_finished(folder)
    notes = [] if data is None else unread_data_notes([folder])
    # Under the lock, no sweep can put another model in the place of the one that the threshold is chosen for.
    with publishing(folder, partial(say, stderr=True)) if save else nullcontext() as staged:
        scored = ScoredRun.read(folder, *data_and_frame(data))
        if save or not scored.has_cuts:
            require_two_classes(scored.corpus.classes)
        chosen = choose_threshold(scored, target) if value is None else float(value)
        if staged and chosen is not None:
            from perspray.report.rewrite import rewrite_with_threshold

            notes += rewrite_with_threshold(scored, chosen, target, staged)
    return threshold_result(scored, chosen, target, save, notes)


def _checked_target(recall: float | None, precision: float | None, value: float | None, save: bool) -> dict[str, float]:
    """The recall or the precision that is asked for, if one is."""
    from perspray.ensembles.threshold import check_share

    arguments = {"recall": recall, "precision": precision, "value": value}
    given = {name: float(level) for name, level in arguments.items() if level is not None}
    if len(given) > 1:
        raise InputError("Give only one of --recall, --precision and --value: a threshold settles all three")
    if save and not given:
        raise InputError("--save needs a threshold to save. Give --recall, --precision or --value")
    for name, level in given.items():
        check_share(name, level)
    return {} if value is not None else given
