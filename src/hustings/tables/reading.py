"""The one way in: files, folders, standard input, frames and lists, as chunks of rows."""

import io
import re
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from hustings.core.errors import HustingsError, listing
from hustings.core.names import slug
from hustings.tables.delimited import open_delimited, open_lines
from hustings.tables.parquet import open_parquet
from hustings.tables.paths import FORMATS, STANDARD_INPUT, files_in, format_of, paths_in, source_names, unpacked_name
from hustings.tables.records import as_text, open_json, open_json_lines, open_records, rows_within
from hustings.tables.source import (
    HEADER_SEARCH_ROWS,
    MAX_CELL_CHARACTERS,
    ReadOptions,
    Source,
    names_expected,
    open_text,
    size_of,
)
from hustings.tables.spool import File, Spool
from hustings.tables.workbook import open_workbook

Data = Any
"""A path, several paths, `-` for standard input, a pandas or Polars frame, or a list of texts, pairs or records."""

_CHUNK_BYTES = 2**24


@dataclass(frozen=True)
class Table:
    """Several sources as one table. A column that a source lacks is null in its rows."""

    sources: list[Source]
    schema: dict[str, pl.DataType]

    @classmethod
    def of(cls, sources: list[Source]) -> Table:
        """A column takes its first source's spelling, and becomes text if its type differs between sources."""
        schema: dict[str, pl.DataType] = {}
        alike = []
        for source in sources:
            alike.append(source := _respelled(source, schema))
            for name, dtype in source.schema.items():
                schema[name] = dtype if schema.get(name, dtype) == dtype else pl.String()
        return cls(alike, schema)

    @property
    def paths(self) -> list[Path]:
        return [source.path for source in self.sources if source.path]

    def chunks(self) -> Iterator[tuple[Source, pl.DataFrame]]:
        """Each source gives at least one chunk, which may be empty."""
        for source in self.sources:
            empty = True
            for chunk in source.chunks():
                empty = False
                yield source, self._widen(chunk)
            if empty:
                yield source, pl.DataFrame(schema=self.schema)

    def frame(self) -> pl.DataFrame:
        return pl.concat(chunk for _, chunk in self.chunks())

    def _widen(self, chunk: pl.DataFrame) -> pl.DataFrame:
        def column(name: str, dtype: pl.DataType) -> pl.Series:
            if name not in chunk.columns:
                return pl.Series(name, dtype=dtype).clear(len(chunk))
            return chunk[name] if chunk[name].dtype == dtype else as_text(chunk[name])

        return pl.DataFrame({name: column(name, dtype) for name, dtype in self.schema.items()})


def _respelled(source: Source, earlier: Collection[str]) -> Source:
    known = {slug(name): name for name in earlier if name not in source.schema}
    renames = {name: known.pop(slug(name)) for name in source.schema if name not in earlier and slug(name) in known}
    if not renames:
        return source
    schema = {renames.get(name, name): dtype for name, dtype in source.schema.items()}
    return replace(source, schema=schema, chunks=lambda: (chunk.rename(renames) for chunk in source.chunks()))


def read_table(
    data: Data, options: ReadOptions | None = None, *, expected: Collection[str] = (), inputs: Sequence[str] = ("text",)
) -> Table:
    """Open `data`. The `expected` column names help find a header; `inputs` names the columns of bare texts."""
    if isinstance(data, Table):
        return data
    options = options or ReadOptions()
    paths = paths_in(data)
    if paths is None:
        return Table.of([_checked(data if isinstance(data, Source) else open_values(data, inputs=inputs), options)])
    files = [file for path in paths for file in files_in(path)]
    names = source_names(files)
    return Table.of([open_source(file, names[file], options, expected=expected, inputs=inputs) for file in files])


def is_pandas(data: Data) -> bool:
    return type(data).__module__.partition(".")[0] == "pandas"


def open_values(data: Data, *, inputs: Sequence[str]) -> Source:
    """Rows that are in memory. A string here is always a text."""
    name = "the given data"
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return Source.of(name, data.lazy().collect())
    if is_pandas(data):
        if data.ndim == 2 and not data.columns.is_unique:
            raise HustingsError(f"The frame has several columns of one name: {listing(data.columns)}. Rename them.")
        # By way of Python values, because Polars needs pyarrow for pandas' own types.
        plain = data.astype(object).where(data.notna(), None)
        data = plain.tolist() if data.ndim == 1 else plain.to_dict("records") or {column: [] for column in data}
    if isinstance(data, Mapping) and data and not rows_within(data, inputs):
        return Source.of(name, pl.DataFrame(schema=dict.fromkeys(map(str, data), pl.String)))
    if not isinstance(data, Iterable) or isinstance(data, bytes):
        raise HustingsError(f"Expected a path, a frame or a list of texts, but found {type(data).__name__}.")
    rows = rows_within(data if isinstance(data, Mapping | str) else list(data), inputs)
    return open_records(name, lambda: rows, inputs=inputs)


