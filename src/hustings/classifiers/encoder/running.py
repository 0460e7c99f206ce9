"""Choosing what runs an encoder here: the fastest way that reproduces its probe texts' scores."""

import os
import platform
import shutil
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np

from hustings.classifiers.encoder.exits import Exits
from hustings.classifiers.encoder.tokens import Tokens
from hustings.core import extras
from hustings.core.errors import HustingsError, listing
from hustings.core.progress import log, progress
from hustings.core.scores import Floats

if TYPE_CHECKING:
    from hustings.classifiers.encoder.classifier import Encoder
    from hustings.classifiers.encoder.runtime.graph import Graph

TOLERANCE = 0.02
_MIXED_TOLERANCE = 0.1
_RUNTIMES = ("auto", "int8", "fp32", "torch")


class Runner(Protocol):
    name: str

    def __call__(self, tokens: Sequence[Tokens], exits: Exits) -> Iterator[tuple[list[int], np.ndarray]]:
        """Some rows' positions and their logits, until each row has come once."""


def collect(runner: Runner, tokens: Sequence[Tokens], exits: Exits = Exits()) -> Floats:  # noqa: B008
    return gathered(runner(tokens, exits), tokens)


def gathered(passes: Iterator[tuple[list[int], np.ndarray]], tokens: Sequence[Tokens]) -> Floats:
    order, parts = [], []
    with progress("Reading (tokens)", sum(map(len, tokens))) as advance:
        for group, logits in passes:
            order += group
            parts.append(logits)
            advance(sum(len(tokens[index]) for index in group))
    return np.concatenate(parts, dtype=np.float64)[np.argsort(order)]


def has_int8() -> bool:
    return platform.machine().lower() in ("x86_64", "amd64")


def runtime_wanted() -> str:
    wanted = os.environ.get("HUSTINGS_RUNTIME") or "auto"
    if wanted not in _RUNTIMES:
        raise HustingsError(f"HUSTINGS_RUNTIME is {wanted!r}, but expected one of {listing(_RUNTIMES)}.")
    return "torch" if wanted == "auto" and _has_gpu() else wanted


def start(encoder: Encoder, graph: Graph | None, probe_logits: Sequence[Sequence[float]]) -> Runner:
    """Without a graph, it is torch."""

    def agrees(runner: Runner, tolerance: float) -> bool:
        same = np.allclose(collect(runner, encoder.probe_tokens()), probe_logits, rtol=0, atol=tolerance)
        if not same:
            log.warning(f"{runner.name} does not reproduce the model's probe texts on this machine, so it is not used.")
        return same

    if graph:
        from hustings.classifiers.encoder.runtime import compiled
        from hustings.classifiers.encoder.runtime.runner import GraphRunner

        checkpoint, windows = encoder.checkpoint(graph), encoder.settings.windows
        int8 = graph.roundings and has_int8() and runtime_wanted() != "fp32"
        for precision, tolerance in [("int8", graph.tolerance), ("fp32", TOLERANCE)][not int8 :]:
            place = compiled.place(graph, checkpoint, precision)
            if legs := compiled.read(place, len(graph.legs)):
                return GraphRunner(legs, graph, checkpoint, precision=precision, windows=windows)
            runner = GraphRunner.compile(graph, checkpoint, precision=precision, windows=windows)
            if agrees(runner, tolerance):
                compiled.write(place, runner.legs)
                return runner
    if not graph or extras.installed("train"):
        extras.require("train", "Predicting with this model")
        from hustings.classifiers.encoder.device import Device

        for device in Device.for_prediction():
            with_torch = encoder.torch_runner(device)
            if agrees(with_torch, _MIXED_TOLERANCE if device.mixed else TOLERANCE):
                return with_torch
    raise changed("scores", f"the backbone {encoder.backbone.name!r}")


def changed(what: str, suspect: str) -> HustingsError:
    return HustingsError(
        f"The model's probe texts get other {what} here than when it was fitted, so its weights, {suspect} or a "
        "library has changed. Install the versions that its manifest lists, or fit it again."
    )


def _has_gpu() -> bool:
    """Torch takes seconds to import, so it is asked only on a machine that may have one."""
    driver = shutil.which("nvidia-smi") or shutil.which("rocm-smi")
    if not (driver or (platform.system(), platform.machine()) == ("Darwin", "arm64")) or not extras.installed("train"):
        return False
    from hustings.classifiers.encoder.device import Device

    return Device.for_training("fp32").name != "cpu"
