"""Finding the study's encoders, and reading the corpus with each."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from huggingface_hub import HfApi, constants, snapshot_download
from huggingface_hub.errors import LocalEntryNotFoundError
from tokenizers import Tokenizer

from perspray.corpus.corpus import Corpus
from perspray.errors import InputError
from perspray.settings import Training
from perspray.training.spec import Encoder
from perspray.training.tokens import Tokens, tokenize
from perspray.training.trunk import trunk_weights

_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")
_TOKENIZER_FILES = "token*.json", "*_tokens*.json", "vocab.*", "merges.txt", "bpe.codes", "*.model"
_OTHER_FILES = "config.json", "*.index.json", *_TOKENIZER_FILES
_NEED_BPE_CODES = b"BertweetTokenizer", b"PhobertTokenizer"
_UNREADABLE_SHARE = 0.25
_SECONDS_A_DAY = 86_400
_FEWEST_TRAINED_LAYERS = 2


@dataclass(frozen=True)
class PreparedEncoder:
    """An encoder with the corpus as its `tokens`. `config_hash` is that of its configuration's file."""

    encoder: Encoder
    tokenizer: Tokenizer
    tokens: Tokens
    config_hash: str
    width: int
    layers: int
    frozen_layers: int

    @property
    def trunk_parameters(self) -> int:
        return sum(array.size for array in trunk_weights(self.encoder.weights, self.frozen_layers).values())

    def trunk_bytes(self, precision: str) -> int:
        """The size of the trunk's outputs for the whole corpus."""
        return len(self.tokens.ids) * self.width * (2 if precision == "bf16" else 4) if self.frozen_layers else 0


def prepare(name: str, corpus: Corpus, training: Training, notes: list[str]) -> PreparedEncoder:
    folder, max_tokens = locate(name), training.max_tokens
    from perspray.training.encoder import first_token_sees_the_rest, read_encoder, shape

    try:
        encoder, tokenizer, longest = read_encoder(folder)
        width, layers = shape(encoder)
    except Exception as error:
        raise InputError(f'The encoder "{name}" cannot be used: {_first_line(error)}') from None
    if max_tokens > longest:
        raise InputError(f'training.max_tokens is {max_tokens}, and "{name}" reads at most {longest}')
    if training.pooling == "first" and not first_token_sees_the_rest(encoder):
        raise InputError(
            f'"{name}" reads from left to right, so its first token knows nothing of the text, and training.pooling '
            "cannot be first. Use --set training.pooling=mean"
        )
    tokens = tokenize(tokenizer, corpus.texts, corpus.pairs, max_tokens)
    if cut := int(tokens.cut.sum()):
        notes.append(f"Texts cut short at {max_tokens} tokens of {name}: {cut:,} of {len(tokens.cut):,}.")
    if unreadable := _unreadable(tokenizer, tokens):
        notes.append(f"Texts with over a quarter of their tokens unknown to {name}: {unreadable:,}.")
    config_hash = hashlib.sha256((folder / "config.json").read_bytes()).hexdigest()
    frozen_layers = _frozen_layers(name, encoder, layers, training, notes)
    return PreparedEncoder(encoder, tokenizer, tokens, config_hash, width, layers, frozen_layers)


def _frozen_layers(name: str, encoder: Encoder, layers: int, training: Training, notes: list[str]) -> int:
    """Unless the settings say, a model of each annotator trains the top third of the layers, and at least two."""
    from perspray.training.packed import can_pack

    frozen = training.frozen_layers
    if frozen is None:
        frozen = max(0, layers - max(_FEWEST_TRAINED_LAYERS, layers // 3)) if training.layout == "annotator" else 0
    if frozen >= layers:
        raise InputError(
            f'training.frozen_layers is {frozen}, and "{name}" has {layers} layers: one must be left to train'
        )
    if frozen and not can_pack(encoder.config):
        notes.append(f"All layers of {name} train, since its architecture cannot be split.")
        return 0
    if frozen:
        notes.append(f"The lowest {frozen} of the {layers} layers of {name} are frozen.")
    return frozen


def locate(name: str) -> Path:
    """A local folder, or a model of the Hugging Face hub. One that is cached is used without asking the hub."""
    if Path(name).is_dir():
        return Path(name)
    try:
        return _cached(name) or _downloaded(name)
    except Exception as error:
        raise InputError(
            f'The encoder "{name}" is not a folder, and could not be fetched from Hugging Face: {_first_line(error)}'
        ) from None


def _cached(name: str) -> Path | None:
    try:
        folder = Path(snapshot_download(name, local_files_only=True, allow_patterns=["config.json"]))
    except LocalEntryNotFoundError:
        return None
    needed = [_WEIGHTS, ("config.json",), ("tokenizer.json", "vocab.*", "*.model")]
    if any(kind in file.read_bytes() for file in folder.glob("*config.json") for kind in _NEED_BPE_CODES):
        needed.append(("bpe.codes",))
    return folder if all(any(any(folder.glob(pattern)) for pattern in kind) for kind in needed) else None


def _downloaded(name: str) -> Path:
    # The hub's client overflows on a timeout of weeks, which people set to mean "never".
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _SECONDS_A_DAY)
    safe = any(Path(file).match(_WEIGHTS[0]) and "/" not in file for file in _files(name))
    return Path(snapshot_download(name, allow_patterns=[*_OTHER_FILES, _WEIGHTS[not safe]], ignore_patterns="*/*"))


def _files(name: str) -> list[str]:
    return [file.rfilename for file in HfApi().model_info(name).siblings or []]


def _unreadable(tokenizer: Tokenizer, tokens: Tokens) -> int:
    unknown = [index for token in ("[UNK]", "<unk>") if (index := tokenizer.token_to_id(token)) is not None]
    owners = np.repeat(np.arange(len(tokens.lengths)), tokens.lengths)
    counts = np.bincount(owners, np.isin(tokens.ids, unknown), len(tokens.lengths))
    return int((counts > _UNREADABLE_SHARE * (tokens.lengths - tokenizer.num_special_tokens_to_add(False))).sum())


def _first_line(error: Exception) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
