"""The groups of annotators for whom a run's misses are counted."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from perspray.corpus.corpus import Corpus
from perspray.perspectives.anonymity import are_anonymous
from perspray.perspectives.perspective import Perspective, with_grouping
from perspray.settings import CONTROLS, MINED


@dataclass(frozen=True)
class Groups:
    """`shown` is {name: annotator indexes}, and `mined` names those of them that were found in the labels.

    The figures of those that are `withheld` could tell of a single annotator.
    """

    shown: dict[str, np.ndarray]
    mined: list[str]
    withheld: list[str]


def groups_of_run(corpus: Corpus, by_grouping: dict[str, dict[str, list[str]]]) -> Groups:
    """Each value of each trait, the user's own groups, and then the mined ones. The same people are listed once.

    `by_grouping` is {grouping: {perspective: annotator ids}}.
    """
    named = {f"{trait}: {value}": who for trait, values in corpus.traits.items() for value, who in values.items()}
    ids, mined = pd.Index(corpus.annotators), []
    for grouping in sorted(by_grouping, key=lambda name: name in MINED):
        for name, members in {} if grouping in CONTROLS else by_grouping[grouping].items():
            is_clear = grouping in (*MINED, "traits") or name in named
            indexes = ids.get_indexer(members)
            named.setdefault(name if is_clear else with_grouping(grouping, name), indexes[indexes >= 0])
            if grouping in MINED:
                mined.append(name)

    distinct: dict[frozenset[int], Perspective] = {}
    for name, who in named.items():
        if 0 < len(who) < len(ids):
            distinct.setdefault(frozenset(who.tolist()), Perspective(name, who))
    verdicts = are_anonymous(distinct.values(), np.arange(len(ids)))
    names = [each.name for each in distinct.values()]
    shown = {name: named[name] for name, is_anonymous in zip(names, verdicts, strict=True) if is_anonymous}
    return Groups(shown, [name for name in mined if name in shown], [name for name in names if name not in shown])
