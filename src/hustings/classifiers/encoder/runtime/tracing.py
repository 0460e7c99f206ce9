"""Tracing a leg of the torch network into an OpenVINO graph whose weights are inputs."""

import logging
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import torch
from torch import Tensor, nn

from hustings.classifiers.encoder.network import Network
from hustings.classifiers.encoder.runtime.binding import INPUTS
from hustings.classifiers.encoder.runtime.engine import ov
from hustings.classifiers.encoder.stages import Batch


@torch.no_grad()
def trace(network: Network, leg: int, *, windows: bool) -> tuple[bytes, bytes]:
    """The graph and its small constants. It takes rows of one length, or with `windows` the windows of one row."""
    words = network.backbone.get_input_embeddings()
    weights = {name: p.detach() for name, p in network.named_parameters() if p is not words.weight}
    width = network.backbone.config.hidden_size if leg else words.embedding_dim

    class Leg(nn.Module):
        def forward(self, ids: Tensor, types: Tensor, states: Tensor, given: list[Tensor]) -> tuple[Tensor, Tensor]:
            batch = Batch(ids, types, torch.ones_like(ids), windows=[ids.shape[0]] if windows else ())
            with (
                _given(network, dict(zip(weights, given, strict=True))),
                patch.object(words, "forward", lambda _: states),
                patch.object(torch, "gather", _gather),
            ):
                return network.leg(leg, batch, states if leg else None)

    ids = torch.arange(5, 19).view(2, 7)
    example = (ids, torch.zeros_like(ids), torch.zeros(*ids.shape, width), list(weights.values()))
    varying = [dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)] * len(INPUTS)
    shapes = [[-1, -1], [-1, -1], [-1, -1, width], *(list(weight.shape) for weight in weights.values())]
    with warnings.catch_warnings(action="ignore"), _logging_kept():
        program = torch.export.export(Leg().eval(), example, dynamic_shapes=(*varying, [None] * len(weights)))
        model = ov.convert_model(program, input=shapes)
    for parameter, name in zip(model.get_parameters(), [*INPUTS, *weights], strict=True):
        parameter.friendly_name = name
        if name not in INPUTS and not parameter.output(0).get_target_inputs():
            model.remove_parameter(parameter)
    with tempfile.TemporaryDirectory() as folder:
        ov.save_model(model, Path(folder, "leg.xml"), compress_to_fp16=False)
        return Path(folder, "leg.xml").read_bytes(), Path(folder, "leg.bin").read_bytes()


def _gather(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """DeBERTa picks the same relative positions in each head. As one look-up, that is a seventh off a whole pass."""
    shared = index._base
    if shared is None or index.ndim != 3 or index.stride(0) or dim != -1 or shared.numel() != index[0].numel():
        return input.gather(dim, index)
    rows = input.shape[1]
    places = shared.reshape(rows, -1) + input.shape[2] * torch.arange(rows)[:, None]
    return input.flatten(1).index_select(1, places.flatten()).view(input.shape[0], rows, -1)


@contextmanager
def _logging_kept() -> Iterator[None]:
    """The converter sets up the root logger for its own command line, which would silence every notice."""
    root = logging.getLogger()
    level, handlers, filters = root.level, list(root.handlers), list(root.filters)
    try:
        yield
    finally:
        root.handlers, root.filters = handlers, filters
        root.setLevel(level)


@contextmanager
def _given(network: nn.Module, weights: Mapping[str, Tensor]) -> Iterator[None]:
    """As `torch.func.functional_call`, which refuses to be traced."""
    own = dict(network.named_parameters())

    def put(tensors: Mapping[str, Tensor]) -> None:
        for name, tensor in tensors.items():
            module, _, leaf = name.rpartition(".")
            network.get_submodule(module)._parameters[leaf] = tensor  # type: ignore[assignment]

    put(weights)
    try:
        yield
    finally:
        put(own)
