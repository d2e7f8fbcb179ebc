"""What `inspect` found, as the terminal and a notebook show it."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from perspray.console import figure
from perspray.display import Block, Shown
from perspray.errors import listed
from perspray.report.evidence import grouping_in_words
from perspray.settings import MINED

_OF_A_PERSPECTIVE = ["annotators", "training_items", "positive_share", "alpha", "cohen_kappa"]


@dataclass(frozen=True)
class Inspection(Shown):
    """`facts` is what `perspray inspect --json` prints."""

    facts: dict[str, Any]
    is_synthetic: bool

    @property
    def classes(self) -> pd.DataFrame:
        """A row for each `class`, with the `values` that make it, its count of `labels`, and their `share`."""
        facts = self.facts
        rows = [
            (name, ", ".join(facts["class_values"][name]), count, count / facts["labels"])
            for name, count in facts["classes"].items()
        ]
        return pd.DataFrame(rows, columns=["class", "values", "labels", "share"])

    @property
    def perspectives(self) -> pd.DataFrame:
        """A row for each `perspective` of each `grouping`, with its size and its agreement on the training items."""
        rows = [
            (name, member, *(each[key] for key in _OF_A_PERSPECTIVE))
            for name, grouping in self.facts["groupings"].items()
            for member, each in grouping["perspectives"].items()
        ]
        return pd.DataFrame(rows, columns=["grouping", "perspective", *_OF_A_PERSPECTIVE])

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [
            self._counts_in_words(),
            self.classes,
            f'Precision, recall, F1 and the positive share are of "{self.facts["positive"]}".',
        ]
        for name, rows in self.perspectives.groupby("grouping", sort=False):
            header = [name, *(key.replace("_", " ") for key in _OF_A_PERSPECTIVE)]
            blocks += [rows.drop(columns="grouping").set_axis(header, axis=1), self._grouping_in_words(name)]
        return [*blocks, "\n".join(self.facts["notes"])]

    def _counts_in_words(self) -> str:
        facts, kind = self.facts, "Synthetic corpus: " if self.is_synthetic else ""
        if facts["alpha"] is None:
            agreement = "Agreement cannot be measured: no item has two labels."
        else:
            agreement = f"Krippendorff's alpha {figure(facts['alpha'])}, Fleiss' kappa {figure(facts['fleiss_kappa'])}."
        lines = [
            f"{kind}{facts['items']:,} items, {facts['annotators']:,} annotators, {facts['labels']:,} labels.",
            "Items by split: " + ", ".join(f"{count:,} {name}" for name, count in facts["splits"].items()) + ".",
            f"{facts['tied']:,} items are tied, and have no majority label.",
            agreement,
            f"{facts['overlap']:.0%} of the pairs of annotators share five items or more.",
        ]
        return "\n".join(lines)

    def _grouping_in_words(self, name: str) -> str:
        grouping, lines = self.facts["groupings"][name], []
        if name in MINED:
            lines += [f"{member}: {listed(who)}" for member, who in self.facts["groups"][name].items()]
        lines += grouping_in_words(self.facts, name)
        if "mean_p_index" in grouping:
            lines.append(f"Mean P-index on the training items: {grouping['mean_p_index']:.4f}.")
        for count, indices in grouping.get("indices", {}).items():
            higher, lower = indices["calinski_harabasz"], indices["davies_bouldin"]
            lines.append(
                f"{count} clusters: Calinski-Harabasz {higher:.2f} (higher is better), Davies-Bouldin {lower:.2f}."
            )
        return "\n".join(lines)
