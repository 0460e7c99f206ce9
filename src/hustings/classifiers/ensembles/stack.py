"""An ensemble that adds its members' logits, with weights learnt on rows that they were not trained on."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import Field

from hustings.analysis.folds import hold_out
from hustings.analysis.logistic import fit_logistic
from hustings.classifiers.ensembles.ensemble import Ensemble, EnsembleSettings
from hustings.classifiers.readout import (
    FineSettings,
    Readout,
    Share,
    languages_of,
    lessons,
    logits_from,
    outside_coarse,
    probabilities_from,
)
from hustings.classifiers.settled import Flags
from hustings.core.classifier import Classifier
from hustings.core.errors import HustingsError, listing
from hustings.core.scores import Codes, Floats, Scores
from hustings.core.task import UNKNOWN, Task
from hustings.core.workspace import Workspace

# Pulls the weights toward a plain mean, so that a few held-out rows cannot do much harm.
_PENALTY = 4.0

Weights = dict[str, dict[str, list[float]]]


class StackSettings(EnsembleSettings, FineSettings):
    holdout: Annotated[float, Field(gt=0, lt=1)] = 0.15
    """The share of the training rows that is held out, in whole groups, when there are no dev rows."""
    seed: int = 42
    settles: dict[str, Share] = {}
    """For a coarse label, the probability from which the first member settles a row, so that no other reads it."""


class Stack(Ensemble[StackSettings]):
    settings_type = StackSettings

    def __init__(self, task: Task, settings: StackSettings, members: list[Classifier[Any]]) -> None:
        super().__init__(task, settings, members)
        labels = [label for name in self.task.coarse_targets for label in self.task.targets[name].labels]
        if strays := set(settings.settles) - set(labels):
            raise HustingsError(f"`settles` names {listing(strays)}, but the coarse labels are {listing(labels)}.")

    @property
    def needs_fitting(self) -> bool:
        return True

    def fit(self, train: pl.DataFrame, dev: pl.DataFrame | None, workspace: Workspace) -> None:
        self._readout = Readout.fit(self.task, train)
        if dev is None:
            train, dev = hold_out(self.task, train, self.settings.holdout, seed=self.settings.seed)
        super().fit(train, dev, workspace)
        members = [member.score_held_out(dev, workspace) for member in self.usable.values()]
        self._weights, self._alone = self._weighed(members, dev), self._weighed(members[:1], dev)

    def save(self, folder: Path) -> dict[str, Any]:
        return super().save(folder) | {"weights": self._weights, "alone": self._alone} | self._readout.state()

    def load(self, folder: Path, state: dict[str, Any]) -> None:
        super().load(folder, state)
        self._weights, self._alone = state["weights"], state.get("alone", {})
        self._readout = Readout(self.task, state.get("counts", {}), state["shares"])

    def _score(self, rows: pl.DataFrame) -> Scores:
        first, *others = self.usable.values()
        members = [first.score(rows)]
        settling = bool(self.settings.settles and self._alone and others)
        alone = self._fused(members, self._alone) if settling else {}
        passed = ~self._settled(alone, rows) if settling else np.ones(len(rows), bool)
        positions = np.where(passed, np.cumsum(passed) - 1, UNKNOWN)
        members += [member.score(rows.filter(passed)).take(positions) for member in others]
        probabilities = self._fused(members, self._weights)
        for name, own in alone.items():
            probabilities[name][~passed] = own[~passed]
        scores = self._readout.decided(probabilities, rows, self.settings)
        for member in members:
            scores = scores.noting(member.notes)
        if not settling:
            return scores
        readers = pl.Series([_kind(first), "+".join(map(_kind, (first, *others)))])
        return replace(scores, signals={"labelled_by": readers.gather(passed.astype(int))})

    def _settled(self, probabilities: dict[str, Floats], rows: pl.DataFrame) -> Flags:
        """Never in a language that was not in training, where the first member's certainty means little."""
        flags = np.isin(languages_of(self.task, rows), list(self._readout.counts[self.task.coarse_targets[0]]))
        for name in self.task.coarse_targets:
            least = [self.settings.settles.get(label, np.inf) for label in self.task.targets[name].labels]
            flags = flags & (probabilities[name] >= least).any(axis=1)
        return flags

    def _weighed(self, members: list[Scores], dev: pl.DataFrame) -> Weights:
        logits, weights = self._logits(members), {}
        for name, gold in lessons(self.task, dev).items():
            known = gold != UNKNOWN
            offsets = outside_coarse(self.task, name, gold[known])
            weights[name] = _fit_weights(np.nan_to_num(logits[name][:, known]), gold[known], offsets)
        return weights

    def _fused(self, members: list[Scores], weights: Weights) -> dict[str, Floats]:
        fused = {}
        for name, logits in self._logits(members).items():
            # A member that abstains adds nothing, and if all do, so does the stack.
            fused[name] = (
                np.tensordot(weights[name]["members"], np.nan_to_num(logits), axes=1) + weights[name]["labels"]
            )
            fused[name][np.isnan(logits).all(axis=0)] = np.nan
        return probabilities_from(self.task, fused)

    def _logits(self, members: list[Scores]) -> dict[str, Floats]:
        """For each target, an array by member, row and label."""
        each = [logits_from(self.task, scores.probabilities) for scores in members]
        return {name: np.stack([logits[name] for logits in each]) for name in self.task.targets}


def _kind(member: Classifier[Any]) -> str:
    """For a member that refers to a fitted model, that model's."""
    return next(part.settings.kind for part in member.walk() if part.settings.kind != "model")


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
