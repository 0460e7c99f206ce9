"""The training loss over all targets."""

import math

import numpy as np
import polars as pl
import torch
from torch import Tensor

from hustings.classifiers.encoder.settings import EncoderSettings
from hustings.classifiers.readout import Readout, lessons
from hustings.core.scores import Codes, Floats
from hustings.core.task import UNKNOWN, Task

_EARLY_WEIGHT = 0.3


def class_weights(gold: Codes, labels: int) -> Floats:
    """N / (C * n) for a class with n of the N rows."""
    counts = np.bincount(gold[gold != UNKNOWN], minlength=labels)
    return counts.sum() / (labels * np.maximum(counts, 1))


def focal(log_probability: Tensor, gamma: float) -> Tensor:
    """-(1 - p)^gamma * log p, for the gold label's p. At gamma 0 it is cross-entropy."""
    return -log_probability * (1 - log_probability.exp()).clamp(min=1e-12) ** gamma


class Loss:
    """The loss of some of the training rows, summed. A target that is unknown in a row adds nothing."""

    def __init__(self, task: Task, rows: pl.DataFrame, settings: EncoderSettings, *, device: str) -> None:
        balanced = settings.loss != "cross-entropy"
        offsets = (Readout.even(task) if balanced else Readout.fit(task, rows)).training_offsets(rows)
        fine_targets = sum(target.parent is not None for target in task.targets.values())
        self._gamma = settings.gamma if settings.loss == "focal" else 0.0
        self._targets = []
        for name, gold in lessons(task, rows).items():
            target = task.targets[name]
            weights = (gold != UNKNOWN) * (class_weights(gold, len(target.labels))[gold] if balanced else 1.0)
            if target.parent:
                # However many fine targets there are, they must not drown the coarse one.
                weights = weights * settings.fine_weight / math.sqrt(fine_targets)
            numbers = (torch.tensor(array, dtype=torch.float32, device=device) for array in (weights, offsets[name]))
            self._targets.append((torch.tensor(gold.clip(0), device=device), *numbers))

    def __call__(self, logits: Tensor, rows: list[int]) -> Tensor:
        *early, last = (self._at_one_exit(own, rows) for own in logits)
        return last + _EARLY_WEIGHT * sum(early)

    def _at_one_exit(self, logits: Tensor, rows: list[int]) -> Tensor:
        total = logits.new_zeros(())
        parts = logits.split([offsets.shape[1] for *_, offsets in self._targets], dim=1)
        for part, (gold, weights, offsets) in zip(parts, self._targets, strict=True):
            log_probability = (part + offsets[rows]).log_softmax(dim=1).gather(1, gold[rows, None])[:, 0]
            total = total + (weights[rows] * focal(log_probability, self._gamma)).sum()
        return total
