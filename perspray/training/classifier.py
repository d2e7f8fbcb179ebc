"""An encoder with one linear head for each member."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from perspray.training.batch import Batch, lay_out
from perspray.training.device import autocast
from perspray.training.encoder import build
from perspray.training.packed import PackedEncoder, can_pack
from perspray.training.spec import Device, Encoder, Pooling, Weights
from perspray.training.threads import share_among_cores
from perspray.training.tokens import Tokens
from perspray.training.transfer import Arrays, Sent, send

_HEAD_DROPOUT = 0.1
# Small enough on a CPU that a layer's activations stay in the cache.
_TOKENS_A_PASS = {"cpu": 512, "cuda": 16384}


class Classifier(nn.Module):
    """A head's weights are a part that all heads share plus its own, so a small perspective borrows from the rest."""

    def __init__(
        self, encoder: Encoder, heads: int, classes: int, pooling: Pooling, device: Device, frozen_layers: int = 0
    ) -> None:
        super().__init__()
        self.encoder = build(encoder, frozen_layers)
        self.frozen_layers = frozen_layers
        self.packed = PackedEncoder(self.encoder, device) if can_pack(encoder.config) else None
        self.pooling = pooling
        self.device = device
        width = self.encoder.config.hidden_size
        self.shared = nn.Parameter(0.02 * torch.randn(classes, width))
        self.own = nn.Parameter(torch.zeros(heads, classes, width), requires_grad=heads > 1)
        self.bias = nn.Parameter(torch.zeros(heads, classes))
        self.to(device.kind)
        if device.precision == "bf16":
            # Autocast keeps its copies only of weights that train, and would cast these anew in every pass.
            for module in self.encoder.modules():
                if isinstance(module, nn.Linear) and not module.weight.requires_grad:
                    module.to(torch.bfloat16)

    @classmethod
    def trained(
        cls, config: dict[str, Any], weights: Weights, pooling: Pooling, device: Device, frozen_layers: int = 0
    ) -> Self:
        """From the weights that `fine_tune` returned, together with those of its trunk."""
        inner = {name.removeprefix("encoder."): array for name, array in weights.items() if name.startswith("encoder.")}
        heads, classes = weights["bias"].shape
        model = cls(Encoder(config, inner), heads, classes, pooling, device, frozen_layers)
        for name, parameter in model.named_parameters(recurse=False):
            parameter.data.copy_(torch.tensor(weights[name]))
        return model

    def forward(self, tokens: Tokens) -> Tensor:
        """Logits [items, heads, classes], in fp32 at any precision."""
        return self.logits(self._send(tokens))

    def lay_out(self, tokens: Tokens, fixed: bool = False) -> Arrays:
        """What `logits` needs on the device. `fixed` is as in `batch.lay_out`, for an encoder that is packed."""
        if tokens.pooled is not None:
            return {"pooled": tokens.pooled}
        return self.packed.lay_out(tokens, fixed) if self.packed else lay_out(tokens)

    def logits(self, sent: Sent) -> Tensor:
        pooled = sent["pooled"] if "pooled" in sent else self._pool(Batch(sent))
        pooled = functional.dropout(pooled, _HEAD_DROPOUT, self.training)
        return torch.einsum("iw,hcw->ihc", pooled, self.shared + self.own) + self.bias

    def predict(self, tokens: Tokens, rows: np.ndarray) -> np.ndarray:
        """Logits [rows, heads, classes], with dropout off."""
        return self._for_each_item(self, self.bias.shape, tokens, rows)

    def pooled_states(self, tokens: Tokens, rows: np.ndarray) -> np.ndarray:
        """What the heads read, [rows, width], with dropout off."""
        return self._for_each_item(
            lambda part: self._pool(Batch(self._send(part))), self.shared.shape[1:], tokens, rows
        )

    def trunk_states(self, tokens: Tokens) -> np.ndarray:
        """The frozen layers' outputs [tokens, width]. NumPy has no bf16, so those are given as their 16 bits."""
        bits = np.int16 if self.device.precision == "bf16" else np.float32
        states = np.empty((len(tokens.ids), self.shared.shape[1]), bits)

        def run(part: np.ndarray) -> None:
            with autocast(self.device):
                computed = self._trunk(Batch(self._send(tokens.take(part)))).cpu()
            start = tokens.starts[part[0]]
            states[start : start + len(computed)] = (
                computed.view(torch.int16) if bits is np.int16 else computed
            ).numpy()

        self._in_passes(run, np.arange(len(tokens.lengths)), tokens.lengths)
        return states

    def _send(self, tokens: Tokens) -> Sent:
        return send(self.bias.device, self.lay_out(tokens))

    def _pool(self, batch: Batch) -> Tensor:
        first_only = self.pooling == "first"
        with autocast(self.device):
            if self.packed:
                states = self.packed(batch, first_only, self._from_trunk(batch), self.frozen_layers).float()
            else:
                states = self._padded(batch, first_only).float()
        if first_only:
            return states
        # The last row gathers the spare tokens.
        sums = states.new_zeros(len(batch.sizes) + 1, states.shape[1]).index_add_(0, batch.owners, states)
        return sums[:-1] / batch.sizes[:, None]

    def _for_each_item(
        self, compute: Callable[[Tokens], Tensor], shape: Sequence[int], tokens: Tokens, rows: np.ndarray
    ) -> np.ndarray:
        self.eval()
        outputs = np.empty((len(rows), *shape), np.float32)

        def run(part: np.ndarray) -> None:
            outputs[part] = compute(tokens.take(rows[part])).cpu().numpy()

        # By length, so that wherever padding is needed there is little of it.
        self._in_passes(run, np.argsort(tokens.lengths[rows], kind="stable"), tokens.lengths[rows])
        return outputs

    def _in_passes(self, run: Callable[[np.ndarray], None], order: np.ndarray, lengths: np.ndarray) -> None:
        numbers = np.cumsum(lengths[order]) // _TOKENS_A_PASS[self.device.kind]
        passes = np.split(order, np.flatnonzero(np.diff(numbers)) + 1) if len(order) else []

        def run_each(own: Sequence[np.ndarray]) -> None:
            # Autocast keeps its bf16 copies of the weights for as long as the outermost context lasts.
            with torch.no_grad(), torch.autocast(self.device.kind, enabled=False):
                for part in own:
                    run(part)

        if self.device.kind == "cpu":
            share_among_cores(run_each, passes)
        else:
            run_each(passes)

    def _from_trunk(self, batch: Batch) -> Tensor | None:
        if not self.frozen_layers:
            return None
        if batch.states is None:
            return self._trunk(batch)
        return batch.states.view(torch.bfloat16) if batch.states.dtype == torch.int16 else batch.states

    def _trunk(self, batch: Batch) -> Tensor:
        """Rounded as they would be stored, so that it makes no difference whether they were."""
        assert self.packed is not None
        return self.packed.trunk(batch, self.frozen_layers).to(self.packed.dtype)

    def _padded(self, batch: Batch, first_only: bool) -> Tensor:
        config = self.encoder.config
        inputs = {"input_ids": batch.pad(batch.ids, config.pad_token_id or 0), "attention_mask": batch.mask}
        if getattr(config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = batch.pad(batch.types)
        states = self.encoder(**inputs).last_hidden_state
        return states[:, 0] if first_only else batch.unpad(states)
