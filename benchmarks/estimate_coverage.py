"""How often `estimate`'s 95% intervals hold the truth, in seeded simulations.

    python benchmarks/estimate_coverage.py [--trials 2000] [NAME...]

Each trial makes new rows from a process whose true share is known, labels them with an erring model, draws an
audit as `sample` does and corrects the share as `estimate` does. It exits with 1 if a coverage is out of bounds.
"""

import argparse
import sys
from dataclasses import dataclass

import numpy as np

from hustings.analysis.census import Clustering
from hustings.analysis.prevalence import Audit, Interval
from hustings.analysis.sampling import allocate, design_weights, draw
from hustings.analysis.shares import Layout, Shares
from hustings.core.task import UNKNOWN


@dataclass(frozen=True)
class Scenario:
    """Rows in groups, each with its own true share. The figure is for all rows, one group, or a difference of two."""

    description: str
    shares: tuple[float, ...] = (0.3,)
    sizes: tuple[int, ...] = (10_000,)
    audit: int = 300
    hits: float = 0.8
    alarms: float = 0.1
    groups: tuple[int, ...] = ()
    stratify: str | None = None
    pool: bool = False
    finite: bool = False
    clusters: int = 0
    uneven: bool = False
    correlation: float = 0.15
    by_exchange: bool = False
    abstains: float = 0.0
    invalid: float = 0.0
    coders: int = 1
    other_labels: int = 1
    at_most: float = 0.97
    """Above 0.97 only where an audit sees next to nothing of some error, which the interval must still allow for."""


MONTHS = {"shares": tuple(np.linspace(0.15, 0.5, 12)), "sizes": (1000,) * 12, "audit": 200, "pool": True}
UNEQUAL = {"shares": (0.1, 0.3, 0.6, 0.85), "sizes": (7000, 2000, 700, 300), "stratify": "group"}
SCENARIOS = {
    "common": Scenario("A 30% label"),
    "small-audit": Scenario("50 audited rows", audit=50),
    "large-audit": Scenario("Half the rows audited", sizes=(600,)),
    "useless": Scenario("A model no better than chance", hits=0.4, alarms=0.4),
    "nine-labels": Scenario("One of nine labels, at 10%", shares=(0.1,), hits=0.5, alarms=0.06, other_labels=8),
    "nine-small": Scenario("The same, 40 audited", (0.1,), audit=40, hits=0.5, alarms=0.06, other_labels=8, at_most=1),
    "rare": Scenario("A 2% label", shares=(0.02,), hits=0.6, alarms=0.02),
    "rarer": Scenario("A 1% label, 500 audited", shares=(0.01,), hits=0.5, alarms=0.01, audit=500),
    "never-predicted": Scenario("A 3% label that the model never gives", shares=(0.03,), hits=0, alarms=0),
    "few-errors": Scenario("A model wrong on 1% of rows, 100 audited", hits=0.99, alarms=0.01, audit=100, at_most=1),
    "strata": Scenario("Four unequal strata, sampled equally", **UNEQUAL),
    "strata-rare": Scenario(
        "The same, a 3% label, 600 audited",
        **UNEQUAL | {"shares": (0.02, 0.04, 0.08, 0.1)}, hits=0.6, alarms=0.02, audit=600,
    ),
    "many-strata": Scenario("22 strata", tuple(np.linspace(0.1, 0.9, 22)), (500,) * 22, stratify="group"),
    "label-strata": Scenario("A 5% label, stratified by prediction", (0.05,), hits=0.6, alarms=0.03, stratify="label"),
    "small-group": Scenario("A group with about 21 audited rows", UNEQUAL["shares"], UNEQUAL["sizes"], groups=(2,)),
    "difference": Scenario("A difference between two strata", **UNEQUAL, groups=(1, 2)),
    "clusters": Scenario("40 clusters", sizes=(2000,), clusters=40),
    "few-clusters": Scenario("12 clusters", sizes=(600,), audit=150, clusters=12),
    "uneven-clusters": Scenario("30 clusters of uneven size", sizes=(2000,), clusters=30, uneven=True),
    "idle-clusters": Scenario("20 clusters that do not differ", sizes=(2000,), clusters=20, correlation=0.001),
    "rare-clusters": Scenario("A 4% label, 60 clusters", (0.04,), (3000,), alarms=0.02, clusters=60, correlation=0.05),
    "cluster-difference": Scenario("A difference, 30 clusters", (0.3, 0.4), (1000,) * 2, groups=(0, 1), clusters=30),
    "exchanges": Scenario("By exchange", sizes=(900,), clusters=400, uneven=True, correlation=0.5, by_exchange=True),
    "abstentions": Scenario("Abstentions on 30% of the label's rows", abstains=0.3),
    "not-a-question": Scenario("Rows that are not questions", invalid=0.25),
    "coders": Scenario("Three erring coders, averaged", coders=3),
    "pooled": Scenario("The last of 12 months, pooled", **MONTHS, groups=(11,)),
    "pooled-difference": Scenario("The last month less the first, pooled", **MONTHS, groups=(11, 0)),
    "finite": Scenario("These very rows, half of them audited", sizes=(600,), finite=True),
}  # fmt: skip
_CODER_ERRS = 0.1


