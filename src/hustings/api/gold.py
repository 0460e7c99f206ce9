"""Putting each prediction beside its gold label."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from hustings.analysis.evaluation import gold_columns, predicted_column
from hustings.api.predictions import Predictions, check_columns, codes_in, open_labels
from hustings.core.errors import HustingsError, listing
from hustings.core.task import LANG, UNKNOWN, Task
from hustings.tables.fields import ID, field_columns, find_column, names_of, plain_ids
from hustings.tables.groups import group_of, has_group
from hustings.tables.reading import Data
from hustings.tables.records import as_text
from hustings.tables.source import Source

_TEXT = "_text"


def group_column(spec: str) -> str:
    return f"_by {spec}"


def paired(predictions: Predictions, gold: Data, by: Sequence[str]) -> pl.DataFrame:
    """Predicted and gold codes, `lang` if it is known, and a column for each of `by`."""
    task, options = predictions.task, predictions.options
    theirs = []
    if gold is not None:
        names = [name for field in (*task.targets, *task.inputs) for name in names_of(task, field)]
        table = open_labels(gold, options, [task], expected=names)
        check_columns(options, predictions.table, table)
        for source in table.sources:
            fields = field_columns(task, source, options.columns, optional=True)
            theirs += [
                _describe(task, rows, source, fields, by) | _gold(task, rows, source, fields)
                for rows in source.chunks()
            ]
    ours = []
    for part in predictions.parts():
        columns = {predicted_column(name): pl.Series(codes, dtype=pl.Int32) for name, codes in part.predicted.items()}
        columns |= _describe(task, part.given, part.source, part.fields, by, required=gold is None)
        ours.append(columns | (_gold(task, part.given, part.source, part.fields) if gold is None else {}))
    if not ours or (gold is not None and not theirs):
        raise HustingsError(
            f"There are no {'gold labels' if ours else 'predictions'} to evaluate: the table has no rows."
        )

    rows = pl.concat(map(pl.DataFrame, ours), how="diagonal")
    if theirs:
        rows = _join(predictions, rows, pl.concat(map(pl.DataFrame, theirs), how="diagonal"))
    for spec in by:
        if group_column(spec) not in rows.columns or rows[group_column(spec)].has_nulls():
            raise HustingsError(
                f"Cannot group by {spec!r}: not every file has it. There are {listing(predictions.table.schema)}."
            )
    known = [column for name in predictions.targets for column in gold_columns(task, name)]
    if not rows.select(pl.any_horizontal(pl.col(known) != UNKNOWN).any()).item():
        raise HustingsError(
            f"Expected gold labels in a column called {listing(names_of(task, predictions.targets[0]))}. "
            f"Give them with --gold FILE, or name their column with --column {predictions.targets[0]}=NAME."
        )
    rows = rows.with_columns(pl.col(list(map(predicted_column, predictions.targets))).fill_null(UNKNOWN))
    return rows.drop(LANG) if LANG in rows.columns and rows[LANG].has_nulls() else rows


def _describe(
    task: Task,
    rows: pl.DataFrame,
    source: Source,
    fields: Mapping[str, str],
    by: Sequence[str],
    *,
    required: bool = False,
) -> dict[str, pl.Series]:
    """What a row can be matched and grouped by."""
    specs = {group_column(spec): spec for spec in by if required or has_group(spec, source, fields)}
    specs |= {LANG: LANG} if task.multilingual and has_group(LANG, source, fields) else {}
    columns = {column: group_of(spec, rows, source, fields) for column, spec in specs.items()}
    if ID in fields:
        columns[ID] = plain_ids(rows[fields[ID]])
    if task.inputs[0] in fields:
        # Letters alone, which neither the formula guard nor a spreadsheet changes.
        text = as_text(rows[fields[task.inputs[0]]]).fill_null("").str.normalize("NFC")
        columns[_TEXT] = text.str.replace_all(r"\P{L}+", "").hash()
    return columns


def _gold(task: Task, rows: pl.DataFrame, source: Source, fields: Mapping[str, str]) -> dict[str, pl.Series]:
    """A target's own column comes first. Annotators' columns stand in where it is empty."""
    own = {name: as_text(rows[fields[name]]) for name in task.targets if name in fields}
    blank = pl.Series(dtype=pl.String).clear(len(rows))
    with source.named_in_errors():
        single = task.gold(pl.DataFrame(own | {"_": blank}))
    columns = {}
    for name, target in task.targets.items():
        found = [find_column(rows.columns, column) for column in target.annotators] or [None]
        for column, theirs in zip(gold_columns(task, name), found, strict=True):
            codes = codes_in(target, rows[theirs], source) if theirs else UNKNOWN
            columns[column] = pl.Series(np.where(single[name] != UNKNOWN, single[name], codes), dtype=pl.Int32)
    return columns


def _join(predictions: Predictions, ours: pl.DataFrame, theirs: pl.DataFrame) -> pl.DataFrame:
    if ID in ours.columns and ID in theirs.columns:
        ours, theirs = _by_id(predictions, ours, theirs)
        # Two files that are each numbered from 1 share their ids. A few edited texts are no sign of that.
        if 2 * (differs := _texts_differ(ours, theirs)).sum() > len(ours):
            raise HustingsError(
                f"In {differs.sum():,} of {len(ours):,} rows, one id has different texts in the predictions and in the "
                "gold. Give the gold of these very rows or, if its texts were edited, leave out its column of texts."
            )
    elif len(ours) != len(theirs):
        raise HustingsError(
            f"There are {len(ours):,} predictions and {len(theirs):,} gold rows. Without an `id` column in both they "
            "are matched by position, so the counts must be equal. Evaluate one system at a time."
        )
    elif (differs := _texts_differ(ours, theirs)).any():
        raise HustingsError(
            f"Row {differs.arg_true()[0] + 1:,} has different texts in the predictions and in the gold, so they cannot "
            "be matched by position. Put them in the same order, or give both an `id` column."
        )
    # The gold's language is given, where that of a prediction may have been detected.
    given = [name for name in theirs.columns if name not in ours.columns or name in (LANG, group_column(LANG))]
    return ours.with_columns(
        theirs[name].fill_null(ours[name]) if name in ours.columns else theirs[name] for name in given
    )


def _texts_differ(ours: pl.DataFrame, theirs: pl.DataFrame) -> pl.Series:
    known = _TEXT in ours.columns and _TEXT in theirs.columns
    return ours[_TEXT] != theirs[_TEXT] if known else pl.Series(dtype=pl.Boolean)


def _by_id(predictions: Predictions, ours: pl.DataFrame, theirs: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    task, targets = predictions.task, predictions.targets
    # One id may be in several files of predictions if each has other targets, as the subtasks' submissions do.
    for name in targets:
        _require_distinct(ours[ID].filter(ours[predicted_column(name)].is_not_null()), "predictions")
    _require_distinct(theirs[ID], "gold")
    if ours[ID].is_duplicated().any():
        ours = ours.group_by(ID, maintain_order=True).agg(pl.all().drop_nulls().first())
    labelled = pl.any_horizontal(pl.col([column for name in targets for column in gold_columns(task, name)]) != UNKNOWN)
    for has, lacks, left, right in (
        ("predictions", "gold", ours, theirs),
        ("gold", "predictions", theirs.filter(labelled), ours),
    ):
        if len(missing := left.join(right, on=ID, how="anti")[ID]):
            raise HustingsError(
                f"Ids in the {has} are missing from the {lacks}: {listing(missing, most=3)}. Give both the same rows."
            )
    return ours, ours.select(ID).join(theirs, on=ID, maintain_order="left")


def _require_distinct(ids: pl.Series, where: str) -> None:
    if ids.has_nulls():
        raise HustingsError(f"An id is missing in {ids.null_count():,} rows of the {where}. Give each row one.")
    if len(twice := ids.filter(ids.is_duplicated()).unique(maintain_order=True)):
        raise HustingsError(f"There are duplicate ids in the {where}: {listing(twice, most=3)}. Give each row its own.")
