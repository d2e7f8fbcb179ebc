"""The fine-tunes' folders in `model/`, and running them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from perspray.errors import InputError
from perspray.training.spec import Encoder, Pooling, Weights
from perspray.training.tokens import tokenize
from perspray.training.trunk import shards, with_states

if TYPE_CHECKING:
    from perspray.training.classifier import Classifier

# Under the usual names, transformers would load such a folder without an error, and with random weights.
CONFIG = "encoder.json"
WEIGHTS = "weights.safetensors"
TOKENIZER = "tokenizer.json"
TRUNK = "trunk.safetensors"
STAND_INS = "stand-ins.safetensors"
_NAMES_IN_FORMAT_1 = "config.json", "model.safetensors"


@dataclass(frozen=True)
class StoredFineTune:
    """`weights` include those of its trunk, of `frozen_layers`. `trunk` is the first fine-tune that has the same."""

    config: dict[str, Any]
    weights: Weights
    tokenizer: Tokenizer
    frozen_layers: int
    trunk: int

    @property
    def has_types(self) -> bool:
        """Whether it reads `token_type_ids`."""
        return self.config.get("type_vocab_size", 0) > 1

    @property
    def encoder(self) -> Encoder:
        """Without the heads."""
        own = (name for name in self.weights if name.startswith("encoder."))
        return Encoder(self.config, {name.removeprefix("encoder."): self.weights[name] for name in own})


class FineTunes:
    """The files are read at once, since a later sweep may replace them. torch is imported only on first use.

    Until then `precision` may be set to fp32, and `stored` holds what was read.
    """

    def __init__(self, folders: list[Path], description: dict[str, Any]) -> None:
        self._description = description
        self.precision: str = description["precision"]
        self.pooling: Pooling = description["pooling"]
        self._trunks = description.get("trunks") or [{"layers": 0, "with": index} for index in range(len(folders))]
        config, weights = _NAMES_IN_FORMAT_1 if description["format"] == 1 else (CONFIG, WEIGHTS)
        self.stored: list[StoredFineTune] = []
        shared: dict[int, Weights] = {}
        for folder, trunk in zip(folders, self._trunks, strict=True):
            try:
                if trunk["layers"] and trunk["with"] not in shared:
                    shared[trunk["with"]] = {
                        f"encoder.{name}": each for name, each in load_file(folder / TRUNK).items()
                    }
                own = load_file(folder / weights) | shared.get(trunk["with"], {})
                tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
                settings = json.loads((folder / config).read_bytes())
                self.stored.append(StoredFineTune(settings, own, tokenizer, trunk["layers"], trunk["with"]))
            # The tokenizers library raises a bare Exception.
            except Exception as error:
                raise InputError(f"{folder} is incomplete or damaged: {error}") from None
        self._tokenizers = [each.tokenizer for each in self.stored]
        self._classifiers: list[Classifier] = []

    def logits(self, texts: Sequence[str], pairs: Sequence[str]) -> list[np.ndarray]:
        """Each fine-tune's [texts, heads, classes]. A trunk that several share runs once."""
        if not self._classifiers:
            self._classifiers, self.stored = self._build(), []
        parts: list[list[np.ndarray]] = [[] for _ in self._classifiers]
        for first in dict.fromkeys(trunk["with"] for trunk in self._trunks):
            sharing = [index for index, trunk in enumerate(self._trunks) if trunk["with"] == first]
            tokens = tokenize(self._tokenizers[first], texts, pairs, self._description["max_tokens"])
            share_states = len(sharing) > 1 and self._trunks[first]["layers"] > 0
            for rows in shards(tokens) if share_states else [np.arange(len(texts))]:
                some = tokens.take(rows)
                if share_states:
                    some = with_states(some, [self._classifiers[first].trunk_states(some)])
                for index in sharing:
                    parts[index].append(self._classifiers[index].predict(some, np.arange(len(rows))))
        return [np.concatenate(each) for each in parts]

    def _build(self) -> list["Classifier"]:
        from perspray.training.classifier import Classifier
        from perspray.training.device import find_device

        device = find_device("fp32" if self.precision == "fp32" else "auto")
        return [
            Classifier.trained(stored.config, stored.weights, self.pooling, device, stored.frozen_layers)
            for stored in self.stored
        ]
