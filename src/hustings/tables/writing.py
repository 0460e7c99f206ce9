"""The one way out: chunks of rows to a file, whole or not at all, or to standard output."""

import io
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from hustings.core.errors import HustingsError, listing
from hustings.core.files import atomic
from hustings.core.progress import log
from hustings.core.terminal import printable
from hustings.tables.parquet import write_parquet, write_parquet_parts
from hustings.tables.paths import RUN_RECORD_SUFFIX, format_of
from hustings.tables.records import JSON, JSON_FIELD, as_text
from hustings.tables.workbook import write_workbook

TEXT_FORMATS = ("csv", "tsv", "jsonl", "json")
FORMATS = (*TEXT_FORMATS, "parquet", "xlsx")
PART = re.compile(r"part-\d{6}\.parquet")

_REFERENCE = r"\$?[A-Za-z]{1,3}\$?\d+"
_OPERAND = rf'(?:\d[\d.,]*|{_REFERENCE}|"[^"]*")'
_FORMULA = r"(?s)^[\s\p{Cc}]*(?:{forms})".replace(
    "{forms}",
    "|".join(
        [
            "=.",
            r"[-+@].*[A-Za-z][A-Za-z0-9._]*\(",  # a function call
            r"[-+@][-+\s(]*[A-Z][A-Z0-9.]+\s+\(",
            r"[-+@].*\|\s*(?:'[^']*'|\S*)\s*!",  # a call to another program
            r"[-+@](?:.*[-+*/&^])?\s*'[^']*'[!#]",  # a link to another file
            rf"[-+][-+\s(]*{_OPERAND}(?:[\s)%]*[-+*/^&=<>:][-+=>\s(]*{_OPERAND})+[\s)%]*$",  # arithmetic
            rf"[-+]{_REFERENCE}$",
        ]
    ),
)


def output_format(path: Path | None, format: str | None = None) -> str:
    """The format to write: the one given, else that of the extension; CSV on standard output."""
    allowed = FORMATS if path else TEXT_FORMATS
    found = format or ((format_of(path) or path.suffix) if path else "csv")
    if found not in allowed:
        raise HustingsError(f"Expected an output format among {listing(allowed)}, but found {found!r}.")
    return found


def check_output(path: Path | None, inputs: Iterable[Path]) -> None:
    """Refuse, before the work starts, a file that cannot or must not be written."""
    inputs = list(inputs)
    if path is None:
        if any(_is_stream(source, sys.stdout) for source in inputs):
            raise HustingsError("Standard output goes to a file that is also an input. Choose another, with -o.")
        return
    record = path.with_name(path.name + RUN_RECORD_SUFFIX) if path.name else path
    if path.name.lower().endswith(RUN_RECORD_SUFFIX) or (os.path.isfile(record) and any(map(record.samefile, inputs))):  # noqa: PTH113
        raise HustingsError(f"Names that end in {RUN_RECORD_SUFFIX} are kept for run records. Choose another output.")
    if not path.exists():
        return
    if not path.is_file():
        raise HustingsError(f"The output {str(path)!r} is not an ordinary file. Give a file name, such as out.csv.")
    if any(map(path.samefile, inputs)) or _is_stream(path, sys.stdin):
        raise HustingsError(f"The output {str(path)!r} is also an input, and would replace it. Choose another name.")


def _is_stream(path: Path, stream: Any) -> bool:
    """As after `< in.csv` or `>> in.csv`."""
    with suppress(AttributeError, OSError, ValueError):
        return path.is_file() and os.path.samestat(path.stat(), os.fstat(stream.fileno()))
    return False


def write_table(chunks: Iterable[pl.DataFrame], path: Path | None, *, format: str | None = None) -> None:
    """Write chunks that share a schema; there must be at least one. Without a path they go to standard output."""
    format = output_format(path, format)
    if path is None:
        for text in _texts(chunks, format):
            _print(text.decode())
        return
    with atomic(path) as partial:
        if format == "xlsx":
            write_workbook(chunks, partial)
        elif format == "parquet":
            write_parquet(map(plain, chunks), partial)
        else:
            with partial.open("wb") as file:
                file.writelines(_texts(chunks, format))


