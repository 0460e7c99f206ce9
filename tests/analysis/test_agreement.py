import krippendorff
import numpy as np
import pytest
from statsmodels.stats import inter_rater

from hustings.analysis.agreement import fleiss_kappa, krippendorff_alpha


def test_by_hand():
    # Two coders agree on three of four items, with labels used 5 and 3 times. The fifth item has one coder.
    counts = np.array([[2.0, 0], [2, 0], [0, 2], [1, 1], [1, 0]])
    assert krippendorff_alpha(counts) == pytest.approx(1 - 7 * 2 / 30)
    assert fleiss_kappa(counts) == pytest.approx((3 / 4 - 34 / 64) / (1 - 34 / 64))


def test_against_the_usual_libraries():
    random = np.random.default_rng(0)
    chances = random.dirichlet([0.4] * 4, 60)
    even, uneven = random.multinomial(3, chances), random.multinomial(random.integers(1, 5, 60), chances)
    assert fleiss_kappa(even) == pytest.approx(inter_rater.fleiss_kappa(even))
    expected = krippendorff.alpha(value_counts=uneven, level_of_measurement="nominal")
    assert krippendorff_alpha(uneven) == pytest.approx(expected)


@pytest.mark.parametrize("counts", [[[2, 0], [3, 0]], [[1, 0], [0, 1]]])
def test_undefined_with_one_label_or_one_coder(counts):
    assert krippendorff_alpha(np.array(counts)) is None and fleiss_kappa(np.array(counts)) is None
