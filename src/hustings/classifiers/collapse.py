"""Finding that a fitted classifier says the same thing about every row."""

from typing import Any

import polars as pl

from hustings.core.classifier import Classifier
from hustings.core.task import UNKNOWN

_ROWS_A_LOOK = 16
_LOOKS = 16


def has_collapsed(classifier: Classifier[Any], rows: pl.DataFrame) -> bool:
    """Whether no coarse target varies over rows of every gold label. It stops at the first sign of variety."""
    if any(not part.members and not part.needs_fitting for part in classifier.walk()):
        return False  # A judge was not trained, and each look would cost calls.
    coarse = classifier.task.coarse_targets
    rows = rows.sample(fraction=1, shuffle=True, seed=0)
    in_turn = rows.sort(pl.int_range(pl.len()).over(coarse), maintain_order=True).head(_ROWS_A_LOOK * _LOOKS)
    seen: dict[str, set[int]] = {name: set() for name in coarse}
    for part in in_turn.iter_slices(_ROWS_A_LOOK):
        decisions = classifier.score(part).decisions
        for name in coarse:
            seen[name] |= set(decisions[name].tolist()) - {UNKNOWN}
            if len(seen[name]) > 1:
                return False
    return True
