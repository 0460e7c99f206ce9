import numpy as np
import pytest

from hustings.analysis.bootstrap import distinct_rows, resampled_sums


def test_resampling_patterns_varies_as_resampling_the_units_does():
    units = np.repeat([[1.0, 0], [0, 1], [0, 0]], [100, 200, 100], axis=0)
    patterns, counts = distinct_rows(np.random.default_rng(0).permutation(units))
    assert dict(zip(map(tuple, patterns), counts, strict=True)) == {(1, 0): 100, (0, 1): 200, (0, 0): 100}
    sums = resampled_sums(patterns, counts, np.random.default_rng(0))
    assert sums.mean(axis=0) == pytest.approx([100, 200], abs=1)
    # n p (1 - p) on the diagonal, and -n p q off it.
    assert np.cov(sums.T) == pytest.approx(np.array([[75, -50], [-50, 100]]), rel=0.15)
