"""One target's shares: which audited rows correct each group, and when there is no figure."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hustings.analysis.census import Census, Clustering, Domain
from hustings.analysis.prevalence import Audit, Correction, Share
from hustings.core.scores import Codes
from hustings.core.task import Target

FEWEST_ALONE = 10
POOLED_BELOW = 30


@dataclass(frozen=True)
class Layout:
    """What is the same for every target."""

    group: Codes
    stratum: Codes
    pools: Sequence[tuple[int, ...]]
    """For each group, the groups whose error rates it may share, itself among them."""
    clusterings: Sequence[Clustering] = ()
    finite: bool = False


@dataclass(frozen=True)
class Figure:
    naive: float | None
    share: Share | None
    pooled: bool = False
    lacking: str | None = None
    """Why there is no share."""


def shown_labels(target: Target) -> list[int]:
    return [1] if target.binary else list(range(len(target.labels)))


class Shares:
    def __init__(self, layout: Layout, predicted: Codes, audit: Audit, *, exchanges: Codes | None = None) -> None:
        """With `exchanges`, each exchange counts once, divided among its rows."""
        labels = audit.votes.shape[1]
        self._layout, self._audit = layout, audit
        self._census = Census(
            labels,
            predicted % (labels + 1),
            layout.group,
            layout.stratum,
            np.unique(layout.stratum[audit.rows]),
            np.ones(len(predicted)) if exchanges is None else 1 / np.bincount(exchanges)[exchanges],
            layout.clusterings,
            layout.finite,
        )
        self._pools: dict[tuple[int, ...], Correction] = {}

    def _correction(self, groups: Sequence[int]) -> Correction:
        return Correction(self._census, self._audit, Domain(self._census, groups))

    def figures(self, group: int | None, labels: Sequence[int]) -> list[Figure]:
        """For one group, or with None for all rows together."""
        own = self._correction(range(len(self._layout.pools)) if group is None else [group])
        lacking, pool = _lacking(own), None
        if group is not None and own.audited < min(POOLED_BELOW, own.pool.count / 2):
            pool = self._pool(self._layout.pools[group])
        figures = []
        for label in labels:
            naive = own.pool.naive(label)
            if pool and naive is not None and (share := pool.pooled_share(label, own.pool)):
                figures.append(Figure(naive, share, pooled=True))
            else:
                figures.append(Figure(naive, None if lacking else own.share(label), lacking=lacking))
        return figures

    def _pool(self, groups: tuple[int, ...]) -> Correction | None:
        if len(groups) == 1:
            return None
        if groups not in self._pools:
            self._pools[groups] = self._correction(groups)
        pool = self._pools[groups]
        return pool if pool.audited >= POOLED_BELOW and not _lacking(pool) else None


def _lacking(correction: Correction) -> str | None:
    domain = correction.pool
    if not correction.complete:
        return "the rows coded with some coarse label all lack this finer one"
    if not correction.audited or correction.audited < min(FEWEST_ALONE, domain.count / 2):
        return f"fewer than {FEWEST_ALONE} of its rows are coded"
    if domain.unaudited.sum() > domain.mass.sum() / 2:
        return "most of its rows are in strata with no coded row"
    return None
