"""The `lexical` kind."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from scipy.sparse import csr_array

from hustings.analysis.logistic import fit_logistic
from hustings.classifiers.encoder.backbone import Backbone
from hustings.classifiers.lexical.embeddings import Directions, Embedded, read_embeddings
from hustings.classifiers.lexical.features import Reader, lower_case, measures
from hustings.classifiers.lexical.languages import Languages
from hustings.classifiers.lexical.pieces import Pieces
from hustings.classifiers.lexical.vocabulary import Vocabulary
from hustings.classifiers.readout import Readout, ReadoutSettings, languages_of, lessons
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
    bits: Annotated[int, Field(ge=12, le=24)] = 21
    pivot: NonNegativeFloat = 1.0
    embeddings: str | None = None
    revision: str | None = None


class Lexical(Classifier[LexicalSettings]):
    """The vocabulary is ordered from the commonest n-gram down, and a fine target uses only its start."""

    settings_type = LexicalSettings

    def check(self) -> None:
        if self.settings.embeddings:
            Backbone.find(self.settings.embeddings, self.settings.revision)

    def fit(self, train: pl.DataFrame, dev: pl.DataFrame | None, workspace: Workspace) -> None:
        self._readout = Readout.fit(self.task, train)
        gold, offsets = lessons(self.task, train), self._readout.training_offsets(train)
        weighed, extra, embedded = self._learn_to_read(train, [(gold[n], offsets[n]) for n in self.task.coarse_targets])
        features, pieces = sum(weighed[1:], weighed[0]), weighed[-1]
        self._weights: dict[str, np.ndarray] = {}
        with progress("Fitting the lexical model (targets)", len(gold)) as advance:
            for index, (name, codes) in enumerate(gold.items()):
                known, size = np.flatnonzero(codes != UNKNOWN), self._size(name)
                inputs = features[known][:, :size], extra[known], Directions(embedded, pieces[known][:, :size])
                ngrams, dense = _fit(*inputs, codes[known], offsets[name][known], penalty=self.settings.penalty)
                step = np.abs(ngrams).max(axis=0, initial=1e-6) / 127
                self._weights |= {
                    f"{index}.ngrams": np.round(ngrams / step).astype(np.int8),
                    f"{index}.step": step.astype(np.float32),
                    f"{index}.measures": dense.astype(np.float32),
                }
                advance(1)
        self._unpack()

    def save(self, folder: Path) -> dict[str, Any]:
        languages, pieces = self._reader.languages, self._reader.pieces
        tensors = self._weights | self._vocabulary.tensors | ({} if pieces is None else {"pieces": pieces.hashes})
        save_weights(tensors | ({"spelling": languages.spelling} if languages else {}), folder)
        return {"readout": self._readout.state(), "languages": languages and languages.names}

    def load(self, folder: Path, state: dict[str, Any]) -> None:
        weights = load_weights(folder)
        self._readout = Readout(self.task, **state["readout"])
        pieces = Pieces(weights.pop("pieces")) if "pieces" in weights else None
        languages = Languages(state["languages"], weights.pop("spelling")) if state.get("languages") else None
        self._reader = Reader(self.task, self.settings.longest, self.settings.bits, languages, pieces)
        self._vocabulary = Vocabulary(weights)
        self._weights = {name: array for name, array in weights.items() if name not in self._vocabulary.tensors}
        expected: dict[str, tuple[int, ...]] = {}
        for index, (name, target) in enumerate(self.task.targets.items()):
            free = len(target.labels) - 1
            expected[f"{index}.ngrams"], expected[f"{index}.step"] = (self._size(name), free), (free,)
            expected[f"{index}.measures"] = (len(weights["0.measures"]), free)
        check_weights(self._weights, expected)
        self._unpack()

    def _score(self, rows: pl.DataFrame) -> Scores:
        # NumPy lets go of the interpreter for most of a pass, but not for enough to keep more threads busy.
        with ThreadPoolExecutor(min(pl.thread_pool_size(), 4)) as pool:
            free = np.concatenate(list(pool.map(self._logits, list(rows.iter_slices(_ROWS_A_PASS)) or [rows])))
        widths = [len(target.labels) - 1 for target in self.task.targets.values()]
        parts = map(_with_first_label, np.split(free, np.cumsum(widths)[:-1], axis=1))
        return self._readout.scores(dict(zip(self.task.targets, parts, strict=True)), rows, self.settings)

    def _learn_to_read(
        self, train: pl.DataFrame, targets: list[tuple[Codes, Floats]]
    ) -> tuple[list[csr_array], Floats, Embedded]:
        """Fit the reader and the vocabulary, and give the rows' weighed parts, their measures and any embeddings."""
        settings, pieces, embedded = self.settings, None, Embedded.nothing()
        texts = lower_case(self.task, train, self.task.inputs[-1])
        if settings.embeddings:
            pieces, vectors = read_embeddings(Backbone.find(settings.embeddings, settings.revision), texts)
        languages = Languages.fit(languages_of(self.task, train), texts)
        self._reader = Reader(self.task, settings.longest, settings.bits, languages, pieces)
        parts = self._reader.parts(train)
        self._vocabulary = Vocabulary.fit(parts, targets, size=settings.features, pivot=settings.pivot)
        if pieces:
            embedded = Embedded(vectors, *self._vocabulary.last(parts))
        return self._vocabulary.weigh(parts), measures(self.task, parts), embedded

    def _logits(self, rows: pl.DataFrame) -> Floats:
        parts = self._reader.parts(rows)
        logits = measures(self.task, parts) @ self._measures
        for part in self._vocabulary.weigh(parts):
            for columns, weights in self._ngrams:
                # Past the end of a target's n-grams lies one row of zeros.
                positions = np.minimum(part.indices, len(weights) - 1)
                logits[:, columns] += (
                    csr_array((part.data, positions, part.indptr), (len(rows), len(weights))) @ weights
                )
        return logits

    def _size(self, name: str) -> int:
        size = len(self._vocabulary)
        return min(size, self.settings.fine_features) if self.task.targets[name].parent else size

    def _unpack(self) -> None:
        """The weights of the targets of one size side by side, so that one product scores them all."""
        targets = range(len(self.task.targets))
        parts = [self._weights[f"{index}.ngrams"] * self._weights[f"{index}.step"] for index in targets]
        sizes = np.repeat([len(part) for part in parts], [part.shape[1] for part in parts])
        self._ngrams = [
            (sizes == size, np.pad(np.hstack([part for part in parts if len(part) == size]), ((0, 1), (0, 0))))
            for size in np.unique(sizes)
        ]
        self._measures = np.hstack([self._weights[f"{index}.measures"] for index in targets])


