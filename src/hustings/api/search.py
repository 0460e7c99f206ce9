"""`search`: from a recipe of options and labelled rows to the model that won, and the table that shows why."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from hustings.analysis.metrics import coarse_macro_f1
from hustings.api.augment import MADE_BY
from hustings.api.command import command
from hustings.api.fit import finish_fit, model_destination, usable_rows, without_unlabelled_targets
from hustings.api.judges import LlmOptions, llm_names
from hustings.api.model import Model
from hustings.core.errors import HustingsError, listing
from hustings.core.progress import log
from hustings.core.task import GROUP, Task
from hustings.core.workspace import Workspace
from hustings.recipes.model import StoredModel
from hustings.recipes.recipe import Overrides, Recipe, RecipeSource, TaskSource, built_in_recipes, read_recipe
from hustings.search.findings import Findings
from hustings.search.ledger import Ledger
from hustings.search.procedure import find_best
from hustings.search.settings import SearchSettings
from hustings.search.setups import Setup, candidates
from hustings.search.splits import MADE, apart_from, originals
from hustings.search.trials import Trials
from hustings.tables.fields import find_column, labelled_rows, open_for
from hustings.tables.frames import as_frame
from hustings.tables.reading import Data
from hustings.tables.records import as_text
from hustings.tables.source import ReadOptions
from hustings.tables.writing import write_table


class Found(Model):
    """The model that a search chose, with the search's tables. docs/search.md explains their columns."""

    def __init__(self, stored: StoredModel, *, table: Any, effects: Any, sensitivity: Any) -> None:
        super().__init__(stored)
        self.table, self.effects, self.sensitivity = table, effects, sensitivity


@command
def search(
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
) -> Found:
    """Try a recipe's candidates and options on held-out rows, and fit the one that wins.

    The model goes in the folder `output`; the ledger and the tables go beside it, in `<output>.search`. Run again,
    a search repeats no trial that is in its ledger. The options are those of `fit`; give `llm` for each model that a
    judge is to be tried with.
    """
    read = _with_a_search(read_recipe(recipe, task=task, overrides=set))
    settings, folder = SearchSettings.parse(read.search, where="search"), model_destination(output)
    judging = LlmOptions.take(reading)
    services = judging.services(1 if isinstance(judging.llm, str) else len(judging.llm), "live") if judging.llm else []
    first = candidates(read.task, read.classifier, settings, services)[0]

    options = ReadOptions(columns or {}, **reading)
    train_rows = _rows(read.task, train, options, "training")
    dev_rows = None if dev is None else _rows(read.task, dev, options, "dev")
    learnable = without_unlabelled_targets(_model(read, first, read.task), train_rows).recipe.task

    scratch, findings = Workspace(), Findings()
    records = _beside(folder) if folder else scratch.folder("search", read, train_rows.hash_rows().sum())
    with judging.client("live") as client:
        trials = Trials(learnable, settings, Ledger(records), client=client, keep_cache=keep_cache)
        setups = candidates(learnable, read.classifier, settings, services)
        best = find_best(trials, setups, train_rows, dev_rows, findings)
        _write(findings, records)
        stored = _model(read, best, learnable)
        _fit(trials, stored, best, train_rows, dev_rows, folder, findings)
    tables = _write(findings, records)
    trials.finish()
    if not keep_cache:
        scratch.clear()
    if folder:
        log.info(f"The ledger and the tables are in {str(records)!r}.")
    if names := llm_names(stored):
        log.info(f"A model stores no service and no example. Predict with --train and --llm {' --llm '.join(names)}")
    return Found(stored, **{name: as_frame(table, like=_kind_of(train)) for name, table in tables.items()})


def _with_a_search(recipe: Recipe) -> Recipe:
    if not recipe.search:
        searches = [name for name in built_in_recipes() if read_recipe(name).search]
        raise HustingsError(
            f"Expected a recipe with a [search] table, such as {listing(searches)}, but this one has nothing to "
            "choose among. Run it with `hustings fit`."
        )
    return recipe


def _rows(task: Task, data: Data, options: ReadOptions, role: str) -> pl.DataFrame:
    """Labelled rows, with a mark on those that `augment` made."""
    table = open_for(task, data, options)
    column = find_column(table.schema, MADE_BY)
    made = as_text(table.frame()[column]).str.contains(r"\S").fill_null(False) if column else pl.lit(False)
    rows = labelled_rows(task, table, options).with_columns(made.alias(MADE))
    if (strays := rows[MADE] & rows[GROUP].is_null()).any():
        raise HustingsError(
            f"Row {strays.arg_true()[0] + 1:,} of the {role} rows has a {MADE_BY!r} but no group, so it cannot be "
            "kept apart from its source. Name the column that `augment` filled with --column group=NAME."
        )
    return usable_rows(task, rows, role)


def _model(recipe: Recipe, setup: Setup, task: Task) -> StoredModel:
    """The setup as a recipe of its own, with nothing left to search."""
    description = f"Chosen by `hustings search`: {setup.name}."
    changes = {"description": description, "task": task, "classifier": setup.settings, "search": {}}
    return StoredModel.from_recipe(recipe.model_copy(update=changes))


def _fit(
    trials: Trials,
    stored: StoredModel,
    best: Setup,
    train: pl.DataFrame,
    dev: pl.DataFrame | None,
    folder: Path | None,
    findings: Findings,
) -> None:
    """Dev rows that are not merged into the training rows give the model's last score."""
    if dev is not None and trials.search.merge:
        train, dev = pl.concat([train, dev]), None
    dev = None if dev is None or originals(dev).is_empty() else originals(dev)
    train = train if dev is None else apart_from(trials.task, train, dev)
    chose_on_dev = trials.search.held_out == "dev"
    log.info(f"Fitting the chosen model: {best.name}.")
    trials.fit_as_tried(stored.classifier, best, train, dev if chose_on_dev else None)
    finish_fit(stored, best.rows(train), dev, folder)
    if dev is not None:
        score = coarse_macro_f1(stored.classifier.task, dev, stored.classifier.score(dev))
        note = "chosen on dev" if chose_on_dev else "no choice was made on these rows"
        findings.options.append(
            {"stage": "dev", "candidate": best.name, "macro_f1": score, "chosen": True, "note": note}
        )


def _beside(folder: Path) -> Path:
    """A save replaces the model's whole folder, and the ledger has to outlast that."""
    return folder.resolve().with_name(f"{folder.resolve().name}.search")


def _write(findings: Findings, folder: Path) -> dict[str, pl.DataFrame]:
    tables = findings.tables()
    for name, table in tables.items():
        write_table([table], folder / f"{name}.csv")
    return tables


def _kind_of(data: Data) -> Data:
    """With no rows, or `as_frame` would take a table of the same length for an extension of the data."""
    return data.head(0) if hasattr(data, "head") else None