def open_source(
    path: File, name: str, options: ReadOptions, *, expected: Collection[str], inputs: Sequence[str]
) -> Source:
    """One file or pipe."""
    expected = {*expected, *inputs, *(column for column in options.columns.values() if not column.isdecimal())}
    name = "standard input" if str(path) == STANDARD_INPUT else name
    with explained(name, options):
        file = Spool(path) if isinstance(path, Path) and (str(path) == STANDARD_INPUT or not path.is_file()) else path
        match (
            options.input_format
            or (isinstance(path, Path) and format_of(unpacked_name(path)))
            or (file.suffix if isinstance(file, Path) else _piped_format(file, options, expected))
        ):
            case "csv" | "tsv" as kind:
                source = open_delimited(file, name, options, expected, tabs=kind == "tsv")
            case "txt" if len(inputs) > 1 or _has_header(_first_lines(file, options), "\t", expected):
                source = open_delimited(file, name, options, expected, tabs=True)
            case "txt":
                source = open_lines(file, name, options, column=inputs[0])
            case "jsonl":
                source = open_json_lines(file, name, options, inputs=inputs)
            case "json":
                source = open_json(file, name, options, expected, inputs=inputs)
            case "xlsx":
                source = open_workbook(file, name, options, expected)
            case "parquet":
                source = open_parquet(file, name)
            case other:
                raise HustingsError(
                    f"Cannot tell how to read {name!r}: expected one of {listing(FORMATS)}, but found {other!r}. "
                    "Save it as one of those or, if it is one, give --input-format."
                )
    return _checked(replace(source, path=file if isinstance(file, Path) else None), options)


def _first_lines(path: File, options: ReadOptions) -> list[str]:
    with open_text(path, options.encoding) as file:
        return file.read(2**16).lstrip().split("\n")[:HEADER_SEARCH_ROWS]


def _has_header(lines: Sequence[str], delimiters: str, expected: Collection[str]) -> bool:
    """Whether lines are a table, as Excel's "tab-delimited text" is. Prose has a space after its commas."""
    rows = (re.split(f"\t|[{delimiters}](?! )", line) for line in lines)
    return any(len(cells) > 1 and names_expected(cells, expected) for cells in rows)


def _piped_format(path: File, options: ReadOptions, expected: Collection[str]) -> str:
    lines = _first_lines(path, options)
    line = lines[0].strip()
    if re.match(r'\{\s*".*\}$', line):
        return "jsonl"
    if re.match(r'[\[{]\s*([\[{"]|$)', line):
        return "json"
    named = names_expected(re.split("[,;\t|]", line), expected) or _has_header(lines, ",;", expected)
    return "csv" if named or options.columns else "txt"


def _checked(source: Source, options: ReadOptions) -> Source:
    if patterns := [name for name in source.schema if name.startswith("^") and name.endswith("$")]:
        raise HustingsError(f"{source.name!r} has the column {listing(patterns)}, which reads as a pattern. Rename it.")

    def chunks() -> Iterator[pl.DataFrame]:
        with explained(source.name, options):
            for chunk in (part for whole in source.chunks() for part in _small_parts(whole)):
                for column in chunk:
                    if column.dtype == pl.String and (column.str.len_bytes() > MAX_CELL_CHARACTERS).any():
                        _check_length(column, source)
                yield chunk

    return replace(source, chunks=chunks)


def _small_parts(chunk: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """A text that is stored once may fill many rows, and the first thing done to a chunk makes a copy for each."""
    if len(chunk) < 2 or size_of(chunk) <= _CHUNK_BYTES:
        yield chunk
    else:
        yield from _small_parts(chunk[: len(chunk) // 2])
        yield from _small_parts(chunk[len(chunk) // 2 :])


def _check_length(column: pl.Series, source: Source) -> None:
    if (column.str.len_chars() > MAX_CELL_CHARACTERS).any():
        raise HustingsError(
            f"A cell of {column.name!r} in {source.name!r} is over {MAX_CELL_CHARACTERS:,} characters. Split it."
        )


@contextmanager
def explained(name: str, options: ReadOptions) -> Iterator[None]:
    """Turn the libraries' errors on reading the file `name` into messages."""
    try:
        io.TextIOWrapper(io.BytesIO(), options.encoding)
    except LookupError:
        raise HustingsError(f"There is no encoding {options.encoding!r}. Try utf-8, utf-16 or cp1252.") from None
    try:
        yield
    except UnicodeError:
        option = "--predictions-encoding" if options.predictions_encoding else "--encoding"
        raise HustingsError(
            f"{name!r} is not {options.encoding} text. Give its encoding, such as {option} cp1252 or "
            f"{option} utf-16, or save it as UTF-8."
        ) from None
    # A zip file raises RuntimeError for a password or an unknown packing.
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, pl.exceptions.PolarsError) as error:
        cause = str(error).partition("\n")[0]
        raise HustingsError(f"Could not read {name!r}: {cause}. Check that it is whole and of that format.") from None
