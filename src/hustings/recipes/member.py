"""The `model` kind: a model that is already fitted, as a member of an ensemble."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from hustings.core.classifier import Classifier, ClassifierSettings
from hustings.core.errors import HustingsError, listing
from hustings.core.scores import Scores
from hustings.core.task import UNKNOWN, Task
from hustings.core.workspace import Workspace
from hustings.recipes.model import StoredModel
from hustings.recipes.recipe import built_in_recipes


class FittedSettings(ClassifierSettings):
    model: str = ""
    """A built-in model or a model folder. Empty means the built-in model that is named after the task."""


class Fitted(Classifier[FittedSettings]):
    """It is referred to, not copied, and is never fitted again."""

    settings_type = FittedSettings

    def __init__(self, task: Task, settings: FittedSettings) -> None:
        super().__init__(task, settings)
        name = settings.model or task.name
        # Every built-in model has a recipe. A task's name may come from anyone, so it is never taken for a path.
        if name not in built_in_recipes() and not settings.model:
            raise HustingsError(
                f"There is no built-in model {name!r}. Name your own fitted model with --set members.0.model=FOLDER."
            )
        if name not in built_in_recipes():
            # A saved model must find its member from any folder.
            self.settings = settings.model_copy(update={"model": str(Path(name).expanduser().resolve())})
        try:
            self._stored = StoredModel.open(name)
        except RecursionError:
            raise HustingsError(f"The model {name!r} is a member of itself. Name another in its recipe.") from None
        own = self._stored.classifier.task
        theirs = {n: set(target.labels) for n, target in own.targets.items()}
        shared = [n for n, target in self.task.targets.items() if theirs.get(n) == set(target.labels)]
        if not shared or own.inputs != task.inputs or own.multilingual > task.multilingual:
            raise HustingsError(
                f"The model {name!r} reads {listing(own.inputs)} and predicts {listing(own.targets)}, for another "
                "task than this recipe's. Give the task that it was fitted for with --task."
            )
        self.task = self.task.only(shared)

    @property
    def needs_fitting(self) -> bool:
        return False

    @property
    def run_wide(self) -> bool:
        return self._stored.classifier.run_wide

    @property
    def makes_calls(self) -> bool:
        return self._stored.classifier.makes_calls

    def walk(self) -> Iterator[Classifier[Any]]:
        yield self
        yield from self._stored.classifier.walk()

    def fit(self, train: pl.DataFrame, dev: pl.DataFrame | None, workspace: Workspace) -> None:
        pass

    def save(self, folder: Path) -> dict[str, Any]:
        return {"digest": self._stored.digest}

    def load(self, folder: Path, state: dict[str, Any]) -> None:
        if state["digest"] != self._stored.digest:
            raise HustingsError(f"The model {self._stored.name!r} has changed since this one was saved. Fit it again.")

    def stream(self, chunks: Iterable[pl.DataFrame]) -> Iterator[tuple[pl.DataFrame, Scores]]:
        classifier, fitting = self._stored.ready(), self._stored.fitting
        # Its own task may list the labels in another order.
        orders = {n: [*map(classifier.task.targets[n].labels.index, t.labels)] for n, t in self.task.targets.items()}
        for chunk, scores in classifier.stream(chunks):
            probabilities = {name: scores.probabilities[name][:, order] for name, order in orders.items()}
            decisions = {n: np.append(np.argsort(order), UNKNOWN)[scores.decisions[n]] for n, order in orders.items()}
            ours = Scores(probabilities, decisions, scores.notes, scores.signals)
            for notes in fitting.familiarity.notes(classifier.task, chunk) if fitting else ():
                ours = ours.noting(notes)
            yield chunk, ours

    def _score(self, rows: pl.DataFrame) -> Scores:
        [(_, scores)] = self.stream([rows])
        return scores
