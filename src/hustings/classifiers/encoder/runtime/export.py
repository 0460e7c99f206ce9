"""From the torch network to a graph that has been shown to agree with it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import torch

from hustings.classifiers.encoder.device import Device
from hustings.classifiers.encoder.exits import columns
from hustings.classifiers.encoder.running import TOLERANCE, collect, has_int8
from hustings.classifiers.encoder.runtime import vocabulary
from hustings.classifiers.encoder.runtime.calibration import STRICTNESS, Calibration
from hustings.classifiers.encoder.runtime.checkpoint import find_sources
from hustings.classifiers.encoder.runtime.graph import Graph
from hustings.classifiers.encoder.runtime.runner import GraphRunner
from hustings.classifiers.encoder.runtime.tracing import trace
from hustings.classifiers.encoder.stages import Batch
from hustings.classifiers.encoder.tokens import Tokens, spread
from hustings.classifiers.encoder.torch_runner import TorchRunner
from hustings.core.progress import log
from hustings.core.scores import Floats

if TYPE_CHECKING:
    from hustings.classifiers.encoder.classifier import Encoder

_TOKENS_TO_JUDGE_BY = 400
# Noise of this share of the logits' spread moves one or two labels in a hundred, as often to the right one as from it.
_MOST_NOISE = 0.06


def export(encoder: Encoder, sample: Sequence[Tokens]) -> Graph | None:
    """`sample` is some training rows. None for what only torch can run, such as a Longformer."""
    exact = encoder.torch_runner(Device("cpu", torch.float32))
    rows = [*encoder.probe_tokens(), min(sample, key=len), max(sample, key=len)]
    try:
        graph = _traced(encoder)
        # A trace can fix a length or a branch that it met in its example, so other lengths must agree too.
        agrees = np.allclose(collect(_runner(encoder, graph, "fp32"), rows), collect(exact, rows), 0, TOLERANCE / 4)
    except Exception:  # Whatever an unknown architecture raises, it means that it does not export.
        log.debug("The export failed.", exc_info=True)
        agrees = False
    if not agrees:
        log.warning(f'{encoder.backbone.name!r} cannot be exported, so this model needs the "train" extra to predict.')
        return None
    return _with_int8(encoder, graph, sample, exact) if encoder.gains_from_int8 and has_int8() else graph


def _traced(encoder: Encoder) -> Graph:
    network, settings = encoder.network.cpu(), encoder.settings
    weights = dict(network.named_parameters())
    words = network.backbone.get_input_embeddings().weight
    return Graph(
        legs=[trace(network, leg, windows=settings.windows) for leg in range(len(settings.exits) + 1)],
        roundings={},
        tolerance=TOLERANCE,
        sources=find_sources(encoder.backbone, network.backbone.base_model_prefix, weights),
        trained={name: list(array.shape) for name, array in encoder.weights.items()},
        words=next(name for name, weight in weights.items() if weight is words),
        tokenizer=vocabulary.describe(encoder.backbone),
        padding=encoder.tokenizer.padding,
        max_length=encoder.backbone.longest_input(),
    )


@torch.no_grad()
def _with_int8(encoder: Encoder, graph: Graph, sample: Sequence[Tokens], exact: TorchRunner) -> Graph:
    """As much int8 as leaves the logits nearly as they were; none if there are too few rows to tell."""
    judged = spread(sample, _TOKENS_TO_JUDGE_BY)
    rows = [row for row in sample if not any(row is other for other in judged)]
    if len(rows) < 16:
        return graph
    log.info("Preparing the model for fast prediction.")
    calibration, probes = Calibration(encoder.network), encoder.probe_tokens()
    with calibration.measuring():
        expected = collect(exact, rows)
    calibration.judge(Batch.of(judged, padding=graph.padding, device="cpu"))
    for most_errors in STRICTNESS:
        rounded = replace(graph, roundings=calibration.roundings(most_errors))
        runner = _runner(encoder, rounded, "int8")
        found = collect(runner, rows)
        noise = _noise(encoder, expected, found)
        log.debug(f"With {len(rounded.roundings)} layers in int8, the noise is {noise:.3f}.")
        if noise <= _MOST_NOISE:
            moved = np.abs(collect(runner, probes) - collect(exact, probes)).max()
            return replace(rounded, tolerance=float(1.5 * max(moved, np.abs(found - expected).max()) + TOLERANCE))
    return graph


def _noise(encoder: Encoder, expected: Floats, found: Floats) -> float:
    """The error of the coarse targets' logits, as a share of how much those differ between rows."""
    parts = [columns(encoder.task)[name] for name in encoder.task.coarse_targets]
    exact, rounded = (
        np.hstack([logits[:, own] - logits[:, own].mean(axis=1, keepdims=True) for own in parts])
        for logits in (expected, found)
    )
    return float(np.sqrt(np.mean((rounded - exact) ** 2) / (exact.var(axis=0).mean() + 1e-12)))


def _runner(encoder: Encoder, graph: Graph, precision: str) -> GraphRunner:
    return GraphRunner.compile(graph, encoder.checkpoint(graph), precision=precision, windows=encoder.settings.windows)
