"""`augment`: labelled rows, and new ones made from them."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from hustings.analysis.folds import groups
from hustings.api.command import command
from hustings.api.judges import LlmOptions, plan
from hustings.augment.method import SOURCE_ROW, build_method
from hustings.core.errors import HustingsError, listing
from hustings.core.task import GROUP, LANG, Task
from hustings.recipes.recipe import Overrides, RecipeSource, TaskSource, read_recipe
from hustings.tables.fields import field_columns, find_column, labelled_rows, names_of, open_for
from hustings.tables.frames import as_frame
from hustings.tables.reading import Data, Table
from hustings.tables.records import as_text
from hustings.tables.source import ReadOptions
from hustings.tables.writing import check_output, output_format, write_table

MADE_BY = "made_by"


@command
def augment(
    recipe: RecipeSource,
    data: Data,
    *,
    output: str | os.PathLike[str] | None = None,
    format: str | None = None,
    dry_run: bool = False,
    task: TaskSource | None = None,
    set: Overrides = (),
    columns: Mapping[str, str] | None = None,
    **reading: Any,
) -> Any:
    """The labelled rows of `data`, and then new rows, each with its source's labels and in its source's fold.

    `made_by` names the method in a new row, and `source_row` counts from 1. The options are those of `predict`.
    """
    read = read_recipe(recipe, task=task, overrides=set)
    method, judging = build_method(read.task, read.classifier), LlmOptions.take(reading)
    if dry_run and not method.llms:
        raise HustingsError("--dry-run counts calls to an LLM, and this recipe makes none. Leave it out.")
    client = judging.client("dry" if dry_run else "live")
    services = judging.services(method.llms, client.mode) if method.llms else []
    options = ReadOptions(columns or {}, **reading)
    table = open_for(read.task, data, options)
    path = None if output is None or output == "-" else Path(output).expanduser()
    if output is not None:
        check_output(path, filter(Path.exists, [*table.paths, client.replies]))
        output_format(path, format)
    fields = _fields(read.task, table, options)
    rows = labelled_rows(read.task, table, options)
    with client:
        made = method.make(rows, client, services)
    if dry_run:
        return plan(client)
    # Folds go by group or, lacking one, by text. A new text has to be told its source's.
    made = made.with_columns(groups(read.task, rows).gather(made[SOURCE_ROW]).alias(GROUP))
    given = table.frame()
    if read.task.multilingual:
        # A file's name may have told the language, and the output has another name.
        given = _with_languages(given, fields.get(LANG, LANG), rows[LANG])
    elif LANG not in fields:
        made = made.drop(LANG, strict=False)
    whole = _appended(given, made, fields, read.classifier["kind"])
    if output is None:
        return as_frame(whole, like=data)
    write_table([whole], path, format=format)
    return None


def _fields(task: Task, table: Table, options: ReadOptions) -> dict[str, str]:
    """Each field's column, with one for the group even if the table has none."""
    if taken := [name for name in (MADE_BY, SOURCE_ROW) if find_column(table.schema, name)]:
        raise HustingsError(f"The rows have a column {listing(taken)}. Augment the original rows, or rename it.")
    first, *others = (field_columns(task, source, options.columns) for source in table.sources)
    if any(other.get(field) != first.get(field) for other in others for field in (*task.inputs, GROUP)):
        raise HustingsError("The files have different columns for their texts or groups. Augment one at a time.")
    return {GROUP: names_of(task, GROUP)[0]} | first


def _with_languages(given: pl.DataFrame, column: str, known: pl.Series) -> pl.DataFrame:
    own = as_text(given[column]).replace("", None).fill_null(known) if column in given.columns else known
    return given.with_columns(own.alias(column))


def _appended(given: pl.DataFrame, made: pl.DataFrame, fields: Mapping[str, str], kind: str) -> pl.DataFrame:
    changed = {fields.get(name, name): made[name] for name in made.columns if name != SOURCE_ROW}
    given = given.with_columns(as_text(given[name]) for name in changed if name in given.columns)
    new = given[made[SOURCE_ROW]].with_columns(**changed)
    marks = {MADE_BY: pl.Series([kind] * len(made), dtype=pl.String), SOURCE_ROW: made[SOURCE_ROW] + 1}
    return pl.concat([given, new.with_columns(**marks)], how="diagonal")
