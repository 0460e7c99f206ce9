"""Each judge by itself, and against the others."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from hustings.api.analyses.study import NOT_STORED, Study, asked, share, who
from hustings.classifiers.ensembles.ballots import plurality
from hustings.classifiers.ensembles.debate import Debate
from hustings.classifiers.judge.classifier import Judge
from hustings.classifiers.judge.labels import leanings
from hustings.classifiers.judge.samples import CONSISTENCY, LENGTH, Sample
from hustings.core.errors import HustingsError
from hustings.core.names import slug
from hustings.core.scores import Codes, Floats, Scores
from hustings.core.task import UNKNOWN, prediction_column
from hustings.llm.replies import Outcome


def cohens_d(first: Floats, second: Floats) -> float | None:
    """The difference of two means, in pooled standard deviations."""
    first, second = first[~np.isnan(first)], second[~np.isnan(second)]
    if not (len(first) and len(second)):
        return None
    squares = first.var() * len(first) + second.var() * len(second)
    if squares < 1e-12:
        return None
    return float((first.mean() - second.mean()) / np.sqrt(squares / (len(first) + len(second) - 2)))


def judges(study: Study) -> pl.DataFrame:
    """Each judge alone, on the rows that it was asked about."""
    table = []
    for judge, samples in zip(study.judges, study.samples, strict=True):
        scores, rows = judge.scores_from(samples), asked(samples)
        answered = scores.decisions[study.target] != UNKNOWN
        table.append(
            who(judge)
            | study.measures(_majority(study, judge, scores), rows)
            | {
                "unanimity": share(scores.signals[CONSISTENCY].to_numpy() == 1, answered),
                "reply_length": scores.signals[LENGTH].mean(),
                "abstaining_samples": sum(
                    s.codes is None for row, on in zip(samples, rows, strict=True) if on for s in row
                ),
            }
        )
    return pl.DataFrame(table)


def roles(study: Study) -> pl.DataFrame:
    """Cohen's d of each judge's length and consistency, between the fallback label's rows and others."""
    target = study.predictions.task.targets[study.target]
    if target.fallback is None:
        raise HustingsError(f"This analysis needs a `fallback` label for {study.target!r}. Add it to the task.")
    gold = {label: study.right(np.full(len(study.has_gold), code)) for code, label in enumerate(target.labels)}
    own = gold.pop(target.fallback)
    table = []
    for judge, scores in zip(study.judges, study.scores(), strict=True):
        length, consistency = (scores.signals[name].to_numpy() for name in (LENGTH, CONSISTENCY))
        for against, rows in {"all others": study.has_gold & ~own, **gold}.items():
            table.append(
                who(judge)
                | {"against": against, "d_length": cohens_d(length[own], length[rows])}
                | {"d_consistency": cohens_d(consistency[own], consistency[rows])}
                | {"unanimity": share(consistency == 1, ~np.isnan(consistency))}
            )
    return pl.DataFrame(table)


def lone(study: Study) -> pl.DataFrame:
    """Where one judge alone is right, how often the result is right too."""
    right, final = np.array([study.right(codes) for codes in _majorities(study)]), study.predicted(study.target)
    return pl.DataFrame(
        who(judge)
        | {"alone_right": int(rows.sum()), "prevailed": int((rows & study.right(final)).sum())}
        | {"share": share(study.right(final), rows)}
        for judge, rows in zip(study.judges, right & (right.sum(axis=0) == 1), strict=True)
    )


def agreement(study: Study) -> pl.DataFrame:
    """Accuracy by whether the judges agree, and whether the first one's samples are unanimous."""
    labels, final = np.array(_majorities(study)), study.predicted(study.target)
    agree, unanimous = (labels == labels[0]).all(axis=0), study.scores()[0].signals[CONSISTENCY].to_numpy() == 1
    answered = (labels != UNKNOWN).all(axis=0)
    groups = {"agree": answered & agree, "disagree": answered & ~agree, "one abstains": ~answered}
    parts = {"any": np.ones_like(answered), "unanimous": unanimous, "split": ~unanimous}
    return pl.DataFrame(
        {"judges": group, "first_judge": part, **study.measures(final, rows & within)}
        for group, rows in groups.items()
        for part, within in parts.items()
        if (rows & within & study.has_gold).any()
    )


