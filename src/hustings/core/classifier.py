"""The interface of everything that predicts."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import polars as pl

from hustings.core.scores import Scores
from hustings.core.settings import Settings
from hustings.core.task import LANG, UNKNOWN, Task
from hustings.core.workspace import Workspace


class ClassifierSettings(Settings):
    kind: str
    targets: tuple[str, ...] = ()
    """The targets to predict, with their parents. Empty means all of the task's."""


AROUND_SCORING: ContextVar[Callable[..., Scores] | None] = ContextVar("around_scoring", default=None)
"""Set by a run that can resume. It is given a classifier, distinct rows and the function that would score them."""


class Classifier[S: ClassifierSettings](ABC):
    """Rows are Polars frames with a text column for each of the task's fields, and `lang` if it is multilingual.

    Rows for fitting also have `group`, and a column of labels for each target, null where the label is unknown.
    """

    settings_type: ClassVar[type[ClassifierSettings]]

    def __init__(self, task: Task, settings: S) -> None:
        self.task = task.only(settings.targets) if settings.targets else task
        self.settings = settings

    @property
    def needs_fitting(self) -> bool:
        return True

    @property
    def members(self) -> list[Classifier[Any]]:
        return []

    @property
    def run_wide(self) -> bool:
        """Whether a row's label can depend on the rest of the run, so that `stream` must be given all of it."""
        return any(member.run_wide for member in self.members)

    @property
    def makes_calls(self) -> bool:
        return any(member.makes_calls for member in self.members)

    @property
    def runtime(self) -> str | None:
        """What runs it here, if that can differ between machines and so move its scores a little."""
        return None

    @property
    def runtimes(self) -> list[str]:
        return sorted({part.runtime for part in self.walk() if part.runtime})

    def walk(self) -> Iterator[Classifier[Any]]:
        """This classifier and all those inside it, in the recipe's order."""
        yield self
        for member in self.members:
            yield from member.walk()

    def check(self) -> None:
        """Raise now for what would stop a fit later, such as a backbone that cannot be downloaded."""
        for member in self.members:
            member.check()

    @abstractmethod
    def fit(self, train: pl.DataFrame, dev: pl.DataFrame | None, workspace: Workspace) -> None: ...

    @abstractmethod
    def save(self, folder: Path) -> dict[str, Any]:
        """Write the weights into `folder`, which exists. What is returned goes into the manifest, as JSON."""

    @abstractmethod
    def load(self, folder: Path, state: dict[str, Any]) -> None:
        """Undo `save`, on a classifier built from the same task and settings."""

    @abstractmethod
    def _score(self, rows: pl.DataFrame) -> Scores:
        """Score distinct rows that have text. There may be none."""

    def score(self, rows: pl.DataFrame) -> Scores:
        """Each row's scores, whatever its neighbours. Duplicates are scored once; an empty text gets only a note."""
        rows = rows.select(name for name in (*self.task.fields, LANG) if name in rows.columns)
        notes = rows.select(self.empty_note(self.task)).to_series()
        first = rows.with_row_index("_row").select(pl.col("_row").min().over(rows.columns)).to_series().to_numpy()
        has_text = notes.is_null().to_numpy()
        scored = has_text & (first == np.arange(len(rows)))
        positions = np.where(has_text, np.cumsum(scored)[first] - 1, UNKNOWN)
        distinct, around = rows.filter(scored), AROUND_SCORING.get()
        scores = (around(self, distinct, self._score) if around else self._score(distinct)).take(positions)
        return scores if has_text.all() else scores.noting(notes)

    def score_held_out(self, rows: pl.DataFrame, workspace: Workspace) -> Scores:
        """Score rows that have text, straight after `fit`. A kind may reuse the work that it left in `workspace`."""
        return self.score(rows)

    def stream(self, chunks: Iterable[pl.DataFrame]) -> Iterator[tuple[pl.DataFrame, Scores]]:
        """Score a whole run: each chunk comes back whole, in order. A kind with a run-wide rule overrides this."""
        for chunk in chunks:
            yield chunk, self.score(chunk)

    @staticmethod
    def empty_note(task: Task) -> pl.Expr:
        """Names the first input that has nothing visible in it; null if there is none."""
        visible = r"[^\s\p{Cc}\p{Cf}]"
        return pl.coalesce(
            pl.when(~pl.col(field).fill_null("").str.contains(visible)).then(pl.lit(f"empty {field}"))
            for field in task.inputs
        ).alias("note")
