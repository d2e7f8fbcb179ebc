"""What each label was expected to be, from everything but that label."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls
from scipy.sparse import csr_array

from perspray.auditing.marks import Marks
from perspray.perspectives.leanings import top_directions

_FOLDS = 5
_PEER_DIRECTIONS = 3
_TEXT_DIRECTIONS = 6
# A standard score. It is this high since the labels of one item are not independent.
_SCORE_OF_CAMPS = 4
# With enough labels any pattern is significant. Camps must also explain this share of the disagreement.
_SHARE_OF_CAMPS = 0.01


@dataclass(frozen=True)
class Expectation:
    """Both are [labels, columns], and centred for each annotator, so that their own rate is no part of them.

    `common` is what anybody would be expected to mark. `personal` adds what is known of this annotator's views.
    With `has_camps`, annotators who side with each other on some items do so on others too, beyond their strictness.
    """

    common: np.ndarray
    personal: np.ndarray
    has_camps: bool


def expect(marks: Marks, strictness: np.ndarray, from_text: np.ndarray, topics: np.ndarray | None) -> Expectation:
    """Each of the `marks` has colleagues. `from_text` [items, columns] is what the text alone says of an item."""
    own = marks.less_own_mean(marks.values)
    prior = from_text[marks.labels.item]
    corrected = marks.values - strictness[marks.labels.annotator]
    # The prior counts as one more colleague.
    colleagues = (marks.of_colleagues(corrected) + prior) / (marks.colleagues + 1)[:, None]
    common = _blend(marks, own, [colleagues] if topics is None else [colleagues, prior])

    surprise = own - common
    like_minds = _from_like_minds(marks, corrected, surprise)
    gained = _blend(marks, surprise, [like_minds])
    enough = max(_SCORE_OF_CAMPS**2 * np.mean(surprise**2), _SHARE_OF_CAMPS * (surprise**2).sum())
    has_camps = bool((gained**2).sum() > enough)
    if topics is not None:
        gained = _blend(marks, surprise, [like_minds, _from_topics(marks, surprise, topics)])
    return Expectation(common, common + gained, has_camps)


def crowd_from_text(marks: Marks, strictness: np.ndarray, topics: np.ndarray | None) -> np.ndarray:
    """[items, columns]: a ridge regression on the topics, fitted on other items. Without topics, the mean mark."""
    overall = marks.values.mean(0)
    expected = np.tile(overall, (marks.items, 1))
    if topics is None:
        return expected
    sizes = np.bincount(marks.labels.item, minlength=marks.items)
    means = marks.by_item(marks.values - strictness[marks.labels.annotator]) / np.maximum(sizes, 1)[:, None]
    for held in _folds(marks.items):
        seen = ~held & (sizes > 0)
        gram = topics[seen].T @ topics[seen] + topics.shape[1] * np.eye(topics.shape[1])
        expected[held] += topics[held] @ np.linalg.solve(gram, topics[seen].T @ (means[seen] - overall))
    return expected


def _from_like_minds(marks: Marks, corrected: np.ndarray, surprise: np.ndarray) -> np.ndarray:
    """How far the colleagues who side with this annotator on other items depart from the rest on this one."""
    expected = np.zeros_like(surprise)
    others = marks.of_colleagues(corrected) / marks.colleagues[:, None]
    for held_items in _folds(marks.items):
        held = held_items[marks.labels.item]
        if held.all():
            continue
        strengths, sides = top_directions(marks.labels[~held], marks.annotators, surprise[~held], _PEER_DIRECTIONS)
        part = Marks(marks.labels[held], corrected[held], marks.items, marks.annotators)
        for strength, side in zip(strengths.clip(min=0), sides[part.labels.annotator].T[..., None], strict=True):
            departure = part.of_colleagues(side * part.values) - part.of_colleagues(side) * others[held]
            expected[held] += strength * side * departure / part.colleagues[:, None]
    return expected


def _from_topics(marks: Marks, surprise: np.ndarray, topics: np.ndarray) -> np.ndarray:
    """How this annotator departs from the crowd on other items of the same topics.

    One annotator's labels are too few for a regression on every topic. So it runs on the few directions in which
    annotators differ by more than chance, and is shrunk by how little they differ there.
    """
    expected = np.zeros_like(surprise)
    who, item, columns = marks.labels.annotator, marks.labels.item, surprise.shape[1]
    for held_items in _folds(marks.items):
        held = held_items[item]
        counts = np.bincount(who[~held], minlength=marks.annotators)[:, None]
        if not surprise[~held].any():
            continue
        places, shape = (who[~held], item[~held]), (marks.annotators, marks.items)
        sums = np.hstack([csr_array((column, places), shape) @ topics for column in surprise[~held].T])
        standard = (sums / np.sqrt(np.maximum(counts, 1) * np.mean(surprise[~held] ** 2)))[counts[:, 0] > 0]
        strengths, directions = np.linalg.eigh(standard.T @ standard / len(standard))
        strengths, directions = strengths[-_TEXT_DIRECTIONS:], directions[:, -_TEXT_DIRECTIONS:]
        # The most that chance gives a direction in these units, by Marchenko and Pastur's law.
        by_chance = (1 + np.sqrt(standard.shape[1] / len(standard))) ** 2
        signal = (strengths - by_chance).clip(min=0) / counts[counts > 0].mean()
        slopes = sums @ directions * signal / (counts * signal + 1)
        for column, of_column in enumerate(np.split(directions, columns)):
            expected[held, column] = ((topics @ of_column)[item[held]] * slopes[who[held]]).sum(1)
    return expected


def _blend(marks: Marks, target: np.ndarray, parts: list[np.ndarray]) -> np.ndarray:
    """The weighted sum of the `parts` that is nearest to `target`, with no weight below 0.

    Every part leaves its own label out, and a weight or two cannot remember labels.
    """
    centred = np.stack([marks.less_own_mean(part).ravel() for part in parts], 1)
    centred /= np.maximum(np.linalg.norm(centred, axis=0), 1e-12)
    return (centred @ nnls(centred, target.ravel())[0]).reshape(target.shape)


def _folds(items: int) -> Iterator[np.ndarray]:
    """For each fold, which items it holds."""
    fold = np.random.default_rng(0).permutation(items) % _FOLDS
    return (fold == each for each in np.unique(fold))
