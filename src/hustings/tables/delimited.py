"""Reading CSV, TSV and a text a line. Every cell stays the text that it was."""

import csv
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice, repeat

import polars as pl

from hustings.core.errors import HustingsError
from hustings.core.progress import log
from hustings.tables.source import (
    HEADER_SEARCH_ROWS,
    MAX_CELL_CHARACTERS,
    MAX_COLUMNS,
    ReadOptions,
    Source,
    check_width,
    column_names,
    header_position,
    in_chunks,
    lines_of,
    names_expected,
    open_text,
)
from hustings.tables.spool import File

_DELIMITERS = ",;\t|"


def open_delimited(path: File, name: str, options: ReadOptions, expected: Collection[str], *, tabs: bool) -> Source:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))

    def records(delimiter: str, *, strict: bool, quoted: bool = True) -> Iterator[tuple[int, list[str]]]:
        with open_text(path, options.encoding, newline="") as file:
            quoting = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
            reader = csv.reader(lines_of(file, name), delimiter=delimiter, strict=strict, quoting=quoting)  # type: ignore[arg-type]
            line = 1
            try:
                for row in reader:
                    yield line, row
                    line = reader.line_num + 1
            except csv.Error as error:
                raise HustingsError(
                    f"{name!r} is not a well-formed table from line {line:,}: {error}. Close each quote, double the "
                    f"quotes inside a cell, and keep a cell under {MAX_CELL_CHARACTERS:,} characters."
                ) from None

    def first_rows(delimiter: str) -> list[list[str]]:
        return [row[: MAX_COLUMNS + 1] for _, row in islice(records(delimiter, strict=False), HEADER_SEARCH_ROWS)]

    heads = {delimiter: first_rows(delimiter) for delimiter in (f"\t{_DELIMITERS}" if tabs else _DELIMITERS)}
    delimiter = max(heads, key=lambda delimiter: _fit(heads[delimiter], expected))
    head = heads[delimiter]
    if not any(head):
        raise HustingsError(f"{name!r} is empty. Expected a header line and then the rows.")
    start = header_position(head, expected if options.header else ())
    check_width(max(map(len, head)), name)
    # A spreadsheet may end every row with empty cells.
    used = [
        index for row in head[start:] for index, cell in enumerate(row[: len(head[start])], start=1) if cell.strip()
    ]
    columns = column_names(head[start][: max(used, default=1)] if options.header else [None] * max(map(len, head)))
    quoted = delimiter != "\t" or _tabs_are_quoted(
        *(islice(records(delimiter, strict=True, quoted=quoted), start, None) for quoted in (True, False))
    )

    first = start + _header_rows(head[start:]) if options.header else start
    short_lines: list[int] = []

    def rows() -> Iterator[list[str]]:
        width, header = len(columns), head[start]
        for line, row in islice(records(delimiter, strict=True, quoted=quoted), first, None):
            if not any(map(str.strip, row)) and not len(row) == width == 1:
                continue
            # Files that were joined end to end each brought their header.
            if row[-1] == header[-1] and options.header and width > 1 and _unmarked(row) == header:
                continue
            if len(row) < width and not short_lines:
                short_lines.append(line)
                log.warning(
                    f"Line {line:,} of {name!r} has fewer cells than its header, and more lines may. The rest are "
                    "read as empty. If a text there spans lines, put quotes around it."
                )
            if any(map(str.strip, row[width:])):
                raise HustingsError(
                    f"Line {line:,} of {name!r} has {len(row)} cells, but its header has {width}. Put quotes around "
                    f"a cell that holds {delimiter!r}. If the file is one text a line, name it .txt."
                    + " If R wrote it, add row.names = FALSE there."
                    * (len(row) == width + 1 and row[0].isdecimal())
                )
            yield row if len(row) == width else (row + [""] * width)[:width]

    return _source(name, columns, rows)


def open_lines(path: File, name: str, options: ReadOptions, *, column: str) -> Source:
    """A blank line between texts is a row, so that row numbers are line numbers."""

    def rows() -> Iterator[list[str]]:
        blanks = 0
        with open_text(path, options.encoding) as file:
            for line in lines_of(file, name):
                if line.isspace():
                    blanks += 1
                    continue
                yield from repeat([""], blanks)
                yield [line.removesuffix("\n")]
                blanks = 0

    return _source(name, [column], rows)


def _header_rows(rows: Sequence[list[str]]) -> int:
    """Under its header, Qualtrics writes each question's wording and then its id."""
    return 3 if rows[2:] and rows[2] and all(cell.startswith('{"ImportId":') for cell in rows[2]) else 1


def _unmarked(row: list[str]) -> list[str]:
    return [row[0].removeprefix("\ufeff"), *row[1:]]


def _fit(head: Sequence[list[str]], expected: Collection[str]) -> tuple[int, int, int]:
    """How well a delimiter splits the file's first rows."""
    start = header_position(head, expected)
    if not head or (len(head[start]) == 1 and not names_expected(head[start], expected)):
        return 0, 0, 0
    width = len(head[start])
    alike = sum(len(row) == width for row in head[start:]) if width > 1 else 0
    return names_expected(head[start], expected), alike, width


def _tabs_are_quoted(quoted: Iterable[tuple[int, list[str]]], raw: Iterable[tuple[int, list[str]]]) -> bool:
    """Spreadsheets quote the cells of a TSV file. Most programs do not, and then a quote is only a character."""
    try:
        swallowed_lines = sum("\n" in cell and "\t" in cell for _, row in quoted for cell in row)
    except HustingsError:
        return False
    return not swallowed_lines or len({len(row) for _, row in raw if row}) > 1


def _source(name: str, columns: list[str], rows: Callable[[], Iterator[list[str]]]) -> Source:
    schema = dict.fromkeys(columns, pl.String())

    def chunks() -> Iterator[pl.DataFrame]:
        for chunk in in_chunks(rows(), width=len(columns)):
            frame = pl.DataFrame(dict(zip(columns, zip(*chunk, strict=True), strict=True)), schema=schema)
            yield frame.select(pl.all().replace("", None))

    return Source(name, schema, chunks)
