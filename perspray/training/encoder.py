"""Pretrained encoders: from a folder to plain arrays, and from those to a model."""

import json
import sys
import warnings
from pathlib import Path

import torch
import transformers
from tokenizers import Tokenizer
from torch import nn
from transformers import CONFIG_MAPPING, MODEL_MAPPING, AutoModel, PreTrainedConfig, PreTrainedModel

from perspray.training.spec import Encoder
from perspray.training.tokenizer import read_tokenizer
from perspray.training.trunk import is_frozen

# Loading a checkpoint without its language-model head is routine here, and transformers reports it at length.
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

# On a GPU, transformers would otherwise fetch kernels from the hub, and run them.
AS_STORED = {"dtype": torch.float32, "use_kernels": False}


def read_encoder(folder: Path) -> tuple[Encoder, Tokenizer, int]:
    """The model in `folder`, its tokenizer, and the most tokens that it reads. Runs no code from the folder."""
    model, loading = AutoModel.from_pretrained(folder, trust_remote_code=False, output_loading_info=True, **AS_STORED)
    if model.config.is_encoder_decoder or model.main_input_name != "input_ids":
        raise ValueError(f"a {model.config.model_type} model is not a text encoder")
    if missing := sorted(name for name in loading["missing_keys"] if not name.startswith("pooler.")):
        raise ValueError(f"its checkpoint lacks {len(missing)} weights, such as {missing[0]}")
    table = model.get_input_embeddings()
    tokenizer, copied = read_tokenizer(folder, len(table.weight))
    if copied:
        table.weight = nn.Parameter(torch.cat([table.weight, table.weight[copied]]))
        model.config.vocab_size = len(table.weight)
    if model.config.model_type == "xlnet":
        # It would return its states for a next segment, and its stock head would read the last token, which is padding.
        model.config.update({"use_mems_eval": False, "summary_type": "first"})
    return as_arrays(model), tokenizer, _most_tokens(model)


def _most_tokens(model: PreTrainedModel) -> int:
    positions = getattr(model.config, "max_position_embeddings", -1)
    # Relative positions set no limit, which XLNet gives as -1.
    if positions < 0:
        return sys.maxsize
    reserved = getattr(getattr(model, "embeddings", None), "padding_idx", -1) + 1
    return positions - reserved


def as_arrays(model: PreTrainedModel) -> Encoder:
    config = json.loads(model.config.to_json_string(use_diff=False))
    config.pop("_name_or_path", None)
    return Encoder(config, {name: tensor.numpy() for name, tensor in _without_pooler(model).state_dict().items()})


def build(encoder: Encoder, frozen_layers: int = 0) -> PreTrainedModel:
    """A stock transformers model with its own copy of the weights, but for those of its frozen layers."""
    config = _config(encoder)
    with warnings.catch_warnings():
        # Arrays from the object store are read-only, and frozen weights are only read.
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        state = {
            name: torch.from_numpy(array) if is_frozen(name, frozen_layers) else torch.tensor(array)
            for name, array in encoder.weights.items()
        }
    model = MODEL_MAPPING[type(config)].from_pretrained(None, config=config, state_dict=state, **AS_STORED)
    for name, parameter in model.named_parameters():
        parameter.requires_grad_(not is_frozen(name, frozen_layers))
    return _without_pooler(model)


@torch.no_grad()
def first_token_sees_the_rest(encoder: Encoder) -> bool:
    """False for a causal model, such as GPT-2. Configurations do not say this in any one way, so it is tried."""
    model = build(encoder).eval()
    last = model.config.vocab_size - 1
    ids = torch.tensor([[last, last // 2, last // 3], [last, last // 3 + 1, last // 2 + 1]])
    one, other = (model(input_ids=each[None]).last_hidden_state[0, 0] for each in ids)
    return not torch.equal(one, other)


def shape(encoder: Encoder) -> tuple[int, int]:
    """Its width and its number of layers, whatever its architecture calls them."""
    config = _config(encoder)
    return config.hidden_size, config.num_hidden_layers


def _config(encoder: Encoder) -> PreTrainedConfig:
    return CONFIG_MAPPING[encoder.config["model_type"]].from_dict(dict(encoder.config))


def _without_pooler(model: PreTrainedModel) -> PreTrainedModel:
    if getattr(model, "pooler", None) is not None:
        model.pooler = None
    return model
