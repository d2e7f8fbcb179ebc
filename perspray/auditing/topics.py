"""What the texts are about, as a few numbers for each. No label is used, so none can leak."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

_NOTHING = 1e-3
_MOST_TOPICS = 64
_ITEMS_A_TOPIC = 15
_MOST_CHARACTERS = 1000
# A word, or one character of a script that is written without spaces, or one symbol such as an emoji.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_TOKEN = rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+|[^\w\s]"


def topics_of(texts: Sequence[str], embedded: np.ndarray | None = None) -> np.ndarray:
    """[items, topics], uncorrelated and of unit variance, from the words that the texts share.

    `embedded` [items, width] are a pretrained encoder's vectors, which also know what the words mean.
    """
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.utils.extmath import randomized_svd

    sources = [] if embedded is None else [embedded - embedded.mean(0)]
    # The vectorizer refuses texts in which no word recurs.
    with suppress(ValueError):
        vectorizer = TfidfVectorizer(token_pattern=_TOKEN, min_df=2, sublinear_tf=True)
        sources.append(vectorizer.fit_transform(text[:_MOST_CHARACTERS] for text in texts))
    count = max(2, min(_MOST_TOPICS, len(texts) // _ITEMS_A_TOPIC) // max(len(sources), 1))
    topics = np.zeros((len(texts), 1))
    for source in sources:
        vectors, strengths, _ = randomized_svd(source, count, random_state=0)
        topics = np.hstack([topics, vectors[:, strengths > _NOTHING]])
    vectors, strengths, _ = np.linalg.svd(topics - topics.mean(0), full_matrices=False)
    return vectors[:, strengths > _NOTHING] * np.sqrt(len(texts))
