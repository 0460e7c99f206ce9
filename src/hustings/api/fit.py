"""`fit`: from a recipe and labelled rows to a model."""

import os
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from hustings.analysis.blanks import only_ticks
from hustings.api.command import command
from hustings.api.judges import LlmOptions, connect
from hustings.api.model import Model
from hustings.classifiers.collapse import has_collapsed
from hustings.classifiers.familiarity import Familiarity
from hustings.core.classifier import Classifier
from hustings.core.errors import HustingsError, listing
from hustings.core.progress import log
from hustings.core.task import UNKNOWN, Task
from hustings.core.workspace import Workspace
from hustings.recipes.model import Fitting, StoredModel, check_destination
from hustings.recipes.recipe import Overrides, RecipeSource, TaskSource
from hustings.tables.fields import labelled_rows
from hustings.tables.reading import Data
from hustings.tables.source import ReadOptions


@command
def fit(
    recipe: RecipeSource,
    train: Data,
    dev: Data = None,
    *,
    output: str | os.PathLike[str] | None = None,
    task: TaskSource | None = None,
    set: Overrides = (),
    keep_cache: bool = False,
    columns: Mapping[str, str] | None = None,
    **reading: Any,
) -> Model:
    """Fit a recipe on labelled rows, and save the model in the folder `output` if one is given.

    `dev` rows serve for early stopping and for weighing an ensemble's members. `set` overrides settings, as in
    `{"classifier.epochs": 2}`. A fit that was killed resumes when it is run again; `keep_cache` keeps that work
    after success too. `columns` and `reading` are as for `predict`, and so is `llm`, which a stack needs to weigh
    a judge.
    """
    stored = StoredModel.from_recipe(recipe, task=task, overrides=set)
    if stored.recipe.search:
        raise HustingsError(f"{stored.name!r} lists settings to choose among. Run it with `hustings search`.")
    folder = model_destination(output)
    if folder:
        stored.check_destination(folder)
    judging = LlmOptions.take(reading)
    options, given = ReadOptions(columns or {}, **reading), stored.classifier.task
    train_rows = usable_rows(given, labelled_rows(given, train, options), "training")
    dev_rows = None if dev is None else usable_rows(given, labelled_rows(given, dev, options), "dev")
    stored = without_unlabelled_targets(stored, train_rows)
    stored.classifier.check()

    workspace = Workspace()
    with connect(stored, judging) if judging.llm else nullcontext():
        stored.classifier.fit(train_rows, dev_rows, workspace)
    finish_fit(stored, train_rows, dev_rows, folder)
    if not keep_cache:
        workspace.clear()
    return Model(stored)


def model_destination(output: str | os.PathLike[str] | None) -> Path | None:
    folder = None if output is None else Path(output).expanduser()
    if folder:
        check_destination(folder)
    return folder


def finish_fit(stored: StoredModel, train: pl.DataFrame, dev: pl.DataFrame | None, folder: Path | None) -> None:
    """Record how the model was fitted, and save it if there is a folder."""
    collapsed = has_collapsed(stored.classifier, train)
    if collapsed:
        log.warning(
            "The model collapsed: it predicts one class for every row. Try more epochs or another learning rate."
        )
    stored.fitting = Fitting(
        rows=len(train),
        dev_rows=0 if dev is None else len(dev),
        collapsed=collapsed,
        familiarity=Familiarity.of(stored.classifier.task, train),
    )
    if folder:
        stored.save(folder)
        log.info(f"Fitted on {len(train):,} rows, and saved in {str(folder)!r}.")


def usable_rows(task: Task, rows: pl.DataFrame, role: str) -> pl.DataFrame:
    usable = rows.filter(
        Classifier.empty_note(task).is_null(), pl.any_horizontal(pl.col(list(task.targets)).is_not_null())
    )
    if usable.is_empty():
        raise HustingsError(f"Expected {role} rows with a text and a label, but none of the {len(rows):,} has both.")
    if len(usable) < len(rows):
        log.warning(f"Left out {len(rows) - len(usable):,} of {len(rows):,} {role} rows that lack a text or a label.")
    return usable


def without_unlabelled_targets(stored: StoredModel, rows: pl.DataFrame) -> StoredModel:
    """A target that no row has a label for cannot be learnt, so the model does not predict it."""
    task = stored.classifier.task
    gold = task.gold(rows)
    found = {name: np.unique(codes[codes != UNKNOWN]) for name, codes in gold.items()}
    task = task.only([name for name, codes in found.items() if len(codes)])
    for name, target in task.targets.items():
        present = [target.labels[code] for code in found[name]]
        if target.parent is None and len(present) < 2:
            raise HustingsError(
                f"Expected two or more different labels of {name!r} in the training rows, but found "
                f"{listing(present)}. Add rows with the others."
            )
        if target.parent and target.binary and only_ticks(gold[name], gold[target.parent]):
            raise HustingsError(
                f"The training rows have only 1s and blanks for {name!r}, and a blank is not coded. Write 0 for no, or "
                "remove the column."
            )
        if absent := [label for label in target.labels if label not in present]:
            log.warning(f"No training row has {name} = {listing(absent)}, so the model cannot learn that.")
    if unlabelled := [name for name in found if name not in task.targets]:
        log.warning(f"No training row has a label for {listing(unlabelled)}, so the model leaves that out.")
        return StoredModel.from_recipe(stored.recipe, task=task)
    return stored
