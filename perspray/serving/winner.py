"""A run's winner, taken apart for an export."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from perspray.ensembles.rules import RULES, Predictions, best_class
from perspray.ensembles.split_labels import likeliest
from perspray.model.model import Model
from perspray.perspectives.anonymity import are_anonymous
from perspray.perspectives.perspective import Perspective
from perspray.runs.record import read_json
from perspray.serving.texts import Pairs


@dataclass(frozen=True)
class Answers:
    """What a model says of some texts. `perspectives` is [texts, perspectives, classes], and `disagreement` [texts]."""

    predictions: Predictions
    perspectives: np.ndarray | None = None
    disagreement: np.ndarray | None = None


class Winner:
    """`model` must not have predicted yet. From here on it predicts in fp32, as the exports do.

    `perspectives` are those of the model that an export may show, and `withheld` are the others.
    """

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
        self.stand_ins = model._stand_ins
        # A model with stand-ins was written without the perspectives that could single somebody out.
        self.perspectives = model.perspectives if len(self.stand_ins) else _anonymous_perspectives(model)
        self.withheld = [name for name in model.perspectives if name not in self.perspectives]
        self.views = [view for view in model._views if view.perspective in self.perspectives]

    def answers(self, texts: Pairs) -> Answers:
        table, names = self.model.predict_table(texts), self.classes.names
        labels = np.array([names.index(label) for label in table["label"]])
        probabilities = table[[f"p_{name}" for name in names]].to_numpy()
        views = np.empty((len(texts), len(self.perspectives), len(names)))
        for place, perspective in enumerate(self.perspectives):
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


def _anonymous_perspectives(model: Model) -> list[str]:
    """Those that single nobody out, by the run's record of its groups. A model alone has no record, and keeps all."""
    if model.run is None:
        return model.perspectives
    groupings = read_json(model.run / "details.json").get("corpus", {}).get("groups", {})
    groups = {name: ids for grouping in groupings.values() for name, ids in grouping.items()}
    # An ensemble of several groupings puts the grouping before each name.
    groups |= {f"{title}: {name}": ids for title, grouping in groupings.items() for name, ids in grouping.items()}
    everyone = pd.Index(sorted(set().union(*groups.values())))
    known = [Perspective(name, everyone.get_indexer(groups[name])) for name in model.perspectives if name in groups]
    verdicts = are_anonymous(known, np.arange(len(everyone))) if known else []
    return [each.name for each, is_anonymous in zip(known, verdicts, strict=True) if is_anonymous]
