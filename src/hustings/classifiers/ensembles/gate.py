"""Deliberative Complexity Gating: where one judge wavers and the other writes at length, trust the fallback label."""

from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt

from hustings.classifiers.judge.samples import CONSISTENCY, LENGTH
from hustings.classifiers.settled import Flags
from hustings.core.scores import Floats, Scores
from hustings.core.settings import Settings


class Gate(Settings):
    percentile: Annotated[float, Field(ge=0, le=100)] = 25
    threshold: NonNegativeFloat | None = None
    """A fixed length, in characters, instead of the run's own percentile."""
    min_rows: PositiveInt = 8

    def threshold_of(self, lengths: Floats) -> float | None:
        """None if the run is too small to have a percentile."""
        lengths = lengths[~np.isnan(lengths)]
        if self.threshold is not None or len(lengths) < self.min_rows:
            return self.threshold
        return float(np.percentile(lengths, self.percentile))


def reply_lengths(block: Scores) -> Floats:
    return block.signals[LENGTH].to_numpy()


def fires(voter: Scores, block: Scores, threshold: float | None) -> Flags:
    """L > θ and s < 1. A row on which either judge abstained has no signal, and is not gated."""
    long = reply_lengths(block) > (np.inf if threshold is None else threshold)
    return long & (voter.signals[CONSISTENCY].to_numpy() < 1)
