"""Reading and writing xlsx."""

import io
import logging
import re
import tempfile
import zipfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from hustings.core.errors import HustingsError, listing
from hustings.core.progress import log
from hustings.tables.archives import MAX_REPEATED_BYTES, check_archive
from hustings.tables.records import as_text
from hustings.tables.source import (
    HEADER_SEARCH_ROWS,
    ReadOptions,
    Source,
    column_names,
    header_position,
    names_expected,
)
from hustings.tables.spool import File

MAX_SHEET_CELLS = 40_000_000
_MAX_ROWS = 1_048_575
_MAX_CELL = 32_767
_EXACT_BELOW = 10**15
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c (?:[^<>]* )?r=["']([A-Z]{1,7})(\d{1,10})["'][^<>/]*+>(?!</)""")
_SHARED_CELL = re.compile(rb"""t=["']s["'][^<>]*+>\s*+<(?:\w+:)?v>(\d{1,10})""")
_SHARED_TEXT = re.compile(rb"<(?:\w+:)?si\b")
_ITEM = re.compile(rb"<(?:\w+:)?(?:c|si)\b")


def open_workbook(path: File, name: str, options: ReadOptions, expected: Collection[str]) -> Source:
    import fastexcel

    # It warns of every empty column.
    logging.getLogger("fastexcel").setLevel(logging.ERROR)
    check_archive(path, name)
    with path.open("rb") as file:
        content = file.read()
    _check_size(zipfile.ZipFile(io.BytesIO(content)), name)
    try:
        book = fastexcel.read_excel(content)
        sheet = _choose_sheet(book, name, options, expected)
        cells = _load(book, sheet, dtypes="string")
        start = header_position(cells.head(HEADER_SEARCH_ROWS).rows(), expected if options.header else ())
        typed = _load_typed(book, sheet, name, skip=start + options.header)
    except fastexcel.FastExcelError as error:
        raise HustingsError(f"{name!r} is not a readable workbook: {error}. Save it again as xlsx.") from None
    if cells.is_empty():
        raise HustingsError(f"{name!r} is empty. Expected a header row and then the rows.")

    header = cells.row(start) if options.header else [None] * cells.width
    body = cells.slice(start + options.header)
    columns = [
        _typed_if_whole(text, values).alias(column)
        for column, title, text, values in zip(
            column_names(header), header, body, body if typed is None else typed, strict=True
        )
        if title or text.null_count() < len(text)
    ]
    filled = body.select(pl.any_horizontal(pl.all().str.contains(r"\S"))).to_series()
    return Source.of(name, pl.DataFrame(columns).filter(filled))


def _check_size(archive: zipfile.ZipFile, name: str) -> None:
    """The reader holds every cell up to the last filled row and column, and a copy of a shared text for each use."""
    shared = [member for member in archive.namelist() if member.lower().endswith("sharedstrings.xml")]
    lengths = _text_lengths(block for member in shared for block in _blocks(archive, member))
    for sheet in (member for member in archive.namelist() if "worksheets/" in member):
        last_row, letters, repeated = 0, {b""}, -sum(lengths)
        for block in _blocks(archive, sheet):
            if cells := _FILLED_CELL.findall(block):
                columns, rows = zip(*cells, strict=True)
                letters, last_row = letters.union(columns), max(last_row, *map(int, set(rows)))
            repeated += sum(lengths[used] for used in map(int, _SHARED_CELL.findall(block)) if used < len(lengths))
            if repeated > MAX_REPEATED_BYTES:
                raise HustingsError(
                    f"The repeated texts in a sheet of {name!r} come to over {MAX_REPEATED_BYTES:,} bytes. Save the "
                    "sheet as CSV."
                )
        last_column = max(letters, key=lambda column: (len(column), column)).decode()
        width = sum((ord(letter) - 64) * 26**place for place, letter in enumerate(reversed(last_column)))
        if width * last_row > MAX_SHEET_CELLS:
            raise HustingsError(
                f"A sheet of {name!r} reaches column {last_column} and row {last_row:,}, which is over "
                f"{MAX_SHEET_CELLS:,} cells. Delete any stray value there, or save the sheet as CSV."
            )


def _blocks(archive: zipfile.ZipFile, member: str) -> Iterator[bytes]:
    """Each ends before a cell or a shared text starts, so that no such start is cut."""
    with archive.open(member) as file:
        rest = b""
        while block := file.read(2**22):
            block = rest + block
            end = found.start() if (found := _ITEM.search(block, len(block) - 500)) else len(block)
            yield block[:end]
            rest = block[end:]
        yield rest


def _text_lengths(blocks: Iterable[bytes]) -> list[int]:
    lengths = [0]
    for block in blocks:
        continued, *texts = _SHARED_TEXT.split(block)
        lengths[-1] += len(continued)
        lengths += map(len, texts)
    return lengths[1:]


def _load(book: Any, sheet: str, *, skip: int = 0, **options: Any) -> pl.DataFrame:
    return book.load_sheet(sheet, header_row=None, skip_rows=skip, **options).to_polars()


def _load_typed(book: Any, sheet: str, name: str, *, skip: int) -> pl.DataFrame | None:
    from fastexcel import CalamineCellError

    try:
        return _load(book, sheet, skip=skip, schema_sample_rows=None)
    except CalamineCellError:
        log.warning(
            f"{name!r} has cells that show an error, as a text that starts with - or = does once Excel has taken it "
            "for a formula. They are read as empty, and the other cells as text."
        )
        return None


def _choose_sheet(book: Any, name: str, options: ReadOptions, expected: Collection[str]) -> str:
    sheets = [sheet for sheet in book.sheet_names if options.sheet in (None, sheet)]
    if len(sheets) > 1:
        heads = {sheet: _load(book, sheet, dtypes="string", n_rows=HEADER_SEARCH_ROWS).rows() for sheet in sheets}
        named = {sheet: max(names_expected(row, expected) for row in head) for sheet, head in heads.items() if head}
        sheets = [sheet for sheet, count in named.items() if count == max(named.values())] or sheets[:1]
        if len(sheets) == 1 and (others := [sheet for sheet, count in named.items() if count and sheet not in sheets]):
            log.warning(f"Reading the sheet {sheets[0]!r} of {name!r}, and not {listing(others)}. --sheet chooses.")
    if len(sheets) != 1:
        raise HustingsError(f"{name!r} has the sheets {listing(book.sheet_names)}. Choose one with --sheet.")
    return sheets[0]


def _typed_if_whole(text: pl.Series, typed: pl.Series) -> pl.Series:
    """A column of nothing but numbers, dates or booleans keeps that type. A mixed one is text."""
    if typed.dtype in (pl.String, pl.Null) or typed.null_count() != text.null_count():
        return text
    if typed.dtype.is_float() and ((typed == typed.round()) & (typed.abs() < _EXACT_BELOW)).all():
        return typed.cast(pl.Int64)
    return typed


def write_workbook(chunks: Iterable[pl.DataFrame], path: Path) -> None:
    with new_workbook(path, constant_memory=True) as book:
        write_sheet(book, book.add_worksheet(), chunks)


@contextmanager
def new_workbook(path: Path, *, constant_memory: bool = False) -> Iterator[Any]:
    """After a fault XlsxWriter leaves its files open and in place, so it gets a buffer and a folder of its own."""
    import xlsxwriter

    with tempfile.TemporaryDirectory(prefix=".sheets-", dir=path.parent, ignore_cleanup_errors=True) as scratch:
        packed = io.BytesIO()
        book = xlsxwriter.Workbook(packed, {"constant_memory": constant_memory, "tmpdir": scratch})
        yield book
        book.close()
    path.write_bytes(packed.getbuffer())


def write_sheet(book: Any, sheet: Any, chunks: Iterable[pl.DataFrame]) -> None:
    """Text is typed as text, so nothing in it becomes a formula, a link or a number."""
    dates = {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss"}
    formats: dict[object, Any] = {dtype: book.add_format({"num_format": pattern}) for dtype, pattern in dates.items()}
    sheet.freeze_panes(1, 0)
    number = 0
    for chunk in chunks:
        if number == 0:
            for position, name in enumerate(chunk.columns):
                sheet.write_string(0, position, name)
        if number + len(chunk) > _MAX_ROWS:
            raise HustingsError(f"An xlsx sheet holds {_MAX_ROWS:,} rows, and there are more. Use .csv or .parquet.")
        columns = [column if _excel_keeps(column) else as_text(column) for column in chunk]
        styles = [formats.get(column.dtype.base_type()) for column in columns]
        for row in pl.DataFrame(columns).iter_rows():
            number += 1
            for position, (cell, style) in enumerate(zip(row, styles, strict=True)):
                if not isinstance(cell, str):
                    sheet.write(number, position, cell, style)
                elif len(cell) <= _MAX_CELL:
                    sheet.write_string(number, position, cell)
                else:
                    raise HustingsError(
                        f"An xlsx cell holds {_MAX_CELL:,} characters, but {chunk.columns[position]!r} in row "
                        f"{number:,} has {len(cell):,}. Use .csv or .parquet."
                    )


def _excel_keeps(column: pl.Series) -> bool:
    if column.dtype.is_integer() or column.dtype.is_float():
        return bool((column.cast(pl.Float64).abs() < _EXACT_BELOW).all())
    return column.dtype in (pl.Boolean, pl.Date) or (
        isinstance(column.dtype, pl.Datetime) and not column.dtype.time_zone
    )
