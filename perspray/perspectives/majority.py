"""From votes to one label."""

import numpy as np

from perspray.corpus.corpus import Classes

NO_LABEL = -1


def majority(votes: np.ndarray, classes: Classes) -> np.ndarray:
    """[items, classes] to [items]: the class with the most votes, or for ratings the lower median.

    An item with no votes has `NO_LABEL`, and so has a tied one unless `classes.ties` settles it.
    """
    totals = votes.sum(1)
    if classes.ordinal:
        labels = (2 * votes.cumsum(1) >= totals[:, None]).argmax(1)
    else:
        tied = (votes == votes.max(1, keepdims=True)).sum(1) > 1
        settled = {"drop": NO_LABEL, "positive": classes.positive, "negative": 1 - classes.positive}[classes.ties]
        labels = np.where(tied, settled, votes.argmax(1))
    return np.where(totals > 0, labels, NO_LABEL)
