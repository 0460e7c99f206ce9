"""Choosing rows: held-out groups, and samples of large classes."""

import hashlib
import zlib

import polars as pl

from hustings.core.errors import HustingsError
from hustings.core.task import GROUP, Task


def shuffle_key(values: pl.Series, seed: int) -> pl.Series:
    """An order that depends on the values alone, so it survives reordering the file or upgrading a library."""
    return pl.Series([zlib.crc32(f"{value}\0{seed}".encode()) for value in values], dtype=pl.UInt32)


def rows_digest(*tables: pl.DataFrame | None) -> str:
    return hashlib.sha256("\0".join("" if rows is None else rows.write_csv() for rows in tables).encode()).hexdigest()


def at_most(rows: pl.DataFrame, count: int, *, within: list[str], text: str, seed: int) -> pl.DataFrame:
    """Keep up to `count` rows for each combination of the `within` columns."""
    keyed = rows.with_columns(_key=shuffle_key(rows[text], seed))
    return keyed.filter(pl.col("_key").rank("ordinal").over(within) <= count).drop("_key")


def groups(task: Task, rows: pl.DataFrame) -> pl.Series:
    """What must stay on one side of a split: a row's group or, lacking one, its last text."""
    return rows.select(pl.coalesce(GROUP, task.text(task.inputs[-1]).str.to_lowercase())).to_series()


def hold_out(task: Task, rows: pl.DataFrame, share: float, *, seed: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Split into rows to train on and about `share` to hold out, by whole groups."""
    group = groups(task, rows)
    sizes = group.alias("name").value_counts(name="size")
    if len(sizes) < 2:
        raise HustingsError("All the training rows are in one group, so none can be held out. Give rows with --dev.")
    sizes = sizes.with_columns(key=shuffle_key(sizes["name"], seed)).sort("key", "name").head(-1)
    before = pl.col("size").cum_sum() - pl.col("size")
    held = group.is_in(sizes.filter(before < share * len(rows))["name"].implode())
    return rows.filter(~held), rows.filter(held)


def fold_numbers(task: Task, rows: pl.DataFrame, count: int, *, seed: int) -> pl.Series:
    """Each row's fold. Whole groups go, the largest first, to the fold with the fewest rows."""
    group = groups(task, rows)
    sizes = group.alias("name").value_counts(name="size")
    if len(sizes) < count:
        raise HustingsError(
            f"Expected at least {count} groups of rows, one for each fold, but found {len(sizes)}. Add rows, or use "
            "fewer folds."
        )
    sizes = sizes.with_columns(key=shuffle_key(sizes["name"], seed)).sort("size", "key", "name", descending=True)
    filled, fold_of = [0] * count, {}
    for name, size, _ in sizes.iter_rows():
        fold_of[name] = filled.index(min(filled))
        filled[fold_of[name]] += size
    return group.replace_strict(fold_of, return_dtype=pl.Int64)
