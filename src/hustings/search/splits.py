"""Which rows a trial is scored on, and which it may then learn from."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from hustings.analysis.folds import fold_numbers, groups, hold_out, rows_digest
from hustings.core.task import Task
from hustings.search.settings import SearchSettings

MADE = "_made"
"""True in a paraphrase or a translation."""

_SEED = 0


@dataclass(frozen=True)
class Split:
    train: pl.DataFrame
    held: pl.DataFrame

    @cached_property
    def digest(self) -> str:
        return rows_digest(self.train, self.held)


def originals(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.filter(~pl.col(MADE))


def splits_of(task: Task, train: pl.DataFrame, dev: pl.DataFrame | None, search: SearchSettings) -> list[Split]:
    """Only original rows are ever held out."""
    real = originals(train)
    if search.held_out == "folds":
        fold = fold_numbers(task, real, search.folds, seed=_SEED)
        parts = [real.filter(fold == number) for number in range(search.folds)]
    elif dev is not None and len(originals(dev)):
        parts = [originals(dev)]
    else:
        parts = [hold_out(task, real, search.holdout, seed=_SEED)[1]]
    return [Split(apart_from(task, train, held), held) for held in parts]


def apart_from(task: Task, rows: pl.DataFrame, held: pl.DataFrame) -> pl.DataFrame:
    """Without the held-out rows, their copies in any group, and whatever may have been made from either.

    Other original rows of a held-out group can stay, as they do where the user's own dev rows share groups.
    """
    copy = _texts(task, rows).is_in(_texts(task, held).implode())
    group = groups(task, rows)
    touched = pl.concat([groups(task, held), group.filter(copy)])
    return rows.filter(~copy & ~(rows[MADE] & group.is_in(touched.implode())))


def _texts(task: Task, rows: pl.DataFrame) -> pl.Series:
    joined = pl.concat_str(map(task.text, task.inputs), separator="\0")
    return rows.select(joined.str.to_lowercase()).to_series()
