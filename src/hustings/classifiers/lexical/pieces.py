"""Finding a pretrained encoder's word pieces in texts, without its tokenizer."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from hustings.classifiers.lexical.ngrams import SPACE, Block, Found, code_points, column, extended, only_words, tally

_LONGEST = 12
_PLACES = np.arange(_LONGEST, dtype=np.uint32)[:, None]
# A piece's hash is the sum of its characters, each times the factor for its place.
_FACTORS = extended(extended(_PLACES, 1), 1) | 1


class Pieces:
    """Known by their hashes. A piece that starts a word starts with a space."""

    def __init__(self, hashes: np.ndarray) -> None:
        self.hashes = hashes
        self._bits = len(hashes).bit_length() + 3
        # A sparse table with one piece to a slot, the earliest. The few that lose their slot are never found.
        slots, first = np.unique(column(hashes, self._bits), return_index=True)
        self._hash, self._number = np.zeros((2, 2**self._bits), np.uint32)
        self._hash[slots], self._number[slots] = hashes[first], first

    def __len__(self) -> int:
        return len(self.hashes)

    @classmethod
    def seen_in(cls, texts: pl.Series, tokens: Sequence[str]) -> tuple[Self, np.ndarray]:
        """Those of a tokenizer's tokens that the texts use, in lower case, and the place of each among the tokens."""
        token = pl.col("token")
        if sum(text.startswith("##") for text in tokens) > len(tokens) / 100:
            # WordPiece marks what continues a word, and takes each Chinese character for a word.
            spelt = (" " + token).str.replace(r"^ (?:##|(\p{Han}))", "${1}")
        else:
            spelt = token.str.replace("^[▁Ġ]", " ")
        known = (
            pl.DataFrame({"token": tokens})
            .select(text=spelt.str.to_lowercase(), capitals=spelt != spelt.str.to_lowercase())
            .with_row_index("place")
            .filter(pl.col("text").str.len_chars().is_between(1, _LONGEST), pl.col("text") != " ")
            .sort("capitals", "place")
        )
        hashes = _hashes(known["text"])
        seen = np.unique(cls(hashes).count(texts).indices)
        return cls(hashes[seen]), known["place"].to_numpy()[seen]

    def count(self, texts: pl.Series) -> csr_array:
        """A column for each piece. As in WordPiece, a word is cut from the left into the longest pieces that fit."""
        counts = tally(texts, self._find, bits=len(self).bit_length())
        counts.resize(len(texts), len(self))
        return counts

    def _find(self, block: Block) -> Found:
        characters = only_words(block.characters)
        starts = np.flatnonzero((characters[:-1] == SPACE) & (characters[1:] != SPACE))
        yield np.zeros(0, np.uint32)
        while len(starts):
            hashes = _hashes_from(characters, starts)
            slots = column(hashes, self._bits)
            lengths = ((self._hash.take(slots) == hashes) * (_PLACES + 1)).max(axis=0)
            found = np.flatnonzero(lengths)
            yield block.rows[starts[found]] | self._number.take(slots[lengths[found] - 1, found])
            starts = starts + np.maximum(lengths, 1)
            starts = starts[characters.take(starts, mode="clip") != SPACE]


def _hashes_from(characters: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """A row for each length and a column for each start."""
    hashes = characters.take(starts + _PLACES, mode="clip") * _FACTORS
    for place in range(1, _LONGEST):  # Faster than `cumsum` along a short axis.
        hashes[place] += hashes[place - 1]
    return hashes


def _hashes(texts: pl.Series) -> np.ndarray:
    lengths = texts.str.len_chars().to_numpy().astype(np.int64)
    hashes = _hashes_from(code_points("".join(texts.to_list())), np.cumsum(lengths) - lengths)
    return hashes[lengths - 1, np.arange(len(texts))]
