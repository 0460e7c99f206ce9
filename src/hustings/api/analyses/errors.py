"""Where any model's errors lie."""

import numpy as np
import polars as pl

from hustings.api.analyses.study import Study, share
from hustings.api.gold import group_column, paired
from hustings.core.errors import HustingsError
from hustings.core.task import UNKNOWN
from hustings.recipes.recipe import built_in_tasks, read_task
from hustings.tables.groups import BLANK


def errors(study: Study) -> pl.DataFrame:
    """The errors of the fine label, and how many stay inside the right coarse class."""
    task = study.predictions.task
    if not task.coarse_codes:
        raise HustingsError("This analysis needs predictions of fine labels within coarse ones, and the file has none.")
    table = []
    for name, coarse in task.coarse_codes.items():
        predicted, parent = study.predicted(name), str(task.targets[name].parent)
        wrong = (study.gold(name) != UNKNOWN).any(axis=1) & (predicted != UNKNOWN) & ~study.right(predicted, name)
        inside = study.right(np.take(coarse, predicted), parent)
        counts = {"errors": int(wrong.sum()), "inside_class": int((wrong & inside).sum())}
        table.append({"target": name, **counts, "share": share(inside, wrong)})
    return pl.DataFrame(table)


def annotators(study: Study) -> pl.DataFrame:
    """Accuracy by how far the annotators agree on the coarse label."""
    # They may have coded a fine target that was not predicted.
    own, records = study.predictions.task, study.predictions.records
    source = study.task or (records[0]["recipe"] if records else own.name if own.name in built_in_tasks() else own)
    task = read_task(source)
    name = next(
        (n for n, t in task.targets.items() if t.annotators and study.target in (n, t.within and t.parent)), None
    )
    if name is None:
        raise HustingsError(f"The task names no `annotators` columns for {study.target!r}. Add them, and give --task.")
    target = task.targets[name]
    rows = paired(study.predictions, study.gold_data, target.annotators)
    codes = np.column_stack([target.codes(rows[group_column(c)].replace(BLANK, None)) for c in target.annotators])
    if name in task.coarse_codes:
        codes = np.where(codes == UNKNOWN, UNKNOWN, np.take(task.coarse_codes[name], codes))
    votes = (codes[:, :, None] == np.arange(len(target.labels))).sum(axis=1)
    most, coders = votes.max(axis=1), votes.sum(axis=1)
    groups = {
        "unanimous": most == coders,
        "majority": (most < coders) & (2 * most > coders),
        "none": 2 * most <= coders,
    }
    predicted = study.predicted(study.target)
    return pl.DataFrame(
        {"agreement": g, **study.measures(predicted, flags & (coders > 1))} for g, flags in groups.items()
    )
