"""`estimate`: each label's share, corrected for the model's errors with an audit."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hustings.analysis.agreement import fleiss_kappa, krippendorff_alpha
from hustings.analysis.comparisons import Comparisons
from hustings.analysis.prevalence import Interval
from hustings.analysis.shares import Figure, Layout, Shares, shown_labels
from hustings.api.audits import Coding, read_coding, read_sheets, strata_of
from hustings.api.caveats import Record, caveats
from hustings.api.command import command
from hustings.api.population import EXCHANGE, Population, read_population, units_of
from hustings.api.predictions import Predictions, groupings, open_predictions
from hustings.core.errors import HustingsError
from hustings.core.names import slug
from hustings.recipes.recipe import TaskSource
from hustings.tables.reading import Data
from hustings.tables.source import ReadOptions


class Estimates(list[Record]):
    """The records that `estimate --json` prints, so `pandas.DataFrame(estimates)` is a table of them.

    Every record has `target`, `label`, `group`, `naive`, `estimate`, `low` and `high`. Shares run from 0 to 1, and
    `low` to `high` is a 95% interval. `group` is None for all rows together; otherwise it is the group's value of
    each of `by`, joined by " / ". A 0/1 target has records for the label "1" only. Where the audit supports no
    figure, `estimate`, `low` and `high` are None. Other keys are there only where they apply:

    - `versus`: the record is a difference, `group` minus this group.
    - `note`: what this figure assumes, or why there is none.
    - `cluster`: the unit that the interval treats as independent, where it is not the row.
    - `by_exchange`: `naive`, `estimate`, `low` and `high` with each exchange counting once.
    - `coders`: for each coder, `estimate`, `low` and `high` from that coder's codes alone.
    - `agreement`: the target's `alpha` (Krippendorff), `kappa` (Fleiss), and the `rows` that several coders coded.
    - `more_rows`: the further audit rows that `width` needs; None if no audit of these rows would reach it.
    """

    def __init__(self, records: Iterable[Record], notes: list[str]) -> None:
        super().__init__(records)
        self.notes = notes
        """Sentences to print with the figures: the audit's size, and what the intervals generalise to."""


@command
def estimate(
    predictions: Data,
    audit: Data,
    *,
    by: str | Sequence[str] = (),
    versus: str | None = None,
    pool: str | None = None,
    cluster: str | None = None,
    finite: bool = False,
    width: float | None = None,
    task: TaskSource | None = None,
    columns: Mapping[str, str] | None = None,
    **reading: Any,
) -> Estimates:
    """Correct the shares in `predictions` with the coded sheets in `audit`. `Estimates` describes the result.

    `by` splits the rows into groups; with `versus`, each is compared with that one alone. A group with too few coded
    rows borrows error rates across dates, or across the one of `by` that `pool` names. `cluster` names the column
    whose rows are not independent. With `finite`, the intervals are for these very rows and no others. `width`, as in
    0.1, asks how many more audit rows would narrow each interval to that. `columns` and `reading` are as for `predict`.
    """
    if width is not None and not 0 < width < 1:
        raise HustingsError(f"Expected a width between 0 and 1, as in 0.1 for ±5 points, but found {width:g}.")
    by = groupings(by)
    opened = open_predictions(predictions, ReadOptions(columns or {}, **reading), task=task, coded=audit)
    estimator = Estimator(opened, audit, groups=by, cluster=cluster, finite=finite)
    return estimator.estimates(by, versus=versus, pool=pool, width=width)


class Estimator:
    """Predictions and their audit, read once, which can then be split by any of `groups`."""

    def __init__(
        self, predictions: Predictions, audit: Data, *, groups: Sequence[str], cluster: str | None, finite: bool
    ) -> None:
        if finite and cluster:
            raise HustingsError(
                "--cluster says what the intervals generalise to, and --finite that they do not. Give one."
            )
        sheets = read_sheets(audit, encoding=predictions.options.encoding)
        strata = strata_of(sheets)
        named = [cluster] if cluster and slug(cluster) not in units_of(predictions.task) else []
        self._population = read_population(predictions, [*groups, *named, *strata])
        self._coding = read_coding(sheets, predictions.task, self._population)
        self._stratum = self._population.groups(strata)[0]
        self._clusterings = [] if finite else self._population.clusterings(cluster)
        self._finite = finite

    def estimates(
        self, by: Sequence[str], *, versus: str | None = None, pool: str | None = None, width: float | None = None
    ) -> Estimates:
        population, coding = self._population, self._coding
        group, values = population.groups(by)
        comparisons = Comparisons.of(by, values, pool=pool, versus=versus)
        layout = Layout(group, self._stratum, comparisons.pools, self._clusterings, self._finite)
        tabulation = _Tabulation(population, coding, comparisons, layout, width)
        coded = [name for name in population.predicted if name in coding.codes]
        records = [record for name in coded for record in tabulation.records(name)]
        if not records:
            raise HustingsError("No predicted target is fully coded. Code every label, 0 as well as 1, in its column.")
        return Estimates(records, caveats(records, population, coding, comparisons, finite=self._finite))


