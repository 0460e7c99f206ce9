"""One opened file or frame, and what the readers of all formats share."""

import zipfile
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import polars as pl

from hustings.core.errors import HustingsError
from hustings.core.names import slug

CHUNK_ROWS = 8192
MAX_CELL_CHARACTERS = 5_000_000
MAX_UNPACKED_BYTES = 2**30
HEADER_SEARCH_ROWS = 30


@dataclass(frozen=True)
class ReadOptions:
    columns: Mapping[str, str] = field(default_factory=dict)
    """For a field or a target, the name of its column, or its position counted from 1."""
    lang: str | None = None
    encoding: str = "utf-8"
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
    def of(cls, name: str, frame: pl.DataFrame) -> "Source":
        return cls(name, frame.schema, lambda: frame.iter_slices(CHUNK_ROWS))

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        """For code that reads this source's cells without knowing where they came from."""
        try:
            yield
        except HustingsError as error:
            raise HustingsError(f"In {self.name!r}: {error}") from None


def open_text(path: Path, encoding: str, *, newline: str | None = None) -> IO[str]:
    return path.open(encoding="utf-8-sig" if slug(encoding) in ("utf8", "utf_8") else encoding, newline=newline)


def check_archive(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > MAX_UNPACKED_BYTES:
        raise HustingsError(
            f"{path.name!r} unpacks to {size:,} bytes, over the limit of {MAX_UNPACKED_BYTES:,}. Save it in parts."
        )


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
    names: list[str] = []
    for position, cell in enumerate(header, start=1):
        name = (cell or "").strip() or str(position)
        while name in names:
            name += f" ({position})"
        names.append(name)
    return names
