"""Fine-tunes by key: logits always, weights while they may be shipped."""

import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from perspray.runs.atomic import replacing
from perspray.training.job import Diverged, FineTune, Weights


@dataclass(frozen=True)
class Store:
    """A file that is damaged counts as absent, and so is made again."""

    folder: Path

    def load(self, key: str) -> FineTune | Diverged | None:
        try:
            with (self.folder / f"{key}.npz").open("rb") as file, np.load(file) as stored:
                if "diverged" in stored:
                    return Diverged(str(stored["diverged"]))
                return FineTune(stored["logits"], stored["validation_losses"].tolist(), float(stored["seconds"]))
        except (FileNotFoundError, zipfile.BadZipFile, EOFError, ValueError, KeyError):
            return None

    def save(self, key: str, result: FineTune | Diverged, weights: Weights | None = None) -> None:
        """The weights go first, so that whatever stops this, no logits stand beside weights that did not give them."""
        arrays = {"diverged": str(result)} if isinstance(result, Diverged) else vars(result)
        self.drop_weights([key])
        if weights is not None:
            (self.folder / f"{key}.npz").unlink(missing_ok=True)
            with replacing(self.weights_path(key)) as partial:
                try:
                    save_file(weights, partial)
                except SafetensorError as error:
                    raise OSError(str(error)) from None
        with replacing(self.folder / f"{key}.npz") as partial, partial.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)

    def weights_path(self, key: str) -> Path:
        return self.folder / f"{key}.safetensors"

    def has_weights(self, key: str) -> bool:
        try:
            with safe_open(self.weights_path(key), "numpy"):
                return True
        except (FileNotFoundError, SafetensorError):
            return False

    def keys_with_weights(self) -> set[str]:
        return {path.stem for path in self.folder.glob("*.safetensors")}

    def drop_weights(self, keys: Iterable[str]) -> None:
        for key in keys:
            self.weights_path(key).unlink(missing_ok=True)
