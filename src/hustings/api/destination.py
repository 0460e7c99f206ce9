"""Where `predict` writes: a table, a folder of parts, standard output, or a SemEval submission."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from hustings.core.errors import HustingsError
from hustings.core.files import atomic
from hustings.core.task import Task
from hustings.tables.fields import ID, field_columns
from hustings.tables.paths import format_of
from hustings.tables.reading import Table
from hustings.tables.source import ReadOptions
from hustings.tables.submissions import subtask_targets, write_submission
from hustings.tables.writing import check_output, check_parts, output_format, write_parts, write_table


@dataclass(frozen=True)
class Destination:
    path: Path | None
    format: str | None
    subtask: str | int | None
    on_cluster: bool = False

    def check(self, task: Task, table: Table) -> None:
        """Raise before the work starts for what would fail after it."""
        if self.path and self._is_parts:
            check_parts(self.path, table.paths)
        else:
            check_output(self.path, table.paths)
        if self._is_submission:
            subtask_targets(task, self._subtask)
        elif self.subtask is not None:
            raise HustingsError("--subtask chooses what a submission holds, so it needs -o FILE.zip.")
        elif not self._is_parts:
            output_format(self.path, self.format)

    def write(self, chunks: Iterable[pl.DataFrame], task: Task, table: Table, options: ReadOptions) -> None:
        if self.path is None:
            write_table(chunks, None, format=self.format)
            return
        with _staged(self.path) as path:
            if self._is_submission:
                ids = field_columns(task, table.sources[0], options.columns).get(ID)
                write_submission(chunks, path, task, self._subtask, ids)
            elif self._is_parts:
                write_parts(chunks, path)
            else:
                write_table(chunks, path, format=self.format)

    @property
    def _is_parts(self) -> bool:
        if self.path is None or not self.on_cluster or self._is_submission:
            return False
        return (self.format or format_of(self.path)) in (None, "parquet")

    @property
    def _is_submission(self) -> bool:
        return self.path is not None and self.path.suffix.lower() == ".zip"

    @property
    def _subtask(self) -> str | None:
        return None if self.subtask is None else str(self.subtask)


@contextmanager
def _staged(output: Path) -> Iterator[Path]:
    """Yield a path to write, in a hidden folder that also takes the writer's own scratch files.

    A kill leaves that folder, with users' texts in it, so the next run to finish deletes it.
    """
    folder = output.resolve().parent
    prefix = f".unfinished-{hashlib.sha256(os.fsencode(output.name)).hexdigest()[:8]}-"
    earlier = {path: _last_change(path) for path in folder.glob(f"{prefix}*")}
    stage = folder / f"{prefix}{secrets.token_hex(4)}.partial"
    with atomic(output) as partial:
        try:
            stage.mkdir()
            yield stage / output.name
            (stage / output.name).replace(partial)
        finally:
            shutil.rmtree(stage, ignore_errors=True)
    for path, changed in earlier.items():
        if _last_change(path) == changed:  # Otherwise its run is alive.
            shutil.rmtree(path, ignore_errors=True)


def _last_change(folder: Path) -> int | None:
    try:
        return max(path.stat().st_mtime_ns for path in (folder, *folder.rglob("*")))
    except OSError:
        return None
