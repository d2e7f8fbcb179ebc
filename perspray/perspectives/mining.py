"""Groups mined from labels, by any of the three methods."""

from dataclasses import dataclass

import numpy as np

from perspray.corpus.corpus import Classes, Labels
from perspray.errors import InputError
from perspray.perspectives.agreement import by_annotator, pairwise_alpha
from perspray.perspectives.clusters import MOST_ANNOTATORS, agreement_tree, cut
from perspray.perspectives.leanings import leanings_tree
from perspray.perspectives.perspective import Cuts, Perspective
from perspray.perspectives.polarization import SMALLEST_GROUP, most_polarized

_ITEMS_FOR_AN_ALPHA = 5


@dataclass(frozen=True)
class Mined:
    """`annotators` are those who had labels, and so the leaves of `tree`."""

    cuts: Cuts
    annotators: np.ndarray
    tree: np.ndarray | None = None


def mine(method: str, labels: Labels, classes: Classes, counts: list[int]) -> Mined:
    annotators, labels = renumbered(labels)
    size = len(annotators)
    if problem := obstacle(method, labels):
        raise InputError(f"The grouping {method} {problem}")
    if method == "polarization":
        side = most_polarized(labels, size, classes)
        return Mined(
            {None: [Perspective(f"group {each + 1}", annotators[side == each]) for each in (0, 1)]}, annotators
        )
    if method == "clusters":
        tree = agreement_tree(pairwise_alpha(labels, size, len(classes), classes.ordinal))
    else:
        tree = leanings_tree(labels, size, classes)
    return Mined(cut(tree, annotators, counts, method.removesuffix("s")), annotators, tree)


def obstacle(method: str, labels: Labels) -> str | None:
    """Why the method cannot run on these labels, if it cannot."""
    size = len(np.unique(labels.annotator))
    if size < (fewest := 2 * SMALLEST_GROUP if method == "polarization" else 2):
        return f"needs at least {fewest} annotators, and the training items have {size}."
    if size > MOST_ANNOTATORS:
        return (
            f"takes at most {MOST_ANNOTATORS:,} annotators, and the training items have {size:,}. "
            "Group them by traits or from a file, or keep fewer with data.where."
        )
    if np.bincount(labels.item).max() < 2:
        return "needs items with more than one label, and there are none."
    return None


def overlap(labels: Labels) -> float:
    """The share of pairs of annotators with enough items in common for an alpha."""
    annotators, labels = renumbered(labels)
    if len(annotators) < 2:
        return 0.0
    seen = by_annotator(labels, len(annotators))
    common = seen @ seen.T
    enough = (common.data >= _ITEMS_FOR_AN_ALPHA).sum() - (common.diagonal() >= _ITEMS_FOR_AN_ALPHA).sum()
    return float(enough / (len(annotators) * (len(annotators) - 1)))


def renumbered(labels: Labels) -> tuple[np.ndarray, Labels]:
    """The annotators who gave these labels, and the labels with those numbered from 0."""
    annotators, index = np.unique(labels.annotator, return_inverse=True)
    return annotators, Labels(labels.item, index, labels.value)