@dataclass(frozen=True)
class _Tabulation:
    population: Population
    coding: Coding
    comparisons: Comparisons
    layout: Layout
    width: float | None

    def records(self, name: str) -> Iterator[Record]:
        target = self.coding.task.targets[name]
        figures = self._figures(name, self.coding)
        exchanges = self.population.units.get(EXCHANGE)
        split = exchanges is not None and 1 < exchanges.max() + 1 < len(exchanges)
        by_exchange = self._figures(name, self.coding, by_exchange=True) if split else None
        agreement = self._agreement(name)
        coders = self.coding.coders.unique().sort().to_list()
        several = len(coders) > 1 and (self.coding.named or agreement is not None)
        by_coder = {coder: self._figures(name, self.coding.of(coder)) for coder in coders if several}

        def opening(label: int, group: int | None) -> Record:
            return {"target": name, "label": target.labels[label], "group": self.comparisons.name(group)}

        for (group, label), figure in figures.items():
            extras = {
                "note": self._note(figure),
                "cluster": figure.share and figure.share.cluster,
                "by_exchange": by_exchange and _numbers(by_exchange[group, label]),
                "coders": {coder: _bounds(own[group, label].share) for coder, own in by_coder.items()},
                "agreement": agreement if group is None else None,
            }
            record = opening(label, group) | _numbers(figure) | {key: value for key, value in extras.items() if value}
            if self.width and figure.share:
                record["more_rows"] = figure.share.more_rows(self.width)
            yield record
        for group, other in self.comparisons.pairs:
            for label in shown_labels(target):
                first, second = figures[group, label], figures[other, label]
                if first.share and second.share:
                    record = (
                        opening(label, group) | {"versus": self.comparisons.name(other)} | _difference(first, second)
                    )
                    if note := self._note(first) or self._note(second):
                        record["note"] = note
                    if by_exchange:
                        record["by_exchange"] = _difference(by_exchange[group, label], by_exchange[other, label])
                    yield record

    def _figures(self, name: str, coding: Coding, *, by_exchange: bool = False) -> dict[tuple[int | None, int], Figure]:
        exchanges = self.population.units[EXCHANGE] if by_exchange else None
        audit = coding.audit(name, self.layout.stratum)
        shares = Shares(self.layout, self.population.predicted[name], audit, exchanges=exchanges)
        labels = shown_labels(coding.task.targets[name])
        return {
            (group, label): figure
            for group in [None, *self.comparisons.numbers]
            for label, figure in zip(labels, shares.figures(group, labels), strict=True)
        }

    def _agreement(self, name: str) -> Record | None:
        counts = self.coding.counts(name)[1]
        shared = int(np.count_nonzero(counts.sum(axis=1) > 1))
        return {"alpha": krippendorff_alpha(counts), "kappa": fleiss_kappa(counts), "rows": shared} if shared else None

    def _note(self, figure: Figure) -> str | None:
        if figure.pooled:
            return f"error rates pooled over {self.comparisons.pooled_over}"
        return figure.lacking and f"no figure: {figure.lacking}"


def _bounds(interval: Interval | None) -> Record:
    numbers = (interval.value, interval.low, interval.high) if interval else (None, None, None)
    return dict(zip(("estimate", "low", "high"), numbers, strict=True))


def _numbers(figure: Figure) -> Record:
    return {"naive": figure.naive} | _bounds(figure.share)


def _difference(first: Figure, second: Figure) -> Record:
    naive = None if first.naive is None or second.naive is None else first.naive - second.naive
    return {"naive": naive} | _bounds(first.share.minus(second.share) if first.share and second.share else None)
