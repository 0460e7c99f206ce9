"""`load`, and the model that it gives."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from hustings.core.errors import HustingsError
from hustings.core.forks import polars_would_hang
from hustings.core.task import Task
from hustings.recipes.model import StoredModel
from hustings.recipes.recipe import Overrides, RecipeSource, TaskSource
from hustings.tables.paths import format_of
from hustings.tables.reading import Data
from hustings.tables.source import ReadOptions


class Model:
    """A classifier that is ready to label rows. `hustings.load` and `hustings.fit` make one."""

    def __init__(self, stored: StoredModel, origin: Callable[[], Model] | None = None) -> None:
        self.stored = stored
        self.origin = origin
        """Loads it again, in another process. None for a model that was fitted in this one."""

    def __repr__(self) -> str:
        return f"<hustings.Model {self.stored.name!r}: {', '.join(self.task.targets)}>"

    @property
    def task(self) -> Task:
        return self.stored.classifier.task

    def predict(self, data: Data = None, **options: Any) -> Any:
        """Label texts, pairs, records, a frame or a `Path`. The options are those of `hustings.predict`.

        A string here is always a text, so a post that happens to name a file is still a post.
        """
        from hustings.api.predict import predict

        if isinstance(data, str) and format_of(Path(data)) and os.path.isfile(data):  # noqa: PTH113
            raise HustingsError(f"{data!r} could be a text or a file. Pass [{data!r}] or pathlib.Path({data!r}).")
        if isinstance(data, str):
            data = [data]
        if isinstance(data, list | tuple) and not any(isinstance(item, os.PathLike) for item in data):
            data = iter(data)
        return predict(self, data, **options)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a model folder, whole or not at all."""
        self.stored.save(Path(folder).expanduser())


def load(
    model: RecipeSource,
    *,
    task: TaskSource | None = None,
    set: Overrides = (),
    llm: str | Sequence[str] = (),
    train: Data = None,
) -> Model:
    """A built-in model, a model folder, or a recipe that needs no fitting. Its judges keep `llm` and `train`."""
    stored = StoredModel.open(model, task=task, overrides=set)
    origin = partial(load, model, task=task, set=set, llm=llm, train=train)
    if polars_would_hang():
        return Model(stored, origin)  # The process that stands in for this one loads the rest.
    stored.ready()
    if llm or train is not None:
        from hustings.api.judges import LlmOptions, connect, give_examples

        if llm:
            connect(stored, LlmOptions(llm))
        give_examples(stored, train, ReadOptions())
    return Model(stored, origin)
