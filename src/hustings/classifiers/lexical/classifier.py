"""The `lexical` kind."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import Field, PositiveFloat, PositiveInt
from scipy.sparse import csr_array

from hustings.analysis.logistic import fit_logistic, softmax
from hustings.classifiers.lexical.features import Vocabulary, count, measures
from hustings.classifiers.readout import Readout, ReadoutSettings, lessons
from hustings.classifiers.weights import check_weights, load_weights, save_weights
from hustings.core.classifier import Classifier
from hustings.core.progress import progress
from hustings.core.scores import Codes, Floats, Scores
from hustings.core.task import UNKNOWN
from hustings.core.workspace import Workspace

_ROWS_A_PASS = 2048


class LexicalSettings(ReadoutSettings):
    """docs/recipes.md explains each setting."""

    longest: Annotated[int, Field(ge=1, le=10)] = 5
    features: PositiveInt = 1_000_000
    fine_features: PositiveInt = 250_000
    penalty: PositiveFloat = 0.3


class Lexical(Classifier[LexicalSettings]):
    """The vocabulary is ordered from the commonest n-gram down, and a fine target uses only its start."""

    settings_type = LexicalSettings

    def fit(self, train: pl.DataFrame, dev: pl.DataFrame | None, workspace: Workspace) -> None:
        self._readout = Readout.fit(self.task, train)
        gold, offsets = lessons(self.task, train), self._readout.training_offsets(train)
        counts = count(self.task, train, longest=self.settings.longest)
        surprises = [_surprise(gold[name], offsets[name]) for name in self.task.coarse_targets]
        self._vocabulary = Vocabulary.fit(counts, surprises, size=self.settings.features)
        features, extra = self._vocabulary.weigh(counts), measures(self.task, train, counts)
        self._weights: dict[str, np.ndarray] = {}
        with progress("Fitting the lexical model (targets)", len(gold)) as advance:
            for index, (name, codes) in enumerate(gold.items()):
                known = np.flatnonzero(codes != UNKNOWN)
                rows = features[known][:, : self._size(name)]
                ngrams, dense = _fit(rows, extra[known], codes[known], offsets[name][known], self.settings.penalty)
                step = np.abs(ngrams).max(axis=0, initial=1e-6) / 127
                self._weights |= {
                    f"{index}.ngrams": np.round(ngrams / step).astype(np.int8),
                    f"{index}.step": step.astype(np.float32),
                    f"{index}.measures": dense.astype(np.float32),
                }
                advance(1)
        self._unpack()

    def save(self, folder: Path) -> dict[str, Any]:
        save_weights(self._weights | self._vocabulary.tensors(), folder)
        return {"readout": self._readout.state()}

    def load(self, folder: Path, state: dict[str, Any]) -> None:
        weights = load_weights(folder)
        self._readout = Readout(self.task, **state["readout"])
        self._vocabulary = Vocabulary.from_tensors(weights)
        self._weights = {name: array for name, array in weights.items() if name not in self._vocabulary.tensors()}
        expected: dict[str, tuple[int, ...]] = {}
        for index, (name, target) in enumerate(self.task.targets.items()):
            free = len(target.labels) - 1
            expected[f"{index}.ngrams"], expected[f"{index}.step"] = (self._size(name), free), (free,)
            expected[f"{index}.measures"] = (len(weights["0.measures"]), free)
        check_weights(self._weights, expected)
        self._unpack()

    def _score(self, rows: pl.DataFrame) -> Scores:
        free = np.concatenate([self._logits(part) for part in list(rows.iter_slices(_ROWS_A_PASS)) or [rows]])
        widths = [len(target.labels) - 1 for target in self.task.targets.values()]
        parts = map(_with_first_label, np.split(free, np.cumsum(widths)[:-1], axis=1))
        return self._readout.scores(dict(zip(self.task.targets, parts, strict=True)), rows, self.settings)

    def _logits(self, rows: pl.DataFrame) -> Floats:
        counts = count(self.task, rows, longest=self.settings.longest)
        return self._vocabulary.weigh(counts) @ self._ngrams + measures(self.task, rows, counts) @ self._measures

    def _size(self, name: str) -> int:
        size = len(self._vocabulary)
        return min(size, self.settings.fine_features) if self.task.targets[name].parent else size

    def _unpack(self) -> None:
        """All targets' weights side by side, so that one product scores them all."""
        targets = range(len(self.task.targets))
        parts = [self._weights[f"{index}.ngrams"] * self._weights[f"{index}.step"] for index in targets]
        self._ngrams = np.hstack([np.pad(part, ((0, len(self._vocabulary) - len(part)), (0, 0))) for part in parts])
        self._measures = np.hstack([self._weights[f"{index}.measures"] for index in targets])


def _with_first_label(free: Floats) -> Floats:
    """The first label's logit is fixed at 0, so a 0/1 target has one column of weights."""
    return np.pad(free, ((0, 0), (1, 0)))


def _surprise(gold: Codes, offsets: Floats) -> tuple[Floats, Floats]:
    """By row and label: what was seen less what the prior expects, and the variance of that."""
    expected, known = softmax(offsets), (gold != UNKNOWN)[:, None]
    return (np.eye(offsets.shape[1])[gold] - expected) * known, expected * (1 - expected) * known


def _fit(features: csr_array, extra: Floats, gold: Codes, offsets: Floats, penalty: float) -> tuple[Floats, Floats]:
    size, labels = features.shape[1], offsets.shape[1]
    # An orthonormal basis of the contrasts between labels, so that the penalty favours no label.
    basis = np.linalg.svd(np.eye(labels) - 1 / labels)[0][:, :-1].T * np.sqrt(0.5)

    def forward(flat: Floats) -> Floats:
        weights = flat.reshape(-1, labels - 1)
        return (features @ weights[:size].astype(np.float32) + extra @ weights[size:]) @ basis + offsets

    def backward(error: Floats) -> Floats:
        error = error @ basis.T
        return np.vstack([features.T @ error.astype(np.float32), extra.T @ error]).ravel()

    found = fit_logistic(forward, backward, gold, size=(size + extra.shape[1]) * (labels - 1), penalty=penalty)
    weights = found.reshape(-1, labels - 1) @ (basis[:, 1:] - basis[:, :1])
    return weights[:size], weights[size:]
