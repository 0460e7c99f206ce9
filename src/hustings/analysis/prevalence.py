"""A label's share, corrected for the model's errors with an audit: prediction-powered inference.

Among the rows to which the model gave each label, the audit shows how often each label is the true one. A share is
those rates, weighted by how many rows got each label. docs/estimates.md gives the method in full.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hustings.analysis.census import Census, Domain
from hustings.analysis.intervals import Influence, Rates, Z, joint_reach, stratified_variance
from hustings.core.scores import Codes, Floats

# Pooling divides by the model's hit rate less its false-alarm rate, so both must be known, and apart.
_FEWEST_OF_A_KIND = 5
_LEAST_SEPARATION = 0.3


@dataclass(frozen=True)
class Audit:
    """The audited rows, for one target."""

    rows: Codes
    """Positions in the population."""
    weights: Floats
    """How many rows each stands for."""
    votes: Floats
    """The share of a row's coders who chose each label. What is short of 1 chose "not a question"."""
    coarse: Codes
    """The coarse label that the coders gave, if this target is a fine one."""
    coded: NDArray[np.bool_]
    """False where a row has only its coarse label."""


@dataclass(frozen=True)
class Interval:
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Share(Interval):
    cluster: str | None
    influence: Influence
    audited: int
    rows: int
    """The audited rows behind the figure, and the rows from which they were drawn."""
    lasting: float
    """The part of the variance that would remain if every row were audited."""

    def minus(self, other: Share) -> Interval:
        together = self.influence.correlation(other.influence) if self.cluster == other.cluster else 0.0
        value = self.value - other.value
        down = joint_reach(self.value - self.low, other.high - other.value, together)
        up = joint_reach(self.high - self.value, other.value - other.low, together)
        return Interval(value, max(value - down, -1), min(value + up, 1))

    def more_rows(self, width: float) -> int | None:
        """The further audit rows that would narrow the interval to `width`; None if all of them would not."""
        now = (self.high - self.low) ** 2
        if width**2 >= now:
            return 0
        if width**2 <= now * self.lasting or self.audited == self.rows:
            return None
        left = (width**2 / now - self.lasting) / (1 - self.lasting)
        return math.ceil(1 / (left * (1 / self.audited - 1 / self.rows) + 1 / self.rows)) - self.audited


@dataclass(frozen=True)
class _Slopes:
    """How a share moves with its data. Each array has an entry for each of the model's labels."""

    value: float
    gain: Floats
    """With the true rate among the rows that have that label."""
    pool: Floats
    """With one more such row among those from which the audit was drawn."""
    own: Floats
    """With one more such row in the group, over and above that."""


