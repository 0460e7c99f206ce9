"""A full evaluation: each target, groups and their mean, and the subtasks' official metrics, with intervals.

The rows have, for each target, a column of predicted codes and a column of gold codes for each annotator.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from hustings.analysis.blanks import only_ticks, with_implied_zeros
from hustings.analysis.bootstrap import resampled_sums
from hustings.analysis.metrics import confusion, f1, macro_f1, outcomes
from hustings.core.errors import HustingsError
from hustings.core.scores import Codes, Floats
from hustings.core.task import LANG, UNKNOWN, Task


def predicted_column(target: str) -> str:
    return f"_predicted {target}"


def gold_columns(task: Task, target: str) -> list[str]:
    return [f"_gold {index} {target}" for index in range(max(len(task.targets[target].annotators), 1))]


@dataclass(frozen=True)
class Patterns:
    """The distinct rows that have a gold label for any of some targets, and how often each occurs."""

    task: Task
    rows: pl.DataFrame
    counts: Codes

    @classmethod
    def of(cls, task: Task, rows: pl.DataFrame, targets: Sequence[str]) -> Self:
        gold = [column for name in targets for column in gold_columns(task, name)]
        columns = [*gold, *map(predicted_column, targets)]
        known = rows.filter(pl.any_horizontal(pl.col(column) != UNKNOWN for column in gold))
        distinct = known.group_by(columns).len().sort(columns)
        return cls(task, distinct, distinct["len"].to_numpy().astype(np.int64))

    def gold(self, target: str) -> Codes:
        return self.rows.select(gold_columns(self.task, target)).to_numpy()

    def predicted(self, target: str) -> Codes:
        return self.rows[predicted_column(target)].to_numpy()

    def outcomes(self, target: str) -> Floats:
        return outcomes(self.gold(target), self.predicted(target), len(self.task.targets[target].labels))

    def resampled(self, values: Floats, random: np.random.Generator) -> Floats:
        """The sum of `values`, which has an entry for each pattern: first as observed, then in each resample."""
        observed = np.tensordot(self.counts[None], values, axes=1)
        return np.concatenate([observed, resampled_sums(values, self.counts, random)])


def evaluate_rows(task: Task, rows: pl.DataFrame, targets: Sequence[str], *, by: Mapping[str, str]) -> dict[str, Any]:
    """`by` maps each grouping's name to its column. Rows of a multilingual task may have `lang`."""
    rows, random = _with_blanks_read(task, rows, targets), np.random.default_rng(0)
    overall = _targets(task, rows, targets, random)
    return {
        "task": task.name,
        "rows": len(rows),
        "targets": {name: report for name, (report, _) in overall.items()},
        "subtasks": {
            name: _subtask(task, rows, members, overall, random)
            for name, members in task.subtasks.items()
            if set(members) <= set(targets) and set(members) & set(overall)
        },
        "by": {name: _groups(task, rows, targets, column, random) for name, column in by.items()},
    }


def _with_blanks_read(task: Task, rows: pl.DataFrame, targets: Sequence[str]) -> pl.DataFrame:
    """A row with no gold label is left out, so blanks that mean no would hide the model's false alarms."""
    language = rows[LANG] if LANG in rows.columns else pl.zeros(len(rows), eager=True)
    languages = [(language == code).arg_true().to_numpy().astype(np.int64) for code in language.unique()]

    def gold(name: str) -> Codes:
        return rows.select(pl.max_horizontal(gold_columns(task, name))).to_series().to_numpy()

    for name in targets:
        target = task.targets[name]
        if not target.binary or target.annotators or not ((codes := gold(name)) != UNKNOWN).any():
            continue
        parent = gold(target.parent) if target.parent else None
        parent = parent if parent is not None and (parent != UNKNOWN).any() else None
        coded = np.concatenate([own for own in languages if (codes[own] != UNKNOWN).any()])
        if only_ticks(codes[coded], None if parent is None else parent[coded]):
            raise HustingsError(
                f"The gold labels of {name!r} are only 1s and blanks, and a blank is not coded. Write 0 for no, or "
                "remove the rows or the column that nobody coded."
            )
        if parent is not None:
            [column] = gold_columns(task, name)
            rows = rows.with_columns(pl.Series(column, with_implied_zeros(codes, parent, languages)))
    return rows


_Scored = dict[str, tuple[dict[str, Any], dict[str, Floats]]]
"""For each target, its report, and its metrics as observed and in each resample."""


