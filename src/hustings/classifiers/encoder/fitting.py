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
from hustings.classifiers.encoder.frozen import FrozenStates
from hustings.classifiers.encoder.losses import Loss
from hustings.classifiers.encoder.network import Network
from hustings.classifiers.encoder.stages import Batch
from hustings.classifiers.encoder.tokens import Tokens
from hustings.classifiers.encoder.training import History, Training
from hustings.classifiers.readout import ReadoutSettings
from hustings.core.task import LANG
from hustings.core.workspace import Workspace

if TYPE_CHECKING:
    from hustings.classifiers.encoder.classifier import Encoder

_IN_THE_TOKENS = {"order", "global_attention", "windows"}


def train(
    encoder: "Encoder", rows: pl.DataFrame, dev: pl.DataFrame | None, workspace: Workspace
) -> tuple[dict[str, np.ndarray], History]:
    task, settings = encoder.task, encoder.settings
    device = Device.for_training(settings.precision)
    tokens = encoder.tokens(rows)
    dev_tokens = [] if dev is None else encoder.tokens(dev)

    torch.manual_seed(settings.seed)
    network = encoder.new_network()
    if settings.tuning == "lora":
        network.add_adapters()
    network.to(device.name)

    logits = forward(encoder, network, [*tokens, *dev_tokens], device, workspace)

    def evaluate() -> float:
        assert dev is not None
        return coarse_macro_f1(task, dev, encoder.scores_from(encoder.run(logits, dev_tokens, device), dev))

    # How logits become decisions changes the weights only by choosing the epoch.
    deciding = set() if settings.patience else set(ReadoutSettings.model_fields)
    shaping = settings.model_dump(exclude=deciding | _IN_THE_TOKENS)
    data = [_digest(rows, tokens, encoder), None if dev is None else _digest(dev, dev_tokens, encoder)]
    folder = workspace.folder("training", encoder.backbone.revision, shaping, list(task.targets), device, data)
    loss = Loss(task, rows, settings, device=device.name)
    training = Training(
        network,
        settings,
        rows=tokens,
        loss=lambda part: loss(logits([tokens[index] for index in part]), part),
        evaluate=None if dev is None else evaluate,
        device=device,
        checkpoint=folder / "checkpoint.pt",
    )
    return training.run(), training.history


def forward(
    encoder: "Encoder", network: Network, rows: Sequence[Tokens], device: Device, workspace: Workspace
) -> Callable[[Sequence[Tokens]], Tensor]:
    """The logits of any of `rows`, whose frozen layers are run now unless the workspace has their output."""
    settings, padding = encoder.settings, encoder.tokenizer.padding
    frozen = None
    if len(network.stages) > 1 and settings.cache:
        folder = workspace.folder("frozen", encoder.backbone.revision, network.frozen_layers, str(device.dtype))
        frozen = FrozenStates(network.stages[0], folder, device=device, padding=padding)
        frozen.store(rows)

    def logits(part: Sequence[Tokens]) -> Tensor:
        with device.autocast():
            return network(Batch.of(part, padding=padding, device=device.name), frozen(part) if frozen else None)

    return logits


def _digest(rows: pl.DataFrame, tokens: Sequence[Tokens], encoder: "Encoder") -> str:
    digest = hashlib.sha256()
    for row in tokens:
        digest.update(row.key())
    for codes in encoder.task.gold(rows).values():
        digest.update(codes.tobytes())
    if encoder.task.multilingual:
        digest.update(rows[LANG].str.join(" ").item().encode())
    return digest.hexdigest()
