"""What the lexical model reads: weighted n-grams of each text, and a few measures of a pair."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import polars as pl
from scipy.sparse import csr_array, hstack

from hustings.classifiers.lexical.ngrams import count_ngrams
from hustings.core.scores import Floats
from hustings.core.task import Task

_BITS = 21
# How a reply opens says much about it, and would be lost among the n-grams of a long one.
_OPENING_CHARACTERS = 150


def count(task: Task, rows: pl.DataFrame, *, longest: int) -> list[csr_array]:
    """N-gram counts for each part of the rows: each input and, for a pair, the second one's opening."""
    parts = [rows.select(task.text(field).str.to_lowercase()).to_series() for field in task.inputs]
    parts += [second.str.head(_OPENING_CHARACTERS) for second in parts[1:]]
    return [count_ngrams(texts, longest=longest, bits=_BITS) for texts in parts]


def measures(task: Task, rows: pl.DataFrame, counts: Sequence[csr_array]) -> Floats:
    """A constant and, for a pair, the lengths and how much of the first text recurs in the second."""
    columns = [np.ones(len(rows))]
    if len(task.inputs) > 1:
        first, *others = (part.sign() for part in counts)
        columns += [np.log1p(part.sum(axis=1)) / 2 - 3 for part in counts[:2]]
        columns += [3 * first.multiply(other).sum(axis=1) / np.maximum(first.sum(axis=1), 1) - 1 for other in others]
    return np.column_stack(columns)


class Vocabulary:
    """The hashed n-grams that a model keeps, commonest first, each with a weight from 1 to 255."""

    def __init__(self, *, tiers: np.ndarray, weights: np.ndarray, kept: np.ndarray) -> None:
        self._tiers, self._weights, self._kept = tiers, weights, kept
        columns = np.flatnonzero(np.unpackbits(kept))
        order = np.argsort(~tiers, kind="stable")
        self._position = np.zeros(len(kept) * 8, np.int32)
        self._position[columns[order]] = np.arange(len(columns))
        self._weight = np.zeros(len(kept) * 8, np.uint8)
        self._weight[columns] = weights

    def __len__(self) -> int:
        return len(self._weights)

    @classmethod
    def fit(cls, counts: Sequence[csr_array], surprises: Sequence[tuple[Floats, Floats]], *, size: int) -> Self:
        """Weigh an n-gram by its rarity (IDF), times how far it moves the log-odds of a label."""
        present = hstack([part.sign() for part in counts], format="csr")
        rows_with = np.bincount(present.indices, minlength=present.shape[1])
        columns = np.flatnonzero(rows_with >= (2 if present.shape[0] >= 1000 else 1))
        columns = np.sort(columns[np.argsort(-rows_with[columns], kind="stable")[:size]])
        rows_with, present = rows_with[columns], present[:, columns]
        shifts = [np.abs(present.T @ surprise) / (present.T @ variance + 1) for surprise, variance in surprises]
        weights = (np.log((1 + present.shape[0]) / (1 + rows_with)) + 1) * (0.5 + np.hstack(shifts).max(axis=1))
        kept = np.zeros(len(counts) << _BITS, bool)
        kept[columns] = True
        return cls(
            tiers=np.minimum(rows_with, 255).astype(np.uint8),
            weights=np.ceil(weights / weights.max(initial=1) * 254).astype(np.uint8),
            kept=np.packbits(kept),
        )

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, np.ndarray]) -> Self:
        return cls(tiers=tensors["tiers"], weights=tensors["weights"], kept=tensors["kept"])

    def tensors(self) -> dict[str, np.ndarray]:
        return {"tiers": self._tiers, "weights": self._weights, "kept": self._kept}

    def weigh(self, counts: Sequence[csr_array]) -> csr_array:
        """A column for each kept n-gram. Each part of a row has length 1."""
        parts = []
        for index, part in enumerate(counts):
            columns = part.indices + (index << _BITS)
            values = (1 + np.log(part.data)) * self._weight[columns]
            squares = csr_array((values * values, part.indices, part.indptr), shape=part.shape)
            values /= np.repeat(np.sqrt(np.maximum(squares.sum(axis=1), 1)), np.diff(part.indptr))
            parts.append(csr_array((values, self._position[columns], part.indptr), shape=(part.shape[0], len(self))))
        return sum(parts[1:], parts[0])
