"""`evaluate`: predictions against gold labels."""

from collections.abc import Mapping, Sequence
from typing import Any

from hustings.analysis.evaluation import evaluate_rows
from hustings.api.command import command
from hustings.api.gold import group_column, paired
from hustings.api.predictions import groupings, open_predictions
from hustings.core.progress import log
from hustings.recipes.recipe import TaskSource
from hustings.tables.reading import Data
from hustings.tables.source import ReadOptions


@command
def evaluate(
    predictions: Data,
    gold: Data = None,
    *,
    by: str | Sequence[str] = (),
    task: TaskSource | None = None,
    columns: Mapping[str, str] | None = None,
    **reading: Any,
) -> dict[str, Any]:
    """Score predictions against the gold labels in their own columns, or in `gold`.

    The result has `targets`, `subtasks` (the official metrics) and `by`; docs/evaluation.md gives its shape.
    `columns` and `reading` are as for `predict`.
    """
    by = groupings(by)
    opened = open_predictions(predictions, ReadOptions(columns or {}, **reading), task=task, gold=gold)
    rows = paired(opened, gold, by)
    result = evaluate_rows(opened.task, rows, opened.targets, by={spec: group_column(spec) for spec in by})
    name, first = next(iter(result["targets"].items()))
    if first["rows"] < result["rows"]:
        log.warning(f"Rows left out because they have no gold label for {name!r}: {result['rows'] - first['rows']:,}.")
    return result
