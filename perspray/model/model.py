"""A shipped model, loaded."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from safetensors import SafetensorError
from safetensors.numpy import load_file

from perspray.corpus.cells import as_text, valid_unicode
from perspray.corpus.corpus import Classes
from perspray.ensembles.ensemble import Ensemble
from perspray.ensembles.rules import Predictions, disagreement
from perspray.ensembles.split_labels import likeliest
from perspray.ensembles.stand_ins import mean_view, spread_of_views
from perspray.ensembles.threshold import check_share, require_two_classes
from perspray.errors import InputError, listed
from perspray.model.fine_tune import STAND_INS, FineTunes
from perspray.model.known_annotators import KnownAnnotators
from perspray.runs.publish import finish_publishing
from perspray.runs.record import is_finished, read_json
from perspray.training.probabilities import softmax

Text = str | tuple[str, str]
UNKNOWN_ANNOTATORS = "Texts whose annotator has no training labels, and which get the crowd's answer"


@dataclass(frozen=True)
class _Member:
    """A fine-tune's `head`, or its view through some `stand_ins`. `weight` is its part in its perspective's column."""

    perspective: str
    fine_tune: int
    head: int | None = None
    stand_ins: int | None = None
    weight: float = 1.0


class Model:
    """`classes` name the columns of `predict_proba`. A model that was trained on pairs takes (text, second text).

    Where a method takes `annotators`, that is one annotator's id for each text, and the answer is how they would
    label it. One who is not in `Model.annotators` gets the crowd's answer, and a warning counts those.
    """

    def __init__(self, path: str | Path, threshold: float | None = None) -> None:
        """`path` is a run folder, or the `model/` of one. `threshold` stands in for the stored one, which stays."""
        path = Path(path)
        for run in path, path.parent:
            finish_publishing(run)
        folder = path if (path / "model.json").exists() else path / "model"
        self.run = folder.parent if folder.name == "model" and is_finished(folder.parent) else None
        description = read_json(folder / "model.json")
        if not {"format", "classes", "fine_tunes"} <= description.keys():
            raise InputError(f"{path} is not a model, nor the folder of a finished sweep: it has no sound model.json")
        self.definition = Classes(**description["classes"])
        self.classes: list[str] = self.definition.names
        self.text_columns: list[str] = description["text_columns"]
        self.max_tokens: int = description["max_tokens"]
        self.fine_tunes: list[Path] = [folder / name for name in description["fine_tunes"]]
        self._ensemble = Ensemble(**description["ensemble"])
        if threshold is not None:
            require_two_classes(self.definition)
            check_share("threshold", threshold)
            self._ensemble = replace(self._ensemble, threshold=float(threshold))
        self.threshold: float | None = self._ensemble.threshold
        self._members = [_Member(**member) for member in description["members"]]
        self._views = [_Member(**member) for member in description.get("views", description["members"])]
        self.perspectives: list[str] = list(dict.fromkeys(member.perspective for member in self._views))
        self._fine_tunes = FineTunes(self.fine_tunes, description)
        self._stand_ins: np.ndarray
        try:
            self._stand_ins = load_file(folder / STAND_INS)["stand_ins"] if "views" in description else np.empty(0)
        except (OSError, KeyError, SafetensorError) as error:
            raise InputError(f"{folder} is incomplete or damaged: {error}") from None
        self._known = KnownAnnotators.read(self.run) if self.run and "views" in description else None
        self.annotators: list[str] = self._known.ids.tolist() if self._known else []

    def predict(self, texts: Iterable[Text], annotators: Iterable[str] | None = None) -> list[str]:
        """Each text's class."""
        return [self.classes[label] for label in self.labels_and_probabilities(texts, annotators).labels]

    def predict_proba(self, texts: Iterable[Text], annotators: Iterable[str] | None = None) -> np.ndarray:
        """[texts, classes]."""
        return self.labels_and_probabilities(texts, annotators).probabilities

    def predict_table(self, texts: Iterable[Text], annotators: Iterable[str] | None = None) -> pd.DataFrame:
        """`label`, `p_<class>`, `disagreement`, and `p_<class>[<perspective>]`, for two classes the positive alone.

        With `annotators`, also `annotator_label` and `annotator_p_<class>`.
        """
        logits = self._logits(texts)
        crowd = self._of_the_crowd(logits)
        table = self._columns(crowd)
        views = []
        for name in self.perspectives:
            own = [member for member in self._views if member.perspective == name]
            views.append(np.average(self._probabilities(own, logits), 0, [member.weight for member in own]))
        if len(self._stand_ins):
            everyone = [member for member in self._views if member.perspective == self.perspectives[0]]
            spreads = [spread_of_views(logits[each.fine_tune], self._stand_ins[each.stand_ins]) for each in everyone]
            table["disagreement"] = np.average(spreads, 0, [member.weight for member in everyone])
        else:
            table["disagreement"] = disagreement(np.stack(views))
        shown = [self.definition.positive] if len(self.classes) == 2 else range(len(self.classes))
        for name, view in zip(self.perspectives, views, strict=True):
            table |= {f"p_{self.classes[index]}[{name}]": view[:, index] for index in shown}
        if annotators is not None:
            table |= self._columns(self._of_annotators(logits, crowd, annotators), "annotator_")
        return pd.DataFrame(table)

    def labels_and_probabilities(self, texts: Iterable[Text], annotators: Iterable[str] | None = None) -> Predictions:
        """The labels as indexes of `classes`, and the probabilities."""
        logits = self._logits(texts)
        crowd = self._of_the_crowd(logits)
        return crowd if annotators is None else self._of_annotators(logits, crowd, annotators)

    def known_annotators(self) -> KnownAnnotators:
        """Raises `InputError`, which says why, if this model knows none."""
        if self._known:
            return self._known
        if len(self._stand_ins):
            raise InputError(
                "A model alone holds nothing about single annotators. Give the run folder that it came from"
            )
        raise InputError("This model does not know single annotators. Sweep with --set training.layout=annotator")

    def _of_the_crowd(self, logits: list[np.ndarray]) -> Predictions:
        return self._ensemble.predict(self._probabilities(self._members, logits), self.definition)

    def _of_annotators(self, logits: list[np.ndarray], crowd: Predictions, annotators: Iterable[str]) -> Predictions:
        known = self.known_annotators()
        indexes = known.indexes([] if isinstance(annotators, str) else list(map(as_text, annotators)))
        if len(indexes) != len(crowd.labels):
            raise TypeError("pass a list with one annotator for each text")
        own, is_known = known.probabilities(logits, indexes), indexes >= 0
        if not is_known.all():
            warnings.warn(f"{UNKNOWN_ANNOTATORS}: {int((~is_known).sum()):,}.", stacklevel=3)
        labels = np.where(is_known, likeliest(own, self.definition), crowd.labels)
        return Predictions(labels, np.where(is_known[:, None], own, crowd.probabilities))

    def _probabilities(self, members: list[_Member], logits: list[np.ndarray]) -> np.ndarray:
        """[members, texts, classes]."""
        return np.stack(
            [
                softmax(logits[each.fine_tune][:, each.head])
                if each.stand_ins is None
                else mean_view(logits[each.fine_tune], self._stand_ins[each.stand_ins])
                for each in members
            ]
        )

    def _columns(self, predictions: Predictions, prefix: str = "") -> dict[str, Any]:
        probabilities = zip(self.classes, predictions.probabilities.T, strict=True)
        labels = pd.array(np.array(self.classes, object)[predictions.labels], str)
        return {f"{prefix}label": labels} | {f"{prefix}p_{name}": column for name, column in probabilities}

    def _logits(self, texts: Iterable[Text]) -> list[np.ndarray]:
        if isinstance(texts, str | pd.DataFrame):
            raise TypeError("pass a list of texts, or of (text, second text) pairs")
        texts = list(texts)
        both = [(each, "") if isinstance(each, str) else each for each in texts]
        if not all(
            isinstance(each, tuple | list) and [isinstance(x, str) for x in each] == [True] * 2 for each in both
        ):
            raise TypeError("each text must be a str, or a pair of them")
        first, second = ([valid_unicode(each[side]).strip().replace("\r\n", "\n") for each in both] for side in (0, 1))
        if len(self.text_columns) == 2 and any(isinstance(each, str) for each in texts):
            raise InputError(
                f"this model was trained on pairs of {listed(self.text_columns)}, and was given a single text. "
                'To go without the second, pass (text, "")'
            )
        if any(second) and len(self.text_columns) < 2:
            raise InputError("this model was trained on single texts, and was given pairs")
        return self._fine_tunes.logits(first, second)
