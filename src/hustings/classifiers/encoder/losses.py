"""The training loss over all targets."""

import math

import numpy as np
import polars as pl
import torch
from torch import Tensor

from hustings.classifiers.encoder.exits import columns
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
        # Each target has as many slots as the widest, so that a GPU takes them all at once. A spare slot is impossible.
        shape = len(task.targets), max(len(target.labels) for target in task.targets.values())
        outputs, slots = np.zeros(shape, np.int64), np.full((len(rows), *shape), -np.inf, np.float32)
        gold, weights = (np.zeros((len(rows), shape[0]), kind) for kind in (np.int64, np.float32))
        codes = lessons(task, rows)
        for at, (name, own) in enumerate(columns(task).items()):
            labels, known = own.stop - own.start, codes[name]
            outputs[at, :labels], slots[:, at, :labels] = range(own.start, own.stop), offsets[name]
            gold[:, at] = known.clip(0)
            weights[:, at] = (known != UNKNOWN) * (class_weights(known, labels)[known] if balanced else 1.0)
            if task.targets[name].parent:
                # However many fine targets there are, they must not drown the coarse one.
                weights[:, at] *= settings.fine_weight / math.sqrt(fine_targets)
        self._columns, self._offsets, self._gold, self._weights = (
            torch.tensor(array, device=device) for array in (outputs, slots, gold, weights)
        )

    def __call__(self, logits: Tensor, rows: list[int]) -> Tensor:
        """`logits` are by exit, row and output."""
        at = torch.tensor(rows, device=logits.device)
        slots = logits[..., self._columns] + self._offsets[at]
        log_probability = slots.log_softmax(dim=3).take_along_dim(self._gold[at][None, ..., None], dim=3)[..., 0]
        by_exit = (self._weights[at] * focal(log_probability, self._gamma)).sum(dim=(1, 2))
        return by_exit[-1] + _EARLY_WEIGHT * by_exit[:-1].sum()
