"""What `perspray export` reports."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from perspray.display import Block, Shown

_NOTABLE_LOSS = 0.01


@dataclass(frozen=True, repr=False)
class ExportResult(Shown):
    """What was written in `folder`, and how it did on the texts that `checked_on` describes.

    `moved` has the `mean` and the `largest` distance of each output from the winner's. `scores` has a row for each
    metric, with the `winner`'s score, the `export`'s, the `loss`, and the loss that is `allowed` as noise.
    It is None if there were no labels to score by.
    """

    folder: Path
    files: list[str]
    checked_on: str
    moved: pd.DataFrame
    scores: pd.DataFrame | None
    notes: list[str]

    def blocks(self) -> list[Block]:
        changed, distances = self.moved.loc["label", "mean"], self.moved.drop(index="label")
        blocks: list[Block] = [
            f"The export was checked against the winner on {self.checked_on}. "
            f"It gives another label to {f'{changed:.1%}' if changed else 'none'} of them.",
            distances.map("{:.2g}".format).reset_index(names="distance from the winner"),
        ]
        if self.scores is not None:
            blocks.append(self.scores.map("{:z.4f}".format).reset_index(names="validation score"))
            blocks += [
                f"The export's {metric} is worse by {loss:.3f}. That is within the noise of these items, "
                "but may be real. --format onnx without --int8 loses nothing."
                for metric, loss in self.scores["loss"].items()
                if loss > _NOTABLE_LOSS
            ]
        written = f"Wrote {', '.join(self.files)} in {self.folder}. README.md has the lines that run it."
        return [*blocks, *self.notes, written]
