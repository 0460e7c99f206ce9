"""Scoring options on the same held-out rows, and the rules that choose among them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from hustings.analysis.bootstrap import RESAMPLES, distinct_rows, resampled_sums
from hustings.analysis.folds import groups
from hustings.analysis.metrics import macro_f1, outcomes
from hustings.core.scores import Codes, Floats, Scores
from hustings.core.task import UNKNOWN, Task
from hustings.search.settings import SearchSettings

Runs = Sequence[Scores]
"""An option's held-out scores, for each seed."""

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Standing:
    score: float
    """Macro-F1, averaged over the coarse targets and then the seeds."""
    spread: float | None
    """Its standard deviation over the seeds."""
    imbalance: float
    gain: float
    low: float
    high: float


class HeldOut:
    """The rows that are scored, in the order of their folds."""

    def __init__(self, task: Task, folds: Sequence[pl.DataFrame]) -> None:
        rows = pl.concat(folds)
        self._task = task
        self._starts = np.cumsum([len(fold) for fold in folds])[:-1]
        self._gold = {n: c for n, c in task.gold(rows).items() if n in task.coarse_targets and (c != UNKNOWN).any()}
        group = groups(task, rows).rank("dense").to_numpy().astype(np.int64) - 1
        self._members = csr_array((np.ones(len(rows)), (group, np.arange(len(rows)))))

    def score(self, runs: Runs) -> float:
        return float(np.mean(self._by_seed(runs)))

    def learnt_nothing(self, scores: Scores) -> bool:
        """No better than one label for every row, or itself one label for each fold."""
        constant = [
            max(
                macro_f1(self._outcomes(name, np.full(len(gold), code)).sum(axis=0))
                for code in np.unique(gold[gold != UNKNOWN])
            )
            for name, gold in self._gold.items()
        ]
        folds = [fold for name in self._gold for fold in np.split(scores.decisions[name], self._starts)]
        varies = any(len(set(fold.tolist()) - {UNKNOWN}) > 1 for fold in folds)
        return not varies or self.score([scores]) <= float(np.mean(constant)) + _ROUNDING

    def standings(self, options: Sequence[Runs], reference: int) -> list[Standing]:
        """With each option's gain over the one at `reference`."""
        by_seed = np.array([self._by_seed(runs) for runs in options])
        gains = by_seed.mean(axis=1) - by_seed[reference].mean()
        resampled = self._resampled(options)
        reaches = simultaneous_reach(resampled - resampled[:, [reference]] - gains)
        return [
            Standing(
                float(seeds.mean()),
                float(seeds.std(ddof=1)) if len(seeds) > 1 else None,
                self._imbalance(runs),
                *map(float, (gain, gain - reach, gain + reach)),
            )
            for runs, seeds, gain, reach in zip(options, by_seed, gains, reaches, strict=True)
        ]

    def _outcomes(self, name: str, decisions: Codes) -> Floats:
        return outcomes(self._gold[name][:, None], decisions, len(self._task.targets[name].labels))

    def _totals(self, name: str, runs: Runs) -> Floats:
        return np.array([self._outcomes(name, scores.decisions[name]).sum(axis=0) for scores in runs])

    def _by_seed(self, runs: Runs) -> Floats:
        return np.mean([macro_f1(self._totals(name, runs)) for name in self._gold], axis=0)

    def _imbalance(self, runs: Runs) -> float:
        gaps = {name: precision_recall_gap(self._totals(name, runs)) for name in self._gold}
        return float(np.mean([(g[:, 1] if self._task.targets[n].binary else g).mean() for n, g in gaps.items()]))

    def _resampled(self, options: Sequence[Runs]) -> Floats:
        """Scores by resample and option. All options get the same draw of groups, and the same draw of seeds."""
        seeds = len(options[0])
        by_group = [
            np.hstack([self._by_group(name, scores) for runs in options for scores in runs]) for name in self._gold
        ]
        patterns, counts = distinct_rows(np.hstack(by_group))
        sums = resampled_sums(patterns, counts, np.random.default_rng(0))
        by_target = [
            macro_f1(own.reshape(RESAMPLES, len(options), seeds, -1, 3))
            for own in np.hsplit(sums, np.cumsum([one.shape[1] for one in by_group])[:-1])
        ]
        drawn = np.random.default_rng(1).multinomial(seeds, np.full(seeds, 1 / seeds), size=RESAMPLES) / seeds
        return np.einsum("ros,rs->ro", np.mean(by_target, axis=0), drawn)

    def _by_group(self, name: str, scores: Scores) -> Floats:
        return self._members @ self._outcomes(name, scores.decisions[name]).reshape(len(scores), -1)


def precision_recall_gap(counts: Floats) -> Floats:
    """From an array that ends in [true positives, false positives, false negatives]."""
    right, extra, missed = np.moveaxis(counts, -1, 0)
    return np.abs(right / np.maximum(right + extra, 1) - right / np.maximum(right + missed, 1))


def simultaneous_reach(errors: Floats) -> Floats:
    """Half-widths within which all columns lie at once in 95% of the resamples.

    The best of many options beats an interval of its own far more often than one time in twenty.
    """
    deviations = np.sqrt((errors**2).mean(axis=0))
    deviations[deviations < _ROUNDING] = 0
    largest = (np.abs(errors) / np.where(deviations > 0, deviations, np.inf)).max(axis=1)
    return np.quantile(largest, 0.95) * deviations


def choose(standings: Sequence[Standing], reference: int, search: SearchSettings) -> int:
    """The best of the options that may replace the reference, or else the reference. The earlier wins a tie."""

    def may_replace(option: Standing) -> bool:
        if search.rule == "interval":
            return option.low > _ROUNDING
        if search.rule == "best":
            return option.gain > _ROUNDING
        steadier = standings[reference].imbalance - option.imbalance >= search.balance_margin - _ROUNDING
        return option.gain >= search.margin - _ROUNDING or (steadier and option.gain >= -_ROUNDING)

    eligible = [index for index, option in enumerate(standings) if may_replace(option)]
    return max(eligible, key=lambda index: standings[index].score, default=reference)
