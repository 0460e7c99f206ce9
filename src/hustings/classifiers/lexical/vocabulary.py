"""Which n-grams the lexical model keeps, and how much each one counts."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array, hstack

from hustings.analysis.logistic import softmax
from hustings.core.scores import Codes, Floats
from hustings.core.task import UNKNOWN

_TENSORS = ("tiers", "weights", "kept", "pivots", "strengths")


class Part(NamedTuple):
    """One view of the rows, with columns of its own."""

    counts: csr_array
    strength: float = 1.0
    """The length of a typical row, once it is weighed."""
    favour: int = 1
    """How many times over its rows are counted when the commonest columns are chosen."""


class Vocabulary:
    """The columns that a model keeps, commonest first, each with a weight from 1 to 255."""

    def __init__(self, tensors: Mapping[str, np.ndarray]) -> None:
        self.tensors = {name: tensors[name] for name in _TENSORS if name in tensors}
        columns = np.flatnonzero(np.unpackbits(tensors["kept"]))
        order = np.argsort(~tensors["tiers"], kind="stable")
        # A position above a weight, so that one look-up fetches both.
        wide_enough = np.int32 if len(columns) < 2**23 else np.int64
        self._entries: np.ndarray = np.zeros(len(tensors["kept"]) * 8, wide_enough)
        self._entries[columns[order]] = np.arange(len(columns)) << 8 | tensors["weights"][order]

    def __len__(self) -> int:
        return len(self.tensors["weights"])

    @classmethod
    def fit(cls, parts: Sequence[Part], targets: Sequence[tuple[Codes, Floats]], *, size: int, pivot: float) -> Self:
        """Weigh a column by its rarity (IDF), times how far it moves a label's log-odds from the targets' offsets."""
        present = hstack([part.counts.sign() for part in parts], format="csr")
        rows_with = np.bincount(present.indices, minlength=present.shape[1])
        claims = rows_with * np.repeat([part.favour for part in parts], [part.counts.shape[1] for part in parts])
        columns = np.flatnonzero(claims >= (2 if present.shape[0] >= 1000 else 1))
        columns = np.sort(columns[np.argsort(-claims[columns], kind="stable")[:size]])
        present = present[:, columns]
        shift = np.max([log_odds_shift(present, gold, offsets) for gold, offsets in targets], axis=0)
        weights = (np.log((1 + present.shape[0]) / (1 + rows_with[columns])) + 1) * (0.5 + shift)
        kept = np.zeros(len(claims), bool)
        kept[columns] = True
        tensors = {
            "tiers": np.minimum(claims[columns], 255).astype(np.uint8),
            "weights": np.ceil(weights / weights.max(initial=1) * 254).astype(np.uint8),
            "kept": np.packbits(kept),
        }
        typical = [np.median(_squared_lengths(part)) for part in cls(tensors)._unscaled(parts)]
        strengths = np.array([part.strength for part in parts]) * np.sqrt(1 + pivot)
        return cls(tensors | {"pivots": np.array(typical) * pivot, "strengths": strengths})

    def weigh(self, parts: Sequence[Part]) -> list[csr_array]:
        """Each part with a column for each kept one. Rows are cut to one length, less the part's pivot."""
        weighed = self._unscaled(parts)
        pivots = self.tensors.get("pivots", np.zeros(len(parts)))
        strengths = self.tensors.get("strengths", np.ones(len(parts)))
        for part, pivot, strength in zip(weighed, pivots, strengths, strict=True):
            scales = strength / np.sqrt(np.maximum(_squared_lengths(part) + pivot, 1))
            part.data *= np.repeat(scales.astype(np.float32), np.diff(part.indptr))
        return weighed

    def last(self, parts: Sequence[Part]) -> tuple[Codes, Codes, Codes]:
        """The last part's kept columns, with the position and the weight of each."""
        entries = self._entries[sum(part.counts.shape[1] for part in parts[:-1]) :]
        columns = np.flatnonzero(entries)
        return columns, entries[columns] >> 8, entries[columns] & 255

    def _unscaled(self, parts: Sequence[Part]) -> list[csr_array]:
        unscaled, start = [], 0
        for counts, *_ in parts:
            entries = self._entries[start:].take(counts.indices)
            values = (1 + np.log(counts.data)) * entries.astype(np.uint8)
            unscaled.append(csr_array((values, entries >> 8, counts.indptr), shape=(counts.shape[0], len(self))))
            start += counts.shape[1]
        return unscaled


def log_odds_shift(present: csr_array, gold: Codes, offsets: Floats) -> Floats:
    """For each column, the widest gap between a label's log-odds in the rows that have it, and those expected."""
    known = (gold != UNKNOWN)[:, None]

    def log_odds(labels: Floats) -> Floats:
        counts = present.T @ (labels * known).astype(np.float32)
        return np.log((counts + 1) / (counts.sum(axis=1, keepdims=True) - counts + 1))

    return np.abs(log_odds(np.eye(offsets.shape[1])[gold]) - log_odds(softmax(offsets))).max(axis=1)


def _squared_lengths(part: csr_array) -> Floats:
    return csr_array((part.data * part.data, part.indices, part.indptr), shape=part.shape).sum(axis=1)
