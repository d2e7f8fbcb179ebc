"""What each step adds, from the floor to single annotators: as a table, and in words."""

from typing import Any

import pandas as pd

from perspray.report.run import Run

_KNOWS_WHO_JUDGED = ("groups", "annotators")


def steps_table(run: Run) -> pd.DataFrame:
    """Empty for a run that does not model each annotator."""
    rows = [
        {
            "metric": row["metric"],
            "step": row["step"] + (f" ({row['grouping']})" if row["grouping"] else ""),
            "knows who judged": "yes" if row["step"] in _KNOWS_WHO_JUDGED else "no",
            **dict(zip(("test", "low", "high"), row["score"], strict=True)),
            **dict(zip(("change", "change_low", "change_high"), row["difference"] or [None] * 3, strict=True)),
        }
        for row in run.details.get("steps", [])
    ]
    return pd.DataFrame(rows)


def step_sentences(run: Run) -> list[str]:
    """Whether the shares of votes, the groups and the annotators each helped."""
    rows = {row["step"]: row for row in run.details.get("steps", []) if row["metric"] == "annotator_cross_entropy"}
    if not rows:
        return []
    if groups := rows.get("groups"):
        sentences = [
            f"Perspectives {_finding(groups)} in predicting a known annotator: knowing their group in "
            f"{groups['grouping']}, the best grouping on validation, changes the test cross-entropy of their labels "
            f"by {_change(groups)}. Lower is better."
        ]
    else:
        sentences = ["Whether perspectives help was not tested: that takes a grouping other than everyone."]
    beyond = ", beyond knowing their group," if groups else ""
    sentences.append(
        f"Modelling each annotator {_finding(rows['annotators'])}: knowing who they are{beyond} changes the test "
        f"cross-entropy of their labels by {_change(rows['annotators'])}."
    )
    if "majority vote" in rows:
        shares = rows["shares of votes"]
        sentences.append(
            f"For a new text, whose judge is unknown, learning from every label {_finding(shares, is_sure=False)}: "
            f"against the baseline majority_vote, which is never shipped, it changes the test cross-entropy by "
            f"{_change(shares)}. That interval leaves out the luck of training."
        )
    return sentences


def _finding(row: dict[str, Any], is_sure: bool = True) -> str:
    low, high = (round(each, 3) for each in row["difference"][1:])
    if low <= 0 <= high:
        return "did not help beyond noise"
    if not is_sure:
        return "may have helped" if high < 0 else "may have done harm"
    return "helped beyond noise" if high < 0 else "did harm beyond noise"


def _change(row: dict[str, Any]) -> str:
    return "{:+z.3f} ({:+z.3f} to {:+z.3f})".format(*row["difference"])
