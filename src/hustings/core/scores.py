"""What a classifier says about a set of rows."""

import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hustings.core.task import UNKNOWN, Task, prediction_column, score_column

Floats = NDArray[np.float64]
Codes = NDArray[np.int64]


@dataclass(frozen=True)
class Scores:
    probabilities: dict[str, Floats]
    """For each target, a row for each row and a column for each label; NaN where the classifier abstained."""
    decisions: dict[str, Codes]
    """For each target, label codes; UNKNOWN where the classifier abstained."""
    notes: list[str]
    signals: dict[str, pl.Series] = field(default_factory=dict)
    """Anything else known about each row. A name that starts with `_` is for ensembles; the rest are written out."""

    def __len__(self) -> int:
        return len(self.notes)

    @classmethod
    def abstaining(cls, task: Task, count: int) -> Self:
        return cls(
            {name: np.full((count, len(target.labels)), np.nan) for name, target in task.targets.items()},
            {name: np.full(count, UNKNOWN) for name in task.targets},
            [""] * count,
        )

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        names = parts[0].decisions
        return cls(
            {name: np.concatenate([part.probabilities[name] for part in parts]) for name in names},
            {name: np.concatenate([part.decisions[name] for part in parts]) for name in names},
            [note for part in parts for note in part.notes],
            {name: pl.concat([part.signals[name] for part in parts]) for name in parts[0].signals},
        )

    def take(self, positions: Codes) -> Self:
        """These rows, in this order. The position UNKNOWN gives a row that abstains."""
        if np.array_equal(positions, np.arange(len(self))):
            return self
        notes = [*self.notes, ""]
        positions = positions % len(notes)
        return type(self)(
            {name: np.vstack([p, np.full(p.shape[1], np.nan)])[positions] for name, p in self.probabilities.items()},
            {name: np.append(codes, UNKNOWN)[positions] for name, codes in self.decisions.items()},
            [notes[position] for position in positions.tolist()],
            {name: signal.extend_constant(None, 1).gather(positions) for name, signal in self.signals.items()},
        )

    def noting(self, notes: Iterable[str | None]) -> Self:
        """With one more note on each row, where it is not empty and not there already."""
        added = notes.to_list() if isinstance(notes, pl.Series) else notes
        joined = [(_both(old, new) if old else new) if new else old for old, new in zip(self.notes, added, strict=True)]
        return replace(self, notes=joined)

    def to_bytes(self) -> bytes:
        """Exactly, as an Arrow file."""
        columns = [
            *(pl.Series(f"probabilities {name}", values) for name, values in self.probabilities.items()),
            *(pl.Series(f"decisions {name}", codes.astype(np.int32)) for name, codes in self.decisions.items()),
            *(signal.alias(f"signals {name}") for name, signal in self.signals.items()),
            pl.Series("notes", self.notes, pl.String),
        ]
        pl.DataFrame(columns).write_ipc(content := io.BytesIO(), compression="lz4")
        return content.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        frame = pl.read_ipc(io.BytesIO(content))

        def named(kind: str) -> dict[str, pl.Series]:
            return {column.name.partition(" ")[2]: column for column in frame if column.name.startswith(kind)}

        return cls(
            {name: values.to_numpy(writable=True) for name, values in named("probabilities").items()},
            {name: codes.to_numpy().astype(np.int64) for name, codes in named("decisions").items()},
            frame["notes"].to_list(),
            named("signals"),
        )

    def columns(self, task: Task) -> pl.DataFrame:
        """The output columns: predictions, scores, signals and the note."""
        columns = {prediction_column(name): task.targets[name].spell(codes) for name, codes in self.decisions.items()}
        for name, probabilities in self.probabilities.items():
            target = task.targets[name]
            labels = {1: None} if target.binary else dict(enumerate(target.labels))
            for code, label in labels.items():
                columns[score_column(name, label)] = pl.Series(probabilities[:, code].round(6), nan_to_null=True)
        columns |= {name: signal for name, signal in self.signals.items() if not name.startswith("_")}
        return pl.DataFrame(columns | {"note": pl.Series(self.notes, dtype=pl.String).replace("", None)})


@lru_cache(maxsize=1024)
def _both(old: str, new: str) -> str:
    return "; ".join(dict.fromkeys([*old.split("; "), *new.split("; ")]))


def decide(task: Task, support: Mapping[str, Floats]) -> dict[str, Codes]:
    """The best-supported label of each target. The coarse label decides first, and the fine one lies within it.

    Support is probabilities or votes, weighted in any way. With none, the decision is UNKNOWN. A tie goes to the
    fallback label, then by label order; a tie between 0 and 1 goes to 1, as `>=` does at a threshold.
    """
    decisions: dict[str, Codes] = {}
    for name, target in task.targets.items():
        values = np.nan_to_num(support[name])
        parent = decisions[target.parent] if target.parent else None
        if parent is not None and target.within:
            values = values * (parent[:, None] == np.array(task.coarse_codes[name]))
        order = list(range(len(target.labels)))[:: -1 if target.binary else 1]
        order.sort(key=lambda code: target.labels[code] != target.fallback)
        best = values.max(axis=1, keepdims=True)
        tied = values[:, order] >= best * (1 - 1e-12)
        codes = np.where(best[:, 0] > 0, np.take(order, tied.argmax(axis=1)), UNKNOWN)
        decisions[name] = np.where(parent == 1, codes, parent) if parent is not None and target.binary else codes
    return decisions
