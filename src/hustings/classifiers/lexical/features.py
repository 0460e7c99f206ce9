"""What the lexical model reads: n-grams of each text, and a few measures of a pair."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from hustings.classifiers.lexical.languages import Languages
from hustings.classifiers.lexical.ngrams import count_ngrams, count_words, extended
from hustings.classifiers.lexical.pieces import Pieces
from hustings.classifiers.lexical.vocabulary import Part
from hustings.classifiers.readout import languages_of
from hustings.core.scores import Codes, Floats
from hustings.core.task import Task

# How a reply opens says much about it, and would be lost among the n-grams of a long one.
_OPENING_CHARACTERS = 150
_FIRST_WORDS_CHARACTERS = 40
# "Well, no" answers "Will you?" and dodges "Why?". A question in another language than English has no type.
_ASKS_WHAT = ("what", "why", "how", "when", "who", "where", "which", "whether")
_ASKS_IF = r"\b(?:do|does|did|is|are|was|were|will|would|can|could|should|have|has)\b"


@dataclass(frozen=True)
class Reader:
    task: Task
    longest: int
    bits: int
    languages: Languages | None
    """None for a saved model that reads only characters, alike in every language."""
    pieces: Pieces | None = None

    def parts(self, rows: pl.DataFrame) -> list[Part]:
        """First the characters of each input and, for a pair, of the second one's opening. Any pieces come last."""
        texts = [lower_case(self.task, rows, field) for field in self.task.inputs]
        spelt = texts + [second.str.head(_OPENING_CHARACTERS) for second in texts[1:]]
        if self.languages is None:
            return [Part(count_ngrams(text, longest=self.longest, bits=self.bits)) for text in spelt]
        languages = self.languages.numbers(languages_of(self.task, rows), texts[-1])
        salts = _salts(languages)
        parts = [Part(count_ngrams(text, longest=self.longest, bits=self.bits, salts=salts)) for text in spelt]
        parts += [Part(count_words(text, bits=self.bits - 1, pairs=True), strength=0.5) for text in texts]
        if len(texts) > 1:
            parts += self._first_words(texts[0], texts[1], salts)
        if self.pieces is not None:
            counts = _by_language(self.pieces.count(texts[-1]), languages, len(self.languages.names))
            parts.append(Part(counts, strength=0.55, favour=8))
        return parts

    def _first_words(self, question: pl.Series, reply: pl.Series, salts: np.ndarray) -> list[Part]:
        start, bits = reply.str.head(_FIRST_WORDS_CHARACTERS), self.bits - 2
        return [
            Part(count_ngrams(start, longest=self.longest, bits=bits, salts=salts), strength=0.8),
            Part(count_words(start, bits=bits, pairs=False, salts=_salts(question_types(question))), strength=0.6),
        ]


def lower_case(task: Task, rows: pl.DataFrame, field: str) -> pl.Series:
    return rows.select(task.text(field).str.to_lowercase()).to_series()


def question_types(questions: pl.Series) -> Codes:
    """The first question word's place among them, or -1. An auxiliary verb counts as "whether"."""
    words = questions.str.replace(_ASKS_IF, "whether").str.extract(rf"\b({'|'.join(_ASKS_WHAT)})\b")
    return words.cast(pl.Enum(_ASKS_WHAT)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()


def measures(task: Task, parts: Sequence[Part]) -> Floats:
    """A constant and, for a pair, the lengths and how much of the first text recurs in the second."""
    columns = [np.ones(parts[0].counts.shape[0])]
    if len(task.inputs) > 1:
        first, *others = (part.counts.sign() for part in parts[:3])
        columns += [np.log1p(part.counts.sum(axis=1)) / 2 - 3 for part in parts[:2]]
        columns += [3 * first.multiply(other).sum(axis=1) / np.maximum(first.sum(axis=1), 1) - 1 for other in others]
    return np.column_stack(columns)


def _salts(numbers: Codes) -> np.ndarray:
    return extended(numbers.astype(np.uint32), 2)


def _by_language(counts: csr_array, languages: Codes, copies: int) -> csr_array:
    """With a copy of the columns for each language."""
    rows, width = counts.shape
    columns = counts.indices + np.repeat(languages.astype(np.int32) * width, np.diff(counts.indptr))
    return csr_array((counts.data, columns, counts.indptr), shape=(rows, width * copies))
