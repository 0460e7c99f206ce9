"""Where `predict` writes: a table, standard output, or a SemEval submission."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from hustings.core.errors import HustingsError
from hustings.core.task import Task
from hustings.tables.fields import ID, field_columns
from hustings.tables.reading import Table
from hustings.tables.source import ReadOptions
from hustings.tables.submissions import subtask_targets, write_submission
from hustings.tables.writing import check_output, output_format, write_table


@dataclass(frozen=True)
class Destination:
    path: Path | None
    format: str | None
    subtask: str | int | None

    def check(self, task: Task, table: Table) -> None:
        """Raise before the work starts for what would fail after it."""
        check_output(self.path, table.paths)
        if self._is_submission:
            subtask_targets(task, self._subtask)
        elif self.subtask is not None:
            raise HustingsError("--subtask chooses what a submission holds, so it needs -o FILE.zip.")
        else:
            output_format(self.path, self.format)

    def write(self, chunks: Iterable[pl.DataFrame], task: Task, table: Table, options: ReadOptions) -> None:
        if self.path and self._is_submission:
            ids = field_columns(task, table.sources[0], options.columns).get(ID)
            write_submission(chunks, self.path, task, self._subtask, ids)
        else:
            write_table(chunks, self.path, format=self.format)

    @property
    def _is_submission(self) -> bool:
        return self.path is not None and self.path.suffix.lower() == ".zip"

    @property
    def _subtask(self) -> str | None:
        return None if self.subtask is None else str(self.subtask)
