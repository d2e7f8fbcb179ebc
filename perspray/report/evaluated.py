"""What `evaluate` found, as the terminal and a notebook show it."""

from dataclasses import dataclass

import pandas as pd

from perspray.console import score_figure
from perspray.display import Block, Shown


@dataclass(frozen=True)
class Evaluation(Shown):
    """`scores` has a row for each metric and a column for each split. An undefined score is NaN.

    `notes` say how the labels were read, and which items were scored.
    """

    scores: pd.DataFrame
    notes: list[str]

    def blocks(self) -> list[Block]:
        table = self.scores.map(score_figure).rename_axis("metric").reset_index(allow_duplicates=True)
        return ["\n".join(self.notes), table]
