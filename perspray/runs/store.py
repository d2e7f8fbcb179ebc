"""Fine-tunes by key: logits always, weights while they may be shipped."""

import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from perspray.runs.atomic import PARTIAL, replacing
from perspray.study.keys import KEY_VERSION
from perspray.training.spec import Diverged, FineTuneResult, Weights

_KEY = re.compile("[0-9a-f]{32}")


@dataclass(frozen=True)
class Store:
    """A file that is damaged counts as absent, and so is made again.

    The folder may hold other people's files. One is ours if its name is the key of a fine-tune that was requested,
    or is among `keys`.
    """

    folder: Path

    def load(self, key: str) -> FineTuneResult | Diverged | None:
        try:
            with self._logits_path(key).open("rb") as file, np.load(file) as stored:
                if "diverged" in stored:
                    return Diverged(str(stored["diverged"]))
                losses, seconds = stored["validation_losses"].tolist(), float(stored["seconds"])
                return FineTuneResult(stored["logits"], losses, seconds, stored.get("terms"))
        except (FileNotFoundError, zipfile.BadZipFile, EOFError, ValueError, KeyError, TypeError):
            return None

    def save(self, key: str, result: FineTuneResult | Diverged, weights: Weights | None = None) -> None:
        """The weights go first, so that whatever stops this, no logits stand beside weights that did not give them."""
        arrays = {"diverged": str(result)} if isinstance(result, Diverged) else vars(result)
        arrays = arrays | {"key_version": KEY_VERSION}
        self.drop_weights([key])
        if weights is not None:
            self._logits_path(key).unlink(missing_ok=True)
            with replacing(self.weights_path(key)) as partial:
                save_arrays(weights, partial)
        with replacing(self._logits_path(key)) as partial, partial.open("wb") as file:
            np.savez(file, allow_pickle=False, **{name: each for name, each in arrays.items() if each is not None})

    def move(self, old: str, new: str) -> None:
        """Store a fine-tune under another key. Stopped at any point, that leaves it whole under one of the two."""
        result = self.load(old)
        if result is not None and not self.has(new):
            self.save(new, result)
        if self.has_weights(old) and not self.has_weights(new):
            self.weights_path(old).replace(self.weights_path(new))
        self.drop_weights([old])
        self._logits_path(old).unlink()

    def has(self, key: str) -> bool:
        return self.load(key) is not None

    def weights_path(self, key: str) -> Path:
        return self.folder / f"{key}.safetensors"

    def has_weights(self, key: str) -> bool:
        try:
            with safe_open(self.weights_path(key), "numpy"):
                return True
        except (FileNotFoundError, SafetensorError):
            return False

    def keys(self) -> set[str]:
        return set(filter(self.has, self._named_like_keys("*.npz")))

    def is_empty(self) -> bool:
        return not any(map(self.has, self._named_like_keys("*.npz")))

    def keys_of_format_1(self) -> set[str]:
        """Of the others, only the archive's list of contents is read."""

        def has_version(key: str) -> bool:
            with suppress(FileNotFoundError, zipfile.BadZipFile), zipfile.ZipFile(self._logits_path(key)) as archive:
                return "key_version.npy" in archive.namelist()
            return False

        return {key for key in self._named_like_keys("*.npz") if not has_version(key) and self.has(key)}

    def keys_with_weights(self) -> set[str]:
        return set(filter(self.has, self._named_like_keys("*.safetensors")))

    def files(self) -> list[Path]:
        """Those of every stored fine-tune, each one's weights before its logits."""
        paths = (path for key in sorted(self.keys()) for path in (self.weights_path(key), self._logits_path(key)))
        return [path for path in paths if path.is_file()]

    def drop_weights(self, keys: Iterable[str]) -> None:
        for key in keys:
            self.weights_path(key).unlink(missing_ok=True)

    def drop_partial_files(self) -> None:
        """Those that a killed sweep left."""
        for path in self.folder.glob(f".*{PARTIAL}"):
            path.unlink()

    def _named_like_keys(self, pattern: str) -> Iterator[str]:
        """Such a name is a key only if there is a result under it, as `save` writes it."""
        return (path.stem for path in self.folder.glob(pattern) if _KEY.fullmatch(path.stem) and path.is_file())

    def _logits_path(self, key: str) -> Path:
        return self.folder / f"{key}.npz"


def save_arrays(arrays: Weights, path: Path) -> None:
    """As safetensors. A full disk raises `OSError`, as it does elsewhere."""
    try:
        save_file(arrays, path)
    except SafetensorError as error:
        raise OSError(str(error)) from None
