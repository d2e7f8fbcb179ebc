"""Annotators clustered by how they depart from the others on the same items. Made for sparse labels."""

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.sparse import diags_array, hstack
from scipy.sparse.linalg import aslinearoperator, eigsh
from scipy.spatial.distance import pdist

from perspray.corpus.corpus import Classes, Labels
from perspray.perspectives.agreement import by_annotator

_DIRECTIONS = 4
_SHUFFLES = 5


def leanings_tree(labels: Labels, annotators: int, classes: Classes) -> np.ndarray:
    """Ward linkage on the `leanings`."""
    # Given the features themselves, SciPy warns whenever they happen to look like a square matrix of distances.
    return linkage(pdist(leanings(labels, annotators, classes)), "ward")


def leanings(labels: Labels, annotators: int, classes: Classes) -> np.ndarray:
    """[annotators, features]: strictness and topic leanings, each weighted by how far it exceeds chance.

    Chance is the same measure after each item's labels are dealt out anew among its annotators.
    """
    random = np.random.default_rng(0)
    labels = labels[np.argsort(labels.item, kind="stable")]
    real = residuals(labels, classes)
    dealt = [real[np.lexsort((random.random(len(labels)), labels.item))] for _ in range(_SHUFFLES)]
    strict = strictness(labels, annotators, real)
    chance_spread = np.mean([strictness(labels, annotators, each).var(0) for each in dealt], 0)
    strengths, directions = top_directions(labels, annotators, real, _DIRECTIONS)
    chance_strength = np.mean([top_directions(labels, annotators, each, 1)[0][0] for each in dealt])
    features = np.hstack([strict, directions])
    excess = np.concatenate([_excess(strict.var(0), chance_spread), _excess(strengths, chance_strength)])
    # A few annotators with extreme values would otherwise get the first cluster to themselves.
    low, high = np.quantile(features, [0.05, 0.95], axis=0)
    features = np.clip(features, low, high)
    return features / np.maximum(features.std(0), 1e-12) * excess


def residuals(labels: Labels, classes: Classes) -> np.ndarray:
    """[labels, columns]: each label less its item's mean. One column for two classes or ratings, else one a class."""
    scale = classes.ordinal or len(classes) == 2
    values = labels.value[:, None].astype(float) if scale else np.eye(len(classes))[labels.value]
    sums = np.stack([np.bincount(labels.item, column) for column in values.T], 1)
    return values - sums[labels.item] / np.bincount(labels.item)[labels.item, None]


def top_directions(labels: Labels, annotators: int, values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The top eigenvalues [count] and vectors [annotators, count] of R R^T, degree-normalised, without its diagonal."""
    matrix = hstack([by_annotator(labels, annotators, column) for column in values.T]).tocsr()
    degrees = matrix.multiply(matrix).sum(1)
    scale = 1 / np.sqrt(degrees + degrees.mean() + 1e-12)
    scaled = diags_array(scale) @ matrix
    # The product is never formed: where reference items join everybody, it would hold every pair of annotators.
    products = aslinearoperator(scaled) @ aslinearoperator(scaled.T) - aslinearoperator(diags_array(degrees * scale**2))
    if not degrees.any():
        strengths, vectors = np.zeros(count), np.zeros((annotators, count))
    elif annotators < 200:
        strengths, vectors = np.linalg.eigh(products @ np.eye(annotators))
    else:
        strengths, vectors = eigsh(products, count, which="LA", v0=np.random.default_rng(0).random(annotators))
    return strengths[::-1][:count], vectors[:, ::-1][:, :count]


def strictness(labels: Labels, annotators: int, values: np.ndarray) -> np.ndarray:
    """Mean residuals on the items that others labelled too, shrunk towards 0 for those with few."""
    shared = np.bincount(labels.annotator, np.bincount(labels.item)[labels.item] > 1, annotators)
    sums = np.stack([np.bincount(labels.annotator, column, annotators) for column in values.T], 1)
    return sums / (shared[:, None] + 5)


def _excess(measured: np.ndarray, chance: np.ndarray | float) -> np.ndarray:
    """The share of a measure that chance does not explain, kept above 0 so that a tree can always be built."""
    return np.maximum(1 - chance / np.maximum(measured, 1e-12), 0.01)
