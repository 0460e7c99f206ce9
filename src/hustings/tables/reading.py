"""The one way in: files, folders, standard input, frames and lists, as chunks of rows."""

import atexit
import io
import os
import re
import shutil
import sys
import tempfile
import unicodedata
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from hustings.core.errors import HustingsError, listing
from hustings.core.progress import log
from hustings.core.terminal import printable
from hustings.tables.archives import is_gzip
from hustings.tables.delimited import open_delimited, open_lines
from hustings.tables.records import as_text, open_json, open_json_lines, open_records, rows_within
from hustings.tables.source import (
    CHUNK_ROWS,
    HEADER_SEARCH_ROWS,
    MAX_CELL_CHARACTERS,
    ReadOptions,
    Source,
    names_expected,
    open_text,
)
from hustings.tables.workbook import open_workbook

Data = Any
"""A path, several paths, `-` for standard input, a pandas or Polars frame, or a list of texts, pairs or records."""

FORMATS = ("csv", "tsv", "jsonl", "json", "parquet", "xlsx", "txt")
RUN_RECORD_SUFFIX = ".run.json"
STANDARD_INPUT = "-"
_OTHER_EXTENSIONS = {"ndjson": "jsonl", "tab": "tsv", "pq": "parquet"}
EXTENSIONS = (*FORMATS, *_OTHER_EXTENSIONS)
_BINARY = (".parquet", ".pq", ".xlsx", ".pdf", ".docx", ".xml")
_UNREAD_EXTENSIONS = ("xls", "xlsm", "xlsb", "ods", "numbers", "sav", "dta", "rds", "doc", "odt", "rtf", "pages", "zip")
_NOT_DATA = re.compile(
    rf"[.~]|(readme|licen[cs]e)\b(?!.*\.(csv|tsv|jsonl?|parquet|xlsx))|.*{re.escape(RUN_RECORD_SUFFIX)}$", re.IGNORECASE
)


@dataclass(frozen=True)
class Table:
    """Several sources as one table. A column that a source lacks is null in its rows."""

    sources: list[Source]
    schema: dict[str, pl.DataType]

    @classmethod
    def of(cls, sources: list[Source]) -> "Table":
        """A column whose type differs between sources becomes text."""
        schema: dict[str, pl.DataType] = {}
        for source in sources:
            for name, dtype in source.schema.items():
                schema[name] = dtype if schema.get(name, dtype) == dtype else pl.String()
        return cls(sources, schema)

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


def read_table(
    data: Data, options: ReadOptions | None = None, *, expected: Collection[str] = (), inputs: Sequence[str] = ("text",)
) -> Table:
    """Open `data`. The `expected` column names help find a header; `inputs` names the columns of bare texts."""
    if isinstance(data, Table):
        return data
    options = options or ReadOptions()
    expected = {*expected, *inputs, *(name for name in options.columns.values() if not name.isdecimal())}
    paths = paths_in(data)
    if paths is None:
        sources = [data if isinstance(data, Source) else open_values(data, inputs=inputs)]
    else:
        files = [file for path in paths for file in files_in(path)]
        names = source_names(files)
        sources = [_open(file, names[file], options, expected, inputs) for file in files]
    return Table.of([_checked(source, options) for source in sources])


def paths_in(data: Data) -> list[Path] | None:
    """The paths that `data` names, or None if it holds rows. Strings in a list are paths if each looks like one."""
    if isinstance(data, str | os.PathLike):
        return [Path(data).expanduser()]
    if not isinstance(data, list | tuple) or not data:
        return None

    def is_path(item: Any) -> bool:
        if not isinstance(item, str):
            return isinstance(item, os.PathLike)
        return os.path.exists(item) or (extension_of(Path(item)) in EXTENSIONS and " " not in item)  # noqa: PTH110

    return [Path(item).expanduser() for item in data] if all(map(is_path, data)) else None


def source_names(files: Sequence[Path]) -> dict[Path, str]:
    """What `source` calls each file: its name or, if two share one, its path."""
    # macOS may decompose the accents of a name, and Linux allows bytes that are no text.
    short = {file: printable(unicodedata.normalize("NFC", file.name)) for file in files}
    return short if len(set(short.values())) == len(short) else {file: printable(str(file)) for file in files}


