"""Turning one text or a pair into token ids of a limited length."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Tokens:
    ids: NDArray[np.int32]
    types: NDArray[np.int8]
    cut: bool

    def __len__(self) -> int:
        return len(self.ids)

    def key(self) -> bytes:
        return self.ids.tobytes() + self.types.tobytes()


class Tokenizer:
    """`tail` is how many of the `max_length` tokens come from the end; 0 is standard truncation."""

    def __init__(self, pretrained: Any, *, sides: int, max_length: int, tail: int) -> None:
        self._backend = pretrained.backend_tokenizer
        self._backend.no_truncation()
        self._backend.no_padding()
        # A "[SEP]" or "</s>" that someone typed is text.
        self._backend.encode_special_tokens = True
        self.padding: int = pretrained.pad_token_id or 0

        # Runs of the special tokens around the sides, learnt from an example. A side is (side, its type).
        example = self._backend.encode(*["a"] * sides)
        marked = zip(example.sequence_ids, example.ids, example.type_ids, strict=True)
        self._layout: list[tuple[int | None, list[int], int]] = [
            (side, [token for _, token, _ in run], kind)
            for (side, kind), run in groupby(marked, key=lambda entry: (entry[0], entry[2]))
        ]
        self._room = max_length - example.sequence_ids.count(None)
        closing = len(self._layout[-1][1]) if self._layout[-1][0] is None else 0
        self._tail = max(tail - closing, 0)

    def __call__(self, *sides: Sequence[str]) -> list[Tokens]:
        encoded = [self._backend.encode_batch_fast(list(texts), add_special_tokens=False) for texts in sides]
        return [self._join([side.ids for side in row]) for row in zip(*encoded, strict=True)]

    def _join(self, sides: list[list[int]]) -> Tokens:
        cut = sum(map(len, sides)) > self._room
        if cut:
            sides = truncate(sides, room=self._room, tail=self._tail)
        ids: list[int] = []
        types: list[int] = []
        for side, special, kind in self._layout:
            run = special if side is None else sides[side]
            ids += run
            types += [kind] * len(run)
        return Tokens(np.array(ids, np.int32), np.array(types, np.int8), cut)


def truncate(sides: list[list[int]], *, room: int, tail: int) -> list[list[int]]:
    """Shorten the longer side first, so that both survive. The last side keeps up to `tail` tokens of its end."""
    *first, last = sides
    first = [side[: max(room // 2, room - len(last))] for side in first]
    kept = min(len(last), room - sum(map(len, first)))
    tail = min(tail, kept)
    return [*first, last[: kept - tail] + last[len(last) - tail :]]


def by_length(rows: Sequence[Tokens], indices: Sequence[int], *, budget: int) -> Iterator[list[int]]:
    """Group `indices` into passes of at most `budget` tokens, of lengths so alike that almost nothing is padded."""
    group: list[int] = []
    real = 0
    for index in sorted(indices, key=lambda index: -len(rows[index])):
        length = len(rows[index])
        padded = (len(group) + 1) * len(rows[group[0]]) if group else 0
        # A pass has a fixed cost of a few dozen tokens, so less padding than that is cheaper than splitting.
        if padded > budget or padded - real - length > 48:
            yield group
            group, real = [], 0
        group.append(index)
        real += length
    if group:
        yield group
