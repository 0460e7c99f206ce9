import numpy as np
import pytest
from scipy.stats import chisquare

from hustings.analysis.sampling import allocate, deal, design_weights, draw, scrambled


def test_scrambling_is_splitmix64():
    assert scrambled(np.zeros(1, dtype=np.uint64), 0).tolist() == [0xE220A8397B1DCDAF]


@pytest.mark.parametrize(
    ("drawn", "proportional", "expected"),
    [([0, 0, 0], False, [13, 13, 4]), ([0, 0, 0], True, [21, 7, 2]), ([20, 0, 4], False, [5, 25, 0])],
)
def test_allocation(drawn, proportional, expected):
    assert allocate(np.array([300, 100, 4]), np.array(drawn), 30, proportional=proportional).tolist() == expected


def test_every_row_of_a_stratum_is_as_likely():
    keys, strata = np.arange(40, dtype=np.uint64), np.arange(40) // 30
    rows = [draw(keys, strata, np.array([3, 5]), earlier=np.array([0]), seed=seed) for seed in range(1000)]
    counts = np.bincount(np.concatenate(rows))
    assert (counts[0], counts[:30].sum()) == (0, 3000)
    assert chisquare(counts[1:30]).pvalue > 0.01 and chisquare(counts[30:]).pvalue > 0.01


def test_dealing():
    assert [hand.tolist() for hand in deal(8, 2, 2)] == [[0, 1, 3, 4, 6], [0, 2, 4, 5, 7]]


def test_weights():
    assert design_weights(np.array([0, 0, 0, 0, 0, 0, 1]), np.array([6, 1, 2])).tolist() == [1, 3, 3]
