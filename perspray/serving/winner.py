"""A run's winner, taken apart for an export."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from perspray.corpus.corpus import Corpus
from perspray.ensembles.rules import RULES, Predictions, best_class
from perspray.ensembles.split_labels import likeliest
from perspray.model.model import Model

Pairs = Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Answers:
    """What a model says of some texts. `perspectives` is [texts, perspectives, classes], and `disagreement` [texts]."""

    predictions: Predictions
    perspectives: np.ndarray | None = None
    disagreement: np.ndarray | None = None


class Winner:
    """`model` must not have predicted yet. From here on it predicts in fp32, as the exports do."""

    def __init__(self, model: Model) -> None:
        self.trained_in = model._fine_tunes.precision
        model._fine_tunes.precision = "fp32"
        self.model = model
        self.reads_pairs = len(model.text_columns) == 2
        self.classes = model.definition
        self.fine_tunes = model._fine_tunes.stored
        self.pooling = model._fine_tunes.pooling
        self.ensemble = model._ensemble
        self.members = model._members
        self.views = model._views
        self.stand_ins = model._stand_ins

    def answers(self, texts: Pairs) -> Answers:
        table, names = self.model.predict_table(texts), self.classes.names
        labels = np.array([names.index(label) for label in table["label"]])
        probabilities = table[[f"p_{name}" for name in names]].to_numpy()
        views = np.empty((len(texts), len(self.model.perspectives), len(names)))
        for place, perspective in enumerate(self.model.perspectives):
            if len(names) == 2:
                positive = table[f"p_{names[self.classes.positive]}[{perspective}]"].to_numpy()[:, None]
                views[:, place] = np.where(np.arange(2) == self.classes.positive, positive, 1 - positive)
            else:
                views[:, place] = table[[f"p_{name}[{perspective}]" for name in names]]
        return Answers(Predictions(labels, probabilities), views, table["disagreement"].to_numpy())

    def labels_from(self, probabilities: np.ndarray) -> np.ndarray:
        """The labels of a model that has only these probabilities [texts, classes], and no members to vote."""
        positive = self.classes.positive
        if self.model.threshold is not None:
            return np.where(probabilities[:, positive] >= self.model.threshold, positive, 1 - positive)
        if self.ensemble.rule in RULES:
            return best_class(probabilities, positive)
        return likeliest(probabilities, self.classes)


def texts_in(corpus: Corpus, *splits: str) -> list[tuple[str, str]]:
    """(text, second text or "") for each item of these splits."""
    return [(corpus.texts[row], corpus.pairs[row]) for split in splits for row in corpus.rows(split)]
