"""The languages that a lexical model was trained on, each of which has weights of its own."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from hustings.classifiers.lexical.ngrams import count_ngrams
from hustings.core.scores import Codes


class Languages(NamedTuple):
    names: Sequence[str]
    spelling: np.ndarray
    """For each hashed character or pair of characters, its log-probability in each language."""

    @classmethod
    def fit(cls, languages: np.ndarray, texts: pl.Series) -> Self:
        names, pairs = np.unique(languages).tolist(), _pairs(texts)
        counts = np.column_stack([(languages == name) @ pairs for name in names]) + 1
        return cls(names, np.log(counts / counts.sum(axis=0)).astype(np.float16))

    def numbers(self, languages: np.ndarray, texts: pl.Series) -> Codes:
        """Each row's place among the names. Any other language is read as the one that the row is spelt most like."""
        numbers = np.searchsorted(self.names, languages).clip(max=len(self.names) - 1)
        if (others := np.take(self.names, numbers) != languages).any():
            numbers[others] = (_pairs(texts.filter(others)) @ self.spelling.astype(np.float32)).argmax(axis=1)
        return numbers


def _pairs(texts: pl.Series) -> csr_array:
    return count_ngrams(texts.str.head(200), longest=2, bits=11)
