"""The vote and the gate, recounted from stored replies under other settings."""

from collections.abc import Sequence
from itertools import permutations
from typing import Any

import numpy as np
import polars as pl

from hustings.api.analyses.study import Study, share, who
from hustings.classifiers.ensembles.gate import Gate, fires, reply_lengths
from hustings.classifiers.ensembles.vote import Vote, VoteSettings
from hustings.classifiers.judge.classifier import Judge
from hustings.core.errors import HustingsError
from hustings.core.scores import Codes, Scores


def samples(study: Study) -> pl.DataFrame:
    """The ungated result from each judge's first k samples."""
    most = max(judge.settings.samples for judge in study.judges)
    if strays := [k for k in study.values if k not in range(1, most + 1)]:
        raise HustingsError(f"Expected --value from 1 to the run's {most} samples, but found {strays[0]:g}.")
    alone = isinstance(study.classifier, Judge)

    def row(k: int) -> dict[str, Any]:
        scores = study.scores(samples=k)
        codes = scores[0].decisions[study.target] if alone else _labels(study, _vote(study, gate=None), scores)
        return {"samples": k, **study.measures(codes)}

    return pl.DataFrame([row(int(k)) for k in study.values or range(1, most + 1)])


def weight(study: Study) -> pl.DataFrame:
    """The ungated result for each weight of the last judge."""
    scores, others = study.scores(), _vote(study).weights[:-1]
    votes = {float(w): _vote(study, gate=None, weights=[*others, w]) for w in study.values or range(7)}
    return pl.DataFrame([{"weight": w, **study.measures(_labels(study, v, scores))} for w, v in votes.items()])


def percentile(study: Study) -> pl.DataFrame:
    """The gated result for each percentile of the reply lengths."""
    values = map(float, study.values or range(0, 100, 5))
    scores = study.scores()
    return pl.DataFrame([{"percentile": p, **_gated(study, scores, {"percentile": p})} for p in values])


def threshold(study: Study) -> pl.DataFrame:
    """The run's own quartile against fixed thresholds, such as another run's."""
    scores, own = study.scores(), _vote(study).gate or Gate()
    dynamic = _gated(study, scores, own.model_dump() | {"threshold": None})
    usual = [own.threshold] if own.threshold is not None else []
    usual += [factor * dynamic["threshold"] for factor in (0.5, 0.75, 1.5, 2)]
    fixed = [{"rule": "fixed", **_gated(study, scores, {"threshold": value})} for value in study.values or usual]
    return pl.DataFrame([{"rule": "dynamic", **dynamic}, *fixed])


def gate(study: Study) -> pl.DataFrame:
    """How often the gate fires, how often rightly, and its net effect."""
    return pl.DataFrame([_gated(study, study.scores(), _vote(study).gate or Gate())])


def pairs(study: Study) -> pl.DataFrame:
    """Each judge as the voter with each other as the block, without and with the gate."""
    if len(study.judges) < 2:
        raise HustingsError("A pairing needs a run with two or more judges, and this one has one.")
    own = study.classifier
    is_pair = isinstance(own, Vote) and own.ways == ["soft", "block"]
    paper = {"kind": "vote", "members": [{}, {}], "votes": ["soft", "block"], "weights": [5, 4]}
    settings = own.settings if is_pair else VoteSettings.parse(paper, where="")
    rows = []
    for (voter, first), (block, second) in permutations(zip(study.judges, study.scores(), strict=True), 2):
        vote = Vote(own.task, settings.model_copy(update={"gate": settings.gate or Gate()}), [voter, block])
        limit = vote.gate.threshold_of(reply_lengths(second)) if vote.gate else None
        gated = study.measures(_labels(study, vote, [first, second], limit))["macro_f1"]
        rows.append(
            {"voter": " ".join(who(voter).values()), "block": " ".join(who(block).values())}
            | study.measures(_labels(study, vote, [first, second]))
            | {"gated_macro_f1": None if limit is None else gated}
        )
    return pl.DataFrame(rows)


def _vote(study: Study, **changes: Any) -> Vote:
    own = study.classifier
    if not isinstance(own, Vote) or own.members != study.judges:
        raise HustingsError(f"This analysis needs a vote of judges, but the run was of a {own.settings.kind!r}.")
    return Vote(own.task, VoteSettings.parse(own.settings.model_dump() | changes, where="classifier"), own.members)


def _labels(study: Study, vote: Vote, scores: Sequence[Scores], limit: float | None = None) -> Codes:
    return vote.combine(scores, limit).decisions[study.target]


def _gated(study: Study, scores: Sequence[Scores], settings: Gate | dict[str, Any]) -> dict[str, Any]:
    vote = _vote(study, gate=settings)
    target = vote.task.targets[study.target]
    if vote.gate is None or target.fallback is None:
        raise HustingsError(
            f"The gate votes for a `fallback` label, and {study.target!r} has none. Add it to the task."
        )
    limit = vote.gate.threshold_of(reply_lengths(scores[1]))
    if limit is None:
        raise HustingsError(f"A percentile needs {vote.gate.min_rows} rows with replies. Analyze a larger run.")
    before, after = _labels(study, vote, scores), _labels(study, vote, scores, limit)
    fired = fires(scores[0], scores[1], limit) & study.has_gold
    is_fallback = study.right(np.full(len(fired), target.labels.index(target.fallback)))
    return {
        "threshold": limit,
        "fired": int(fired.sum()),
        "precision": share(is_fallback, fired),
        **study.changes(before, after),
        **study.measures(after),
        "ungated_macro_f1": study.measures(before)["macro_f1"],
    }
