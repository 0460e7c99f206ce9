"""95% intervals for weighted sums of rates, and for differences between two of them."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri, stdtrit

from hustings.core.scores import Codes, Floats

Z = float(ndtri(0.975))
_LOG_TILTS = (math.log(1e-3), math.log(1e10))


@dataclass(frozen=True)
class Rates:
    """The sum of `weights * rates`, where each rate was seen in an independent sample of some effective size."""

    weights: Floats
    rates: Floats
    sizes: Floats

    @classmethod
    def of(cls, cells: Codes, weights: Floats, values: Floats, unsampled: Floats | float) -> Self:
        """A rate for each cell of weighted rows, with Kish's effective size. A cell that was seen whole has none."""
        total = np.bincount(cells, weights).astype(float)
        squares = np.bincount(cells, weights**2 * unsampled)
        kept = squares > 0
        rates = np.bincount(cells, weights * values)[kept] / total[kept]
        return cls(total[kept], rates.clip(0, 1), total[kept] ** 2 / squares[kept])

    @property
    def variance(self) -> float:
        return float(self.weights**2 @ (self.rates * (1 - self.rates) / self.sizes))

    def scaled(self, factor: float) -> Self:
        """With `factor` times the variance."""
        return type(self)(self.weights, self.rates, self.sizes / factor)

    def plus(self, weight: float, rate: float, size: float) -> Self:
        return type(self)(np.append(self.weights, weight), np.append(self.rates, rate), np.append(self.sizes, size))

    def reach(self, direction: int, *, critical: float = Z, other_variance: float = 0) -> float:
        """How far below (-1) or above (1) the sum its score interval ends. For one rate this is Wilson's interval.

        A score interval takes the variance at the value under test, not at the estimate, so a rate that was seen
        as 0 or 1 is still uncertain. The likeliest rates for each such value lie on a path with one parameter, the
        tilt, along which the squared test statistic is the tilt times the distance.
        """
        kept = np.abs(self.weights) > 1e-9
        weights, rates = direction * self.weights[kept], self.rates[kept]
        pull = weights / self.sizes[kept]

        def distance(tilt: float) -> float:
            return float(weights @ (_tilted(rates, tilt * pull) - rates)) + tilt * other_variance

        def excess(log_tilt: float) -> float:
            tilt = math.exp(log_tilt)
            return math.log1p(max(tilt * distance(tilt), 0)) - math.log1p(critical**2)

        if excess(_LOG_TILTS[1]) <= 0:
            return 0.0
        if excess(_LOG_TILTS[0]) >= 0:
            return math.inf
        return distance(math.exp(brentq(excess, *_LOG_TILTS, xtol=1e-7)))


def _tilted(rates: Floats, pull: Floats) -> Floats:
    """The root p, from 0 to 1, of p - rate = pull * p * (1 - p)."""
    return (pull - 1 + np.sqrt(np.maximum((pull - 1) ** 2 + 4 * pull * rates, 0))) / (2 * pull)


@dataclass(frozen=True)
class Influence:
    """What each independent unit adds to the error of an estimate."""

    units: Codes
    values: Floats

    @property
    def variance(self) -> float:
        return float(self.values @ self.values)

    def correlation(self, other: Self) -> float:
        _, mine, theirs = np.intersect1d(self.units, other.units, assume_unique=True, return_indices=True)
        scale = math.sqrt(self.variance * other.variance)
        return float(self.values[mine] @ other.values[theirs]) / scale if scale > 1e-18 else 0.0


def cluster_critical(shares: Floats) -> float:
    """Student's t for clusters that hold these shares of the rows. Uneven clusters count as fewer."""
    return float(stdtrit(max(1 / float(shares @ shares) - 1, 1), 0.975))


def joint_reach(first: float, second: float, correlation: float) -> float:
    """The reach of a difference, from the reaches of its two terms (Zou and Donner's recovered variances)."""
    return math.sqrt(max(first**2 + second**2 - 2 * correlation * first * second, 0))


def stratified_variance(terms: Floats, strata: Codes, sizes: Codes, unsampled: Floats) -> float:
    """The variance of the sum of `terms` over draws without replacement of `sizes` rows from each stratum.

    Sampled rows that have no term count as zero. A stratum with one row is taken to vary around zero.
    """
    centring = np.bincount(strata, terms * np.sqrt(unsampled), len(sizes)) ** 2
    squares = np.bincount(strata, terms**2 * unsampled, len(sizes))
    return float(np.where(sizes > 1, (sizes * squares - centring) / np.maximum(sizes - 1, 1), squares).sum().clip(0))