def check_parts(folder: Path, inputs: Iterable[Path]) -> None:
    """Writing parts replaces the whole folder, so it must hold nothing but earlier parts."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise HustingsError(f"The output {str(folder)!r} is a file, and parts go in a folder. Choose another name.")
    files = [path for path in sorted(folder.iterdir()) if path.name != ".DS_Store"]
    if others := [path.name for path in files if not PART.fullmatch(path.name)]:
        raise HustingsError(
            f"{str(folder)!r} holds {listing(others, most=3)}, which writing parts there would delete. "
            "Choose a new or empty folder."
        )
    if folder.samefile(Path.cwd()) or any(folder.samefile(source.resolve().parent) for source in inputs):
        raise HustingsError(f"The output would replace {str(folder)!r}, which this run is using. Choose a new folder.")


def write_parts(chunks: Iterable[pl.DataFrame], folder: Path) -> None:
    """A Parquet file for each chunk, named in order. The folder appears only when it has them all."""
    with atomic(folder) as partial:
        partial.mkdir()
        write_parquet_parts(map(plain, chunks), partial, "zstd")


def plain(chunk: pl.DataFrame) -> pl.DataFrame:
    """With each column of mixed JSON values as text."""
    return chunk.with_columns(as_text(column) for column in chunk if column.dtype == JSON)


def guard_formulas(cells: pl.Series) -> tuple[pl.Series, int]:
    """Put an apostrophe before each cell that a spreadsheet would run, and count them."""
    runs = cells.str.contains(_FORMULA).fill_null(False)
    return (("'" + cells).zip_with(runs, cells).alias(cells.name) if runs.any() else cells), int(runs.sum())


def _print(text: str) -> None:
    print(printable(text, keep="\n\t") if sys.stdout.isatty() else text, end="", flush=True)


def _texts(chunks: Iterable[pl.DataFrame], format: str) -> Iterator[bytes]:
    if format in ("csv", "tsv"):
        yield from _delimited(chunks, "," if format == "csv" else "\t")
    elif format == "jsonl":
        yield from ("".join(f"{record}\n" for record in _records(chunk)).encode() for chunk in chunks)
    else:
        opening = "[\n"
        for records in filter(None, map(_records, chunks)):
            yield (opening + ",\n".join(records)).encode()
            opening = ",\n"
        yield b"[]\n" if opening == "[\n" else b"\n]\n"


def _delimited(chunks: Iterable[pl.DataFrame], separator: str) -> Iterator[bytes]:
    guarded = 0
    for index, chunk in enumerate(chunks):
        columns = {}
        for name, column in zip(guard_formulas(pl.Series(chunk.columns))[0], chunk, strict=True):
            if not column.dtype.is_numeric():
                column, count = guard_formulas(as_text(column).replace("", None))
                guarded += count
            columns[name] = column
        text = io.BytesIO()
        pl.DataFrame(columns).write_csv(text, separator=separator, include_header=index == 0, float_scientific=False)
        yield text.getvalue()
    if guarded:
        log.warning(f"Cells that a spreadsheet would run as a formula got a leading apostrophe: {guarded:,}.")


def _records(chunk: pl.DataFrame) -> list[str]:
    members = []
    for column in chunk:
        if column.dtype == JSON:
            values = column.struct.field(JSON_FIELD).fill_null("null")
        else:
            column = as_text(column) if column.dtype in (pl.Object, pl.Binary) else column
            values = column.alias("v").to_frame().to_struct().struct.json_encode().str.slice(5).str.head(-1)
        members.append(pl.lit(json.dumps(column.name, ensure_ascii=False) + ": " + values))
    return pl.select("{" + pl.concat_str(members, separator=", ") + "}").to_series().to_list()
