"""The shares that an audit corrects, laid out from the records of `estimate`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from hustings.report import wording
from hustings.report.findings import Audited, Findings
from hustings.report.shares import MOST_PERIODS

MOST_DIFFERENCES = 60


@dataclass(frozen=True)
class Figure:
    """A share, or a difference of two. The estimate and its interval are None where the audit supports none."""

    target: str
    label: str
    tone: str
    group: str
    versus: str
    record: Mapping[str, Any]


@dataclass(frozen=True)
class Comparison:
    name: str
    labels: dict[str, list[Figure]]
    """For each coarse label, its share in each group."""
    groups: int
    differences: list[Figure]
    all_differences: int
    notes: list[str]


@dataclass(frozen=True)
class Corrected:
    coarse: list[Figure]
    by_exchange: list[Figure]
    finer: list[Figure]
    comparisons: list[Comparison]
    notes: Sequence[str]


def corrected(findings: Findings) -> Corrected | None:
    if not findings.audited:
        return None
    first = findings.audited[0]
    overall = [_figure(findings, first, record) for record in first.records if record["group"] is None]
    coarse = [figure for figure in overall if figure.target in findings.coarse]
    return Corrected(
        coarse,
        [replace(figure, record=figure.record["by_exchange"]) for figure in coarse if "by_exchange" in figure.record],
        [figure for figure in overall if figure.target not in findings.coarse],
        [_comparison(findings, audited) for audited in findings.audited if audited.by],
        first.notes,
    )


def _comparison(findings: Findings, audited: Audited) -> Comparison:
    records = [one for one in audited.records if one["group"] is not None and one["target"] in findings.coarse]
    labels: dict[str, list[Figure]] = {}
    for figure in (_figure(findings, audited, record) for record in records if "versus" not in record):
        labels.setdefault(figure.label, []).append(figure)
    differences = [record for record in records if "versus" in record and record["estimate"] is not None]
    return Comparison(
        " and ".join(map(wording.grouping_name, audited.by)),
        {label: figures[:MOST_PERIODS] for label, figures in labels.items()},
        max(map(len, labels.values()), default=0),
        [_figure(findings, audited, record) for record in differences[:MOST_DIFFERENCES]],
        len(differences),
        [note for note in audited.notes if note not in findings.audited[0].notes],
    )


def _figure(findings: Findings, audited: Audited, record: Mapping[str, Any]) -> Figure:
    task, target = findings.task, record["target"]
    code = task.targets[target].labels.index(record["label"])
    spec = audited.by[0] if len(audited.by) == 1 else ""
    group, versus = (wording.group_name(spec, record.get(key) or "") for key in ("group", "versus"))
    return Figure(target, findings.label(target, code), wording.tone(task, target, code), group, versus, record)
