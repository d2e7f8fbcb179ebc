"""A rough trial of several fine-tunes as one: their top layers stacked in batched products, on shared trunk states.

It times steps alone, and flatters the idea: the members share their batches and their learning rate.
"""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from benchmarks.finetune import BATCH, RATE, Work
from perspray.training.batch import Batch, lay_out
from perspray.training.device import dedicate_process, find_device
from perspray.training.stepper import Replayer
from perspray.training.trunk import with_states

WIDTH, HEADS, LAYERS, DROPOUT = 768, 12, 2, 0.1


class StackedLayer(nn.Module):
    def __init__(self, members: int) -> None:
        super().__init__()
        shapes = (WIDTH, 3 * WIDTH), (WIDTH, WIDTH), (WIDTH, 4 * WIDTH), (4 * WIDTH, WIDTH)
        self.weights = nn.ParameterList(0.02 * torch.randn(members, *shape) for shape in shapes)
        self.biases = nn.ParameterList(torch.zeros(members, 1, shape[1]) for shape in shapes)
        self.scales = nn.ParameterList(torch.ones(members, 1, WIDTH) for _ in range(2))
        self.shifts = nn.ParameterList(torch.zeros(members, 1, WIDTH) for _ in range(2))

    def forward(self, states: torch.Tensor, batch: Batch) -> torch.Tensor:
        """`states` is [members, tokens, width]."""
        padded = self._product(0, states).index_select(1, batch.sources).view(-1, batch.mask.shape[1], 3, HEADS, 64)
        query, key, value = (part.transpose(1, 2) for part in padded.unbind(2))
        mask = batch.mask.bool().repeat(len(states), 1)[:, None, None]
        attended = functional.scaled_dot_product_attention(query, key, value, mask, DROPOUT)
        attended = attended.transpose(1, 2).reshape(len(states), -1, WIDTH).index_select(1, batch.places)
        states = self._add_and_norm(0, states, self._product(1, attended))
        return self._add_and_norm(1, states, self._product(3, functional.gelu(self._product(2, states))))

    def _product(self, number: int, inputs: torch.Tensor) -> torch.Tensor:
        return torch.baddbmm(self.biases[number].bfloat16(), inputs.bfloat16(), self.weights[number].bfloat16())

    def _add_and_norm(self, number: int, states: torch.Tensor, update: torch.Tensor) -> torch.Tensor:
        normed = functional.layer_norm(states + functional.dropout(update, DROPOUT), [WIDTH])
        return torch.addcmul(self.shifts[number], normed, self.scales[number])


def stacked(work: Work, on_step, members: int) -> None:
    dedicate_process(work.threads)
    device, random = find_device(), np.random.default_rng(0)
    layers = nn.ModuleList(StackedLayer(members) for _ in range(LAYERS)).to(device.kind)
    optimizer = torch.optim.AdamW(layers.parameters(), RATE, weight_decay=0.0, fused=True, capturable=True)
    trunk = torch.randn(len(work.tokens.ids), WIDTH).bfloat16().view(torch.int16).numpy()
    tokens, replayer = with_states(work.tokens, [trunk]), Replayer(torch.device(device.kind))

    def step(sent) -> None:
        batch = Batch(sent)
        states = batch.states.view(torch.bfloat16).float().expand(members, -1, -1)
        for layer in layers:
            states = layer(states, batch)
        states[:, :, 0].sum().backward()
        nn.utils.clip_grad_norm_(layers.parameters(), 1.0, foreach=True)
        optimizer.step()
        optimizer.zero_grad()

    for _ in range(work.epochs):
        for rows in random.permutation(len(tokens.lengths)).reshape(-1, BATCH):
            replayer(step, lay_out(tokens.take(rows), fixed=True))
            on_step()
