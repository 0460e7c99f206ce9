"""When a row may leave the encoder early."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from hustings.analysis.logistic import softmax
from hustings.classifiers.settled import Flags
from hustings.core.task import Task


@dataclass(frozen=True)
class Exits:
    coarse: Sequence[slice] = ()
    """Where each coarse target is among the logits."""
    sure: float = 1.0

    @classmethod
    def of(cls, task: Task, sure: float) -> Self:
        return cls([own for name, own in columns(task).items() if name in task.coarse_targets], sure)

    def leaving(self, logits: np.ndarray) -> Flags:
        """The logits lack the prior, so a common label needs as much evidence as a rare one."""
        flags = np.full(len(logits), self.sure < 1)
        for own in self.coarse:
            flags &= softmax(logits[:, own]).max(axis=1) >= self.sure
        return flags

    def taken(self, logits: np.ndarray) -> np.ndarray:
        """From logits by exit and row, those of the first exit that each row leaves at."""
        chosen = logits[-1]
        for earlier in logits[-2::-1]:
            chosen = np.where(self.leaving(earlier)[:, None], earlier, chosen)
        return chosen


def columns(task: Task) -> dict[str, slice]:
    """Where each target's logits are in a head's output."""
    stops = np.cumsum([len(target.labels) for target in task.targets.values()]).tolist()
    return dict(zip(task.targets, map(slice, [0, *stops[:-1]], stops, strict=True), strict=True))
