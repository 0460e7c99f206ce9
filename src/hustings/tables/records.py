"""Reading JSON, JSON Lines and Python records. Every value keeps its type."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from hustings.core.errors import HustingsError
from hustings.core.nesting import is_nested_over
from hustings.tables.archives import MAX_UNPACKED_BYTES
from hustings.tables.source import (
    MAX_COLUMNS,
    ReadOptions,
    Source,
    check_width,
    in_chunks,
    lines_of,
    names_expected,
    open_text,
)
from hustings.tables.spool import File

MAX_DEPTH = 100
JSON_FIELD = "__json__"
JSON = pl.Struct({JSON_FIELD: pl.String})
"""A column of mixed or nested values, each held as JSON, so that a writer can give it back as it came."""

_PLAIN: dict[type, pl.DataType] = {str: pl.String(), int: pl.Int64(), float: pl.Float64(), bool: pl.Boolean()}
_BLOCK = 2**24
_KEY = "key"
_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")


def open_json_lines(path: File, name: str, options: ReadOptions, *, inputs: Sequence[str]) -> Source:
    def values() -> Iterator[Any]:
        with open_text(path, options.encoding) as file:
            for number, line in enumerate(lines_of(file, name), start=1):
                if not line.isspace():
                    yield _parse(line, f"Line {number:,} of {name!r}")

    return open_records(name, values, inputs=inputs)


def open_json(
    path: File, name: str, options: ReadOptions, expected: Collection[str], *, inputs: Sequence[str]
) -> Source:
    with open_text(path, options.encoding) as file:
        blocks = [file.read(_BLOCK)]
        if re.match(r"\s*+\{.*\}[ \t]*+\n\s*+\{", blocks[0]):
            return open_json_lines(path, name, options, inputs=inputs)
        while blocks[-1]:
            if max(path.stat().st_size, sum(map(len, blocks))) > MAX_UNPACKED_BYTES:
                raise HustingsError(
                    f"{name!r} is over {MAX_UNPACKED_BYTES:,} bytes. Save it as JSON Lines, which has no limit."
                )
            blocks.append(file.read(_BLOCK))
    rows = rows_within(_parse("".join(blocks), repr(name)), expected)
    return open_records(name, lambda: rows, inputs=inputs)


def rows_within(value: Any, expected: Collection[str]) -> list[Any]:
    """The rows of a list, of an object that wraps one, of an object of columns or of records, or of one record."""
    if not isinstance(value, Mapping):
        return value if isinstance(value, list) else [value]
    lists = [inner for inner in value.values() if isinstance(inner, list)]
    wrapped = [rows for rows in lists if rows and all(isinstance(row, Mapping) for row in rows)]
    named = names_expected(list(map(str, value)), expected)
    if len(wrapped) == 1 and not named:
        return wrapped[0]
    if len(lists) == len(value) and {"columns", "data"} <= value.keys() <= {"columns", "data", "index"}:  # From pandas.
        names = list(map(str, value["columns"]))
        if all(isinstance(row, list) and len(row) == len(set(names)) for row in value["data"]):
            return [dict(zip(names, row, strict=False)) for row in value["data"]]
    if len(lists) == len(value) and len(set(map(len, lists))) == 1:
        return [dict(zip(value, row, strict=True)) for row in zip(*lists, strict=True)]
    if len(wrapped) == 1 and names_expected(list(map(str, wrapped[0][0])), expected) >= named:
        return wrapped[0]
    if value and all(isinstance(inner, Mapping) for inner in value.values()):
        index = dict.fromkeys(key for inner in value.values() for key in inner)
        if not named and (len(value) > MAX_COLUMNS or names_expected(list(map(str, index)), expected)):
            return [{_KEY: key, **record} for key, record in value.items()]
        return [{column: inner.get(key) for column, inner in value.items()} for key in index]
    return [value]


def open_records(name: str, values: Callable[[], Iterable[Any]], *, inputs: Sequence[str]) -> Source:
    """A value is a record, or a text or a pair that fills `inputs`."""

    def records() -> Iterator[Mapping[str, Any]]:
        for number, value in enumerate(values(), start=1):
            parts = value if isinstance(value, list | tuple) else [value]
            if not isinstance(value, Mapping) and len(parts) != len(inputs):
                raise HustingsError(f"Row {number:,} of {name!r} should have {' and '.join(inputs)}: {value!r:.60}.")
            yield value if isinstance(value, Mapping) else dict(zip(inputs, parts, strict=True))

    # A key or a type may first appear in the last record, so the schema takes a pass of its own.
    types: dict[str, set[type]] = {}
    for record in records():
        for key, value in record.items():
            seen = types.setdefault(key, set())
            if value is not None and value == value:
                too_large = type(value) is int and abs(value) >= 2**63
                seen.add(object if too_large else str if isinstance(value, str) else type(value))
        check_width(len(types), name)
    schema = {key: _dtype(seen) for key, seen in (types or {field: set() for field in inputs}).items()}

    def chunks() -> Iterator[pl.DataFrame]:
        for chunk in in_chunks(records(), width=len(schema)):
            yield pl.DataFrame(
                {
                    _whole(str(key)): _column([record.get(key) for record in chunk], dtype)
                    for key, dtype in schema.items()
                }
            )

    return Source(name, {_whole(str(key)): dtype for key, dtype in schema.items()}, chunks)


def as_text(column: pl.Series) -> pl.Series:
    """Any column as text."""
    if column.dtype == JSON:
        cells = column.struct.field(JSON_FIELD)
        texts = [json.loads(cell) if cell and cell[0] == '"' else cell for cell in cells]
    elif column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        texts = [cell if cell is None or isinstance(cell, str) else _dump(cell) for cell in column.to_list()]
    else:
        return (column.fill_nan(None) if column.dtype.is_float() else column).cast(pl.String)
    return pl.Series(column.name, texts, pl.String)


def as_prose(column: pl.Series) -> pl.Series:
    """A column for a model to read. A cell may hold its text in parts, as in Telegram's exports."""
    if column.dtype == JSON:
        cells = [cell and json.loads(cell) for cell in column.struct.field(JSON_FIELD)]
    elif column.dtype.is_nested() or column.dtype == pl.Object:
        cells = column.to_list()
    else:
        return as_text(column)
    return pl.Series(column.name, [None if cell is None else _prose(cell, column.name) for cell in cells], pl.String)


