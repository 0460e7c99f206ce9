"""Finding the rows whose labels no vote still to come can change."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from hustings.core.scores import Codes, Floats
from hustings.core.task import UNKNOWN

Flags = NDArray[np.bool_]


def settled(
    decide: Callable[[dict[str, Floats]], dict[str, Codes]], votes: dict[str, Floats], left: Mapping[str, float]
) -> Flags:
    """A label stands if it beats each rival even when that rival gets all the votes that are `left`."""
    now = decide(votes)
    stands = np.all([codes != UNKNOWN for codes in now.values()], axis=0)
    for name, counts in votes.items():
        for rival in np.eye(counts.shape[1]):
            stands &= decide(votes | {name: counts + left[name] * rival})[name] == now[name]
    return stands
