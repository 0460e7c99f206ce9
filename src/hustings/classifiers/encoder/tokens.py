"""Turning a row's texts into token ids of a limited length."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hustings.core.errors import HustingsError

_MOST_WINDOWS = 32
_OVERLAP = 0.25


@dataclass(frozen=True)
class Tokens:
    ids: NDArray[np.int32]
    types: NDArray[np.int8]
    cut: bool
    focus: NDArray[np.bool_] | None = None
    """The tokens with global attention, if they are more than the first."""
    windows: int = 1
    """The arrays hold this many windows of one length, end to end."""

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def shape(self) -> tuple[int, int]:
        return self.windows, len(self) // self.windows

    def key(self) -> bytes:
        focus = b"" if self.focus is None else self.focus.tobytes()
        return self.ids.tobytes() + self.types.tobytes() + focus + b"w" * (self.windows - 1)


class Tokenizer:
    """`tail` is how many of the `max_length` tokens come from the end; 0 is standard truncation.

    The tail and the `windows` are those of the side `answer`. The sides in `focus` get global attention.
    """

    def __init__(
        self,
        backend: Any,
        *,
        padding: int,
        sides: int,
        max_length: int,
        tail: int,
        answer: int = -1,
        focus: Collection[int] = (),
        windows: bool = False,
    ) -> None:
        self.sides, self._answer, self._focus, self._windows = sides, answer % sides, focus, windows
        self._backend = backend
        self._backend.no_truncation()
        self._backend.no_padding()
        # A "[SEP]" or "</s>" that someone typed is text.
        self._backend.encode_special_tokens = True
        self.padding = padding

        # Runs of the special tokens around the sides, learnt from an example. A side is (side, its type).
        example = self._backend.encode(*["a"] * min(sides, 2))
        marked = zip(example.sequence_ids, example.ids, example.type_ids, strict=True)
        self._layout: list[tuple[int | None, list[int], int]] = [
            (side, [token for _, token, _ in run], kind)
            for (side, kind), run in groupby(marked, key=lambda entry: (entry[0], entry[2]))
        ]
        if sides > 2:
            # Each further side comes after the pair's own separator, as the second does.
            first, second = (at for at, (side, _, _) in enumerate(self._layout) if side is not None)
            separator, (_, _, kind) = self._layout[first + 1 : second], self._layout[second]
            further = [run for side in range(2, sides) for run in (*separator, (side, [], kind))]
            self._layout[second + 1 : second + 1] = further
        self._room = max_length - sum(len(special) for side, special, _ in self._layout if side is None)
        if self._room < sides:
            raise HustingsError(f"max_length is {max_length}, which leaves no room for {sides} texts. Raise it.")
        closing = len(self._layout[-1][1]) if self._layout[-1][0] is None else 0
        self._tail = max(tail - closing, 0)

    def __call__(self, *sides: Sequence[str]) -> list[Tokens]:
        encoded = [self._backend.encode_batch_fast(list(texts), add_special_tokens=False) for texts in sides]
        return [self._join([side.ids for side in row]) for row in zip(*encoded, strict=True)]

    def _join(self, sides: list[list[int]]) -> Tokens:
        windows, cut = self._fitted(sides)
        ids: list[int] = []
        types: list[int] = []
        focus: list[bool] = []
        for window in windows:
            for side, special, kind in self._layout:
                run = special if side is None else window[side]
                ids += run
                types += [kind] * len(run)
                focus += [side in self._focus] * len(run) if self._focus else []
        marked = np.array(focus) if focus else None
        return Tokens(np.array(ids, np.int32), np.array(types, np.int8), cut, marked, len(windows))

    def _fitted(self, sides: list[list[int]]) -> tuple[list[list[list[int]]], bool]:
        """Each window's sides, and whether any token is in none of them."""
        if sum(map(len, sides)) <= self._room:
            return [sides], False
        at = self._answer
        others, answer = sides[:at] + sides[at + 1 :], sides[at]
        *kept, part = truncate([*others, answer], room=self._room, tail=self._tail)
        parts, whole = [part], False
        if self._windows and part:
            starts = window_starts(len(answer), len(part))
            parts = [answer[start : start + len(part)] for start in starts[:_MOST_WINDOWS]]
            if len(starts) > _MOST_WINDOWS and self._tail:
                parts[-1] = answer[-len(part) :]
            whole = len(starts) <= _MOST_WINDOWS and kept == others
        return [[*kept[:at], part, *kept[at:]] for part in parts], not whole


def window_starts(length: int, width: int) -> list[int]:
    """Overlapping windows that cover `length` tokens. The last ends with the text, so that all are full."""
    return [*range(0, length - width, math.ceil(width * (1 - _OVERLAP))), length - width]


def truncate(sides: list[list[int]], *, room: int, tail: int) -> list[list[int]]:
    """Shorten the longest sides first, so that all survive. The last side keeps up to `tail` tokens of its end."""
    *first, last = sides
    # With the shortest few sides whole, the others share what is left.
    shortest = accumulate(sorted(map(len, sides))[:-1], initial=0)
    longest = max((room - used) // (len(sides) - few) for few, used in enumerate(shortest))
    first = [side[:longest] for side in first]
    kept = min(len(last), room - sum(map(len, first)))
    tail = min(tail, kept)
    return [*first, last[: kept - tail] + last[len(last) - tail :]]


def spread(rows: Sequence[Tokens], tokens: int) -> list[Tokens]:
    """Rows from all through these, with about that many tokens."""
    return list(rows[:: max(1, sum(map(len, rows)) // tokens)])


def padded(arrays: Iterable[np.ndarray], rows: Sequence[Tokens], *, value: int = 0, length: int = 0) -> np.ndarray:
    """From an array by token for each row, a line for each window, as long as the longest or as `length`."""
    lengths = np.repeat([row.shape[1] for row in rows], [row.windows for row in rows])
    flat = np.concatenate(list(arrays))
    block = np.full((len(lengths), max(lengths.max(), length), *flat.shape[1:]), value, flat.dtype)
    block[np.arange(block.shape[1]) < lengths[:, None]] = flat
    return block


def same_shape(shapes: Mapping[int, tuple[int, int]], *, budget: int) -> Iterator[list[int]]:
    """Group positions into passes of one shape, which is a number of windows and their length; the longest first."""
    alike = defaultdict(list)
    for index, shape in shapes.items():
        alike[shape].append(index)
    for shape, indices in sorted(alike.items(), reverse=True):
        size = max(budget // math.prod(shape), 1)
        yield from (indices[start : start + size] for start in range(0, len(indices), size))


def by_length(rows: Sequence[Tokens], indices: Sequence[int], *, budget: int, padding: int) -> Iterator[list[int]]:
    """Group `indices` into passes of at most `budget` tokens, of which at most `padding` are padding."""
    group: list[int] = []
    real = 0
    for index in sorted(indices, key=lambda index: -len(rows[index])):
        length = len(rows[index])
        padded = (len(group) + 1) * len(rows[group[0]]) if group else 0
        if padded > budget or padded - real - length > padding:
            yield group
            group, real = [], 0
        group.append(index)
        real += length
    if group:
        yield group
