"""Reading and writing Parquet. Polars is given open files, because it takes only paths that are valid UTF-8."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

import polars as pl

from hustings.core.errors import HustingsError
from hustings.tables.archives import MAX_GZIP_RATIO, MAX_REPEATED_BYTES
from hustings.tables.paths import format_of
from hustings.tables.source import CHUNK_ROWS, Source, size_of
from hustings.tables.spool import File

# Several row groups are in memory at once.
_ROWS_A_GROUP = 16_384


def open_parquet(path: File, name: str) -> Source:
    def chunks() -> Iterator[pl.DataFrame]:
        # By slices, because `collect_batches` reads far ahead of a slow consumer, and memory grows with the file.
        with path.open("rb") as file:
            scan, step = pl.scan_parquet(file), 4 * CHUNK_ROWS
            for start in range(0, scan.select(pl.len()).collect().item(), step):
                yield from scan.slice(start, step).collect(engine="in-memory").iter_slices(CHUNK_ROWS)

    with path.open("rb") as file:
        return Source(name, pl.scan_parquet(file).collect_schema(), chunks)


def check_repeats(source: Source) -> None:
    """For a source that is about to be held whole."""
    if source.path is None or format_of(source.path) != "parquet":
        return
    left = max(MAX_REPEATED_BYTES, MAX_GZIP_RATIO * source.path.stat().st_size)
    for chunk in source.chunks():
        if (left := left - size_of(chunk)) < 0:
            raise HustingsError(
                f"{source.name!r} unpacks to over {MAX_GZIP_RATIO} times its size. Drop the repeated rows or, if "
                "they are right, save it as CSV."
            )


def write_parquet_parts(
    chunks: Iterable[pl.DataFrame], folder: Path, compression: Literal["lz4", "zstd"]
) -> list[Path]:
    parts = []
    for index, chunk in enumerate(chunks):
        parts.append(folder / f"part-{index:06}.parquet")
        with parts[-1].open("wb") as file:
            chunk.write_parquet(file, compression=compression)
    return parts


def write_parquet(chunks: Iterable[pl.DataFrame], path: Path) -> None:
    # The parts are too many to hold open, so they need a folder that Polars can name.
    beside = path.parent if os.fsencode(path.parent).decode(errors="replace") == str(path.parent) else None
    with tempfile.TemporaryDirectory(prefix=".parts-", dir=beside, ignore_cleanup_errors=True) as folder:
        parts = pl.scan_parquet(write_parquet_parts(chunks, Path(folder), "lz4"), glob=False)
        with path.open("wb") as file:
            parts.sink_parquet(file, row_group_size=_ROWS_A_GROUP)