class Correction:
    """What the audited rows of one domain say about the model's errors there."""

    def __init__(self, census: Census, audit: Audit, pool: Domain) -> None:
        self.census, self.pool = census, pool
        inside = np.isin(census.group[audit.rows], pool.groups)
        coarse, weights = audit.coarse[inside], audit.weights[inside]
        due, coded = np.bincount(coarse, weights), np.bincount(coarse, weights * audit.coded[inside])
        self.complete = bool((coded[due > 0] > 0).all())
        """False if some coarse label never got a fine one, so that the coded rows are no random sample."""
        kept = inside & audit.coded
        self._rows, self._votes = audit.rows[kept], audit.votes[kept]
        self._sampled = np.bincount(census.stratum[audit.rows], minlength=census.strata)
        # A coder who skips fine labels skips them where they are due, so the rest stand in within each coarse label.
        self._weights = audit.weights[kept] * due[audit.coarse[kept]] / coded[audit.coarse[kept]]
        self._predicted = census.predicted[self._rows]
        self._valid = self._votes.sum(axis=1)
        self.audited = int((self._valid > 0).sum())

        sized = self._weights * census.size[self._rows]
        self._within = sized / self._by_label(sized)[self._predicted]
        self._seen = self._by_label(self._within) > 0
        self._validity = np.where(self._seen, self._by_label(self._within * self._valid), 1)

    def _by_label(self, values: Floats) -> Floats:
        return np.bincount(self._predicted, values, self.census.labels + 1).astype(float)

    def _mix(self, domain: Domain) -> Floats:
        """The share of the domain's real questions to which the model gave each label, or none."""
        mass = domain.mass * self._validity
        return mass / mass.sum()

    @cached_property
    def _rates(self) -> Floats:
        """For each of the model's labels, the true labels' shares. With no audited row, it is taken at its word."""
        found = np.column_stack([self._by_label(self._within * votes) for votes in self._votes.T])
        rates = found / np.maximum(self._validity, 1e-12)[:, None]
        rates[~self._seen] = np.eye(*rates.shape)[~self._seen]
        if not self._seen[-1]:
            rates[-1] = np.average(rates[:-1], axis=0, weights=self._mix(self.pool)[:-1])
        return rates

    def share(self, label: int) -> Share:
        """The label's share of the domain that the audited rows come from."""
        rates = self._rates[:, label]
        value = float(self._mix(self.pool) @ rates)
        return self._interval(label, self.pool, _Slopes(value, np.ones_like(rates), rates - value, 0 * rates))

    def pooled_share(self, label: int, group: Domain) -> Share | None:
        """The label's share of a part of the domain, if the model's hit and false-alarm rates are the same there.

        This is Rogan and Gladen's correction. Carrying over how often a predicted label is right would flatten trends.
        """
        rates, mix = self._rates[:, label], self._mix(self.pool)
        whole, found, flagged = float(mix @ rates), self._votes[:, label].sum(), (self._predicted == label).sum()
        if min(found, self._valid.sum() - found, flagged, len(self._rows) - flagged) < _FEWEST_OF_A_KIND:
            return None
        hits, alarms = mix[label] * rates[label] / whole, mix[label] * (1 - rates[label]) / (1 - whole)
        if hits - alarms < _LEAST_SEPARATION:
            return None
        unbiased = ((np.arange(len(mix)) == label) - alarms) / (hits - alarms)
        raw = float(self._mix(group) @ unbiased)
        value = min(max(raw, 0), 1)
        present, absent = value / whole, (1 - value) / (1 - whole)
        gain = present * (1 - unbiased) + absent * unbiased
        return self._interval(label, group, _Slopes(value, gain, gain * rates - absent * unbiased, unbiased - raw))

    def _interval(self, label: int, group: Domain, slopes: _Slopes) -> Share:
        finite = self.census.finite and group is self.pool
        pulls, terms = self._audit_terms(label, slopes)
        unsampled = (1 - 1 / self._weights).clip(0)
        from_audit = stratified_variance(terms, self.census.stratum[self._rows], self._sampled, unsampled)
        by_row = self._row_slopes(group, slopes) * (not finite)
        influence = self.pool.influence_by_row(by_row, self._rows, terms * np.sqrt(unsampled) if finite else terms)
        variance = from_audit if finite else from_audit + influence.variance - float(terms**2 @ unsampled)

        # Rows of a like weight share a cell, so that an error not yet seen among the heaviest is allowed for.
        weight_class = np.rint(np.log2(self._within.max() / self._within)).astype(np.int64)
        cells = weight_class * len(slopes.gain) + self._predicted
        votes = self._votes[:, label] / np.maximum(self._valid, 1e-12)
        rates = Rates.of(cells, pulls * self._valid, votes, unsampled if finite else 1.0)
        if not finite:
            rates = rates.plus(*self._first_phase(label, group, slopes))
        # Averaged codes and strata can vary less than rates do. The evidence for that must outweigh one row.
        one_row = float(np.max(pulls**2)) + 1e-18
        rates = rates.scaled(min((variance + one_row) / (rates.variance + one_row), 1))

        critical = Z
        if clusters := group.clusters:
            influence = self.pool.influence_by_cluster(clusters, by_row, self._rows, terms)
            critical = max(Z, clusters.critical * math.sqrt((influence.variance + 1e-15) / (variance + 1e-15)))
        other = max(variance - rates.variance, 0)
        down, up = (rates.reach(direction, critical=critical, other_variance=other) for direction in (-1, 1))
        blind = np.where(self._seen, group.unaudited, group.mass) / group.mass.sum()
        value = min(max(slopes.value, 0), 1)
        return Share(
            value,
            max(value - math.hypot(down, blind @ self._rates[:, label]), 0),
            min(value + math.hypot(up, blind @ (1 - self._rates[:, label])), 1),
            cluster=clusters.name if clusters else None,
            influence=influence,
            audited=len(self._rows),
            rows=self.pool.count,
            lasting=1 - from_audit / variance * (Z / critical) ** 2 if variance > 1e-15 else 0.0,
        )

    def _audit_terms(self, label: int, slopes: _Slopes) -> tuple[Floats, Floats]:
        """How far each audited row's code can move the share, and how far its departure from the rate does."""
        rates, predicted = self._rates[:, label], self._predicted
        stands_for = self._within * self.pool.mass[predicted] / (self.pool.mass @ self._validity)
        surprise = self._votes[:, label] - rates[predicted] * self._valid
        if_invalid = (rates - self._mix(self.pool) @ rates)[predicted] * (self._valid - self._validity[predicted])
        # A row draws its own label's rate toward itself, which shrinks its residual.
        unshrunk = 1 / np.sqrt(np.maximum(1 - self._within, 0.25))
        gain = slopes.gain[predicted]
        return stands_for * gain, stands_for * (gain * surprise + if_invalid) * unshrunk

    def _row_slopes(self, group: Domain, slopes: _Slopes) -> Floats:
        """For each group of the pool and each of the model's labels, what one such row adds to the share."""
        own = np.isin(self.pool.groups, group.groups)[:, None] * slopes.own / (group.mass @ self._validity)
        return (own + slopes.pool / (self.pool.mass @ self._validity)) * self._validity

    def _first_phase(self, label: int, group: Domain, slopes: _Slopes) -> tuple[float, float, float]:
        """How often the model gives the label is itself a rate: its weight in the share, its value and its size."""
        mix = self._mix(group)
        moves = slopes.pool if group is self.pool else slopes.own
        # Their mean is zero, which gives the step between this label and the others.
        step = moves[label] / (1 - mix[label]) if mix[label] < 1 - 1e-9 else 0.0
        return float(step), float(mix[label]), group.effective_count
