"""Resampling units by counts of their distinct patterns, so that a million cost little more than a thousand."""

import numpy as np

from hustings.core.scores import Codes, Floats

RESAMPLES = 1000
_NUMBERS_A_BLOCK = 4_000_000


def distinct_rows(values: Floats) -> tuple[Floats, Codes]:
    """The rows that differ, and how often each occurs."""
    # As bytes, which sort many times faster than rows of numbers.
    whole = np.ascontiguousarray(values).view(f"V{values.itemsize * values.shape[1]}")
    _, first, counts = np.unique(whole, return_index=True, return_counts=True)
    return values[first], counts


def resampled_sums(values: Floats, counts: Codes, random: np.random.Generator) -> Floats:
    """The units' sum in each resample. `values` has an entry for each pattern, and `counts` its number of units."""
    total = counts.sum()
    blocks = np.array_split(np.arange(RESAMPLES), 1 + RESAMPLES * len(counts) // _NUMBERS_A_BLOCK)
    draws = (random.multinomial(total, counts / total, size=len(block)) for block in blocks)
    return np.concatenate([np.tensordot(drawn.astype(float), values, axes=1) for drawn in draws])
