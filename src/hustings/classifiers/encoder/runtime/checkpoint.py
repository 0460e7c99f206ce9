"""A network's weights as NumPy arrays: the backbone's safetensors files, under what was trained."""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from hustings.classifiers.encoder.adapters import merged
from hustings.classifiers.encoder.backbone import Backbone
from hustings.classifiers.encoder.runtime.rounding import Array

# NumPy has no bf16, which is the upper half of an fp32.
_TYPES = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}


@dataclass(frozen=True)
class Checkpoint:
    backbone: Backbone
    sources: Mapping[str, tuple[str, str]]
    trained: Mapping[str, np.ndarray]
    lora_scale: float

    def weight(self, name: str) -> Array:
        return merged(name, _fp32(self._stored(name)), self.trained, scale=self.lora_scale)

    def lines(self, name: str, indices: np.ndarray) -> Array:
        """Of a table that may be gigabytes. It is mapped anew each time, so what was read does not stay in memory."""
        return _fp32(self._stored(name)[indices])

    def _stored(self, name: str) -> np.ndarray:
        if name in self.trained:
            return self.trained[name]
        file, key = self.sources[name]
        return self.backbone.read(file, partial(_mapped, key=key))


def find_sources(backbone: Backbone, prefix: str, names: Iterable[str]) -> dict[str, tuple[str, str]]:
    """Where the backbone keeps each of these weights. A checkpoint with a head has a `prefix` before their names."""
    stored = {}
    for file in sorted(backbone.folder.glob("model*.safetensors")):
        for key in _header(str(file))[1]:
            name = key.removeprefix(f"{prefix}.").replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")
            stored[f"backbone.{name}"] = (file.name, key)
    return {name: stored[name] for name in names if name in stored}


def _mapped(path: str, *, key: str) -> np.ndarray:
    start, tensors = _header(path)
    shape, offset = tuple(tensors[key]["shape"]), start + tensors[key]["data_offsets"][0]
    return np.memmap(path, _TYPES[tensors[key]["dtype"]], "r", offset, (math.prod(shape),)).reshape(shape)


def _header(path: str) -> tuple[int, dict[str, Any]]:
    return _read_header(path, Path(path).stat().st_mtime_ns)


@lru_cache(maxsize=16)
def _read_header(path: str, changed: int) -> tuple[int, dict[str, Any]]:
    with Path(path).open("rb") as file:
        size = int.from_bytes(file.read(8), "little")
        return 8 + size, json.loads(file.read(size))


def _fp32(array: np.ndarray) -> Array:
    if array.dtype == np.uint16:
        return (array.astype(np.uint32) << 16).view(np.float32)
    return np.array(array, np.float32)
