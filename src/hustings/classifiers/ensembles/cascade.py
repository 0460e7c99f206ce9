"""The `cascade` kind: the first member labels every row, and the second gets the run's least certain ones."""

import math
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import Field, NonNegativeInt

from hustings.classifiers.collapse import has_collapsed
from hustings.classifiers.ensembles.ballots import has_label
from hustings.classifiers.ensembles.ensemble import EnsembleSettings
from hustings.classifiers.ensembles.polling import Poll, Polling, consult
from hustings.classifiers.ensembles.spool import spooled
from hustings.classifiers.readout import Share
from hustings.classifiers.settled import Flags
from hustings.core.errors import HustingsError
from hustings.core.progress import log
from hustings.core.scores import Floats, Scores
from hustings.core.workspace import Workspace

_USUAL_SHARE = 0.2


class CascadeSettings(EnsembleSettings):
    members: Annotated[list[dict[str, Any]], Field(min_length=2, max_length=2)]
    share: Share | None = None
    budget: NonNegativeInt | None = None
    """The most rows that are passed on."""

    def most_rows(self, rows: int) -> int:
        share = self.share if self.share is not None else _USUAL_SHARE if self.budget is None else 1
        return min(math.floor(round(share * rows, 6)), rows if self.budget is None else self.budget)


class Cascade(Polling[CascadeSettings]):
    settings_type = CascadeSettings

    @property
    def run_wide(self) -> bool:
        return True

    def fit(self, train: pl.DataFrame, dev: pl.DataFrame | None, workspace: Workspace) -> None:
        for index, member in enumerate(self.members):
            self.fit_member(index, train, dev, workspace)
            if has_collapsed(member, train):
                raise HustingsError(
                    f"Member {index} ({member.settings.kind}) collapsed: it predicts one class for every row. "
                    "A cascade needs both its members, so try more rows or other settings."
                )

    def stream(self, chunks: Iterable[pl.DataFrame]) -> Iterator[tuple[pl.DataFrame, Scores]]:
        first, second = self.members
        with spooled(consult(first, map(Poll, chunks))) as again:
            certainties = [self._certainty(poll) for poll in again()]
            passed = self._least_certain(np.concatenate([[], *certainties]))
            flags = iter(np.split(passed, np.cumsum([len(part) for part in certainties])))
            for poll in consult(second, again(), lambda _: next(flags)):
                yield poll.chunk, self._merge(*poll.scores)

    def _certainty(self, poll: Poll) -> Floats:
        """The probability of the chosen coarse label: 0 for an abstention, and infinite for a row with no text."""
        [scores] = poll.scores
        rows = np.arange(len(scores))
        chosen = [scores.probabilities[name][rows, scores.decisions[name]] for name in self.task.coarse_targets]
        has_text = poll.chunk.select(self.empty_note(self.task)).to_series().is_null().to_numpy()
        # Rounded as in the output, so that the last bits of a batch's arithmetic do not order equal rows.
        return np.where(has_text, np.nan_to_num(np.min(chosen, axis=0)).round(6), np.inf)

    def _least_certain(self, certainty: Floats) -> Flags:
        rows = int(np.isfinite(certainty).sum())
        passed = np.zeros(len(certainty), dtype=bool)
        passed[np.argsort(certainty, kind="stable")[: self.settings.most_rows(rows)]] = True
        if self.makes_calls:
            log.info(f"The cascade passes on the least certain {passed.sum():,} of {rows:,} rows.")
        return passed

    def _merge(self, first: Scores, second: Scores) -> Scores:
        """Where the second member was not asked or abstained, the first one's labels stand."""
        replaced = has_label(self.task, second)
        kinds = [member.settings.kind for member in self.members]
        names = kinds if kinds[0] != kinds[1] else [f"{kind} {index}" for index, kind in enumerate(kinds)]
        labeller = np.where(replaced, 1, np.where(has_label(self.task, first), 0, 2))
        return Scores(
            {
                n: np.where(replaced[:, None], second.probabilities[n], first.probabilities[n])
                for n in self.task.targets
            },
            {n: np.where(replaced, second.decisions[n], first.decisions[n]) for n in self.task.targets},
            ["" if gone else note for gone, note in zip(replaced, first.notes, strict=True)],
            {name: signal for name, signal in second.signals.items() if not name.startswith("_")}
            | {"labelled_by": pl.Series([*names, None]).gather(labeller)},
        ).noting(second.notes)
