"""The frozen lower layers' output, computed once and kept in memory-mapped files."""

import hashlib
import secrets
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hustings.classifiers.encoder.device import Device
from hustings.classifiers.encoder.stages import Batch, Stage
from hustings.classifiers.encoder.tokens import Tokens, padded
from hustings.core.files import atomic
from hustings.core.progress import log, progress

_TOKENS_A_SHARD = 30_000
_SPARE_BYTES = 2 * 2**30
_INDEX = np.dtype([("key", "V16"), ("start", "<i8"), ("stop", "<i8")])


class FrozenStates:
    """Rows are found by their tokens, so fits that share a backbone and a split share the work, in any order."""

    def __init__(self, stage: Stage, folder: Path, *, device: Device, padding: int) -> None:
        self._stage = stage.eval()
        self._folder = folder
        self._device = device
        self._padding = padding
        self._states: dict[bytes, NDArray[np.float16]] = {}
        for index in folder.glob("*.index.npy"):
            self._open(index)

    def missing(self, rows: Sequence[Tokens]) -> list[Tokens]:
        return list({key: row for row in rows if (key := _key(row)) not in self._states}.values())

    def store(self, rows: Sequence[Tokens]) -> None:
        """Compute the rows that are not there yet, for as long as the disk has room."""
        missing = self.missing(rows)
        shard: dict[bytes, NDArray[np.float16]] = {}
        size = 0
        with progress("Running the frozen layers (tokens)", sum(map(len, missing))) as advance:
            for group, states in self._device.each_pass(
                lambda group: self._compute([missing[index] for index in group]),
                partial(self._device.by_length, missing),
                range(len(missing)),
            ):
                if not shard and shutil.disk_usage(self._folder).free < _SPARE_BYTES:
                    log.warning("The disk is nearly full, so the frozen layers will run again in each epoch.")
                    return
                part = [missing[index] for index in group]
                shard |= zip(map(_key, part), states, strict=True)
                size += sum(map(len, part))
                advance(sum(map(len, part)))
                if size >= _TOKENS_A_SHARD:
                    self._write(shard)
                    shard, size = {}, 0
        if shard:
            self._write(shard)

    def __call__(self, rows: Sequence[Tokens]) -> Tensor:
        keys = list(map(_key, rows))
        states = (
            [self._states[key] for key in keys] if all(key in self._states for key in keys) else self._compute(rows)
        )
        return torch.from_numpy(padded(states, rows)).to(self._device.name).float()

    @torch.no_grad()
    def _compute(self, rows: Sequence[Tokens]) -> list[NDArray[np.float16]]:
        with self._device.autocast():
            hidden = self._stage(Batch.of(rows, padding=self._padding, device=self._device.name))
        states = hidden.to("cpu", torch.float16).split([row.windows for row in rows])
        return [own[:, : len(row) // row.windows].flatten(0, 1).numpy() for own, row in zip(states, rows, strict=True)]

    def _write(self, shard: dict[bytes, NDArray[np.float16]]) -> None:
        stops = np.cumsum([len(state) for state in shard.values()])
        index = np.array(list(zip(shard, [0, *stops[:-1]], stops, strict=True)), _INDEX)
        name = secrets.token_hex(8)
        # The index comes last: a shard without one is never read.
        for part, array in (("states", np.concatenate(list(shard.values()))), ("index", index)):
            with atomic(self._folder / f"{name}.{part}.npy") as unfinished, unfinished.open("wb") as file:
                np.save(file, array)
        self._open(self._folder / f"{name}.index.npy")

    def _open(self, index: Path) -> None:
        states = np.asarray(np.load(index.with_name(index.name.replace("index", "states")), mmap_mode="r"))
        self._states |= {bytes(key): states[start:stop] for key, start, stop in np.load(index).tolist()}


def _key(row: Tokens) -> bytes:
    return hashlib.blake2b(row.key(), digest_size=16).digest()
