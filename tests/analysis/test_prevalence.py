import runpy
from pathlib import Path

import numpy as np
import pytest

from hustings.analysis.census import Census, Domain
from hustings.analysis.prevalence import Audit, Correction

SIMULATION = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "estimate_coverage.py"))


def corrected(predicted, rows, true, group=None):
    zeros = np.zeros(len(predicted), dtype=int)
    census = Census(2, predicted, zeros if group is None else group, zeros, np.zeros(1), zeros + 1.0)
    audit = Audit(rows, np.full(len(rows), len(predicted) / len(rows)), np.eye(2)[true], 0 * rows, rows >= 0)
    return Correction(census, audit, Domain(census, np.unique(census.group)))


def test_by_hand_alone_and_pooled():
    # The model flags 20 of 100 rows in one group and 60 in the other. Audited, 15 of 20 flags hold, and 2 of 20 others.
    predicted = np.concatenate([np.arange(100) < 20, np.arange(100) < 60]).astype(int)
    true = np.concatenate([np.arange(20) < 15, np.arange(20) < 2]).astype(int)
    correction = corrected(predicted, np.arange(40), true, np.arange(200) // 100)
    assert correction.share(1).value == pytest.approx(0.4 * 0.75 + 0.6 * 0.1)
    hits, alarms = 0.3 / 0.36, 0.1 / 0.64
    found = correction.pooled_share(1, Domain(correction.census, [1]))
    assert found.value == pytest.approx((0.6 - alarms) / (hits - alarms))


def test_a_predicted_label_that_was_never_audited_may_be_all_wrong():
    share = corrected((np.arange(1000) >= 800).astype(int), np.arange(100), np.zeros(100, dtype=int)).share(1)
    assert (share.value, share.low) == pytest.approx((0.2, 0))


def test_the_estimate_is_ppi_pythons():
    from ppi_py import ppi_mean_ci, ppi_mean_pointestimate

    random = np.random.default_rng(0)
    true = (random.random(20_000) < 0.3).astype(int)
    predicted = (random.random(20_000) < np.where(true, 0.8, 0.15)).astype(int)
    share = corrected(predicted, np.arange(1000), true[:1000]).share(1)
    data = true[:1000], predicted[:1000], predicted[1000:]
    # The two tune the predictions' weight to the same value in the limit, and agree exactly given the same one.
    weight = np.polyfit(predicted[:1000], true[:1000], 1)[0] * 19 / 20
    assert share.value == pytest.approx(ppi_mean_pointestimate(*data, lam=weight).item(), abs=1e-12)
    assert share.value == pytest.approx(ppi_mean_pointestimate(*data).item(), abs=1e-3)
    assert (share.low, share.high) == pytest.approx(np.ravel(ppi_mean_ci(*data, alpha=0.05)), abs=1.5e-3)


@pytest.mark.parametrize("name", ["rare", "strata", "clusters", "pooled"])
def test_intervals_cover(name):
    # The bounds allow for the chance in so few trials. The benchmark runs enough of them to hold 93 to 97%.
    coverage, width, bias = SIMULATION["simulate"](SIMULATION["SCENARIOS"][name], 250)
    assert 0.92 <= coverage <= 0.98 and abs(bias) < width / 15
