"""Counting hashed character n-grams for many texts at once. Saved models depend on this exact hash."""

import numpy as np
import polars as pl
from scipy.sparse import csr_array, vstack

_MULTIPLIER = np.uint32(0x9E3779B1)
# Small enough that the working arrays stay in the processor's cache.
_CHARACTERS_A_BLOCK = 40_000


def count_ngrams(texts: pl.Series, *, longest: int, bits: int) -> csr_array:
    """A row for each text and 2**bits columns. A space at each end of a text marks its first and last word."""
    padded = " " + texts + " "
    lengths = padded.str.len_chars().to_numpy().astype(np.int64)
    ends = np.cumsum(lengths)
    blocks = [csr_array((0, 2**bits), dtype=np.float32)]
    start = 0
    while start < len(texts):
        by_size = int(np.searchsorted(ends, ends[start] + _CHARACTERS_A_BLOCK, side="right"))
        stop = min(by_size, start + 2 ** (32 - bits) - 1)
        blocks.append(_count_block(padded[start:stop].str.join("").item(), lengths[start:stop], longest, bits))
        start = stop
    return vstack(blocks, format="csr")


def _count_block(joined: str, lengths: np.ndarray, longest: int, bits: int) -> csr_array:
    characters = np.frombuffer(joined.encode("utf-32-le"), dtype="<u4")
    # A key is the row's number above the n-gram's column, so one sort groups both.
    row_keys = np.arange(len(lengths) + 1, dtype=np.uint32) << np.uint32(bits)
    rows = np.repeat(row_keys[:-1], lengths)
    hashes = np.ones(len(characters), np.uint32)
    keys = []
    for last in range(min(longest, len(characters))):
        count = len(characters) - last
        hashes = (hashes[:count] + characters[last:]) * _MULTIPLIER
        hashes ^= hashes >> np.uint32(15)
        columns = (hashes * _MULTIPLIER) >> np.uint32(32 - bits)
        keys.append((rows[:count] | columns)[rows[:count] == rows[last:]])
    distinct, counts = np.unique(np.concatenate(keys), return_counts=True)
    columns = (distinct & np.uint32(2**bits - 1)).astype(np.int32)
    starts = np.searchsorted(distinct, row_keys).astype(np.int32)
    return csr_array((counts.astype(np.float32), columns, starts), shape=(len(lengths), 2**bits))
