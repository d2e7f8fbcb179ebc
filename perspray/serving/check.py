"""Holding an export against the winner."""

import numpy as np
import pandas as pd
from scipy.special import rel_entr

from perspray.ensembles.metrics import Goal, Scorer
from perspray.ensembles.rules import RULES, Predictions
from perspray.ensembles.split_labels import SplitLabels
from perspray.errors import SweepError
from perspray.serving.winner import Answers

STORED = "predictions.csv"
_EXACT = 1e-4
# Two models that are nearly the same have a tiny standard error, and a loss below this matters to nobody.
_SMALLEST_LOSS = 0.005
_STANDARD_ERRORS = 2
_ADVICE = "Nothing was written. --format onnx without --int8 loses nothing"


class ExportRefused(SweepError):
    """The export's answers are worse than the winner's, beyond noise. Nothing was written."""


def movements(winner: Answers, export: Answers, stored: np.ndarray | None) -> pd.DataFrame:
    """The `mean` and the `largest` distance from the winner, for each output that the export has.

    For `label` the mean is the share of items whose label changed. `stored` are the run's own probabilities.
    """
    own = export.predictions
    gaps = {
        "probabilities": own.probabilities - winner.predictions.probabilities,
        "label": (own.labels != winner.predictions.labels).astype(float),
    }
    for name in "perspectives", "disagreement":
        if getattr(export, name) is not None:
            gaps[name] = getattr(export, name) - getattr(winner, name)
    if stored is not None:
        gaps[STORED] = own.probabilities - stored
    rows = {name: {"mean": np.abs(gap).mean(), "largest": np.abs(gap).max()} for name, gap in gaps.items()}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("output")


def compared_scores(winner: Predictions, export: Predictions, observed: SplitLabels, goal: Goal) -> pd.DataFrame:
    """For the run's metric, macro-F1 and cross-entropy: `winner`, `export`, `loss`, and the `allowed` loss.

    A loss is positive where the export is worse. Two standard errors of the paired difference are allowed.
    """
    before, after = (Scorer(each, observed, goal).headlines() for each in (winner, export))
    rows = {}
    for metric in filter(_is_of_the_crowd, before):
        if not np.isnan(before[metric][0]):
            losses = Goal(metric).sign * (before[metric] - after[metric])
            allowed = max(_STANDARD_ERRORS * np.nanstd(losses[1:]), _SMALLEST_LOSS)
            rows[metric] = before[metric][0], after[metric][0], losses[0] + 0.0, allowed
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["winner", "export", "loss", "allowed"])
    return table.rename_axis("metric")


def _is_of_the_crowd(metric: str) -> bool:
    """An export knows no annotators, so it has none of their scores."""
    return not metric.startswith("annotator_")


def refuse_if_inexact(moved: pd.DataFrame, rule: str) -> None:
    largest = moved["largest"].filter(["probabilities", "perspectives"])
    if rule in RULES and "perspectives" in largest:
        # The papers' rules jump where rounding tips a member's vote, so there only the members must be exact.
        largest = largest[["perspectives"]]
    for output, distance in largest.items():
        if not distance <= _EXACT:
            raise ExportRefused(
                f"The export's {output} are up to {distance:.2g} from the winner's, and should be within {_EXACT}. "
                "Nothing was written. Try --format transformers"
            )


def refuse_if_worse(moved: pd.DataFrame, scores: pd.DataFrame) -> None:
    mean, largest = moved.loc["probabilities"]
    for metric, winner, export, loss, allowed in scores.itertuples():
        if not loss <= allowed:
            raise ExportRefused(
                f"On the validation items the export's {metric} is {export:.4f}, and the winner's is {winner:.4f}. "
                f"Noise explains a loss of {allowed:.4f} at most. Its probabilities moved by {mean:.4f} on average, "
                f"and {largest:.4f} at most. {_ADVICE}"
            )


def refuse_if_divergent(winner: Predictions, export: Predictions) -> None:
    """For texts with no labels. If the winner's probabilities were true, the divergence is the cross-entropy lost."""
    loss = rel_entr(winner.probabilities, np.maximum(export.probabilities, 1e-12)).sum(1).mean()
    if not loss <= _SMALLEST_LOSS:
        raise ExportRefused(
            f"On synthetic texts the export's KL divergence from the winner is {loss:.4f}, "
            f"and {_SMALLEST_LOSS} is allowed. {_ADVICE}"
        )
