"""Predicting with torch: on a GPU, or for a network that has no exported graph."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from hustings.classifiers.encoder.device import Device
from hustings.classifiers.encoder.exits import Exits
from hustings.classifiers.encoder.network import Network
from hustings.classifiers.encoder.stages import Batch
from hustings.classifiers.encoder.tokens import Tokens, same_shape

_LENGTH_STEP = 16


def in_passes(
    logits: Callable[[list[Tokens]], Tensor], device: Device, tokens: Sequence[Tokens], exits: Exits
) -> Iterator[tuple[list[int], np.ndarray]]:
    """`logits` gives each exit's, for some rows."""

    @torch.no_grad()
    def run(group: list[int]) -> np.ndarray:
        return exits.taken(logits([tokens[index] for index in group]).cpu().numpy())

    return device.each_pass(run, partial(device.by_length, tokens), range(len(tokens)))


class TorchRunner:
    def __init__(self, network: Network, device: Device, *, padding: int, max_length: int) -> None:
        self._network, self._device, self._padding, self._max_length = network, device, padding, max_length
        self.name = f"torch {device.name} {'mixed' if device.mixed else 'fp32'}"

    def __call__(self, tokens: Sequence[Tokens], exits: Exits) -> Iterator[tuple[list[int], np.ndarray]]:
        self._network.to(self._device.name)
        if not self._device.mixed:
            return in_passes(self._logits, self._device, tokens, exits)

        def split(indices: Sequence[int]) -> Iterator[list[int]]:
            shapes = {index: self._shape(tokens[index]) for index in indices}
            return same_shape(shapes, budget=self._device.tokens_a_pass)

        return self._device.each_pass(partial(self._in_fixed_shape, tokens, exits), split, range(len(tokens)))

    def _shape(self, row: Tokens) -> tuple[int, int]:
        windows, length = row.shape
        return windows, min(-(-length // _LENGTH_STEP) * _LENGTH_STEP, self._max_length)

    @torch.no_grad()
    def _in_fixed_shape(self, tokens: Sequence[Tokens], exits: Exits, group: list[int]) -> np.ndarray:
        """Half precision rounds by the shape of a pass, so a row's own length alone decides that shape."""
        rows = [tokens[index] for index in group]
        windows, length = self._shape(rows[0])
        rows += rows[:1] * (self._device.tokens_a_pass // (windows * length) - len(rows))
        return exits.taken(self._logits(rows, length)[:, : len(group)].cpu().numpy())

    def _logits(self, rows: list[Tokens], length: int = 0) -> Tensor:
        with self._device.autocast():
            return self._network(Batch.of(rows, padding=self._padding, device=self._device.name, length=length))
