"""The groups of annotators for whom a run's misses are counted."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from perspray.auditing.findings import LENIENT, STRICT
from perspray.corpus.corpus import Corpus
from perspray.perspectives.anonymity import are_anonymous
from perspray.perspectives.perspective import Perspective, with_grouping
from perspray.settings import CONTROLS, MINED

_IN_WORDS = {STRICT: "strict annotators", LENIENT: "lenient annotators"}
# Under this stability, other items would have given other groups.
_LEAST_STABILITY = 0.1


@dataclass(frozen=True)
class Groups:
    """`shown` is {name: annotator indexes}, and `mined` describes those of them that were found in the labels.

    The figures of those that are `withheld` could tell of a single annotator. No advice rests on the `unstable`.
    """

    shown: dict[str, np.ndarray]
    mined: dict[str, str]
    withheld: list[str]
    unstable: list[str] = field(default_factory=list)

    def kind(self, name: str) -> str:
        """What the groups of one trait, or of one way of mining, have in common."""
        return name.rpartition(" ")[0] if name in self.mined else name.rpartition(": ")[0].partition(": ")[0]

    def title(self, name: str, quoted: bool = False) -> str:
        shown = f'"{name}"' if quoted else name
        return f"{shown} ({self.mined[name]})" if name in self.mined else shown


def groups_of_run(corpus: Corpus, facts: dict[str, Any]) -> Groups:
    """Each value of each trait, the user's own groups, and then the mined ones. The same people are listed once.

    `facts` are the run's, from `inspect_corpus`.
    """
    named = {f"{trait}: {value}": who for trait, values in corpus.traits.items() for value, who in values.items()}
    ids, by_grouping = pd.Index(corpus.annotators), facts.get("groups", {})
    for grouping in sorted(by_grouping, key=lambda name: name in MINED):
        for name, members in {} if grouping in CONTROLS else by_grouping[grouping].items():
            is_clear = grouping in (*MINED, "traits") or name in named
            indexes = ids.get_indexer(members)
            named.setdefault(name if is_clear else with_grouping(grouping, name), indexes[indexes >= 0])

    distinct: dict[frozenset[int], Perspective] = {}
    for name, who in named.items():
        if 0 < len(who) < len(ids):
            distinct.setdefault(frozenset(who.tolist()), Perspective(name, who))
    verdicts = are_anonymous(distinct.values(), np.arange(len(ids)))
    names = [each.name for each in distinct.values()]
    shown = {name: named[name] for name, is_anonymous in zip(names, verdicts, strict=True) if is_anonymous}
    mined = {name: words for name, words in mined_in_words(facts).items() if name in shown}
    return Groups(shown, mined, [name for name in names if name not in shown], unstable_groups(facts))


def unstable_groups(facts: dict[str, Any]) -> list[str]:
    """The mined groups that two halves of the items agree on no better than chance."""
    names = []
    for grouping in MINED:
        evidence = facts.get("groupings", {}).get(grouping, {}).get("evidence") or {}
        if (stability := evidence.get("stability")) is not None and stability < _LEAST_STABILITY:
            names += facts.get("groups", {}).get(grouping, {})
    return names


def mined_in_words(facts: dict[str, Any]) -> dict[str, str]:
    """{each mined group: who is in it}. An earlier release's facts do not say who is strict."""
    findings = {row["group"]: row["finding"] for each in facts.get("mined", {}).values() for row in each["groups"]}
    names = [name for grouping in MINED for name in facts.get("groups", {}).get(grouping, {})]
    return {name: _IN_WORDS.get(findings.get(name, ""), "annotators who label alike") for name in names}