def _with_first_label(free: Floats) -> Floats:
    """The first label's logit is fixed at 0, so a 0/1 target has one column of weights."""
    return np.pad(free, ((0, 0), (1, 0)))


def _fit(
    features: csr_array, extra: Floats, directions: Directions, gold: Codes, offsets: Floats, *, penalty: float
) -> tuple[Floats, Floats]:
    """The weights of the n-grams, and those of the measures."""
    ends, labels = np.cumsum([features.shape[1], extra.shape[1], directions.size]), offsets.shape[1]
    # An orthonormal basis of the contrasts between labels, so that the penalty favours no label.
    basis = np.linalg.svd(np.eye(labels) - 1 / labels)[0][:, :-1].T * np.sqrt(0.5)

    def forward(flat: Floats) -> Floats:
        ngrams, dense, along = np.split(flat.reshape(-1, labels - 1), ends[:-1])
        return (features @ ngrams.astype(np.float32) + extra @ dense + directions.forward(along)) @ basis + offsets

    def backward(error: Floats) -> Floats:
        error = error @ basis.T
        return np.vstack([features.T @ error.astype(np.float32), extra.T @ error, directions.backward(error)]).ravel()

    found = fit_logistic(forward, backward, gold, size=ends[-1] * (labels - 1), penalty=penalty)
    ngrams, dense, along = np.split(found.reshape(-1, labels - 1) @ (basis[:, 1:] - basis[:, :1]), ends[:-1])
    return ngrams + directions.as_piece_weights(along), dense
