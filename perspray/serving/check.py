"""Holding an export against the winner, on the validation items."""

import numpy as np
import pandas as pd

from perspray.ensembles.metrics import Goal, Scorer
from perspray.ensembles.rules import RULES, Predictions
from perspray.ensembles.split_labels import SplitLabels
from perspray.errors import SweepError
from perspray.serving.winner import Answers

EXACT = 1e-4
# Two models that are nearly the same have a tiny standard error, and a loss below this matters to nobody.
_SMALLEST_LOSS = 0.005
_STANDARD_ERRORS = 2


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
        gaps["predictions.csv"] = own.probabilities - stored
    rows = {name: {"mean": np.abs(gap).mean(), "largest": np.abs(gap).max()} for name, gap in gaps.items()}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("output")


def compared_scores(winner: Predictions, export: Predictions, observed: SplitLabels, goal: Goal) -> pd.DataFrame:
    """For the run's metric, macro-F1 and cross-entropy: `winner`, `export`, `loss`, and the `allowed` loss.

    A loss is positive where the export is worse. Two standard errors of the paired difference are allowed.
    """
    before, after = (Scorer(each, observed, goal).headlines() for each in (winner, export))
    rows = {}
    for metric in filter(is_of_the_crowd, before):
        if not np.isnan(before[metric][0]):
            losses = Goal(metric).sign * (before[metric] - after[metric])
            allowed = max(_STANDARD_ERRORS * np.nanstd(losses[1:]), _SMALLEST_LOSS)
            rows[metric] = before[metric][0], after[metric][0], losses[0] + 0.0, allowed
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["winner", "export", "loss", "allowed"])
    return table.rename_axis("metric")


def is_of_the_crowd(metric: str) -> bool:
    """An export knows no annotators, so it has none of their scores."""
    return not metric.startswith("annotator_")


def refuse_if_inexact(moved: pd.DataFrame, rule: str) -> None:
    # The papers' rules jump where a member changes its vote, so there only the members themselves must be exact.
    for output in ["perspectives"] if rule in RULES else ["probabilities", "perspectives"]:
        if not (largest := moved.loc[output, "largest"]) <= EXACT:
            raise ExportRefused(
                f"The export's {output} are up to {largest:.2g} from the winner's, and should be within {EXACT}. "
                "Nothing was written. Try --format transformers"
            )


def refuse_if_worse(moved: pd.DataFrame, scores: pd.DataFrame, advice: str) -> None:
    mean, largest = moved.loc["probabilities"]
    for metric, winner, export, loss, allowed in scores.itertuples():
        if not loss <= allowed:
            raise ExportRefused(
                f"On the validation items the export's {metric} is {export:.4f}, and the winner's is {winner:.4f}. "
                f"Noise explains a loss of {allowed:.4f} at most. Its probabilities moved by {mean:.4f} on average, "
                f"and {largest:.4f} at most. Nothing was written. {advice}"
            )
