"""Fitting an encoder: from rows to trained weights."""

import hashlib
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
import torch
from torch import Tensor

from hustings.analysis.metrics import coarse_macro_f1
from hustings.classifiers.encoder.device import Device
from hustings.classifiers.encoder.examples import training_rows
from hustings.classifiers.encoder.frozen import FrozenStates
from hustings.classifiers.encoder.frozen_int8 import quantize_frozen
from hustings.classifiers.encoder.losses import Loss
from hustings.classifiers.encoder.network import Network
from hustings.classifiers.encoder.stages import Batch
from hustings.classifiers.encoder.tokens import Tokens, spread
from hustings.classifiers.encoder.training import History, Training
from hustings.classifiers.readout import ReadoutSettings
from hustings.core.task import LANG
from hustings.core.workspace import Workspace

if TYPE_CHECKING:
    from hustings.classifiers.encoder.classifier import Encoder

_IN_THE_TOKENS = {"order", "global_attention", "windows"}


def train(
    encoder: Encoder, rows: pl.DataFrame, dev: pl.DataFrame | None, workspace: Workspace
) -> tuple[dict[str, np.ndarray], History]:
    task, settings = encoder.task, encoder.settings
    rows, device = training_rows(task, rows, settings), Device.for_training(settings.precision)
    tokens = encoder.tokens(rows)
    dev_tokens = [] if dev is None else encoder.tokens(dev)

    torch.manual_seed(settings.seed)
    network = encoder.new_network()
    if settings.tuning == "lora":
        network.add_adapters()
    network.to(device.name)
    if device.name == "cpu" and device.mixed:
        # On a CPU in bf16, the fused attention's backward pass takes ten times as long as plain products do.
        network.backbone.set_attn_implementation("eager")
    # Only adapters train through frozen weights, so other tuning needs them just for rows that are not cached.
    frozen = frozen_states(encoder, network, device, workspace)
    if device.dtype == torch.int8 and (settings.tuning == "lora" or not frozen or frozen.missing(tokens)):
        usual = Batch.of(spread(tokens, 1000), padding=encoder.tokenizer.padding, device=device.name)
        quantize_frozen(network.backbone, lambda: network.eval()(usual))
    logits = forward(encoder, network, [*tokens, *dev_tokens], device, frozen)

    def evaluate() -> float:
        assert dev is not None
        return coarse_macro_f1(task, dev, encoder.scores_through(logits, device, dev_tokens, dev))

    # How logits become decisions changes the weights only by choosing the epoch.
    deciding = set() if settings.patience else {"sure", *ReadoutSettings.model_fields}
    shaping = settings.model_dump(exclude=deciding | _IN_THE_TOKENS | {"quantize"})
    data = [_digest(rows, tokens, encoder), None if dev is None else _digest(dev, dev_tokens, encoder)]
    folder = workspace.folder("training", encoder.backbone.revision, shaping, list(task.targets), device, data)
    loss = Loss(task, rows, settings, device=device.name)
    training = Training(
        network,
        settings,
        rows=tokens,
        loss=lambda part, halved: loss(logits([tokens[index] for index in part], halved=halved), part),
        evaluate=None if dev is None else evaluate,
        device=device,
        checkpoint=folder / "checkpoint.pt",
    )
    return training.run(), training.history


def forward(
    encoder: Encoder, network: Network, rows: Sequence[Tokens], device: Device, frozen: FrozenStates | None
) -> Callable[..., Tensor]:
    """The logits of any of `rows`, whose frozen layers are run now unless their output is stored."""
    padding = encoder.tokenizer.padding
    if frozen:
        frozen.store(rows)

    def logits(part: Sequence[Tokens], *, halved: bool = False) -> Tensor:
        batch = Batch.of(part, padding=padding, device=device.name)
        with device.autocast():
            return network(batch, frozen(part) if frozen else None, halved=halved)

    return logits


def frozen_states(encoder: Encoder, network: Network, device: Device, workspace: Workspace) -> FrozenStates | None:
    if not (network.has_frozen_stage and encoder.settings.cache):
        return None
    folder = workspace.folder("frozen", encoder.backbone.revision, network.frozen_layers, str(device.dtype))
    return FrozenStates(network.stages[0], folder, device=device, padding=encoder.tokenizer.padding)


def _digest(rows: pl.DataFrame, tokens: Sequence[Tokens], encoder: Encoder) -> str:
    digest = hashlib.sha256()
    for row in tokens:
        digest.update(row.key())
    for codes in encoder.task.gold(rows).values():
        digest.update(codes.tobytes())
    if encoder.task.multilingual:
        digest.update(rows[LANG].str.join(" ").item().encode())
    return digest.hexdigest()
