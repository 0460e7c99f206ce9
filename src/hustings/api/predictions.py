"""Reading predictions back: their task, their labels and their groups. Every command that takes them starts here."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from hustings.api.record import record_path
from hustings.core.errors import HustingsError, listing
from hustings.core.names import slug
from hustings.core.scores import Codes, Floats
from hustings.core.task import LANG, UNKNOWN, Target, Task, prediction_column, score_column
from hustings.recipes.recipe import TaskSource, built_in_tasks, read_task
from hustings.tables.fields import ID, field_columns, find_column, named_column, names_of
from hustings.tables.groups import group_of
from hustings.tables.paths import files_in, paths_in
from hustings.tables.reading import Data, Table, read_table
from hustings.tables.records import as_text
from hustings.tables.source import ReadOptions, Source
from hustings.tables.submissions import label_lines, open_submissions


@dataclass(frozen=True)
class Part:
    """A chunk of one file of predictions."""

    source: Source
    given: pl.DataFrame
    fields: dict[str, str]
    """The column of each of the task's fields, gold labels, `id` and `lang` that the file has."""
    predicted: dict[str, Codes]
    """Only the targets that this file has. UNKNOWN is an abstention."""


@dataclass(frozen=True)
class Predictions:
    task: Task
    """With only the targets that were predicted, and their parents."""
    table: Table
    options: ReadOptions
    records: list[dict[str, Any]]
    """The run records found beside the files."""
    columns: list[dict[str, str]]
    """For each source, the column of each predicted target."""

    @property
    def targets(self) -> list[str]:
        return [name for name in self.task.targets if any(name in columns for columns in self.columns)]

    def parts(self) -> Iterator[Part]:
        for source, predicted in zip(self.table.sources, self.columns, strict=True):
            found = field_columns(self.task, source, self.options.columns, optional=True)
            fields = {field: column for field, column in found.items() if column not in predicted.values()}
            for given in source.chunks():
                codes = {
                    name: codes_in(self.task.targets[name], given[column], source) for name, column in predicted.items()
                }
                yield Part(source, given, fields, codes)

    def probabilities(self, part: Part, name: str) -> Floats | None:
        """A row for each row and a column for each label; None if the file has no scores for this target."""
        target = self.task.targets[name]
        wanted = [score_column(name)] if target.binary else [score_column(name, label) for label in target.labels]
        found = [find_column(part.given.columns, column) for column in wanted]
        if None in found:
            return None
        scores = np.column_stack([numbers_in(part.given[str(column)], part.source) for column in found])
        return np.hstack([1 - scores, scores]) if target.binary else scores

    def groups(self, part: Part, by: Sequence[str]) -> pl.DataFrame:
        """A text column for each of `by`."""
        return pl.DataFrame({spec: group_of(spec, part.given, part.source, part.fields) for spec in by})


def open_predictions(
    data: Data, options: ReadOptions, *, task: TaskSource | None = None, gold: Data = None, coded: Data = None
) -> Predictions:
    """The task is `task`, the run record's, or the one that the column names suggest.

    If `gold` is given apart, a file with no `pred_` column may hold predictions under the targets' own names, as a
    submission does. If it is, or other rows that people have `coded`, `options.encoding` is theirs alone.
    """
    bare = gold is not None
    built_in = [read_task(name) for name in built_in_tasks()]
    files = [file for path in paths_in(data) or () for file in files_in(path)]
    records = [record for file in files if (record := _read_record(record_path(file)))]
    known = read_task(task) if task else read_task(records[0]["recipe"]) if records else None
    tasks = [known] if known else built_in
    expected = [prediction_column(name) for one in tasks for name in one.targets]
    expected += ["note", *(name for one in tasks for name in one.targets if bare)]
    own = options.predictions_encoding or ("utf-8" if bare or coded is not None else None)
    reading = replace(options, encoding=own or options.encoding, predictions_encoding=own)
    table = open_labels(data, reading, tasks, expected=expected)
    if gold is None:
        check_columns(options, table)
    used = _columns_used(records[0], known, table) if known and records else {}
    options = replace(options, columns={**used, **options.columns}, predictions_encoding=None)

    known = known or next((one for one in built_in if _explains(one, table, bare)), None)
    known = known or _task_from_columns(table, gold, options)
    columns = [_predicted(known, source, bare) for source in table.sources]
    for source, found in zip(table.sources, columns, strict=True):
        if not found:
            raise _no_predictions(source, [prediction_column(name) for name in known.targets])
    return Predictions(known.only({name for found in columns for name in found}), table, options, records, columns)


def _columns_used(record: dict[str, Any], task: Task, table: Table) -> dict[str, str]:
    """Where `predict` was told to find a field, it still is, unless that name was one of the output's own."""
    return {
        field: column
        for field, name in record.get("reading", {}).get("columns", {}).items()
        if field in (*task.fields, ID) and not name.isdecimal()
        if (column := find_column(table.schema, *[f"{name}_input"] * (slug(name) in ("note", "source")), name))
    }