def steps(study: Study) -> pl.DataFrame:
    """The accuracy of samples whose steps all point to their final label, and of the others."""
    gold, labels = study.gold(study.target), study.predictions.task.targets[study.target].labels
    seen, right = Counter[tuple[Any, ...]](), Counter[tuple[Any, ...]]()
    for judge, row, _, _, sample in _stored_samples(study):
        pointed = leanings(sample.reply.text, judge.prompt) if sample.reply else []
        if sample.codes and pointed and study.has_gold[row]:
            kind = "consistent" if set(pointed) == {sample.codes[judge.prompt.asked[0]]} else "inconsistent"
            for label in ("all", *(labels[code] for code in set(gold[row]) - {UNKNOWN})):
                key = (*who(judge).values(), label, kind)
                seen[key] += 1
                right[key] += int(sample.codes[study.target] in gold[row])
    if not seen:
        raise HustingsError('No stored reply has steps with leanings. They come from reasoning = "written".')
    table = [(*key, seen[key], right[key] / seen[key]) for key in sorted(seen)]
    return pl.DataFrame(table, schema=["judge", "model", "gold", "steps", "samples", "accuracy"], orient="row")


def debate(study: Study) -> pl.DataFrame:
    """The first round against the last, for the result and for each agent."""
    debater, name = study.classifier, study.target
    if not isinstance(debater, Debate):
        raise HustingsError(f"This analysis needs a debate, but the run was of a {debater.settings.kind!r}.")
    study.scores()  # Raises if replies are missing.
    debates = debater.debates(study.rows)
    scores = debater.scores_from(debates)
    opening = debater.task.targets[name].codes(scores.signals[f"first_{slug(name)}"])
    ends = {"result": (opening, scores.decisions[name])}
    for index, judge in enumerate(debater.agents):
        first, last = (np.array([one.positions[end][name][index] for one in debates]) for end in (0, -1))
        ends[f"agent {index + 1} {who(judge)['model']}"] = (first, last)
    debated = (scores.signals["rounds"].to_numpy() > 0) & (opening != UNKNOWN) & study.has_gold
    return pl.DataFrame(
        {"of": of, "debated": int(debated.sum()), **study.changes(first, last)}
        | {"stayed_right": share(study.right(last), debated & study.right(first))}
        | {"first_macro_f1": study.measures(first)["macro_f1"], "last_macro_f1": study.measures(last)["macro_f1"]}
        for of, (first, last) in ends.items()
    )


def reasoning(study: Study) -> Iterator[pl.DataFrame]:
    """Every stored reply: its row, its labels, its visible text and its hidden reasoning."""
    targets = study.classifier.task.targets
    schema = dict.fromkeys(["row", "round", "sample"], pl.Int64) | dict.fromkeys(
        ["judge", "model", *map(prediction_column, targets), "fault", "reply", "hidden_reasoning"], pl.String
    )
    part: list[list[Any]] = []
    for judge, row, turn, number, sample in _stored_samples(study):
        codes, reply = sample.codes or {}, sample.reply
        labels = [None if codes.get(n, UNKNOWN) == UNKNOWN else t.labels[codes[n]] for n, t in targets.items()]
        texts = [reply and reply.text, reply and reply.reasoning]
        part.append([row + 1, turn, number + 1, judge.name, reply and reply.model, *labels, sample.fault, *texts])
        if len(part) == 1024:
            yield pl.DataFrame(part, schema=schema, orient="row")
            part = []
    yield pl.DataFrame(part, schema=schema, orient="row")


def _stored_samples(study: Study) -> Iterator[tuple[Judge, int, int, int, Sample]]:
    """Each with its judge, row, round and number."""
    found = False
    for rows in study.slices():
        for row, rounds in zip(rows["_row"], _rounds(study, rows), strict=True):
            for turn, by_judge in enumerate(rounds):
                for judge, samples in by_judge.items():
                    stored = [(n, sample) for n, sample in enumerate(samples) if sample.outcome != Outcome.UNSENT]
                    found |= bool(stored)
                    yield from ((judge, row, turn, number, sample) for number, sample in stored)
    if not found:
        raise HustingsError(f"The reply store has no reply to any of these rows. {NOT_STORED}")


def _rounds(study: Study, rows: pl.DataFrame) -> Iterator[list[dict[Judge, list[Sample]]]]:
    """For each row, the samples by round and judge."""
    if isinstance(debater := study.classifier, Debate):
        for one in debater.debates(rows, keep_replies=True):
            yield list(map(debater.by_judge, one.samples))
    else:
        for samples in zip(*(judge.samples(rows, keep_replies=True) for judge in study.judges), strict=True):
            yield [dict(zip(study.judges, samples, strict=True))]


def _majority(study: Study, judge: Judge, scores: Scores) -> Codes:
    """As a block would vote: on the fine labels, then mapped."""
    return plurality(judge.task, {name: np.nan_to_num(p) for name, p in scores.probabilities.items()})[study.target]


def _majorities(study: Study) -> list[Codes]:
    return [_majority(study, judge, scores) for judge, scores in zip(study.judges, study.scores(), strict=True)]
