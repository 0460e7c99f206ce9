"""Choosing rows: held-out groups, and samples of large classes."""

import zlib

import polars as pl


def _shuffle_key(values: pl.Series, seed: int) -> pl.Series:
    """An order that depends on the values alone, so it survives reordering the file or upgrading a library."""
    return pl.Series([zlib.crc32(f"{value}\0{seed}".encode()) for value in values], dtype=pl.UInt32)


def at_most(rows: pl.DataFrame, count: int, *, within: list[str], text: str, seed: int) -> pl.DataFrame:
    """Keep up to `count` rows for each combination of the `within` columns."""
    rank = pl.lit(_shuffle_key(rows[text], seed)).rank("ordinal")
    return rows.filter(rows.with_columns(_rank=rank).select(pl.col("_rank").rank("ordinal").over(within) <= count)[:, 0])
