"""Uncorrected shares of each label: overall and by group."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from hustings.analysis.evaluation import predicted_column
from hustings.core.task import UNKNOWN
from hustings.report import wording
from hustings.report.findings import Findings, Grouping
from hustings.report.timeline import Timeline, timeline
from hustings.tables.groups import BLANK

MOST_GROUPS = 40
MOST_PERIODS = 200
MOST_COLUMNS = 16
_GROUP = "_group"


@dataclass(frozen=True)
class Label:
    name: str
    tone: str
    definition: str
    target: str
    codes: tuple[int, ...]
    within: str | None = None
    """The 0/1 target among whose 1s this is counted."""

    def counts(self) -> pl.Expr:
        predicted = pl.col(predicted_column(self.target))
        scope = pl.col(predicted_column(self.within)) == 1 if self.within else pl.lit(True)
        among = {"count": predicted.is_in(self.codes), "total": predicted != UNKNOWN, "abstained": predicted == UNKNOWN}
        return pl.struct((scope & rows).sum().alias(name) for name, rows in among.items())


@dataclass(frozen=True)
class Share:
    label: Label
    count: int
    total: int
    """The rows that have any label of this target, which leaves out abstentions."""
    abstained: int

    @property
    def value(self) -> float | None:
        return self.count / self.total if self.total else None


@dataclass(frozen=True)
class Family:
    """Finer labels that are shown together."""

    title: str
    shares: list[Share]


@dataclass(frozen=True)
class Line:
    """One group's row in a table."""

    name: str
    shares: list[Share]
    finer: list[Share]


@dataclass(frozen=True)
class Breakdown:
    name: str
    remark: str
    lines: list[Line]
    timeline: Timeline | None


@dataclass(frozen=True)
class Section:
    """A coarse target, and the targets under it."""

    target: str
    shares: list[Share]
    families: list[Family]
    breakdowns: list[Breakdown]


def section(findings: Findings, target: str) -> Section:
    shares = _overall(findings, _labels(findings, target))
    families = [Family(title, _overall(findings, labels)) for title, labels in _families(findings, target).items()]
    finer = [share.label for family in families for share in family.shares][:MOST_COLUMNS]
    breakdowns = [_breakdown(findings, grouping, _stackable(shares), finer) for grouping in findings.groupings]
    return Section(target, shares, families, breakdowns)


def _labels(findings: Findings, name: str) -> list[Label]:
    """Of a 0/1 target, only 1."""
    task, target = findings.task, findings.task.targets[name]
    within = target.parent if name in findings.flags else None
    return [
        Label(
            wording.label_name(task, name, code),
            wording.tone(task, name, code),
            target.definition if target.binary else target.definitions.get(label, ""),
            name,
            (code,),
            within,
        )
        for code, label in enumerate(target.labels)
        if code or not target.binary
    ]


def _families(findings: Findings, coarse: str) -> dict[str, list[Label]]:
    task = findings.task
    titles = {name: wording.subtask_name(task, subtask) for subtask, names in task.subtasks.items() for name in names}
    families: dict[str, list[Label]] = {}
    for name in (name for name in findings.targets if task.targets[name].parent == coarse):
        title = (titles.get(name) or "Finer labels") if name in findings.flags else wording.heading(name)
        families.setdefault(title, []).extend(_labels(findings, name))
    return families


def _stackable(shares: Sequence[Share]) -> list[Label]:
    """As many labels as colours can tell apart: past that, the commonest and one for the rest."""
    if len(shares) <= wording.TONES:
        return [share.label for share in shares]
    ranked = [share.label for share in sorted(shares, key=lambda share: -share.count)]
    kept, rest = ranked[: wording.TONES - 1], ranked[wording.TONES - 1 :]
    return [
        *(Label(one.name, f"tone-{index}", "", one.target, one.codes) for index, one in enumerate(kept)),
        Label("All other labels", "tone-rest", "", rest[0].target, tuple(one.codes[0] for one in rest)),
    ]


def _overall(findings: Findings, labels: Sequence[Label]) -> list[Share]:
    return _shares(labels, findings.rows.select(_counts(labels)).row(0, named=True))


def _breakdown(findings: Findings, grouping: Grouping, labels: list[Label], finer: list[Label]) -> Breakdown:
    period = wording.period(grouping.spec)
    sizes = findings.rows[grouping.column].alias(_GROUP).value_counts()
    if period:
        periods = sizes[_GROUP].sort()
        kept = [*periods.filter(periods != BLANK).tail(MOST_PERIODS), *periods.filter(periods == BLANK)]
    else:
        kept = sizes.sort("count", _GROUP, descending=[True, False])[_GROUP].head(MOST_GROUPS).to_list()
    group = pl.when(pl.col(grouping.column).is_in(kept)).then(grouping.column).alias(_GROUP)
    counts = findings.rows.lazy().group_by(group).agg(_counts([*labels, *finer])).collect()
    found = {row[_GROUP]: _shares([*labels, *finer], row) for row in counts.iter_rows(named=True)}
    names: dict[str | None, str] = {one: wording.group_name(grouping.spec, one) for one in kept}
    if None in found:
        names[None] = f"{len(sizes) - len(kept):,} {'earlier' if period else 'smaller'}, together"
    lines = [Line(name, found[one][: len(labels)], found[one][len(labels) :]) for one, name in names.items()]
    values = {one: [share.value for share in found[one][: len(labels)]] for one in kept}
    chart = timeline(period, values) if period else None
    return Breakdown(wording.grouping_name(grouping.spec), grouping.remark, lines, chart)


def _counts(labels: Sequence[Label]) -> list[pl.Expr]:
    return [label.counts().alias(str(index)) for index, label in enumerate(labels)]


def _shares(labels: Sequence[Label], counts: Mapping[str, Any]) -> list[Share]:
    return [Share(label, **counts[str(index)]) for index, label in enumerate(labels)]
