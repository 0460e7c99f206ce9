"""Giving rows back to Python in the kind of frame that they came in."""

from typing import Any

import polars as pl

from hustings.tables.reading import Data, is_pandas
from hustings.tables.writing import plain


def as_frame(rows: pl.DataFrame, *, like: Data) -> Any:
    """Polars, unless `like` is pandas. If `rows` extends `like`, its own columns and index are kept as they were."""
    rows = plain(rows)
    if not is_pandas(like):
        return rows

    import pandas as pd

    def series(column: pl.Series) -> Any:
        gaps = column.dtype.is_integer() and column.has_nulls()
        return pd.Series(column.to_list(), dtype="Int64" if gaps else "float64" if column.dtype.is_float() else None)

    frame = pd.DataFrame({column.name: series(column) for column in rows})
    if len(frame) == len(like):
        frame.index = like.index
        for position, name in enumerate(like.columns if like.ndim == 2 else ()):
            frame.isetitem(position, like.iloc[:, position].array)
            frame = frame.rename(columns={str(name): name}) if not isinstance(name, str) else frame
    return frame
