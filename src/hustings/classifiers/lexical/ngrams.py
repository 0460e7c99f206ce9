"""Counting hashed n-grams of characters and of words, for many texts at once. Saved models depend on the exact hash."""

import unicodedata
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import csr_array, vstack

SPACE = ord(" ")

_MULTIPLIER = np.uint32(0x9E3779B1)
# Smaller blocks fit the processor's cache, but threads then lose more than that in handing over the interpreter.
_CHARACTERS_A_BLOCK = 400_000
_LONGEST_SALTED = 3
# Latin, Cyrillic, Arabic and Devanagari lie below this. Most later scripts serve one language, and need no salt.
_SHARED_SCRIPTS_END = 0x980


class Block(NamedTuple):
    """Texts end to end, each with a space at both ends. For each character: its code, and its text's key and salt."""

    characters: np.ndarray
    rows: np.ndarray
    salts: np.ndarray


Found = Iterator[np.ndarray]
"""Batches of occurrences. Each is a row's key or'd with a column, so that one sort groups both."""


def count_ngrams(texts: pl.Series, *, longest: int, bits: int, salts: np.ndarray | None = None) -> csr_array:
    """Texts with different salts share only their long n-grams: a short one means something else in each language."""

    def find(block: Block) -> Found:
        characters, rows, salts = block
        salts = salts * (characters < _SHARED_SCRIPTS_END)
        hashes = np.ones(len(characters), np.uint32)
        for last in range(min(longest, len(characters))):
            count = len(characters) - last
            hashes = extended(hashes[:count], characters[last:])
            columns = column(hashes ^ salts[last:] if last < _LONGEST_SALTED else hashes, bits)
            yield (rows[:count] | columns)[rows[:count] == rows[last:]]

    return tally(texts, find, bits=bits, salts=salts)


def count_words(texts: pl.Series, *, bits: int, pairs: bool, salts: np.ndarray | None = None) -> csr_array:
    """Words and perhaps pairs of neighbours, whatever punctuation lies between. Different salts share nothing."""

    def find(block: Block) -> Found:
        letters = np.flatnonzero(only_words(block.characters) != SPACE)
        starts = np.flatnonzero(np.diff(letters, prepend=-1) > 1)
        places = np.arange(len(letters)) - np.repeat(starts, np.diff(starts, append=len(letters)))
        each = extended(extended(places.astype(np.uint32), 1), block.characters[letters])
        rows, salts = block.rows[letters[starts]], block.salts[letters[starts]]
        hashes = np.add.reduceat(extended(each, 1), starts, dtype=np.uint32) + salts
        yield rows | column(hashes, bits)
        if pairs:
            yield (rows[1:] | column(extended(extended(hashes[:-1], 1), hashes[1:]), bits))[rows[:-1] == rows[1:]]

    return tally(texts, find, bits=bits, salts=salts)


def tally(texts: pl.Series, find: Callable[[Block], Found], *, bits: int, salts: np.ndarray | None = None) -> csr_array:
    """How often `find` finds each of 2**bits columns in each text."""
    characters = code_points(f" {'  '.join(texts.to_list())} ")
    lengths = texts.str.len_chars().to_numpy().astype(np.int64) + 2
    salts = np.zeros(len(texts), np.uint32) if salts is None else salts
    ends = np.cumsum(lengths)
    counts = [csr_array((0, 2**bits), dtype=np.float32)]
    start = 0
    while start < len(texts):
        by_size = int(np.searchsorted(ends, ends[start] + _CHARACTERS_A_BLOCK, side="right"))
        stop = min(by_size, start + 2 ** (32 - bits) - 1)
        row_keys = np.arange(stop - start + 1, dtype=np.uint32) << np.uint32(bits)
        rows = np.repeat(row_keys[:-1], lengths[start:stop])
        own = characters[ends[start] - lengths[start] : ends[stop - 1]]
        block = Block(own, rows, np.repeat(salts[start:stop], lengths[start:stop]))
        counts.append(_counted(find(block), row_keys, bits))
        start = stop
    return vstack(counts, format="csr")


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le"), dtype="<u4")


def extended(hashes: np.ndarray, characters: np.ndarray | int) -> np.ndarray:
    """The hashes of texts that are one character longer. That of the empty text is 1."""
    hashes = (hashes + characters) * _MULTIPLIER
    hashes ^= hashes >> np.uint32(15)
    return hashes


def column(hashes: np.ndarray, bits: int) -> np.ndarray:
    return (hashes * _MULTIPLIER) >> np.uint32(32 - bits)


def only_words(characters: np.ndarray) -> np.ndarray:
    """With a space for all but letters, their marks and digits. What lies past U+FFFF is nearly always an emoji."""
    return _word_characters().take(characters, mode="clip")


@cache
def _word_characters() -> np.ndarray:
    return np.array([c if unicodedata.category(chr(c))[0] in "LMN" else SPACE for c in range(2**16)], np.uint32)


def _counted(found: Found, row_keys: np.ndarray, bits: int) -> csr_array:
    distinct, counts = np.unique(np.concatenate(list(found)), return_counts=True)
    columns = (distinct & np.uint32(2**bits - 1)).astype(np.int32)
    starts = np.searchsorted(distinct, row_keys).astype(np.int32)
    return csr_array((counts.astype(np.float32), columns, starts), shape=(len(row_keys) - 1, 2**bits))
