"""`estimate`: each label's share, corrected for the model's errors with an audit."""

from collections.abc import Sequence
from typing import Any

from hustings.api.estimates import Estimates
from hustings.tables.reading import Data


def estimate(predictions: Data, audit: Data, *, by: str | Sequence[str] = (), **reading: Any) -> Estimates:
    """Correct the shares in `predictions` with the coded sheets in `audit`. `Estimates` describes the result."""
    raise NotImplementedError
