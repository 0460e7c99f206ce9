"""From a judge's samples to its scores."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from hustings.core.scores import Floats, Scores, decide
from hustings.core.task import UNKNOWN, Task
from hustings.llm.replies import Outcome, Reply

CONSISTENCY = "_consistency"
"""The share of the usable samples that gave the commonest answer, on the finest labels."""
LENGTH = "_length"
"""The mean length of the usable samples, in characters of visible text."""
TURNOUT = "_turnout"
"""The share of the planned samples that are usable."""


@dataclass(frozen=True, slots=True)
class Sample:
    outcome: Outcome
    codes: dict[str, int] | None
    """None if the sample abstains."""
    length: int = 0
    reply: Reply | None = None
    """Kept only where it is needed, so that memory does not grow with the text."""

    @property
    def fault(self) -> str | None:
        if self.outcome != Outcome.DONE:
            return self.outcome.value
        return "unreadable reply" if self.codes is None else None


def counted(task: Task, rows: Sequence[Iterable[Sample]]) -> dict[str, Floats]:
    """For each target, the number of samples by row and label."""
    counts = {name: np.zeros((len(rows), len(target.labels))) for name, target in task.targets.items()}
    for row, samples in enumerate(rows):
        for sample in samples:
            for name, code in (sample.codes or {}).items():
                if code != UNKNOWN and name in counts:
                    counts[name][row, code] += 1
    return counts


def sample_notes(judge: str, samples: Sequence[Sample]) -> list[str]:
    faults = [sample.fault for sample in samples]
    return [f"{judge}: {fault}" for fault in dict.fromkeys([*faults, all(faults) and "no usable sample"]) if fault]


def sample_scores(task: Task, rows: Sequence[Sequence[Sample]], *, judge: str, planned: int) -> Scores:
    """A probability is a share of the usable samples."""
    counts, usable = counted(task, rows), [[sample for sample in row if sample.codes] for row in rows]
    totals = np.array([len(row) for row in usable], dtype=float)
    probabilities = {}
    for name, count in counts.items():
        voted = count.sum(axis=1)
        # A sample with a coarse label and no fine one leaves its share of the fine labels unclaimed.
        among = totals if task.targets[name].within else voted
        probabilities[name] = count / np.where(voted > 0, among, np.nan)[:, None]
    signals = {
        CONSISTENCY: [_consistency(row) if row else None for row in usable],
        LENGTH: [sum(sample.length for sample in row) / len(row) if row else None for row in usable],
        TURNOUT: (totals / planned).tolist(),
    }
    return Scores(
        probabilities,
        decide(task, counts),
        ["; ".join(sample_notes(judge, row)) for row in rows],
        {name: pl.Series(values, dtype=pl.Float64) for name, values in signals.items()},
    )


def _consistency(usable: Sequence[Sample]) -> float:
    return max(Counter(str(sample.codes) for sample in usable).values()) / len(usable)
