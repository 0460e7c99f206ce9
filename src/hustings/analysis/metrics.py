"""Scores of predictions against gold labels."""

import numpy as np
import polars as pl

from hustings.core.scores import Codes, Floats, Scores
from hustings.core.task import UNKNOWN, Task


def confusion(gold: Codes, predicted: Codes, labels: int) -> Codes:
    """Gold labels by row, predictions by column. A last column counts abstentions. Unknown gold is left out."""
    known = gold != UNKNOWN
    cells = gold[known] * (labels + 1) + predicted[known] % (labels + 1)
    return np.bincount(cells, minlength=labels * (labels + 1)).reshape(labels, labels + 1)


def f1_by_label(matrix: Codes) -> Floats:
    """NaN for a label that is neither in the gold nor predicted."""
    with np.errstate(invalid="ignore"):
        return 2 * np.diagonal(matrix) / (matrix.sum(axis=1) + matrix.sum(axis=0)[:-1])


def coarse_macro_f1(task: Task, rows: pl.DataFrame, scores: Scores) -> float:
    """One number to choose by: macro-F1 on labelled rows, averaged over the targets that have no parent."""
    gold = task.gold(rows)
    each = [
        np.nanmean(f1_by_label(confusion(gold[name], scores.decisions[name], len(target.labels))))
        for name, target in task.targets.items()
        if target.parent is None and (gold[name] != UNKNOWN).any()
    ]
    return float(np.mean(each))
