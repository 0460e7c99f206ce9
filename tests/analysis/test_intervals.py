import numpy as np
import pytest
from scipy.stats import binom
from statsmodels.stats.proportion import proportion_confint

from hustings.analysis.intervals import Influence, Rates, Z, cluster_critical, joint_reach, stratified_variance


@pytest.mark.parametrize(("found", "size"), [(0, 20), (1, 300), (13, 40), (40, 40)])
def test_one_rate_gets_wilsons_interval(found, size):
    rates = Rates(np.ones(1), np.array([found / size]), np.array([size]))
    bounds = found / size - rates.reach(-1), found / size + rates.reach(1)
    assert bounds == pytest.approx(proportion_confint(found, size, method="wilson"), abs=1e-6)


def test_two_rates_get_the_score_interval_of_their_difference():
    rates = Rates(np.array([1.0, -1.0]), np.array([0.8, 0.6]), np.array([70.0, 80.0]))
    for gap in (0.2 - rates.reach(-1), 0.2 + rates.reach(1)):
        # At each end, the score statistic under the likeliest rates with that gap is the critical value.
        first = np.linspace(gap, 1, 20_001)[1:-1]
        first = first[np.argmax(binom.logpmf(56, 70, first) + binom.logpmf(48, 80, first - gap))]
        variance = first * (1 - first) / 70 + (first - gap) * (1 - first + gap) / 80
        assert abs(gap - 0.2) / variance**0.5 == pytest.approx(Z, abs=1e-3)


def test_other_variance_alone_gives_the_normal_interval():
    assert Rates(*np.zeros((3, 0))).reach(1, other_variance=0.0004) == pytest.approx(0.02 * Z)


def test_unequal_weights_count_as_fewer_rows():
    rates = Rates.of(np.array([0, 0]), np.array([0.1, 0.3]), np.array([1.0, 0.0]), 1.0)
    assert (*rates.weights, *rates.rates, *rates.sizes) == pytest.approx((0.4, 0.25, 0.16 / 0.1))


def test_stratified_variance_by_hand():
    # The first stratum is 1, 3 and an absent 0: 3 * s² = 3 * 7/3, halved by its sampling fraction. The second is 2².
    found = stratified_variance(np.array([1.0, 3, 2]), np.array([0, 0, 1]), np.array([3, 1]), np.array([0.5, 0.5, 1]))
    assert found == pytest.approx(3.5 + 4)


def test_ten_even_clusters_have_nine_degrees_of_freedom():
    assert cluster_critical(np.full(10, 0.1)) == pytest.approx(2.262, abs=1e-3)


def test_shared_units_narrow_a_difference():
    first = Influence(np.array([1, 2]), np.array([3.0, 4.0]))
    assert first.correlation(Influence(np.array([2, 7]), np.array([4.0, 3.0]))) == pytest.approx(16 / 25)
    assert (joint_reach(3, 4, 0), joint_reach(3, 4, 1)) == (5, 1)