def _prose(value: Any, column: str) -> str:
    if isinstance(value, Mapping):
        if "text" not in value:
            raise HustingsError(
                f"Expected text in the column {column!r}, but found {_dump(value):.60}. Put it in its own column."
            )
        return _prose(value["text"], column)
    if isinstance(value, list):
        # Runs of formatted text carry their own spaces, and words or paragraphs do not.
        between = "" if any(isinstance(part, Mapping) for part in value) else " "
        return between.join(_prose(part, column) for part in value)
    return "" if value is None else value if isinstance(value, str) else _dump(value)


def _dtype(types: set[type]) -> pl.DataType:
    return JSON if len(types) > 1 else _PLAIN.get(next(iter(types), str), JSON)


def _column(values: list[Any], dtype: pl.DataType) -> pl.Series:
    values = [value if value == value else None for value in values]  # pandas marks a missing value with NaN
    if dtype == JSON:
        cells = [None if value is None else _whole(_dump(value)) for value in values]
        return pl.Series(JSON_FIELD, cells, pl.String).to_frame().to_struct()
    if dtype == pl.String:
        values = [value and _whole(value) for value in values]
    return pl.Series(values, dtype=dtype)


def _whole(text: str) -> str:
    """Text cut in the middle of an emoji cannot be encoded, so the remaining half becomes U+FFFD."""
    return _HALF_A_CHARACTER.sub("\ufffd", text)


def _dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _parse(text: str, where: str) -> Any:
    try:
        value = json.loads(text, strict=False)
        if text.count("[") + text.count("{") > MAX_DEPTH and is_nested_over(value, MAX_DEPTH):
            raise RecursionError
    except ValueError as error:
        raise HustingsError(f"{where} is not valid JSON: {error}. Correct it there.") from None
    except RecursionError:
        raise HustingsError(f"{where} is nested over {MAX_DEPTH} levels deep. Flatten it.") from None
    return value