def trial(scenario: Scenario, random: np.random.Generator) -> tuple[Interval | None, float]:
    """An interval, and the truth that it should hold."""
    s, labels = scenario, scenario.other_labels + 1
    group = np.repeat(np.arange(len(s.sizes)), s.sizes)
    count, chance, cluster = len(group), np.take(s.shares, group), None
    if s.clusters:
        sizes = random.lognormal(0, 0.7 * s.uneven, s.clusters)
        cluster = np.unique(random.choice(s.clusters, count, p=sizes / sizes.sum()), return_inverse=True)[1]
        spread = 1 / s.correlation - 1
        chance += random.beta(s.shares[0] * spread, (1 - s.shares[0]) * spread, s.clusters)[cluster] - s.shares[0]

    def others() -> np.ndarray:
        return (random.integers(s.other_labels, size=count) + 2) % labels

    def happens(rate: float | np.ndarray) -> np.ndarray:
        return random.random(count) < rate

    true = happens(chance)
    invalid = happens(s.invalid)
    predicted = np.where(happens(np.where(true | invalid, s.hits, s.alarms)), 1, others())
    predicted[true & happens(s.abstains)] = UNKNOWN

    strata = {None: 0 * group, "group": group, "label": predicted}[s.stratify]
    sizes = np.bincount(strata)
    counts = allocate(sizes, 0 * sizes, s.audit, proportional=False)
    keys = random.integers(2**63, size=count).astype(np.uint64)
    rows = draw(keys, strata, counts, earlier=np.arange(0), seed=0)
    errs = _CODER_ERRS * (s.coders > 1)
    votes = np.mean([np.eye(labels)[np.where(true ^ happens(errs), 1, others())[rows]] for _ in range(s.coders)], 0)
    audit = Audit(rows, design_weights(strata, rows), votes * ~invalid[rows, None], 0 * rows, rows >= 0)

    every = tuple(range(len(s.sizes)))
    clusterings = [Clustering("cluster", cluster, 2)] if s.clusters else []
    layout = Layout(group, strata, [every if s.pool else (one,) for one in every], clusterings, s.finite)
    shares = Shares(layout, predicted, audit, exchanges=cluster if s.by_exchange else None)
    found = [shares.figures(one, [1])[0].share for one in s.groups or [None]]
    truths = [s.shares[one] for one in s.groups] or [true.mean() if s.finite else np.average(s.shares, weights=s.sizes)]
    if len(found) == 2:
        return found[0] and found[1] and found[0].minus(found[1]), truths[0] - truths[1]
    return found[0], truths[0] * (1 - errs) + (1 - truths[0]) * errs


def simulate(scenario: Scenario, trials: int, *, seed: int = 0) -> tuple[float, float, float]:
    """Coverage, mean width and mean error, over the trials that gave a figure."""
    random = np.random.default_rng(seed)
    results = [result for _ in range(trials) if (result := trial(scenario, random))[0]]
    each = [(one.low <= truth <= one.high, one.high - one.low, one.value - truth) for one, truth in results]
    return tuple(np.mean(each, axis=0))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"Some of: {', '.join(SCENARIOS)}")
    parser.add_argument("--trials", type=int, default=2000)
    arguments = parser.parse_args()
    print("| Scenario | Coverage, % | Width, points | Bias, points |\n|---|---|---|---|")
    failed = []
    for name in arguments.names or SCENARIOS:
        scenario = SCENARIOS[name]
        coverage, width, bias = simulate(scenario, arguments.trials)
        print(f"| {scenario.description} | {100 * coverage:.1f} | {100 * width:.1f} | {100 * bias:z.1f} |", flush=True)
        if not 0.93 <= coverage <= scenario.at_most:
            failed.append(name)
    if failed:
        print(f"Out of bounds: {', '.join(failed)}", file=sys.stderr)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
