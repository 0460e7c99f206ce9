"""Scores of predictions against gold labels."""

import numpy as np
import polars as pl

from hustings.core.scores import Codes, Floats, Scores
from hustings.core.task import UNKNOWN, Task


def confusion(gold: Codes, predicted: Codes, counts: Codes, labels: int) -> Codes:
    """Gold labels by row, predictions by column, and abstentions last. `counts` is how often each pair occurs."""
    matrix = np.zeros((labels, labels + 1), dtype=np.int64)
    np.add.at(matrix, (gold, predicted % (labels + 1)), counts)
    return matrix


def coarse_macro_f1(task: Task, rows: pl.DataFrame, scores: Scores) -> float:
    """One number to choose by: macro-F1 on labelled rows, averaged over the targets that have no parent."""
    gold = task.gold(rows)
    each = [
        macro_f1(outcomes(gold[name][:, None], scores.decisions[name], len(task.targets[name].labels)).sum(axis=0))
        for name in task.coarse_targets
        if (gold[name] != UNKNOWN).any()
    ]
    return float(np.mean(each))


def macro_f1(counts: Floats) -> Floats:
    """From an array that ends in (label, [true positives, false positives, false negatives]).

    A label that is neither in the gold nor predicted is left out of the mean, as scikit-learn does.
    """
    present = counts.sum(axis=-1) > 0
    return f1(counts).sum(axis=-1) / np.maximum(present.sum(axis=-1), 1)


def f1(counts: Floats) -> Floats:
    """2 TP / (2 TP + FP + FN); 0 where all three are."""
    return 2 * counts[..., 0] / np.maximum(counts[..., 0] + counts.sum(axis=-1), 1)


def outcomes(gold: Codes, predicted: Codes, labels: int) -> Floats:
    """By row and label: [true positive, false positive, false negative]. `gold` has a column for each annotator.

    Matching any annotator is a true positive. A miss is a false positive, unless it is an abstention, and a false
    negative for each distinct gold label. A row with no gold label counts for nothing.
    """
    is_gold = (gold[:, :, None] == np.arange(labels)).any(axis=1)
    is_predicted = (predicted[:, None] == np.arange(labels)) & is_gold.any(axis=1, keepdims=True)
    miss = ~(is_gold & is_predicted).any(axis=1, keepdims=True)
    return np.stack([is_gold & is_predicted, is_predicted & miss, is_gold & miss], axis=-1).astype(float)
