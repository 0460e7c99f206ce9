"""How far the labels can be trusted: the models' measured accuracy, and the rows' notes."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import takewhile
from pathlib import PureWindowsPath
from typing import Any

import polars as pl

from hustings.core.names import slug
from hustings.core.task import Task
from hustings.report import wording
from hustings.report.findings import NOTE, Findings

MOST_HEADLINES = 3
MOST_NOTES = 8


@dataclass(frozen=True)
class Model:
    name: str
    digest: str
    measured: list[Mapping[str, Any]]

    @property
    def headlines(self) -> int:
        """How many scores lead the list with one metric. The rest are details."""
        alike = takewhile(lambda score: score["metric"] == self.measured[0]["metric"], self.measured)
        return min(len(list(alike)), MOST_HEADLINES)


def models(findings: Findings) -> list[Model]:
    """Each model that the run records name, once. A model folder is named without the path to it."""
    found = {}
    for model in filter(None, (record.get("model") for record in findings.records)):
        name, digest = PureWindowsPath(str(model.get("name"))).name, str(model.get("digest") or "")
        measured = [
            {**score, "target": scored(findings.task, str(score["target"])), "metric": _metric(score["metric"])}
            for score in model.get("measured") or ()
        ]
        found[name, digest] = Model(name, digest, list(measured))
    return list(found.values())


def scored(task: Task, name: str) -> str:
    """What a score is of, given a target's name or a subtask's, as in `2` or `Subtask 2 (evasion)`."""
    subtask = slug(name.partition(" (")[0]).removeprefix("subtask_")
    if name in task.targets or subtask not in task.subtasks:
        return f"Subtask {name}" if name.isdecimal() else wording.heading(name)
    return wording.subtask_name(task, subtask) or wording.heading(", ".join(task.subtasks[subtask]))


def notes(findings: Findings) -> list[tuple[str, int]]:
    """The commonest notes, and on how many rows each is."""
    whole = findings.rows[NOTE].drop_nulls().value_counts()
    each = whole.with_columns(pl.col(NOTE).str.split("; ")).explode(NOTE).group_by(NOTE).agg(pl.col("count").sum())
    ranked = each.sort("count", NOTE, descending=[True, False]).head(MOST_NOTES)
    return [(wording.shortened(note), count) for note, count in ranked.iter_rows()]


def _metric(name: str) -> str:
    return "macro-F1" if slug(name) == "macro_f1" else name
