"""`sample`: a random audit sample, as a sheet for people to code."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from hustings.analysis.sampling import FEWEST_A_STRATUM, allocate, deal, design_weights, draw, shortfall
from hustings.api.audits import read_sheets, strata_of
from hustings.api.command import command
from hustings.api.population import Population, read_population, texts_of
from hustings.api.predictions import Predictions, groupings, open_predictions
from hustings.api.sheets import CODER, DESIGN, KEY, PROBABILITY, Design, spell_keys, write_audit_sheet
from hustings.api.widths import expected_widths
from hustings.core.errors import HustingsError, listing
from hustings.core.names import slug
from hustings.core.progress import log
from hustings.core.scores import Codes
from hustings.core.task import LANG, UNKNOWN
from hustings.recipes.recipe import TaskSource
from hustings.tables.fields import ID
from hustings.tables.frames import as_frame
from hustings.tables.reading import Data, is_pandas
from hustings.tables.source import ReadOptions
from hustings.tables.writing import check_output, output_format

HIDDEN = "hidden"
_MOST_CODERS = 100


@command
def sample(
    predictions: Data,
    n: int,
    *,
    output: str | os.PathLike[str] | None = None,
    by: str | Sequence[str] = (),
    proportional: bool = False,
    coders: int | Sequence[str] = 1,
    overlap: float = 0.2,
    top_up: Data = None,
    review: bool = False,
    seed: int = 0,
    task: TaskSource | None = None,
    columns: Mapping[str, str] | None = None,
    **reading: Any,
) -> Any:
    """Draw `n` rows for people to code, without the model's labels. The widths to expect are logged.

    The result is a frame, pandas for pandas. With `output`, a file or `-` for standard output, it is written there
    too, a file for each of `coders`, which is a number or their names. All coders get the share `overlap` of the
    rows. `by` stratifies, with equal numbers from each stratum unless `proportional`. `top_up` names earlier sheets,
    which the new rows add to. With `review`, the rows are the least certain ones, and cannot serve as an audit.
    """
    by = groupings(by)
    names = _coder_names(coders)
    _check(n, overlap, seed, stratified_review=review and bool(by or top_up is not None))
    opened = open_predictions(predictions, ReadOptions(columns or {}, **reading), task=task, coded=top_up)
    earlier = [] if top_up is None else read_sheets(top_up, encoding=opened.options.encoding)
    paths = _paths(output, names, [*opened.table.paths, *(s.source.path for s in earlier if s.source.path)])
    by = list(dict.fromkeys([*strata_of(earlier), *by]))
    population = read_population(opened, by)
    drawn = np.unique(np.concatenate([np.arange(0), *(sheet.positions(population) for sheet in earlier)]))
    if n > (left := len(population) - len(drawn)):
        if not left:
            raise HustingsError("Every row is in the earlier sheets already, so there is none to add.")
        log.warning(f"There are only {left:,} rows to draw, so the sheet has them all.")
        n = left

    if review:
        rows, chances = _least_certain(opened, population, n), pl.Series([None] * n, dtype=pl.Float64)
    else:
        strata = population.groups(by)[0]
        rows = _stratified(population, strata, drawn, n, proportional=proportional, seed=seed)
        audited = np.append(rows, drawn)
        chances = pl.Series(1 / design_weights(strata, audited)[:n])
        if any(_tells_of_labels(spec, opened) for spec in by):
            chances = pl.Series([HIDDEN] * n)
        for line in expected_widths(opened.task, population, strata, audited, by):
            log.info(line)
    design = Design(review, len(population), population.digest(by), tuple(by), seed)
    sheet = _sheet(opened, population, rows).with_columns(chances.alias(PROBABILITY), pl.lit(str(design)).alias(DESIGN))
    sheets = _dealt(sheet, names, overlap)
    for path, own in zip(paths, sheets if len(paths) > 1 else [pl.concat(sheets)], strict=False):
        _keep_coded(path, opened)
        write_audit_sheet(own, opened.task, path)
        log.info(f"Rows to code in {str(path or 'the sheet')!r}: {len(own):,}.")
    # `as_frame` takes a frame as long as its input to be that input with more columns.
    return as_frame(pl.concat(sheets), like=predictions.iloc[:0] if is_pandas(predictions) else None)


def _check(n: int, overlap: float, seed: int, *, stratified_review: bool) -> None:
    if n < 1:
        raise HustingsError(f"Expected a number of rows of 1 or more, but found {n}.")
    if not 0 <= overlap <= 1:
        raise HustingsError(f"Expected the overlap as a share from 0 to 1, as in 0.2, but found {overlap:g}.")
    if not 0 <= seed < 2**63:
        raise HustingsError(f"Expected a seed from 0 to {2**63 - 1}, but found {seed}.")
    if stratified_review:
        raise HustingsError("A review queue is not a random sample, so it takes neither --by nor --top-up.")


def _coder_names(coders: int | Sequence[str]) -> list[str]:
    """Empty for one coder with no name."""
    if isinstance(coders, str):
        coders = int(coders) if coders.strip().isdecimal() else coders.split(",")
    if isinstance(coders, int):
        if not 1 <= coders <= _MOST_CODERS:
            raise HustingsError(f"Expected from 1 to {_MOST_CODERS} coders, but found {coders}.")
        return [f"coder{number}" for number in range(1, coders + 1) if coders > 1]
    names = [name.strip() for name in coders]
    if len(set(map(slug, names))) < len(names) or not all(re.search(r"\w", name) for name in names):
        raise HustingsError(f"Expected a number of coders or a different name for each, but found {listing(names)}.")
    return names


def _paths(output: str | os.PathLike[str] | None, coders: Sequence[str], inputs: Sequence[Path]) -> list[Path | None]:
    if output is None or output == "-":
        return [None] if output else []
    path = Path(output).expanduser()
    output_format(path)
    paths = [path.with_stem(f"{path.stem}-{slug(coder)}") for coder in coders] if len(coders) > 1 else [path]
    for one in paths:
        check_output(one, inputs)
    return [*paths]


def _stratified(population: Population, strata: Codes, drawn: Codes, n: int, *, proportional: bool, seed: int) -> Codes:
    sizes = np.bincount(strata)
    before = np.bincount(strata[drawn], minlength=len(sizes))
    if n < (fewest := int(shortfall(sizes, before).sum())):
        raise HustingsError(
            f"Each stratum needs {FEWEST_A_STRATUM} rows, and the strata number {len(sizes):,}. Raise -n to "
            f"{fewest:,} or more, or use a coarser --by."
        )
    counts = allocate(sizes, before, n, proportional=proportional)
    return draw(population.keys, strata, counts, earlier=drawn, seed=seed)


def _least_certain(opened: Predictions, population: Population, n: int) -> Codes:
    """Abstentions first, and then by the lead of the likeliest label over the next."""
    name, margins = opened.targets[0], []
    for part in opened.parts():
        if (probabilities := opened.probabilities(part, name)) is None:
            raise HustingsError(
                f"A review queue needs the model's scores, but {part.source.name!r} has no score_{slug(name)} "
                "columns. Give the whole output of `hustings predict`."
            )
        ranked = np.sort(probabilities, axis=1)
        margins.append(ranked[:, -1] - ranked[:, -2])
    margin = np.where(population.predicted[name] == UNKNOWN, -1, np.concatenate(margins)[population.positions])
    return np.argsort(margin, kind="stable")[:n]


def _tells_of_labels(spec: str, opened: Predictions) -> bool:
    """Whether the strata, and so each row's chance, could give away the model's label or a gold one."""
    words = slug(spec).split("_")
    labels = {slug(name) for target in opened.task.targets for name in (target, *opened.task.columns.get(target, ()))}
    ours = words[0] in ("pred", "score") or slug(spec) in {"note", "labelled_by", *labels}
    return ours or spec.isdecimal()


def _sheet(opened: Predictions, population: Population, rows: Codes) -> pl.DataFrame:
    task = opened.task
    fields = [ID, LANG, *(field for field in (task.speaker, task.context) if field), *task.inputs]
    wanted, start, found = np.sort(population.positions[rows]), 0, []
    for part in opened.parts():
        here = wanted[np.searchsorted(wanted, start) : np.searchsorted(wanted, start + len(part.given))] - start
        # Copied out, because a slice of text would keep its whole chunk in memory.
        found += texts_of(part, fields)[here].rows()
        start += len(part.given)
    texts = pl.DataFrame(found, schema=dict.fromkeys(fields, pl.String), orient="row")
    texts = texts[np.searchsorted(wanted, population.positions[rows])]
    return texts.select(
        spell_keys(population.keys[rows]),
        *(field for field in fields if field in task.inputs or texts[field].is_not_null().any()),
        *(pl.lit(None, dtype=pl.String).alias(name) for name in task.targets),
    )


def _dealt(sheet: pl.DataFrame, coders: Sequence[str], overlap: float) -> list[pl.DataFrame]:
    if not coders:
        return [sheet]
    if len(sheet) < len(coders):
        raise HustingsError(f"There are {len(coders)} coders but only {len(sheet)} rows. Raise -n.")
    hands = deal(len(sheet), len(coders), round(overlap * len(sheet)))
    return [
        sheet[hand].insert_column(sheet.width - 2, pl.lit(coder).alias(CODER))
        for coder, hand in zip(coders, hands, strict=True)
    ]


def _keep_coded(path: Path | None, opened: Predictions) -> None:
    """Hours of coding must outlast a command that is run again, so a file that may hold any is copied aside."""
    if path is None or not path.exists() or not path.stat().st_size:
        return
    try:
        (sheet,) = read_sheets(path)
        filled = {column.name for column in sheet.rows if column.is_not_null().any()}
        if filled <= {KEY, ID, LANG, *opened.task.fields, CODER, PROBABILITY, DESIGN}:
            return
    except HustingsError:
        pass
    aside = next(kept for number in count(1) if not (kept := path.with_name(f"{path.name}.{number}.bak")).exists())
    shutil.copy2(path, aside)
    log.warning(f"{str(path)!r} may hold codes, so it is kept as {aside.name!r}.")