def _targets(task: Task, rows: pl.DataFrame, targets: Sequence[str], random: np.random.Generator) -> _Scored:
    scored = {}
    for name in targets:
        patterns = Patterns.of(task, rows, [name])
        if len(patterns.counts):
            counts = patterns.resampled(patterns.outcomes(name), random)
            metrics = {"macro_f1": macro_f1(counts), "accuracy": counts[..., 0].sum(axis=1) / patterns.counts.sum()}
            scored[name] = (_report(patterns, name, counts, metrics), metrics)
    return scored


def _report(patterns: Patterns, name: str, counts: Floats, metrics: Mapping[str, Floats]) -> dict[str, Any]:
    labels = patterns.task.targets[name].labels
    gold, predicted = patterns.gold(name), patterns.predicted(name)
    # Among several annotators, a hit lies on the diagonal and a miss in the row of the first who gave a label.
    first = gold[np.arange(len(gold)), (gold != UNKNOWN).argmax(axis=1)]
    hit = (gold == predicted[:, None]).any(axis=1) & (predicted != UNKNOWN)
    matrix = confusion(np.where(hit, predicted, first), predicted, patterns.counts, len(labels))
    return {
        "rows": int(matrix.sum()),
        "abstentions": int(matrix[:, -1].sum()),
        **_with_intervals(metrics),
        "labels": {
            label: {
                "precision": hits / max(hits + false_alarms, 1),
                "recall": hits / max(hits + misses, 1),
                **_with_intervals({"f1": f1(counts[:, code])}),
                "support": int(hits + misses),
            }
            for code, (label, (hits, false_alarms, misses)) in enumerate(zip(labels, counts[0].tolist(), strict=True))
        },
        "confusion": {"labels": list(labels), "matrix": matrix[:, :-1].tolist(), "abstained": matrix[:, -1].tolist()},
    }


def _groups(
    task: Task, rows: pl.DataFrame, targets: Sequence[str], column: str, random: np.random.Generator
) -> dict[str, Any]:
    groups = {group: _targets(task, own, targets, random) for group, own in _split(rows, column)}
    mean = {}
    for name in targets:
        if each := [scored[name][1] for scored in groups.values() if name in scored]:
            means = {metric: np.mean([metrics[metric] for metrics in each], axis=0) for metric in each[0]}
            mean[name] = {"groups": len(each), **_with_intervals(means)}
    reports = {group: {name: report for name, (report, _) in scored.items()} for group, scored in groups.items()}
    return {"mean": mean, "groups": reports}


def _subtask(
    task: Task, rows: pl.DataFrame, members: Sequence[str], overall: _Scored, random: np.random.Generator
) -> dict[str, Any]:
    """One target's macro-F1, or the mean F1 of several targets' label 1; over languages, the plain mean."""
    if len(members) == 1 and LANG not in rows.columns:
        return {"targets": list(members), **_with_intervals({"macro_f1": overall[members[0]][1]["macro_f1"]})}
    scores = {}
    for language, own in _split(rows, LANG) if LANG in rows.columns else [("", rows)]:
        patterns = Patterns.of(task, own, members)
        if len(patterns.counts) and len(members) == 1:
            scores[language] = macro_f1(patterns.resampled(patterns.outcomes(members[0]), random))
        elif len(patterns.counts):
            labelled = [name for name in members if (patterns.gold(name) != UNKNOWN).any()]
            ones = np.stack([patterns.outcomes(name)[:, -1] for name in labelled], axis=1)
            scores[language] = f1(patterns.resampled(ones, random)).mean(axis=1)
    report = {"targets": list(members), **_with_intervals({"macro_f1": np.mean(list(scores.values()), axis=0)})}
    languages = {language: _with_intervals({"macro_f1": score}) for language, score in scores.items() if language}
    return report | ({"languages": languages} if languages else {})


def _split(rows: pl.DataFrame, column: str) -> list[tuple[str, pl.DataFrame]]:
    return sorted(((str(key), own) for (key,), own in rows.group_by(column)), key=lambda pair: pair[0])


def _with_intervals(metrics: Mapping[str, Floats]) -> dict[str, float]:
    """Each metric as observed, with the middle 95% of its resamples."""
    found: dict[str, float] = {}
    for name, values in metrics.items():
        low, high = np.percentile(values[1:], [2.5, 97.5]).tolist()
        found |= {name: float(values[0]), f"{name}_low": low, f"{name}_high": high}
    return found
