"""One opened file or frame, and what the readers of all formats share."""

import codecs
import io
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import IO, Any

import polars as pl

from hustings.core.errors import HustingsError
from hustings.core.names import slug
from hustings.tables.archives import Gzip
from hustings.tables.paths import is_gzip
from hustings.tables.spool import File

CHUNK_ROWS = 8192
MAX_CELL_CHARACTERS = 5_000_000
MAX_LINE_CHARACTERS = 20_000_000
MAX_COLUMNS = 16_384
HEADER_SEARCH_ROWS = 30
_CHUNK_CELLS = 2**22


@dataclass(frozen=True)
class ReadOptions:
    columns: Mapping[str, str] = field(default_factory=dict)
    """For a field or a target, the name of its column, or its position counted from 1."""
    lang: str | None = None
    encoding: str = "utf-8"
    predictions_encoding: str | None = None
    """Where gold labels or audit sheets are given, `encoding` is theirs, and predictions are UTF-8 or this."""
    input_format: str | None = None
    """For standard input, or a file whose extension misleads."""
    sheet: str | None = None
    header: bool = True
    """Without a header the columns are named 1, 2, 3 and so on."""


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    schema: Mapping[str, pl.DataType]
    chunks: Callable[[], Iterator[pl.DataFrame]]
    path: Path | None = None
    """None for a frame or standard input."""

    @classmethod
    def of(cls, name: str, frame: pl.DataFrame) -> Source:
        return cls(name, frame.schema, lambda: frame.iter_slices(CHUNK_ROWS))

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        """For code that reads this source's cells without knowing where they came from."""
        try:
            yield
        except HustingsError as error:
            raise HustingsError(f"In {self.name!r}: {error}") from None


@contextmanager
def open_text(path: File, encoding: str, *, newline: str | None = None) -> Iterator[IO[str]]:
    """After any byte-order mark."""
    content = Gzip(path) if isinstance(path, Path) and is_gzip(path) else path.open("rb")
    # One file among several in another encoding may say for itself that it is UTF-8.
    marked = content.peek(3).startswith(codecs.BOM_UTF8)
    with io.TextIOWrapper(content, "utf-8" if marked else encoding, newline=newline) as file:
        start = file.read(200)
        # UTF-16 is also valid in many other encodings, in which it has a NUL beside each ASCII character.
        if start.count("\0") > len(start) / 4 or "\n\0" in start:
            raise UnicodeError
        file.seek(0)
        file.read(start.startswith("\ufeff"))
        yield file


def lines_of(file: IO[str], name: str) -> Iterator[str]:
    for line in iter(lambda: file.readline(MAX_LINE_CHARACTERS + 1), ""):
        if len(line) > MAX_LINE_CHARACTERS:
            raise HustingsError(f"A line of {name!r} is over {MAX_LINE_CHARACTERS:,} characters. Split it.")
        yield line


def check_width(columns: int, name: str) -> None:
    if columns > MAX_COLUMNS:
        raise HustingsError(f"{name!r} has over {MAX_COLUMNS:,} columns. Give a row for each item, with fewer columns.")


def in_chunks[Row](rows: Iterable[Row], *, width: int) -> Iterator[list[Row]]:
    """Fewer rows of a very wide table, whose cells take memory even where the file leaves them out."""
    remaining = iter(rows)
    while chunk := list(islice(remaining, min(CHUNK_ROWS, _CHUNK_CELLS // max(width, 1)))):
        yield chunk


def size_of(chunk: pl.DataFrame) -> int:
    """In bytes, with a repeated text counted in each of its cells."""
    categories = (column for column in chunk if isinstance(column.dtype, pl.Categorical | pl.Enum))
    return int(chunk.estimated_size()) + sum(int(one.cat.len_bytes().cast(pl.Int64).sum()) for one in categories)


def names_expected(row: Sequence[Any], expected: Collection[str]) -> int:
    """How many of the expected column names this row holds."""
    return len({slug(cell) for cell in row if cell and len(cell) < 100} & set(map(slug, expected)))


def header_position(rows: Sequence[Sequence[Any]], expected: Collection[str]) -> int:
    """Where the table starts among a file's first rows, below any title.

    It is the first row that names the most expected columns or, if none does, the first that is well filled.
    """
    filled = [sum(1 for cell in row if cell and cell.strip()) for row in rows]
    named = [names_expected(row, expected) for row in rows]
    if any(named):
        best = named.index(max(named))
        as_wide_above = sum(count >= filled[best] for count in filled[:best])
        # Below rows that look like a table, one expected word is more likely a value than a header.
        set_apart = filled[best] == 1 or not filled[best - 1]
        if named[best] > 1 or as_wide_above <= set_apart:
            return best
    usual = Counter(count for count in filled if count).most_common(1)
    return next((index for index, count in enumerate(filled) if usual and count > usual[0][0] / 2), 0)


def column_names(header: Sequence[str | None]) -> list[str]:
    """A name for each column: its header cell or, where that is blank, its position. A repeat gets a number."""
    names: dict[str, None] = {}
    for position, cell in enumerate(header, start=1):
        name = (cell or "").strip() or str(position)
        while name in names:
            name += f" ({position})"
        names[name] = None
    return list(names)
