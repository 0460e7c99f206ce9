"""The `vote` kind: soft, hard and block votes, with an optional gate."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from pydantic import NonNegativeFloat, field_validator, model_validator

from hustings.classifiers.ensembles.ballots import TIE_BREAK, Ballot, Votes, Way, by_confidence, total, vote_shares
from hustings.classifiers.ensembles.ensemble import EnsembleSettings
from hustings.classifiers.ensembles.gate import Gate, fires, reply_lengths
from hustings.classifiers.ensembles.polling import Poll, Polling, consult
from hustings.classifiers.ensembles.spool import spooled
from hustings.classifiers.judge.classifier import Judge
from hustings.classifiers.judge.samples import CONSISTENCY, LENGTH
from hustings.classifiers.readout import DecisionSettings, decided, label_shares
from hustings.classifiers.settled import Flags, settled
from hustings.core.classifier import Classifier
from hustings.core.errors import HustingsError
from hustings.core.names import slug
from hustings.core.progress import log
from hustings.core.scores import Codes, Scores
from hustings.core.task import Task
from hustings.core.workspace import Workspace

TOO_SMALL = "not gated: the run is too small for a percentile"


class VoteSettings(EnsembleSettings, DecisionSettings):
    """docs/judges.md explains each setting."""

    votes: tuple[Way, ...] = ("soft",)
    weights: tuple[NonNegativeFloat, ...] = (1.0,)
    ties: Literal["fallback", "confidence"] = "fallback"
    gate: Gate | None = None
    skip: bool = True

    @field_validator("votes", mode="before")
    @classmethod
    def _one_way_serves_all(cls, votes: Any) -> Any:
        return [votes] if isinstance(votes, str) else votes

    @field_validator("gate", mode="before")
    @classmethod
    def _a_switch_is_the_usual_gate(cls, gate: Any) -> Any:
        return ({} if gate else None) if isinstance(gate, bool) else gate

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.require_one_each("votes", "weights")
        if not any(self.weights):
            raise ValueError("expected a weight above 0.")
        return self


class Vote(Polling[VoteSettings]):
    settings_type = VoteSettings

    def __init__(self, task: Task, settings: VoteSettings, members: list[Classifier[Any]]) -> None:
        super().__init__(task, settings, members)
        self.ways, self.weights = self.for_each(settings.votes), self.for_each(settings.weights)
        self._shares = {name: [1.0] * len(target.labels) for name, target in self.task.targets.items()}
        self.gated_target = next((name for name in self.task.coarse_targets if self.task.targets[name].fallback), None)
        self.gate = settings.gate if self.gated_target else None
        if settings.gate and (self.ways != ["soft", "block"] or not all(isinstance(m, Judge) for m in members)):
            raise HustingsError('A gate needs two judges as its members, with votes = ["soft", "block"].')
        if any(
            isinstance(m, Judge) and m.settings.skip and w != "hard" for m, w in zip(members, self.ways, strict=True)
        ):
            raise HustingsError("Every sample counts in a soft or block vote, so its judges cannot have `skip`.")

    @property
    def run_wide(self) -> bool:
        return (self.gate is not None and self.gate.threshold is None) or super().run_wide

    def fit(self, train: pl.DataFrame, dev: pl.DataFrame | None, workspace: Workspace) -> None:
        super().fit(train, dev, workspace)
        # A hard vote is a member's decision, which has favoured rare labels already. A judge has learnt no prior.
        if self.needs_fitting and set(self.ways) == {"soft"}:
            self._shares = label_shares(self.task, train)

    def save(self, folder: Path) -> dict[str, Any]:
        return super().save(folder) | {"shares": self._shares}

    def load(self, folder: Path, state: dict[str, Any]) -> None:
        super().load(folder, state)
        self._shares = state["shares"]

    def stream(self, chunks: Iterable[pl.DataFrame]) -> Iterator[tuple[pl.DataFrame, Scores]]:
        if self.settings.gate and not self.gate:
            log.warning("The task has no `fallback` label for the gate to vote for, so this run is not gated.")
        polls: Iterable[Poll] = map(Poll, chunks)
        for position, member in enumerate(self.usable.values()):
            # A percentile or a share is of the whole run, so no row can be left out of it.
            skips = self.settings.skip and position > 0 and member.makes_calls
            skips = skips and not (self.run_wide if self.gate else member.run_wide)
            polls = consult(member, polls, self._still_open if skips else None)
        if self.gate is None or self.gate.threshold is not None:
            fixed = self.gate.threshold if self.gate else None
            yield from ((poll.chunk, self.combine(poll.scores, fixed)) for poll in polls)
            return
        with spooled(polls) as again:
            lengths = np.concatenate([[], *(reply_lengths(poll.scores[1]) for poll in again())])
            threshold, count = self.gate.threshold_of(lengths), np.isfinite(lengths).sum()
            if threshold is not None:
                log.info(f"The gate's threshold, from {count:,} rows, is {threshold:.1f} characters.")
            elif count:
                log.warning(
                    f"A percentile needs {self.gate.min_rows} rows, and this run has {count}, so it is not gated. "
                    "For a fixed threshold, use --set gate.threshold=CHARACTERS."
                )
            yield from ((poll.chunk, self.combine(poll.scores, threshold)) for poll in again())

    def combine(self, members: Sequence[Scores], threshold: float | None = None) -> Scores:
        """The result of the usable members' scores. The gate, if there is one, fires above `threshold`."""
        ballots = self._ballots(members)
        scores = self._tally(ballots)
        if self.gate and self.gated_target:
            (voter, block), name = members, self.gated_target
            gated = fires(voter, block, threshold)
            ungated = self.task.targets[name].spell(scores.decisions[name])
            scores = self._tally([ballots[0], ballots[1].overridden(self.task, name, gated)])
            scores.signals.update(
                {f"ungated_{slug(name)}": ungated, "gated": pl.Series(gated).cast(pl.Int64)},
                consistency=voter.signals[CONSISTENCY],
                reply_length=block.signals[LENGTH],
            )
            if threshold is None:
                scores = scores.noting(TOO_SMALL * known for known in ungated.is_not_null())
        for member in members:
            scores = scores.noting(member.notes)
        return scores

    def _ballots(self, members: Sequence[Scores]) -> list[Ballot]:
        return [
            Ballot.of(self.task, scores, self.ways[index], self.weights[index])
            for index, scores in zip(self.usable, members, strict=False)
        ]

    def _tally(self, ballots: Sequence[Ballot]) -> Scores:
        votes = total(self.task, ballots)
        support = by_confidence(votes, ballots) if self.settings.ties == "confidence" else votes
        shares = vote_shares(self.task, votes)
        return Scores(shares, self._decide(support), [""] * len(next(iter(shares.values()))))

    def _decide(self, votes: Votes) -> dict[str, Codes]:
        return decided(self.task, votes, self._shares, self.settings).decisions

    def _still_open(self, poll: Poll) -> Flags:
        later = list(self.usable)[len(poll.scores) :]
        ballots = self._ballots(poll.scores)
        if self.task.coarse_codes and any(ballot.way == "block" for ballot in ballots):
            return np.ones(len(poll.chunk), dtype=bool)  # Any later fine label would displace the block's.
        # Later votes also move the confidences, so under that rule a tie is never settled.
        slack = 10 * TIE_BREAK * sum(self.weights) * (self.settings.ties == "confidence")
        left = {
            name: slack + sum(self.weights[i] for i in later if not (target.within and self.ways[i] == "block"))
            for name, target in self.task.targets.items()
        }
        return ~settled(self._decide, total(self.task, ballots), left)
