"""The group that each row belongs to: a column's value, its file, or its date's day, month or year."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl

from hustings.core.errors import HustingsError, listing
from hustings.core.names import slug
from hustings.core.task import LANG
from hustings.tables.dates import BINS, binned
from hustings.tables.fields import find_column, named_column
from hustings.tables.languages import language_code, language_of_file
from hustings.tables.records import as_text
from hustings.tables.source import Source

BLANK = "(blank)"


def has_group(spec: str, source: Source, fields: Mapping[str, str]) -> bool:
    name, column, _ = _find(spec, source, fields)
    return bool(column or _of_whole_file(slug(name), source))


def group_of(spec: str, rows: pl.DataFrame, source: Source, fields: Mapping[str, str]) -> pl.Series:
    """`spec` is a column or a field, with `:month` or the like after a date. `fields` maps fields to columns."""
    name, column, unit = _find(spec, source, fields)
    if column is None and (value := _of_whole_file(slug(name), source)):
        return pl.repeat(value, len(rows), eager=True).alias(spec)
    values = rows[column or named_column(rows.columns, name, where=source.name)]
    if unit:
        if unit.partition(":")[0] not in BINS:
            raise HustingsError(f"Expected one of {listing(BINS)} after the colon in {spec!r}, but found {unit!r}.")
        return binned(values, unit, source).fill_null(BLANK).alias(spec)
    text = as_text(values).str.normalize("NFC").str.replace_all(r"\s+", " ").str.strip_chars().replace("", None)
    if column and column == fields.get(LANG):
        text = text.replace({spelling: language_code(spelling) or spelling for spelling in text.drop_nulls().unique()})
    return text.fill_null(BLANK).alias(spec)


def _find(spec: str, source: Source, fields: Mapping[str, str]) -> tuple[str, str | None, str]:
    name, _, unit = (spec, "", "") if ":" in spec and find_column(source.schema, spec) else spec.partition(":")
    return name, fields.get(slug(name)) or find_column(source.schema, name), unit


def _of_whole_file(name: str, source: Source) -> str | None:
    if name == LANG:
        return language_of_file(Path(source.name), [], expected=())
    return source.name if name == "source" else None
