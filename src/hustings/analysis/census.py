"""All the predicted rows, tallied by group and cluster, so that a share need not go back to each row."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from hustings.analysis.intervals import Influence, cluster_critical
from hustings.core.scores import Codes, Floats


@dataclass(frozen=True)
class Clustering:
    name: str
    ids: Codes
    """A number for each row."""
    fewest: int
    """A group with fewer clusters than this falls back on the next clustering."""


@dataclass(frozen=True)
class Census:
    """An entry for each row, for one target."""

    labels: int
    predicted: Codes
    """Label codes; `labels` itself is an abstention."""
    group: Codes
    stratum: Codes
    audited_strata: Codes
    size: Floats
    """How much a row counts for."""
    clusterings: Sequence[Clustering] = ()
    """The coarsest first."""
    finite: bool = False
    """The share wanted is that of these very rows, and not of others like them."""

    @cached_property
    def strata(self) -> int:
        return int(self.stratum.max()) + 1

    @cached_property
    def tallies(self) -> Floats:
        """By group and predicted label: rows, their size, its square, and their size in strata with no audit."""
        cells, width = self.group.astype(np.int64) * (self.labels + 1) + self.predicted, self.labels + 1
        unaudited = ~np.isin(self.stratum, self.audited_strata)
        length = (int(self.group.max()) + 1) * width
        sums = [np.bincount(cells, values, length) for values in (None, self.size, self.size**2, self.size * unaudited)]
        return np.reshape(sums, (4, -1, width)).astype(float)

    @cached_property
    def members(self) -> list[Codes]:
        """The rows of each group."""
        return np.split(np.argsort(self.group, kind="stable"), np.cumsum(np.bincount(self.group))[:-1])


@dataclass(frozen=True)
class Clusters:
    """The clusters of one domain."""

    name: str
    ids: Codes
    shares: Floats
    """Of the domain's rows."""

    @cached_property
    def critical(self) -> float:
        return cluster_critical(self.shares)


class Domain:
    """One or more whole groups."""

    def __init__(self, census: Census, groups: Sequence[int]) -> None:
        self._census = census
        self.groups = np.array(sorted(groups))
        counts, mass, self._squares, unaudited = census.tallies[:, self.groups]
        self.count = int(counts.sum())
        self.mass, self.unaudited = mass.sum(axis=0), unaudited.sum(axis=0)
        """For each predicted label, and last for abstentions."""
        self.effective_count = float(self.mass.sum() ** 2 / self._squares.sum())
        self._numbered: dict[str, tuple[Codes, Codes]] = {}
        self._masses: dict[str, csr_array] = {}

    def naive(self, label: int) -> float | None:
        """The label's share of the rows that the model labelled."""
        labelled = self.mass[:-1].sum()
        return float(self.mass[label] / labelled) if labelled else None

    @cached_property
    def _rows(self) -> Codes:
        return np.sort(np.concatenate([self._census.members[group] for group in self.groups]))

    def _mass_by_cluster(self, name: str) -> csr_array:
        """A row for each cluster, and a column for each pair of a group and a predicted label."""
        if name not in self._masses:
            census, rows, (ids, position) = self._census, self._rows, self._number(name)
            cells = np.searchsorted(self.groups, census.group[rows]) * len(self.mass) + census.predicted[rows]
            shape = len(ids), len(self.groups) * len(self.mass)
            self._masses[name] = csr_array((census.size[rows], (position, cells)), shape=shape)
        return self._masses[name]

    def _number(self, name: str) -> tuple[Codes, Codes]:
        """The clusters that are here, and each row's position among them."""
        if name not in self._numbered:
            ids = next(one.ids for one in self._census.clusterings if one.name == name)
            self._numbered[name] = np.unique(ids[self._rows], return_inverse=True)
        return self._numbered[name]

    @cached_property
    def clusters(self) -> Clusters | None:
        """The coarsest clusters of which there are enough; None if rows are the independent units."""
        for clustering in self._census.clusterings:
            ids, position = self._number(clustering.name)
            if clustering.fewest <= len(ids) < self.count:
                shares = np.bincount(position, self._census.size[self._rows]) / self.mass.sum()
                return Clusters(clustering.name, ids, shares)
        return None

    def influence_by_row(self, slopes: Floats, audited: Codes, terms: Floats) -> Influence:
        """`slopes` is what a row adds, by group and predicted label. Like rows stand together as one unit."""
        alike = -1 - (self.groups[:, None] * len(self.mass) + np.arange(len(self.mass)))
        return Influence(np.append(alike, audited), np.append(slopes * np.sqrt(self._squares), terms))

    def influence_by_cluster(self, clusters: Clusters, slopes: Floats, audited: Codes, terms: Floats) -> Influence:
        ids, position = self._number(clusters.name)
        totals = self._mass_by_cluster(clusters.name) @ slopes.ravel()
        totals += np.bincount(position[np.searchsorted(self._rows, audited)], terms, len(ids))
        # A large cluster draws the estimate toward itself, which shrinks its residual.
        totals[np.searchsorted(ids, clusters.ids)] /= np.sqrt(1 - clusters.shares)
        return Influence(ids, totals)
