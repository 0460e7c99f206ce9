"""Lending the lexical model a pretrained encoder's sense of which word pieces are alike, for the fit alone.

A piece's weight is its own, plus its embedding times a direction that all languages share, plus the same for a
direction of its language. Afterwards the three are added up, so prediction needs no embeddings.
"""

from typing import NamedTuple, Self

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from hustings.classifiers.encoder.backbone import Backbone
from hustings.classifiers.lexical.pieces import Pieces
from hustings.core.scores import Codes, Floats

# The lengths of a typical row along the two kinds of direction, where that of its n-grams is 1.
_SHARED, _OWN = 0.28, 0.37


def read_embeddings(backbone: Backbone, texts: pl.Series) -> tuple[Pieces, Floats]:
    """The pieces that the texts use, and a centred embedding of length 1 for each."""
    table = backbone.model(backbone.config()).get_input_embeddings().weight.detach().numpy()
    tokens = backbone.tokenizer.convert_ids_to_tokens(list(range(len(table))))
    pieces, places = Pieces.seen_in(texts, [token or "" for token in tokens])
    vectors = table[places] - table[places].sum(axis=0) / max(len(places), 1)
    return pieces, vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9)


class Embedded(NamedTuple):
    """The pieces in a vocabulary."""

    vectors: Floats
    columns: Codes
    """A piece's number, in its language's copy of the pieces."""
    positions: Codes
    weights: Codes

    @classmethod
    def nothing(cls) -> Self:
        return cls(np.zeros((1, 0)), *np.zeros((3, 0), np.int64))


class _Language(NamedTuple):
    entries: Codes
    rows: Codes
    centre: Floats
    pooled: Floats


class Directions:
    """Weights have a row for each of `size` coordinates: the shared direction's, then each language's."""

    def __init__(self, embedded: Embedded, pieces: csr_array) -> None:
        """`pieces` is the rows' weighed pieces, with as many columns as the target has weights."""
        self._embedded, self._shape = embedded, pieces.shape
        languages = np.where(embedded.positions < pieces.shape[1], embedded.columns // len(embedded.vectors), -1)
        self._languages = [self._pool(pieces, np.flatnonzero(languages == n)) for n in np.unique(languages) if n >= 0]
        squares = sum(np.square(language.pooled).sum() for language in self._languages)
        self._scale = np.sqrt(pieces.shape[0] / max(squares, 1e-6))
        self.size = (1 + len(self._languages)) * embedded.vectors.shape[1]

    def forward(self, weights: Floats) -> Floats:
        logits = np.zeros((self._shape[0], weights.shape[1]))
        for language, direction in zip(self._languages, self._directions(weights), strict=True):
            logits[language.rows] = language.pooled @ direction
        return logits

    def backward(self, error: Floats) -> Floats:
        own = [language.pooled.T @ error[language.rows].astype(np.float32) for language in self._languages]
        shared = sum(own, np.zeros((self._embedded.vectors.shape[1], error.shape[1])))
        return self._scale * np.vstack([_SHARED * shared, *(_OWN * gradient for gradient in own)])

    def as_piece_weights(self, weights: Floats) -> Floats:
        """The weights for the vocabulary's columns that give the same logits as `forward`."""
        spread = np.zeros((self._shape[1], weights.shape[1]))
        for (entries, _, centre, _), direction in zip(self._languages, self._directions(weights), strict=True):
            each = (self._vectors(entries) - centre) @ direction
            spread[self._embedded.positions[entries]] = each / self._embedded.weights[entries, None]
        return spread

    def _directions(self, weights: Floats) -> Floats:
        shared, *own = np.split(weights, 1 + len(self._languages))
        return np.array([self._scale * (_SHARED * shared + _OWN * direction) for direction in own], np.float32)

    def _vectors(self, entries: Codes) -> Floats:
        return self._embedded.vectors[self._embedded.columns[entries] % len(self._embedded.vectors)]

    def _pool(self, pieces: csr_array, entries: Codes) -> _Language:
        found = pieces[:, self._embedded.positions[entries]]
        # A piece's embedding counts the same however rare or telling the piece is.
        found.data /= self._embedded.weights[entries][found.indices]
        rows, vectors = np.flatnonzero(np.diff(found.indptr)), self._vectors(entries)
        # Without this, what a language's pieces have in common would stand in for its prior.
        centre = found.sum(axis=0) @ vectors / max(found.sum(), 1e-6)
        return _Language(entries, rows, centre, found[rows] @ (vectors - centre))
