"""`analyze`: the papers' sweeps and diagnostics, by name."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from hustings.api.analyses import errors, judges, languages, sweeps
from hustings.api.analyses.study import Study
from hustings.api.command import command
from hustings.core.errors import HustingsError, suggest
from hustings.recipes.recipe import Overrides, RecipeSource, TaskSource
from hustings.tables.paths import files_in, paths_in
from hustings.tables.reading import Data
from hustings.tables.source import ReadOptions
from hustings.tables.writing import check_output, output_format, write_table

Analysis = Callable[[Study], pl.DataFrame | Iterable[pl.DataFrame]]

# Each is known by its function's name, and described by its docstring.
_ALL: list[Analysis] = [
    *(judges.judges, judges.roles, judges.lone, judges.agreement, judges.steps, judges.debate, judges.reasoning),
    *(sweeps.pairs, sweeps.samples, sweeps.weight, sweeps.percentile, sweeps.threshold, sweeps.gate),
    *(errors.errors, errors.annotators),
    *(languages.fragmentation, languages.shift, languages.collapse, languages.baseline, languages.leaderboard),
]
ANALYSES = {analysis.__name__: analysis for analysis in _ALL}


@command
def analyze(
    what: str | None = None,
    data: Data = None,
    gold: Data = None,
    *,
    output: str | os.PathLike[str] | None = None,
    format: str | None = None,
    values: Sequence[float] = (),
    against: Data = None,
    tokenizers: str | Sequence[str] = (),
    train: Data = None,
    replies: str | os.PathLike[str] | None = None,
    recipe: RecipeSource | None = None,
    llm: str | Sequence[str] = (),
    task: TaskSource | None = None,
    set: Overrides = (),
    columns: Mapping[str, str] | None = None,
    **reading: Any,
) -> pl.DataFrame | None:
    """Run the analysis `what` on the output of `predict`; with no name, list the analyses. No call is made.

    The run record beside the file gives the recipe and the LLMs; for a frame, give `recipe` and `llm`. `train` and
    `replies` must be those of the run. `values` replaces a sweep's usual ones. With `output` the table streams there.
    `against` is the earlier predictions for `shift`, or the table for `leaderboard`. `fragmentation` takes any texts,
    and the models in `tokenizers`.
    """
    if what is not None and what not in ANALYSES:
        raise HustingsError(f"There is no analysis {what!r}.{suggest(what, ANALYSES)} `hustings analyze` lists them.")
    if what is not None and data is None:
        raise HustingsError(f"Expected the output of `predict` to analyze, as in: hustings analyze {what} out.csv.")
    path = None if output is None or output == "-" else Path(output).expanduser()
    if output is not None:
        read = [
            file for given in (data, gold, train, against) for one in paths_in(given) or () for file in files_in(one)
        ]
        check_output(path, filter(Path.exists, [*read, *([Path(replies)] if replies else [])]))
        output_format(path, format)
    options, names = ReadOptions(columns or {}, **reading), [tokenizers] if isinstance(tokenizers, str) else tokenizers
    study = Study(data, options, gold, task, values, recipe, set, llm, train, replies, against, names)
    found = ANALYSES[what](study) if what else _listed()
    parts = [found] if isinstance(found, pl.DataFrame) else found
    if output is None:
        return pl.concat(parts)
    write_table(parts, path, format=format)
    return None


def _listed() -> pl.DataFrame:
    return pl.DataFrame({"analysis": list(ANALYSES), "shows": [analysis.__doc__ for analysis in ANALYSES.values()]})
