"""An ensemble that adds its members' logits, with weights learnt on rows that they were not trained on."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import Field

from hustings.analysis.folds import hold_out
from hustings.analysis.logistic import fit_logistic
from hustings.classifiers.ensembles.ensemble import Ensemble, EnsembleSettings
from hustings.classifiers.readout import (
    DecisionSettings,
    decided,
    label_shares,
    lessons,
    logits_from,
    outside_coarse,
    probabilities_from,
)
from hustings.core.scores import Codes, Floats, Scores
from hustings.core.task import UNKNOWN
from hustings.core.workspace import Workspace

# Pulls the weights toward a plain mean, so that a few held-out rows cannot do much harm.
_PENALTY = 4.0


class StackSettings(EnsembleSettings, DecisionSettings):
    holdout: Annotated[float, Field(gt=0, lt=1)] = 0.15
    """The share of the training rows that is held out, in whole groups, when there are no dev rows."""
    seed: int = 42


class Stack(Ensemble[StackSettings]):
    settings_type = StackSettings

    @property
    def needs_fitting(self) -> bool:
        return True

    def fit(self, train: pl.DataFrame, dev: pl.DataFrame | None, workspace: Workspace) -> None:
        self._shares = label_shares(self.task, train)
        if dev is None:
            train, dev = hold_out(self.task, train, self.settings.holdout, seed=self.settings.seed)
        super().fit(train, dev, workspace)
        logits = self._logits([member.score(dev) for member in self.usable.values()])
        self._weights = {}
        for name, gold in lessons(self.task, dev).items():
            known = gold != UNKNOWN
            offsets = outside_coarse(self.task, name, gold[known])
            self._weights[name] = _fit_weights(np.nan_to_num(logits[name][:, known]), gold[known], offsets)

    def save(self, folder: Path) -> dict[str, Any]:
        return super().save(folder) | {"weights": self._weights, "shares": self._shares}

    def load(self, folder: Path, state: dict[str, Any]) -> None:
        super().load(folder, state)
        self._weights, self._shares = state["weights"], state["shares"]

    def _score(self, rows: pl.DataFrame) -> Scores:
        members = [member.score(rows) for member in self.usable.values()]
        fused = {}
        for name, logits in self._logits(members).items():
            weights = self._weights[name]
            # A member that abstains adds nothing, and if all do, so does the stack.
            fused[name] = np.tensordot(weights["members"], np.nan_to_num(logits), axes=1) + weights["labels"]
            fused[name][np.isnan(logits).all(axis=0)] = np.nan
        scores = decided(self.task, probabilities_from(self.task, fused), self._shares, self.settings)
        for member in members:
            scores = scores.noting(member.notes)
        return scores

    def _logits(self, members: list[Scores]) -> dict[str, Floats]:
        """For each target, an array by member, row and label."""
        each = [logits_from(self.task, scores.probabilities) for scores in members]
        return {name: np.stack([logits[name] for logits in each]) for name in self.task.targets}


def _fit_weights(logits: Floats, gold: Codes, offsets: Floats) -> dict[str, list[float]]:
    """A weight for each member and a bias for each label."""
    count, _, labels = logits.shape
    found = fit_logistic(
        lambda change: np.tensordot(change[:count] + 1 / count, logits, axes=1) + change[count:] + offsets,
        lambda error: np.concatenate([np.tensordot(logits, error, axes=2), error.sum(axis=0)]),
        gold,
        size=count + labels,
        penalty=_PENALTY,
    )
    return {"members": (found[:count] + 1 / count).tolist(), "labels": found[count:].tolist()}
