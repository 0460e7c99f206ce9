"""The groups of an estimate: their names, which may share error rates, and which are compared."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from math import comb
from typing import Self

from hustings.core.errors import HustingsError, listing, suggest
from hustings.core.names import slug
from hustings.tables.dates import BINS

MOST_GROUPS = 5000
MOST_PAIRS = 300


@dataclass(frozen=True)
class Comparisons:
    names: list[str]
    """Empty if the rows are not grouped."""
    pools: list[tuple[int, ...]]
    pooled_over: str
    pairs: list[tuple[int, int]]
    too_many_pairs: bool

    @classmethod
    def of(cls, by: Sequence[str], values: Sequence[tuple[str, ...]], *, pool: str | None, versus: str | None) -> Self:
        """`values` holds each group's value of each of `by`."""
        if len(values) > MOST_GROUPS:
            raise HustingsError(
                f"{listing(by)} makes {len(values):,} groups, over the limit of {MOST_GROUPS:,}. Group by something "
                "coarser, as in date:month."
            )
        if pool is not None and pool not in by:
            raise HustingsError(f"--pool must repeat one of --by ({listing(by)}), but is {pool!r}.")
        names = [" / ".join(group) for group in values] if by else []
        across = [index for index, spec in enumerate(by) if (spec == pool if pool else _is_date(spec))]
        pools = {group: family for family in _families(values, across) for group in family}
        families = [family for index in range(len(by)) for family in _families(values, [index])]
        too_many = versus is None and sum(comb(len(family), 2) for family in families) > MOST_PAIRS
        if versus is not None:
            pairs = _against(versus, names, values)
        else:
            pairs = [] if too_many else [pair for family in families for pair in combinations(family, 2)]
        over = " and ".join(by[index] for index in across)
        if within := " and ".join(spec for index, spec in enumerate(by) if index not in across):
            over += f" within each {within}"
        return cls(names, [pools[group] for group in range(len(values))], over, pairs, too_many)

    @property
    def numbers(self) -> range:
        return range(len(self.names))

    def name(self, group: int | None) -> str | None:
        return None if group is None else self.names[group]


def _is_date(spec: str) -> bool:
    return any(slug(word) in (*BINS, "date") for word in spec.split(":"))


def _families(values: Sequence[tuple[str, ...]], differing: Sequence[int]) -> list[tuple[int, ...]]:
    """Sets of groups that are alike but for these of `by`."""
    families = defaultdict(list)
    for group, own in enumerate(values):
        families[tuple(value for index, value in enumerate(own) if index not in differing)].append(group)
    return [tuple(family) for family in families.values()]


def _against(versus: str, names: Sequence[str], values: Sequence[tuple[str, ...]]) -> list[tuple[int, int]]:
    """Each group against the one named or, if `versus` is a value of one of `by`, against its like with that value."""
    if versus in names:
        return [(group, names.index(versus)) for group in range(len(names)) if names[group] != versus]
    for index in range(len(values[0])):
        if any(own[index] == versus for own in values):
            families = _families(values, [index])
            bases = [(family, base) for family in families for base in family if values[base][index] == versus]
            return [(group, base) for family, base in bases for group in family if group != base]
    raise HustingsError(f"--versus names no group: {versus!r}.{suggest(versus, names)} There are {listing(names)}.")
