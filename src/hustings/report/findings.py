"""What a page is made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import polars as pl

from hustings.core.task import UNKNOWN, Task
from hustings.report import wording

NOTE = "_note"
EXCHANGE = "_exchange"
POSITION = "_position"


@dataclass(frozen=True)
class Grouping:
    spec: str
    """As `--by` takes it."""
    column: str
    crossed_with: tuple[str, ...] = ()
    """Specs whose groups are also kept apart."""
    remark: str = ""
    everywhere: bool = True
    """False if some file lacks its column."""


@dataclass(frozen=True)
class Audited:
    """One result of `estimate`."""

    by: Sequence[str]
    records: Sequence[Mapping[str, Any]]
    notes: Sequence[str]


@dataclass(frozen=True)
class Findings:
    task: Task
    targets: list[str]
    """Those that were predicted."""
    rows: pl.DataFrame
    """Every row without its text: predicted codes, groups, NOTE, and gold codes and EXCHANGE where they are known.

    A predicted code is UNKNOWN where the model abstained, and null where the row's file lacks that target.
    """
    groupings: list[Grouping]
    files: list[str]
    records: Sequence[Mapping[str, Any]]
    evaluation: Mapping[str, Any] | None = None
    audited: Sequence[Audited] = ()
    omissions: list[str] = field(default_factory=list)
    """What could not be shown, and why."""

    @property
    def coarse(self) -> list[str]:
        """The targets that lie under no other on the page."""
        return [name for name in self.targets if self.task.targets[name].parent not in self.targets]

    @property
    def flags(self) -> list[str]:
        """The 0/1 targets under another, of which a row can have several."""
        return [name for name in self.targets if name not in self.coarse and self.task.targets[name].binary]

    @property
    def paired(self) -> bool:
        return len(self.task.inputs) == 2

    def omitting(self, why: str) -> Self:
        return replace(self, omissions=[*self.omissions, why])

    def label(self, target: str, code: int) -> str:
        """A label's name, with its target's where two targets could have a label of that name."""
        name = wording.label_name(self.task, target, code)
        unclear = len(self.coarse) > 1 and (code == UNKNOWN or not self.task.targets[target].binary)
        return f"{wording.heading(target)}: {name}" if unclear else name


def field_column(name: str) -> str:
    return f"_field {name}"


def confidence_column(target: str) -> str:
    return f"_confidence {target}"
