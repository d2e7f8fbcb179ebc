"""Greedy ensemble selection with replacement (Caruana et al. 2004)."""

import numpy as np

_ROUNDS = 20


def select(probabilities: np.ndarray, shares: np.ndarray, fine_tunes: np.ndarray, most: int) -> np.ndarray:
    """Weights [members] for `probabilities` [members, items, classes], on at most `most` of their `fine_tunes`.

    It climbs the correlation of the weighted mean with `shares` [items, classes]. Like the calibration that
    follows, that ignores scale and offset; and it is smooth, so a small validation set misleads it less than F1.
    """
    centred = (probabilities - probabilities.mean(1, keepdims=True)).reshape(len(probabilities), -1)
    with_target = centred @ (shares - shares.mean(0)).ravel()
    norms = np.einsum("mi,mi->m", centred, centred)
    counts, total = np.zeros(len(centred)), np.zeros(centred.shape[1])
    best, best_counts = -np.inf, counts
    for _ in range(_ROUNDS):
        lengths = np.sqrt(np.maximum(total @ total + 2 * (centred @ total) + norms, 1e-24))
        fits = (counts @ with_target + with_target) / lengths
        held = np.unique(fine_tunes[counts > 0])
        if len(held) >= most:
            fits[~np.isin(fine_tunes, held)] = -np.inf
        pick = int(fits.argmax())
        counts[pick] += 1
        total += centred[pick]
        if fits[pick] > best + 1e-12:
            best, best_counts = fits[pick], counts.copy()
    return best_counts / best_counts.sum()