def check_columns(options: ReadOptions, *tables: Table) -> None:
    """A name may be meant for any one of a command's files. If none has it, the usual column must not stand in."""
    columns = dict.fromkeys(name for table in tables for name in table.schema)
    for name in options.columns.values():
        if not any(find_column(table.schema, name) for table in tables):
            named_column(columns, name, where=tables[-1].sources[0].name)


def open_labels(data: Data, options: ReadOptions, tasks: Sequence[Task], *, expected: Collection[str]) -> Table:
    """Tables, submission zips, and files of a label a line."""
    paths = paths_in(data)
    if paths is None:
        return read_table(data, options, expected=expected, inputs=[next(iter(tasks[0].targets))])
    files = [file for path in paths for file in open_submissions(path)]
    expected = [*expected, ID]
    table = read_table(files, options, expected=expected, inputs=["_line"])
    return Table.of([label_lines(source, tasks) if "_line" in source.schema else source for source in table.sources])


def groupings(by: str | Sequence[str] | None) -> list[str]:
    """What a caller gave as `by`: one, several or none."""
    return list(dict.fromkeys([by] if isinstance(by, str) else by or ()))


def codes_in(target: Target, column: pl.Series, source: Source) -> Codes:
    with source.named_in_errors():
        return target.codes(as_text(column))


def numbers_in(column: pl.Series, source: Source) -> Floats:
    """Probabilities, also as a spreadsheet with decimal commas saves them. NaN where a cell is empty."""
    text = as_text(column).str.strip_chars().str.replace(",", ".", literal=True)
    text = text.str.replace(r"(?i)^(?:nan?|#?n/a|null|none)$", "").replace("", None)
    numbers = text.cast(pl.Float64, strict=False)
    if len(strays := text.filter(text.is_not_null() & ~numbers.is_between(0, 1).fill_null(False))):
        raise HustingsError(f"Expected numbers from 0 to 1 in {column.name!r} of {source.name!r}: {strays[0]!r:.40}.")
    return numbers.to_numpy()


def _predicted(task: Task, source: Source, bare: bool) -> dict[str, str]:
    ours = any(slug(column).startswith("pred_") for column in source.schema)
    names = {name: [prediction_column(name)] if ours or not bare else names_of(task, name) for name in task.targets}
    return {name: column for name in task.targets if (column := find_column(source.schema, *names[name]))}


def _explains(task: Task, table: Table, bare: bool) -> bool:
    """Whether the table's predictions are this task's, and not those of another that shares a target's name."""
    ours = {name for name in map(slug, table.schema) if name.startswith("pred_") and not name.endswith("_input")}
    known = {prediction_column(name) for name in task.targets}
    roots = {prediction_column(name) for name, target in task.targets.items() if target.parent is None}
    return bool(ours & roots or ours <= known) and any(_predicted(task, source, bare) for source in table.sources)


def _task_from_columns(table: Table, gold: Data, options: ReadOptions) -> Task:
    """A task of the user's own, as far as its output shows it."""
    slugs = {slug(column): column for column in table.schema}
    names = [name.removeprefix("pred_") for name in slugs if name.startswith("pred_") and not name.endswith("_input")]
    if not names:
        raise _no_predictions(table.sources[0], ["pred_<target>"])
    spellings: dict[str, dict[str, None]] = {name: {} for name in names}
    for one in [table] if gold is None else [table, read_table(gold, options, expected=names)]:
        for (_, chunk), name in ((pair, name) for pair in one.chunks() for name in names):
            for wanted in (f"pred_{name}", options.columns.get(name, name)):
                if column := find_column(chunk.columns, wanted):
                    spellings[name] |= dict.fromkeys(as_text(chunk[column]).drop_nulls().unique().sort())
    targets = {}
    for name, found in spellings.items():
        scored = [key.removeprefix(f"score_{name}_") for key in slugs if key.startswith(f"score_{name}_")]
        scored = [key for key in scored if not any(f"{name}_{key}_".startswith(f"{n}_") for n in names if n > name)]
        if not scored and all(Target().code(spelling) is not None for spelling in found):
            targets[name] = Target()
            continue
        labels = {key: key for key in scored} | {slug(spelling): spelling.strip() for spelling in reversed(found)}
        kept = scored or sorted(key for key in labels if Target().code(key) != UNKNOWN)
        targets[name] = Target.parse({"labels": [labels[key] for key in kept]}, where=f"task.targets.{name}")
    inputs = ["question", "answer"] if {"question", "answer"} <= set(slugs) else ["text"]
    return Task.parse({"inputs": inputs, "targets": targets, "multilingual": LANG in slugs}, where="task")


def _read_record(path: Path) -> dict[str, Any] | None:
    if not path.is_file():
        return None
    try:
        record = json.loads(path.read_bytes())
        return record if record["recipe"].get("task") else None
    except ValueError, KeyError, TypeError, AttributeError, RecursionError:
        raise HustingsError(f"The run record {str(path)!r} is damaged. Delete it, and give --task.") from None


def _no_predictions(source: Source, expected: list[str]) -> HustingsError:
    return HustingsError(
        f"{source.name!r} lacks predictions: expected {listing(expected, most=3)}, found {listing(source.schema)}. "
        "Give the output of `hustings predict`, or give --task or --gold."
    )
