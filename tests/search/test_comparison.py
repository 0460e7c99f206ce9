import numpy as np
import polars as pl
import pytest

from hustings.core.scores import Scores
from hustings.recipes.recipe import read_task
from hustings.search.comparison import HeldOut, Standing, choose, precision_recall_gap, simultaneous_reach
from hustings.search.settings import SearchSettings
from hustings.search.votes import nudged

TASK = read_task({"targets": {"hostile": [0, 1]}})


def held_out(gold, *, group_size=1, folds=1):
    rows = pl.DataFrame({"text": "x", "hostile": gold, "group": np.arange(len(gold)) // group_size})
    return HeldOut(TASK, list(rows.cast(pl.String).iter_slices(len(gold) // folds)))


def saying(codes):
    return Scores({}, {"hostile": np.array(codes)}, [""] * len(codes))


def standing(gain, *, imbalance=0.2, reach=0.03):
    return Standing(0.7 + gain, None, imbalance, gain, gain - reach, gain + reach)


@pytest.mark.parametrize(
    ("rule", "other", "chosen"),
    [
        ("best", standing(0.001), 1),
        ("best", standing(0.0), 0),
        ("margin", standing(0.02), 1),
        ("margin", standing(0.019), 0),
        ("margin", standing(0.0, imbalance=0.15), 1),
        ("margin", standing(0.01, imbalance=0.16), 0),
        ("margin", standing(-0.001, imbalance=0.0), 0),
        ("interval", standing(0.029), 0),
        ("interval", standing(0.031), 1),
    ],
)
def test_each_rule_replaces_the_reference_only_as_it_says(rule, other, chosen):
    assert choose([standing(0.0, reach=0), other], 0, SearchSettings(rule=rule)) == chosen


def test_scores_gains_and_spread_worked_by_hand():
    # F1 is 2/3 for 1 and 4/5 for 0; label 1 has precision 1 and recall 1/2.
    flawed, perfect = saying([1, 0, 0, 0]), saying([1, 1, 0, 0])
    first, second = held_out([1, 1, 0, 0]).standings([[flawed, flawed], [flawed, perfect]], 0)
    assert (first.score, first.spread, first.imbalance, first.low, first.high) == pytest.approx((11 / 15, 0, 0.5, 0, 0))
    assert (second.gain, second.spread) == pytest.approx((2 / 15, 4 / 15 / 2**0.5))
    assert precision_recall_gap(np.array([6.0, 2, 4])) == pytest.approx(0.75 - 0.6)
    assert nudged([0.5, 0.3, 0.2], 0, 0.1) == pytest.approx([0.6, 0.24, 0.16])


def test_intervals_widen_with_the_number_of_options_as_sidak_says():
    errors = np.random.default_rng(0).normal(size=(20_000, 10))
    assert simultaneous_reach(errors[:, :1]) == pytest.approx([1.96], abs=0.04)
    assert simultaneous_reach(errors) == pytest.approx([2.80] * 10, abs=0.06)


def test_rows_that_repeat_within_a_group_add_no_certainty():
    gold = np.arange(100) % 2
    worse, better = np.where(np.arange(100) < 30, 1 - gold, gold), np.where(np.arange(100) > 80, 1 - gold, gold)
    once = held_out(gold).standings([[saying(worse)], [saying(better)]], 0)[1]
    options = [[saying(np.repeat(codes, 9))] for codes in (worse, better)]
    grouped, apart = (held_out(np.repeat(gold, 9), group_size=size).standings(options, 0)[1] for size in (9, 1))
    assert grouped.low == pytest.approx(once.low, abs=0.02)
    assert grouped.low < 0 < apart.low


def test_among_equally_good_options_the_default_rule_seldom_moves_and_the_papers_rules_usually_do():
    random, gold = np.random.default_rng(0), np.arange(160) % 2
    held, moves = held_out(gold), dict.fromkeys(("interval", "margin", "best"), 0)
    for _ in range(30):
        standings = held.standings([[saying(gold ^ (random.random(160) < 0.25))] for _ in range(8)], 0)
        for rule in moves:
            moves[rule] += choose(standings, 0, SearchSettings(rule=rule)) != 0
    assert moves["interval"] <= 3
    assert min(moves["margin"], moves["best"]) >= 18


def test_one_label_for_each_fold_has_learnt_nothing_even_if_it_scores_well():
    held = held_out([1, 1, 0, 0, 0, 1], folds=2)
    assert held.learnt_nothing(saying([1, 1, 1, 0, 0, 0]))
    assert held.learnt_nothing(saying([0, 0, 1, 1, 1, 1]))
    assert not held.learnt_nothing(saying([1, 1, 0, 0, 0, 0]))
