"""Int8 for one linear layer. Its steps are fixed at fitting, so a row's neighbours cannot change them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]
"""In fp32."""

# Without VNNI a processor adds two products in 16 bits, which weights of more than 7 bits would overflow.
LARGEST_WEIGHT = 63
TOP_LEVEL = 255
_MARGIN = 1.15


def damping(sizes: Array) -> Array:
    """A few inputs are tens of times the usual size. The weights take over half of that range (Xiao et al., 2023)."""
    return np.sqrt(np.maximum(sizes / (np.median(sizes) + 1e-6), 1))


@dataclass(frozen=True)
class Ranges:
    """What was seen of each of a layer's inputs."""

    low: Array
    high: Array
    total: Array
    size: Array
    tokens: int

    @classmethod
    def of(cls, inputs: Array) -> Self:
        return cls(inputs.min(axis=0), inputs.max(axis=0), inputs.sum(axis=0), np.abs(inputs).sum(axis=0), len(inputs))

    def __or__(self, other: Ranges) -> Ranges:
        extremes = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return Ranges(*extremes, self.total + other.total, self.size + other.size, self.tokens + other.tokens)

    def rounding(self, *, by_token: bool) -> Rounding:
        mean = self.total / self.tokens
        below, above = mean - self.low + 1e-6, self.high - mean + 1e-6
        if by_token:
            return Rounding(mean - _MARGIN * below, damping(self.size), mean, by_token)
        # An input that was quiet here may not be on other text, so none gets much less than the usual range.
        growth = np.maximum(_MARGIN, 1.5 * np.median(below + above) / (below + above))
        return Rounding(mean - below * growth, (below + above) * growth / TOP_LEVEL, mean, by_token)


@dataclass(frozen=True)
class Rounding:
    """Each input is rounded to `low` plus a whole number of its `step`, from 0 to 255."""

    low: Array
    step: Array
    mean: Array
    by_token: bool
    """Whether a token's steps stretch until its largest input takes the top level: slower, but nothing is cut off."""

    def weights(self, weight: Array) -> tuple[NDArray[np.int8], Array, Array]:
        """Integers that multiply the levels, and for each output a scale and an offset that is exact at the mean."""
        stepped = weight * self.step
        scale = np.maximum(np.abs(stepped).max(axis=1), 1e-20) / LARGEST_WEIGHT
        integers = np.round(stepped / scale[:, None])
        offset = weight @ self.mean - scale * (integers @ ((self.mean - self.low) / self.step))
        return integers.astype(np.int8), scale, offset

    def error(self, inputs: Array, weight: Array, exact: Array) -> float:
        """The root mean square of each token's relative error in `inputs @ weight.T`, which is `exact`."""
        integers, scale, offset = self.weights(weight)
        steps = (inputs - self.low) / self.step
        stretch = steps.max(axis=1, keepdims=True) / TOP_LEVEL if self.by_token else 1
        found = np.round(steps / stretch).clip(0, TOP_LEVEL) @ integers.T.astype(np.float32) * scale * stretch + offset
        return float(np.sqrt(np.mean(((found - exact) ** 2).sum(axis=1) / ((exact**2).sum(axis=1) + 1e-12))))
