"""The SemEval-2026 submission formats.

A multilingual task's zip holds `subtask_<N>/pred_<lang>.csv`, with `id` and that subtask's 0/1 columns. Any other
task's holds one file, `prediction`, with a label a line.
"""

import atexit
import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import polars as pl

from hustings.core.errors import HustingsError, listing
from hustings.core.files import atomic
from hustings.core.progress import log
from hustings.core.task import LANG, UNKNOWN, Target, Task, prediction_column
from hustings.tables.archives import check_archive
from hustings.tables.paths import files_in, format_of
from hustings.tables.reading import explained
from hustings.tables.records import as_text
from hustings.tables.source import ReadOptions, Source

LINES_FILE = "prediction"


def subtask_targets(task: Task, subtask: str | None) -> tuple[str, tuple[str, ...]]:
    """The subtask, by default the first, and its targets."""
    subtask = next(iter(task.subtasks), None) if subtask is None else subtask
    if subtask not in task.subtasks:
        raise HustingsError(f"A submission needs one of this model's subtasks, which are: {listing(task.subtasks)}.")
    return subtask, task.subtasks[subtask]


def write_submission(
    chunks: Iterable[pl.DataFrame], path: Path, task: Task, subtask: str | None, ids: str | None
) -> None:
    """`chunks` are the output of `predict`, and `ids` names its column of ids."""
    subtask, targets = subtask_targets(task, subtask)
    if task.multilingual and ids is None:
        raise HustingsError("A submission needs each row's id, and there is no such column. Give --column id=NAME.")
    kept = [pl.col(prediction_column(name)).alias(name) for name in targets]
    rows = pl.concat(
        chunk.select(as_text(chunk[ids]).alias("id"), LANG, *kept) if ids and task.multilingual else chunk.select(kept)
        for chunk in chunks
    )
    if gaps := rows.select(pl.any_horizontal(pl.col(targets).is_null()).sum()).item():
        log.warning(f"A submission cannot abstain, so rows without a label got the task's fallback or first: {gaps:,}.")
        rows = rows.with_columns(pl.col(name).fill_null(_default(task.targets[name])) for name in targets)
    with atomic(path) as partial, zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive:
        if task.multilingual:
            for (language,), own in rows.group_by(LANG, maintain_order=True):
                archive.writestr(f"subtask_{subtask}/pred_{language}.csv", own.drop(LANG).write_csv())
        else:
            archive.writestr(LINES_FILE, "".join(f"{label}\n" for label in rows[targets[0]]))


def open_submissions(path: Path) -> list[Path]:
    """The files at `path`, with a zip unpacked and a file of labels named so that it reads as lines."""
    zipped = path.suffix.lower() == ".zip" and path.is_file()
    if not zipped and not (path.name == LINES_FILE and path.is_file()):
        return files_in(path)
    folder = Path(tempfile.mkdtemp(prefix="hustings-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    if not zipped:
        return [Path(shutil.copy(path, folder / f"{LINES_FILE}.txt"))]
    files = []
    with explained(path.name, ReadOptions()):
        check_archive(path, path.name)
        with zipfile.ZipFile(path) as archive:
            for index, member in enumerate(archive.namelist()):
                # Only the last part of a member's name is used, so none can land outside the folder.
                name = PurePosixPath(member.replace("\\", "/").replace(":", "_")).name
                name += ".txt" if name == LINES_FILE else ""
                if format_of(Path(name)) and not name.startswith("."):
                    files.append(folder / str(index) / name)
                    files[-1].parent.mkdir()
                    with archive.open(member) as packed, files[-1].open("wb") as file:
                        shutil.copyfileobj(packed, file)
    if not files:
        raise HustingsError(f"{path.name!r} is not a submission: it has no {LINES_FILE!r} and no pred_<lang>.csv.")
    return files


def label_lines(source: Source, tasks: Sequence[Task]) -> Source:
    """A file of a label a line, as the column of the target whose labels they are. `A, B` is two annotators' labels."""
    lines = pl.concat([pl.Series(dtype=pl.String), *(chunk.to_series() for chunk in source.chunks())])
    first = next(iter(lines.drop_nulls()), "")
    for name, target in ((name, target) for task in tasks for name, target in task.targets.items()):
        if target.code(first) not in (None, UNKNOWN):
            return replace(Source.of(source.name, lines.to_frame(name)), path=source.path)
        if target.code(first.partition(",")[0]) not in (None, UNKNOWN):
            labels = lines.str.split(",")
            if labels.list.len().max() <= len(target.annotators):  # type: ignore[operator]
                each = {
                    column: labels.list.get(index, null_on_oob=True) for index, column in enumerate(target.annotators)
                }
                return replace(Source.of(source.name, pl.DataFrame(each)), path=source.path)
    raise HustingsError(
        f"{source.name!r} should have a label on each line, but starts with {first!r:.60}. Check --task."
    )


def _default(target: Target) -> str | int:
    return 0 if target.binary else target.fallback or target.labels[0]
