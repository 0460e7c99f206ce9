"""Votes and thresholds, tried on held-out scores with no more training."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hustings.classifiers.ensembles.vote import Vote
from hustings.classifiers.kinds import build
from hustings.classifiers.readout import DecisionSettings, decided, label_shares
from hustings.core.scores import Scores
from hustings.core.task import Task
from hustings.search.setups import Setup
from hustings.search.splits import Split

VOTERS = 3
"""Soft votes are made from this many of the best candidates."""
NUDGE = 0.1


@dataclass(frozen=True)
class Entry:
    """A row of the table. One with a `note` is never chosen."""

    setup: Setup
    option: str
    runs: Sequence[Scores] = ()
    note: str | None = None
    members: tuple[Entry, ...] = ()


def soft_votes(task: Task, best: Sequence[Entry], weights: Sequence[float], splits: Sequence[Split]) -> list[Entry]:
    """Each pair at each weight, the most even first so that it wins a tie; then the plain mean of them all."""
    voters = best[:VOTERS] if weights else []
    even_first = sorted(weights, key=lambda weight: abs(weight - 0.5))
    votes = [
        soft_vote(task, pair, [weight, 1 - weight], splits)
        for pair in itertools.combinations(voters, 2)
        for weight in even_first
    ]
    return [*votes, soft_vote(task, voters, [1 / VOTERS] * VOTERS, splits)] if len(voters) == VOTERS else votes


def soft_vote(task: Task, members: Sequence[Entry], weights: Sequence[float], splits: Sequence[Split]) -> Entry:
    first = members[0].setup.settings
    settings = {
        name: first[name] for name in DecisionSettings.model_fields.keys() - {"kind", "targets"} if name in first
    }
    option = "weights=" + "/".join(f"{weight:.2f}" for weight in weights)
    entry, vote = _vote(task, members, option, weights=[round(weight, 6) for weight in weights], **settings)
    if not vote.needs_fitting:
        return entry
    # A fitted vote also weighs its decisions by how common each label was in its training rows.
    shares = [label_shares(vote.task, entry.setup.rows(split.train)) for split in splits]
    ends = np.cumsum([len(split.held) for split in splits])
    folds = np.split(np.arange(ends[-1]), ends[:-1])

    def as_fitted(run: Scores) -> Scores:
        parts = zip(map(run.take, folds), shares, strict=True)
        return Scores.concat([decided(vote.task, part.probabilities, own, vote.settings) for part, own in parts])

    return replace(entry, runs=list(map(as_fitted, entry.runs)))


def hard_vote(task: Task, members: Sequence[Entry], ties: str) -> Entry:
    return _vote(task, members, "majority", votes="hard", ties=ties)[0]


def _vote(task: Task, members: Sequence[Entry], option: str, **settings: Any) -> tuple[Entry, Vote]:
    name = " + ".join(member.setup.name for member in members)
    setup = Setup.ensemble(name, [member.setup for member in members], kind="vote", **settings)
    vote = build(task, setup.settings)
    assert isinstance(vote, Vote)
    runs = [vote.combine(same_seed) for same_seed in zip(*(member.runs for member in members), strict=True)]
    return Entry(setup, option, runs, members=tuple(members)), vote


def nudged(weights: Sequence[float], index: int, change: float) -> list[float]:
    """With one weight moved, and the others keeping their proportions and the sum of 1."""
    moved = min(max(weights[index] + change, 0), 1)
    return [moved if i == index else weight * (1 - moved) / (1 - weights[index]) for i, weight in enumerate(weights)]


def at_thresholds(task: Task, entry: Entry, thresholds: Sequence[float]) -> Iterator[Entry]:
    """Nothing, unless the entry decides 0/1 targets from probabilities. The nearest to a half comes first."""
    own = build(task, entry.setup.settings).task
    binary = all(own.targets[name].binary for name in own.coarse_targets)
    if not binary or not entry.setup.has_setting(task, "threshold") or entry.setup.settings.get("votes") == "hard":
        return
    coarse = own.only(own.coarse_targets)
    even = {name: [1.0, 1.0] for name in coarse.targets}
    for threshold in sorted(thresholds, key=lambda threshold: abs(threshold - 0.5)):
        if threshold != entry.setup.settings.get("threshold"):
            settings = DecisionSettings(kind="vote", threshold=threshold)
            runs = [
                decided(coarse, {name: run.probabilities[name] for name in even}, even, settings) for run in entry.runs
            ]
            yield Entry(entry.setup.changed({"threshold": threshold}), f"threshold={threshold:g}", runs)
