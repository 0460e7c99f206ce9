"""Compiled legs in the user's cache, so that only a model's first use on a machine has to bind and check them."""

import hashlib
import os
import shutil
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from hustings.classifiers.encoder.runtime.checkpoint import Checkpoint
from hustings.classifiers.encoder.runtime.engine import OPTIONS, core, ov
from hustings.classifiers.encoder.runtime.graph import Graph
from hustings.core.files import atomic, cache_folder

# Raise this with any change to how weights are bound, so that no leg compiled the old way is used.
_BINDING = 1
_MOST_BYTES = 4 * 2**30


def place(graph: Graph, checkpoint: Checkpoint, precision: str) -> Path:
    processor = core().get_property("CPU", "FULL_DEVICE_NAME"), core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    facts = (_BINDING, processor, ov.__version__, precision, checkpoint.backbone.revision, checkpoint.lora_scale)
    digest = hashlib.sha256(repr(facts).encode())
    for name, tensor in sorted({**graph.tensors(), **{f"+{k}": v for k, v in checkpoint.trained.items()}}.items()):
        digest.update(name.encode())
        digest.update(np.ascontiguousarray(tensor).data)
    return cache_folder() / "compiled" / digest.hexdigest()[:24]


def read(folder: Path, count: int) -> list[Any] | None:
    def read_leg(leg: int, file: Path) -> Any:
        blob = file.read_bytes()
        return core().import_model(blob, "CPU", OPTIONS) if file.name == _name(leg, blob) else None

    legs = []
    with suppress(OSError), ThreadPoolExecutor() as pool:
        legs = list(filter(None, pool.map(read_leg, range(count), sorted(folder.glob("*.blob")))))
        os.utime(folder)
    return legs if len(legs) == count else None


def write(folder: Path, legs: list[Any]) -> None:
    """The cache only saves time, so a full or read-only disk is no error. The longest unused make room."""
    with suppress(OSError):
        with atomic(folder) as partial:
            partial.mkdir()
            for index, leg in enumerate(legs):
                blob = leg.export_model().getvalue()
                (partial / _name(index, blob)).write_bytes(blob)
        size = 0
        for kept in sorted(folder.parent.glob("[!.]*"), key=lambda path: -path.stat().st_mtime):
            size += sum(blob.stat().st_size for blob in kept.iterdir())
            if size > _MOST_BYTES and kept != folder:
                shutil.rmtree(kept)


def _name(leg: int, blob: bytes) -> str:
    """With a checksum, since OpenVINO can crash on a damaged blob."""
    return f"{leg:02}-{zlib.crc32(blob):08x}.blob"
