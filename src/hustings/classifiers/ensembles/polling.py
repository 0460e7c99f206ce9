"""Ensembles that ask their members in turn, each about only some rows, as a run streams past."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from hustings.classifiers.ensembles.ensemble import Ensemble, EnsembleSettings
from hustings.classifiers.ensembles.spool import spooled
from hustings.classifiers.settled import Flags
from hustings.core.classifier import Classifier
from hustings.core.scores import Scores
from hustings.core.task import UNKNOWN


class Poll(NamedTuple):
    chunk: pl.DataFrame
    scores: tuple[Scores, ...] = ()
    """Of the members so far. A member abstains on a row that it was not asked about."""


class Polling[E: EnsembleSettings](Ensemble[E]):
    """Its work is in `stream`. The rows given to `score` are a whole run."""

    @abstractmethod
    def stream(self, chunks: Iterable[pl.DataFrame]) -> Iterator[tuple[pl.DataFrame, Scores]]: ...

    def score(self, rows: pl.DataFrame) -> Scores:
        # Duplicates stay, because each counts toward a quartile or a share.
        return self._score(rows)

    def _score(self, rows: pl.DataFrame) -> Scores:
        [(_, scores)] = self.stream([rows])
        return scores


def consult(
    member: Classifier[Any], polls: Iterable[Poll], wanted: Callable[[Poll], Flags] | None = None
) -> Iterator[Poll]:
    """Add the member's scores of the wanted rows, which are one run to it."""
    marked = ((poll, wanted(poll) if wanted else np.ones(len(poll.chunk), dtype=bool)) for poll in polls)
    if not member.run_wide:
        yield from (_extended(poll, flags, member.score(poll.chunk.filter(flags))) for poll, flags in marked)
        return
    with spooled(marked) as again:
        scored = member.stream(poll.chunk.filter(flags) for poll, flags in again())
        yield from (_extended(*mark, scores) for mark, (_, scores) in zip(again(), scored, strict=True))


def _extended(poll: Poll, flags: Flags, scores: Scores) -> Poll:
    placed = scores if flags.all() else scores.take(np.where(flags, np.cumsum(flags) - 1, UNKNOWN))
    return Poll(poll.chunk, (*poll.scores, placed))
