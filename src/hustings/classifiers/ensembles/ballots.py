"""A member's votes, by row and label, and their sum."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from hustings.classifiers.judge.samples import TURNOUT
from hustings.classifiers.settled import Flags
from hustings.core.scores import Codes, Floats, Scores, decide
from hustings.core.task import UNKNOWN, Task

Way = Literal["soft", "hard", "block"]
Votes = dict[str, Floats]
TIE_BREAK = 1e-7
"""Too little to outweigh a vote, and enough for `decide` to see."""


@dataclass(frozen=True)
class Ballot:
    way: Way
    weight: float
    shares: Votes
    """How the member divides its weight. A row of zeros abstains."""
    confidence: Votes

    @classmethod
    def of(cls, task: Task, scores: Scores, way: Way, weight: float) -> Self:
        probabilities = {name: np.nan_to_num(scores.probabilities[name]) for name in task.targets}
        if way == "soft":
            # A sample that abstains does not hand its vote to the others.
            turnout = scores.signals[TURNOUT].fill_null(0).to_numpy()[:, None] if TURNOUT in scores.signals else 1
            return cls(way, weight, {name: p * turnout for name, p in probabilities.items()}, probabilities)
        decisions = scores.decisions if way == "hard" else plurality(task, probabilities)
        return cls(way, weight, one_hot(task, decisions), probabilities)

    def overridden(self, task: Task, name: str, rows: Flags) -> Self:
        """With these rows' vote on the target `name` moved to its fallback label."""
        fallback = np.array(task.targets[name].labels) == task.targets[name].fallback
        shares = self.shares | {name: np.where(rows[:, None], fallback, self.shares[name])}
        return type(self)(self.way, self.weight, shares, self.confidence)


def one_hot(task: Task, decisions: Mapping[str, Codes]) -> Votes:
    return {
        name: (decisions[name][:, None] == np.arange(len(target.labels))).astype(float)
        for name, target in task.targets.items()
    }


def same_class(task: Task, name: str) -> Floats:
    """By pair of fine labels, 1 if they lie within one coarse label."""
    coarse = np.array(task.coarse_codes[name])
    return (coarse[:, None] == coarse).astype(float)


def plurality(task: Task, shares: Votes) -> dict[str, Codes]:
    """The commonest fine label, and its coarse one. A tie goes to the coarse label with more support."""
    support = dict(shares)
    for name, codes in task.coarse_codes.items():
        parent = str(task.targets[name].parent)
        inside = shares[name][:, :, None] * np.eye(shares[parent].shape[1])[codes]
        unclaimed = shares[parent] - inside.sum(axis=1)
        support[parent] = np.maximum(inside.max(axis=1), unclaimed) + TIE_BREAK * shares[parent]
    return decide(task, support)


def total(task: Task, ballots: Sequence[Ballot]) -> Votes:
    """A block votes on the coarse label. Its fine label counts only where no other member has one in that class."""
    votes = {}
    for name, target in task.targets.items():
        zero = np.zeros_like(ballots[0].shares[name])
        blocks = sum((ballot.weight * ballot.shares[name] for ballot in ballots if ballot.way == "block"), zero)
        others = sum((ballot.weight * ballot.shares[name] for ballot in ballots if ballot.way != "block"), zero)
        votes[name] = others + blocks * (others @ same_class(task, name) == 0 if target.within else 1)
    return votes


def by_confidence(votes: Votes, ballots: Sequence[Ballot]) -> Votes:
    """Nudged, so that a tie goes to the label whose voters gave it the highest mean probability."""
    nudged = {}
    for name, counts in votes.items():
        voted = np.stack([ballot.weight * ballot.shares[name] > 0 for ballot in ballots])
        confidence = (voted * np.stack([ballot.confidence[name] for ballot in ballots])).sum(axis=0)
        nudged[name] = counts * (1 + TIE_BREAK * confidence / np.maximum(voted.sum(axis=0), 1))
    return nudged


def vote_shares(task: Task, votes: Votes) -> Votes:
    """Votes as probabilities, in which no fine label exceeds its coarse one. NaN where there is no vote."""
    shares: Votes = {}
    for name, target in task.targets.items():
        counts = votes[name]
        cast = counts.sum(axis=1, keepdims=True)
        if target.parent and target.within:
            in_class = counts @ same_class(task, name)
            coarse = shares[target.parent][:, task.coarse_codes[name]]
            shares[name] = np.where(cast > 0, coarse * counts / np.where(in_class > 0, in_class, 1), np.nan)
            continue
        shares[name] = counts / np.where(cast > 0, cast, np.nan)
        if target.parent:
            one = np.minimum(shares[name][:, 1], shares[target.parent][:, 1])
            shares[name] = np.column_stack([1 - one, one])
    return shares


def has_label(task: Task, scores: Scores) -> Flags:
    return np.all([scores.decisions[name] != UNKNOWN for name in task.coarse_targets], axis=0)