def files_in(path: Path, extensions: Collection[str] = EXTENSIONS) -> list[Path]:
    """The file itself, or a folder's own files with these extensions."""
    if str(path) != STANDARD_INPUT and not path.exists():
        raise HustingsError(f"There is no file or folder {str(path)!r}. Check the path.")
    if not path.is_dir():
        return [path]
    files = [file for file in sorted(path.iterdir()) if file.is_file() and not _NOT_DATA.match(file.name)]
    if unread := [file.name for file in files if extension_of(file) in _UNREAD_EXTENSIONS]:
        log.warning(f"Left out of the folder {str(path)!r} for their format: {listing(unread, most=3)}.")
    if found := [file for file in files if extension_of(file) in extensions]:
        return found
    raise HustingsError(f"The folder {str(path)!r} has no file that ends in {listing(extensions)}. Name the files.")


def format_of(path: Path) -> str | None:
    extension = path.suffix[1:].lower()
    return extension if extension in FORMATS else _OTHER_EXTENSIONS.get(extension)


def unpacked_name(path: Path) -> Path:
    """`posts.csv` for `posts.csv.gz`. Only text is read from gzip."""
    return path.with_suffix("") if is_gzip(path) and not path.stem.lower().endswith(_BINARY) else path


def extension_of(path: Path) -> str:
    return unpacked_name(path).suffix[1:].lower()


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


def _open(path: Path, name: str, options: ReadOptions, expected: Collection[str], inputs: Sequence[str]) -> Source:
    piped = str(path) == STANDARD_INPUT or not path.is_file()
    name = "standard input" if str(path) == STANDARD_INPUT else name
    with explained(name, options):
        file = spool(path) if piped else path
        match (
            options.input_format
            or format_of(unpacked_name(path))
            or (_piped_format(file, options, expected) if piped else path.suffix)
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
                scan = pl.scan_parquet(file, glob=False)
                source = Source(name, scan.collect_schema(), lambda: _parquet_chunks(scan))
            case other:
                raise HustingsError(
                    f"Cannot tell how to read {name!r}: expected one of {listing(FORMATS)}, but found {other!r}. "
                    "Save it as one of those or, if it is one, give --input-format."
                )
    return replace(source, path=None if piped else path)


def _parquet_chunks(scan: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    """By slices, because `collect_batches` reads far ahead of a slow consumer, and memory grows with the file."""
    step = 4 * CHUNK_ROWS
    for start in range(0, scan.select(pl.len()).collect().item(), step):
        yield from scan.slice(start, step).collect(engine="in-memory").iter_slices(CHUNK_ROWS)


def spool(path: Path) -> Path:
    """A pipe can be read only once, and the readers look before they read."""
    with tempfile.NamedTemporaryFile(prefix="hustings-", delete=False) as copy:
        atexit.register(Path(copy.name).unlink, missing_ok=True)
        if str(path) == STANDARD_INPUT:
            shutil.copyfileobj(sys.stdin.buffer, copy)
        else:
            with path.open("rb") as pipe:
                shutil.copyfileobj(pipe, copy)
    return Path(copy.name)


def _first_lines(path: Path, options: ReadOptions) -> list[str]:
    with open_text(path, options.encoding) as file:
        return file.read(2**16).lstrip().split("\n")[:HEADER_SEARCH_ROWS]


def _has_header(lines: Sequence[str], delimiters: str, expected: Collection[str]) -> bool:
    """Whether lines are a table, as Excel's "tab-delimited text" is. Prose has a space after its commas."""
    rows = (re.split(f"\t|[{delimiters}](?! )", line) for line in lines)
    return any(len(cells) > 1 and names_expected(cells, expected) for cells in rows)


def _piped_format(path: Path, options: ReadOptions, expected: Collection[str]) -> str:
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
            for chunk in source.chunks():
                for column in chunk:
                    if column.dtype == pl.String and (column.str.len_bytes() > MAX_CELL_CHARACTERS).any():
                        _check_length(column, source)
                yield chunk

    return replace(source, chunks=chunks)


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
        raise HustingsError(
            f"{name!r} is not {options.encoding} text. Give its encoding, such as --encoding cp1252 or "
            "--encoding utf-16, or save it as UTF-8."
        ) from None
    # A zip file raises RuntimeError for a password or an unknown packing.
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, pl.exceptions.PolarsError) as error:
        cause = str(error).partition("\n")[0]
        raise HustingsError(f"Could not read {name!r}: {cause}. Check that it is whole and of that format.") from None
