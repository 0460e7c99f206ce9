"""py3langid's naive Bayes model of byte n-grams, run on many texts at once."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, fields
from importlib.util import find_spec
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hustings.core.files import atomic, cache_folder

FORMAT = 1
GAP = 0xFF
"""No UTF-8 text holds this byte, so no n-gram crosses it."""

_STEP = 1 / 16
# Small enough that the gathered weights stay in the processor's cache.
_NGRAMS_A_BLOCK = 4096


@dataclass(frozen=True)
class Identifier:
    languages: NDArray[np.str_]
    priors: NDArray[np.float32]
    costs: NDArray[np.uint8]
    """By n-gram and language, minus the log-probability, in steps. Row 0 is for no n-gram, and is all 0."""
    moves: NDArray[np.uint32]
    """An automaton that finds the n-grams: the next state, at the place of a state's row plus the next byte."""
    rows: NDArray[np.uint32]
    ngrams: NDArray[np.int32]
    """For each state, the n-gram that ends there."""

    @classmethod
    def load(cls, code_of: Callable[[str], str]) -> Self:
        """Unpacking py3langid's file takes longer than labelling a text, so an unpacked copy is kept in the cache."""
        package = find_spec("py3langid")
        packed = Path(str(package and package.origin)).parent / "data" / "model.npz.xz"
        with packed.open("rb") as file:
            # An xz file ends with its sizes and a checksum of what it holds.
            file.seek(-256, 2)
            folder = cache_folder() / "languages" / f"{FORMAT}-{hashlib.sha256(file.read()).hexdigest()[:16]}"
        names = [field.name for field in fields(cls)]
        with suppress(OSError, ValueError, EOFError):
            return cls(*(np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r")) for name in names))
        identifier = cls._unpack(packed, code_of)
        with suppress(OSError), atomic(folder) as partial:
            partial.mkdir()
            for name in names:
                np.save(partial / f"{name}.npy", getattr(identifier, name))
        return identifier

    @classmethod
    def _unpack(cls, packed: Path, code_of: Callable[[str], str]) -> Self:
        from py3langid.modelio import load_model

        weights, priors, languages, moves, rows, ngrams = load_model(packed)
        costs = np.zeros((len(weights) + 1, len(languages)), np.uint8)
        for start in range(0, len(weights), 4096):
            steps = weights[start : start + 4096].astype(np.float32) / -_STEP
            costs[start + 1 : start + 4097] = steps.round().clip(0, 255)
        return cls(
            np.array(list(map(code_of, languages))),
            priors,
            costs,
            np.asarray(moves),
            np.asarray(rows, np.uint32) * np.uint32(256),
            np.array(ngrams, np.int32) + 1,
        )

    def evidence(self, texts: NDArray[np.uint8]) -> NDArray[np.float32]:
        """By text and language, the log-likelihood; all 0 with no known n-gram. A text is a row, padded with GAP."""
        found, states = np.empty(texts.T.shape, np.int32), np.zeros(len(texts), np.uint32)
        for place, column in enumerate(np.ascontiguousarray(texts.T)):
            states = self.moves.take(self.rows.take(states) + column)
            found[place] = self.ngrams.take(states)
        ngrams = np.sort(np.ascontiguousarray(found.T))
        weights = repeat_weights(ngrams)[:, None]
        sums = np.empty((len(texts), 1, len(self.languages)), np.float32)
        size = max(1, _NGRAMS_A_BLOCK // texts.shape[1])
        for start in range(0, len(texts), size):
            block = slice(start, start + size)
            np.matmul(weights[block], self.costs.take(ngrams[block], axis=0).astype(np.float32), out=sums[block])
        return sums[:, 0] * np.float32(-_STEP / 64)


def repeat_weights(ngrams: NDArray[np.int32]) -> NDArray[np.float32]:
    """Along sorted rows, weights in 64ths that add up to log(1 + n) over an n-gram's n occurrences.

    Whole numbers add up exactly in any order, so a text's language does not depend on how far its row was padded.
    """
    places = np.arange(ngrams.shape[1], dtype=np.int16)
    is_first = np.diff(ngrams, prepend=np.int32(-1)) != 0
    repeats = places - np.maximum.accumulate(places * is_first, axis=1)
    return np.diff(np.round(64 * np.log1p(np.arange(len(places) + 1)))).astype(np.float32).take(repeats)
