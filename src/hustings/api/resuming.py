"""Keeping the scores of a run as it goes, so that running it again after a fault repeats no finished work."""

import hashlib
import io
import json
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from hustings.api.record import installed_versions
from hustings.core.classifier import AROUND_SCORING, Classifier
from hustings.core.files import atomic, cache_folder
from hustings.core.progress import log, progress
from hustings.core.scores import Codes, Scores
from hustings.recipes.model import StoredModel

FORMAT = 1
# An encoder's time grows with a text's length, up to where it is cut. A piece is 30 long answers or 500 posts.
_CHARACTERS_A_PIECE = 60_000
_CHARACTERS_COUNTED = (120, 2_000)


def is_slow(classifier: Classifier[Any]) -> bool:
    return any(part.settings.kind == "encoder" for part in classifier.walk())


def pieces(classifier: Classifier[Any], rows: pl.DataFrame) -> list[Codes]:
    """The rows' positions, in groups that are soon scored. They depend on the rows alone, so every run has the same."""
    if not is_slow(classifier) or rows.is_empty():
        return [np.arange(len(rows))]
    inputs = classifier.task.inputs
    lengths = rows.select(pl.sum_horizontal(pl.col(inputs).str.len_chars())).to_series()
    # Rows of like length share a piece, as they would share a batch, and so do duplicates.
    order = rows.select(pl.arg_sort_by(pl.lit(lengths), *inputs, maintain_order=True)).to_series().to_numpy()
    numbers = (np.cumsum(lengths.to_numpy()[order].clip(*_CHARACTERS_COUNTED)) - 1) // _CHARACTERS_A_PIECE
    return np.split(order.astype(np.int64), np.flatnonzero(np.diff(numbers)) + 1)


def joined(scores: Sequence[Scores], positions: Sequence[Codes]) -> Scores:
    """Undo `pieces`."""
    return Scores.concat(scores).take(np.argsort(np.concatenate(positions)))


class Checkpoints:
    """A file of scores, with no text, for each piece, named by a digest of its rows. With no folder, none is kept."""

    def __init__(self, classifier: Classifier[Any], folder: Path | None) -> None:
        self._numbers = {id(part): number for number, part in enumerate(classifier.walk())}
        self._folder = folder
        self._can_write = True

    def path(self, classifier: Classifier[Any], rows: pl.DataFrame) -> Path | None:
        if self._folder is None or rows.is_empty():
            return None
        rows.write_csv(content := io.BytesIO())
        return self._folder / f"{self._numbers[id(classifier)]}-{hashlib.sha256(content.getbuffer()).hexdigest()[:32]}"

    def find(self, path: Path | None) -> Scores | None:
        try:
            return Scores.from_bytes(path.read_bytes()) if path else None
        except OSError, pl.exceptions.PolarsError:
            return None

    def keep(self, path: Path | None, scores: Scores) -> None:
        if path is None or not self._can_write:
            return
        try:
            with atomic(path) as partial:
                partial.write_bytes(scores.to_bytes())
        except OSError as error:
            self._can_write = False
            log.warning(
                f"Could not write to the cache folder ({error.strerror}), so if this run stops, the work from here on "
                "is lost. HUSTINGS_CACHE names another folder."
            )

    def score(self, classifier: Classifier[Any], rows: pl.DataFrame, work: Callable[[pl.DataFrame], Scores]) -> Scores:
        """Only the trained models inside an ensemble are kept, so a run-wide rule above them still sees every row.

        A judge has the reply store.
        """
        if classifier.makes_calls or id(classifier) not in self._numbers or len(list(classifier.walk())) > 1:
            return work(rows)

        def once(piece: pl.DataFrame) -> Scores:
            path = self.path(classifier, piece)
            if (scores := self.find(path)) is None:
                self.keep(path, scores := work(piece))
            return scores

        positions = pieces(classifier, rows)
        if len(positions) == 1:
            return once(rows)
        parts = []
        with progress("Labelling a chunk (rows)", len(rows)) as advance:
            for piece in positions:
                parts.append(once(rows[piece]))
                advance(len(piece))
        return joined(parts, positions)


@contextmanager
def resumable(stored: StoredModel, inputs: Sequence[Path]) -> Iterator[Checkpoints]:
    """Within this, classifiers keep and reuse their scores. These are deleted if it ends well."""
    made_from = [
        FORMAT,
        _digest(stored),
        stored.recipe.model_dump(mode="json"),
        installed_versions(),
        stored.classifier.runtimes,
        [str(path.resolve()) for path in inputs],
    ]
    folder = cache_folder() / "predictions" / hashlib.sha256(json.dumps(made_from).encode()).hexdigest()[:24]
    if folder.is_dir():
        log.info("Resuming: rows that an earlier run scored are read again, but not scored again.")
    checkpoints = Checkpoints(stored.classifier, folder)
    token = AROUND_SCORING.set(checkpoints.score)
    try:
        yield checkpoints
    except KeyboardInterrupt, OSError:
        if folder.is_dir():
            log.info("The scores so far are kept. Run the same command again to resume.")
        raise
    finally:
        AROUND_SCORING.reset(token)
    shutil.rmtree(folder, ignore_errors=True)


def _digest(stored: StoredModel) -> str | None:
    """A model that was never saved, or a recipe made of saved models, has the digest that saving would give it."""
    if stored.digest is None:
        stored = replace(stored)
        with tempfile.TemporaryDirectory() as folder:
            stored.save(Path(folder) / "model")
    return stored.digest
