"""Synthetic crowds, in which it is known who is careless, who is strict and who holds another view."""

from dataclasses import replace

import numpy as np
import pandas as pd

from perspray.corpus.corpus import Classes, Corpus, Labels
from perspray.demo import TOPICS

_SUBJECTS = [*TOPICS.values(), ["weather", "traffic", "garden", "office", "train", "museum"]]
_BINARY = Classes(["fine", "rude"], [["fine"], ["rude"]], positive=1)


def with_a_minority(
    seed: int, items: int = 3000, annotators: int = 150, topics: int = 4, slips: float = 1 / 7
) -> tuple[Corpus, np.ndarray]:
    """Five labels an item, and each annotator's kind: a tenth are careless, and a fifth object to another topic.

    A text has two words of its topic among twelve from a vocabulary of 2,000. `slips` is the share of labels
    that the others give by mistake.
    """
    random = np.random.default_rng(seed)
    kinds = np.full(annotators, "majority", object)
    kinds[: annotators // 10], kinds[-annotators // 5 :] = "careless", "minority"
    random.shuffle(kinds)
    topic = random.integers(topics, size=items)
    subjects = [*_SUBJECTS, *([f"subject{own}x{word}" for word in range(6)] for own in range(len(_SUBJECTS), topics))]
    frequency = 1 / np.arange(1, 2001)
    filler = random.choice(2000, (items, 10), p=frequency / frequency.sum())
    texts = [
        " ".join([*random.choice(subjects[own], 2), *(f"word{number}" for number in numbers)])
        for own, numbers in zip(topic, filler, strict=True)
    ]
    item, who = _assign(random, items, annotators, 5)
    objects = topic[item] == np.where(kinds[who] == "minority", 1, 0)
    chance = np.where(kinds[who] == "careless", 0.5, np.where(objects, 1 - slips, slips))
    return _corpus(item, who, random.random(len(item)) < chance, texts, annotators), kinds


def with_known_strictness(
    seed: int, items: int, annotators: int, per_item: int, centre: float = -1
) -> tuple[Corpus, np.ndarray]:
    """A corpus with five traits that have no effect, and each annotator's true strictness on their own items.

    `centre` is the mean logit of a positive label. Some annotators label many times as much as others.
    """
    random = np.random.default_rng(seed)
    of_item, of_annotator = random.normal(centre, 1.5, items), random.normal(0, 0.7, annotators)
    item, who = _assign(random, items, annotators, per_item, random.lognormal(0, 0.7, annotators))
    chances = 1 / (1 + np.exp(-of_item[:, None] - of_annotator))
    gaps = chances[item, who] - chances.mean(1)[item]
    corpus = _corpus(item, who, random.random(len(item)) < chances[item, who], [""] * items, annotators)
    traits = {}
    for number, values in enumerate((2, 2, 3, 4, 6)):
        own = random.choice(values, annotators, p=random.dirichlet(np.full(values, 3)))
        traits[f"trait {number}"] = {str(value): np.flatnonzero(own == value) for value in range(values)}
    truth = np.bincount(who, gaps, annotators) / np.maximum(np.bincount(who, minlength=annotators), 1)
    return replace(corpus, traits=traits), truth


def as_table(corpus: Corpus) -> pd.DataFrame:
    labels = corpus.labels
    return pd.DataFrame(
        {
            "item": corpus.items[labels.item],
            "annotator": corpus.annotators[labels.annotator],
            "label": np.array(corpus.classes.names)[labels.value],
            "text": np.array(corpus.texts, object)[labels.item],
        }
    )


def _assign(
    random: np.random.Generator, items: int, annotators: int, per_item: int, zeal: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    draws = random.exponential(size=(items, annotators)) / (1 if zeal is None else zeal)
    return np.repeat(np.arange(items), per_item), np.argsort(draws)[:, :per_item].ravel()


def _corpus(item: np.ndarray, who: np.ndarray, positive: np.ndarray, texts: list[str], annotators: int) -> Corpus:
    return Corpus(
        items=np.array([f"synthetic-item-{number}" for number in range(len(texts))], object),
        texts=texts,
        pairs=[""] * len(texts),
        splits=np.full(len(texts), "train", object),
        annotators=np.array([f"synthetic-{number}" for number in range(annotators)], object),
        labels=Labels(item, who, positive.astype(int)),
        classes=_BINARY,
    )
