"""Chance-corrected agreement, from sparse products rather than loops over annotators."""

import numpy as np
from scipy.sparse import csr_array

from perspray.corpus.corpus import Labels


def by_annotator(labels: Labels, annotators: int, values: np.ndarray | None = None) -> csr_array:
    """[annotators, items], holding `values`, or 1, where there is a label."""
    entries = np.ones(len(labels)) if values is None else values
    return csr_array((entries, (labels.annotator, labels.item)), shape=(annotators, labels.item.max(initial=0) + 1))


def pairwise_alpha(labels: Labels, annotators: int, classes: int, ordinal: bool = False) -> csr_array:
    """Krippendorff's alpha of each pair on the items that both labelled: [annotators, annotators].

    It is 0 for a pair with no item in common, and 1 for a pair who gave one and the same value throughout.
    """
    first, second, tables = pair_tables(labels, annotators, classes)
    alphas = _alpha(tables + tables.transpose(0, 2, 1), ordinal)
    return csr_array((np.nan_to_num(alphas, nan=1.0), (first, second)), shape=(annotators, annotators))


def pair_tables(labels: Labels, annotators: int, classes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The ordered pairs who share an item, as two arrays, and their contingency tables [pairs, classes, classes]."""
    one_hot = by_annotator(
        Labels(labels.item, labels.annotator * classes + labels.value, labels.value), annotators * classes
    )
    counts = (one_hot @ one_hot.T).tocoo()
    rows, columns = counts.row.astype(np.int64), counts.col.astype(np.int64)
    pairs, index = np.unique(rows // classes * annotators + columns // classes, return_inverse=True)
    tables = np.zeros((len(pairs), classes, classes))
    tables[index, rows % classes, columns % classes] = counts.data
    return pairs // annotators, pairs % annotators, tables


def alpha(votes: np.ndarray, ordinal: bool = False) -> float:
    """Krippendorff's alpha from votes [items, classes]. NaN with no item labelled twice, or one value only."""
    votes = votes[votes.sum(1) > 1]
    weighted = votes / (votes.sum(1, keepdims=True) - 1)
    return float(_alpha((weighted.T @ votes - np.diag(weighted.sum(0)))[None], ordinal)[0])


def fleiss_kappa(votes: np.ndarray) -> float:
    """Over the items with at least two labels, however many each has. NaN where alpha is."""
    votes = votes[votes.sum(1) > 1]
    totals = votes.sum(1)
    if np.count_nonzero(votes.sum(0)) < 2:
        return np.nan
    observed = ((votes * (votes - 1)).sum(1) / (totals * (totals - 1))).mean()
    expected = ((votes.sum(0) / totals.sum()) ** 2).sum()
    return float((observed - expected) / (1 - expected))


def mean_cohen_kappa(labels: Labels, annotators: int, classes: int) -> float:
    """Cohen's kappa, averaged over the pairs for whom it is defined by how many items they share; else NaN."""
    first, second, tables = pair_tables(labels, annotators, classes)
    tables = tables[first < second]
    sizes = tables.sum((1, 2))
    observed = np.trace(tables, axis1=1, axis2=2) / sizes
    expected = (tables.sum(1) * tables.sum(2)).sum(1) / sizes**2
    defined = expected < 1
    if not defined.any():
        return np.nan
    return float(np.average((observed - expected)[defined] / (1 - expected[defined]), weights=sizes[defined]))


def _alpha(coincidences: np.ndarray, ordinal: bool) -> np.ndarray:
    """[tables, classes, classes] to [tables]."""
    margins = coincidences.sum(2)
    if ordinal:
        ranks = margins.cumsum(1) - margins / 2
        distances = (ranks[:, :, None] - ranks[:, None, :]) ** 2
    else:
        distances = np.broadcast_to(1 - np.eye(margins.shape[1]), coincidences.shape)
    observed = (coincidences * distances).sum((1, 2)) * (margins.sum(1) - 1)
    expected = np.einsum("tc,tcd,td->t", margins, distances, margins)
    return 1 - np.divide(observed, expected, out=np.full(len(margins), np.nan), where=expected > 0)
