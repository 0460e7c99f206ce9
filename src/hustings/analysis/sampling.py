"""Drawing an audit sample: how many rows from each stratum, which ones, and for which coders."""

import heapq

import numpy as np
from numpy.typing import NDArray

from hustings.core.scores import Codes, Floats

Keys = NDArray[np.uint64]
FEWEST_A_STRATUM = 2


def scrambled(keys: Keys, salt: int | Keys) -> Keys:
    """A random-looking number for each key (SplitMix64's step), the same in every version of every library."""
    with np.errstate(over="ignore"):
        mixed = keys + (np.asarray(salt, dtype=np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))


def shortfall(sizes: Codes, drawn: Codes) -> Codes:
    """The rows that each stratum lacks for its variance to be known."""
    return (np.minimum(sizes, FEWEST_A_STRATUM) - drawn).clip(0)


def allocate(sizes: Codes, drawn: Codes, count: int, *, proportional: bool) -> Codes:
    """Share `count` new rows among strata, so that with those `drawn` earlier they are equal or proportional."""
    totals = drawn + shortfall(sizes, drawn)

    def place(stratum: int) -> tuple[float, int]:
        return (totals[stratum] + 0.5) / (sizes[stratum] if proportional else 1), stratum

    queue = sorted(place(stratum) for stratum in np.flatnonzero(totals < sizes).tolist())
    for _ in range(count - int((totals - drawn).sum())):
        _, stratum = heapq.heappop(queue)
        totals[stratum] += 1
        if totals[stratum] < sizes[stratum]:
            heapq.heappush(queue, place(stratum))
    return totals - drawn


def draw(keys: Keys, strata: Codes, counts: Codes, *, earlier: Codes, seed: int) -> Codes:
    """The positions of `counts` random rows from each stratum, none of them `earlier`, in a random order."""
    free = np.delete(np.arange(len(keys)), earlier)
    lots = scrambled(keys[free], seed)
    order = np.lexsort((lots, strata[free]))
    stratum = strata[free[order]]
    chosen = order[np.arange(len(order)) - np.searchsorted(stratum, stratum) < counts[stratum]]
    # A stratum that is sampled heavily reaches higher lots, so their order would give the strata away.
    return free[chosen[np.argsort(scrambled(lots[chosen], 0))]]


def deal(count: int, coders: int, shared: int) -> list[Codes]:
    """Each coder's positions among rows that are in a random order. All coders get `shared` of them.

    Those are evenly spaced, so that a coder who stops early has still done some.
    """
    common = np.arange(shared) * count // max(shared, 1)
    rest = np.delete(np.arange(count), common)
    return [np.union1d(common, rest[coder::coders]) for coder in range(coders)]


def design_weights(strata: Codes, rows: Codes) -> Floats:
    """How many rows each of `rows` stands for: one over its chance of being among them."""
    return np.bincount(strata)[strata[rows]] / np.bincount(strata[rows])[strata[rows]]
