"""Reading coded sheets back, and matching them to the predictions that they were drawn from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from hustings.analysis.blanks import only_ticks
from hustings.analysis.prevalence import Audit
from hustings.analysis.sampling import design_weights
from hustings.api.population import Population
from hustings.api.predictions import codes_in
from hustings.api.sheets import CODER, DESIGN, KEY, NOT_A_QUESTION, Design, read_key
from hustings.core.errors import HustingsError, listing
from hustings.core.names import slug
from hustings.core.progress import log
from hustings.core.scores import Codes, Floats
from hustings.core.task import UNKNOWN, Task
from hustings.tables.fields import find_column
from hustings.tables.reading import Data, Table, is_pandas, read_table
from hustings.tables.records import as_text
from hustings.tables.source import ReadOptions, Source

INVALID = -2
"""The code of a row that is not a question."""


@dataclass(frozen=True)
class Sheet:
    source: Source
    rows: pl.DataFrame
    designs: list[Design]

    def column(self, name: str) -> pl.Series:
        found = find_column(self.rows.columns, name)
        return as_text(self.rows[found]) if found else pl.Series(name, dtype=pl.String).clear(len(self.rows))

    def positions(self, population: Population) -> Codes:
        """Where each row is in the population."""
        for design in self.designs:
            if design.digest != population.digest(design.strata):
                sizes = f"{design.rows:,} rows, and these have {len(population):,}"
                raise HustingsError(
                    f"{self.source.name!r} was drawn from other predictions: those had "
                    f"{sizes if design.rows != len(population) else 'other texts, ids, strata or labels'}. "
                    "Give the predictions that `hustings sample` was given, whole; --by gives a part's share."
                )
        texts = self.column(KEY)
        keys = pl.Series([read_key(text) for text in texts], dtype=pl.UInt64)
        wanted = np.flatnonzero(np.isin(population.keys, keys.drop_nulls().to_numpy()))
        positions = keys.replace_strict(pl.Series(population.keys[wanted]), pl.Series(wanted), default=None)
        if len(strays := texts.filter(positions.is_null())):
            raise HustingsError(
                f"{self.source.name!r} has the {KEY} {strays[0] or ''!r:.40}, which is no row of the predictions. "
                "Restore the key as `hustings sample` wrote it, or delete a row that was added."
            )
        return positions.to_numpy().astype(np.int64)


def read_sheets(data: Data, *, encoding: str = "utf-8") -> list[Sheet]:
    frames = isinstance(data, list | tuple) and all(is_pandas(one) or isinstance(one, pl.DataFrame) for one in data)
    options = ReadOptions(encoding=encoding)
    tables = [read_table(one, options, expected=[KEY, DESIGN]) for one in (data if frames else [data])]
    sheets = [_sheet(source) for table in tables for source in table.sources]
    if not sheets:
        raise HustingsError("Expected an audit sheet, but found none. Draw one with `hustings sample`, and code it.")
    paths = [sheet.source.path.resolve() for sheet in sheets if sheet.source.path]
    if len(set(paths)) < len(paths):
        raise HustingsError("The same audit sheet is given twice, and would count as two coders. Give it once.")
    return sheets


def _sheet(source: Source) -> Sheet:
    rows = Table.of([source]).frame()
    design = find_column(rows.columns, DESIGN)
    if rows.is_empty():
        raise HustingsError(f"{source.name!r} has a header but no rows. Give the coded sheet.")
    if not (design and find_column(rows.columns, KEY)) or rows[design].is_null().all():
        raise HustingsError(
            f"{source.name!r} is not an audit sheet: expected rows with {KEY!r} and {DESIGN!r}, found "
            f"{listing(rows.columns)}. Only a random sample can correct a share; draw one with `hustings sample`."
        )
    designs = [Design.parse(text, where=source.name) for text in as_text(rows[design]).drop_nulls().unique().sort()]
    return Sheet(source, rows, designs)


def strata_of(sheets: Sequence[Sheet]) -> list[str]:
    """The strata within which the sheets together are a simple random sample."""
    for sheet in sheets:
        if any(design.review for design in sheet.designs):
            raise HustingsError(
                f"{sheet.source.name!r} is a review queue of the least certain rows. It is not a random sample, so "
                "it cannot correct a share. Draw an audit with `hustings sample`, without --review."
            )
    return list(dict.fromkeys(spec for sheet in sheets for design in sheet.designs for spec in design.strata))


@dataclass(frozen=True)
class Coding:
    """An entry for each row of each sheet."""

    task: Task
    rows: Codes
    coders: pl.Series
    named: bool
    """Whether the sheets name their coders. If not, each sheet is a coder."""
    codes: dict[str, Codes]
    """For the targets that anyone coded."""

    def of(self, coder: str) -> Coding:
        own = (self.coders == coder).to_numpy()
        codes = {name: codes[own] for name, codes in self.codes.items()}
        return Coding(self.task, self.rows[own], self.coders.filter(own), self.named, codes)

    def counts(self, name: str) -> tuple[Codes, Floats]:
        """The distinct rows, and how many coders chose each label and, last, "not a question"."""
        rows, position = np.unique(self.rows, return_inverse=True)
        codes, labels = self.codes[name], len(self.task.targets[name].labels)
        counts = np.zeros((len(rows), labels + 1))
        known = codes != UNKNOWN
        np.add.at(counts, (position[known], np.where(codes == INVALID, labels, codes)[known]), 1)
        return rows, counts

    def audit(self, name: str, strata: Codes) -> Audit:
        rows, counts = self.counts(name)
        coders = counts.sum(axis=1)
        parent = self.task.targets[name].parent
        above = self.counts(parent)[1] if parent in self.codes else counts[:, :0]
        coarse = np.column_stack([np.zeros(len(rows)), above]).argmax(axis=1)
        seen = (coders > 0) | (coarse > 0)
        votes = counts[:, :-1] / np.maximum(coders, 1)[:, None]
        return Audit(rows[seen], design_weights(strata, rows[seen]), votes[seen], coarse[seen], coders[seen] > 0)


def read_coding(sheets: Sequence[Sheet], task: Task, population: Population) -> Coding:
    rows = np.concatenate([sheet.positions(population) for sheet in sheets])
    names = [sheet.column(CODER).str.normalize("NFC").str.strip_chars().replace("", None) for sheet in sheets]
    files = [sheet.source.name if sheet.source.path else f"sheet {n}" for n, sheet in enumerate(sheets, start=1)]
    coders = pl.concat([name.fill_null(file) for name, file in zip(names, files, strict=True)])
    each = [_codes(sheet, task) for sheet in sheets]
    codes = {name: np.concatenate([found[name] for found in each]) for name in task.targets}
    coded = np.any([found != UNKNOWN for found in codes.values()], axis=0)
    if not coded.any():
        raise HustingsError(f"No row of {listing(files)} is coded. Fill in the column {next(iter(task.targets))!r}.")
    twice = pl.DataFrame({"row": rows, CODER: coders}).filter(coded).is_duplicated().arg_true()
    if len(twice):
        first = np.flatnonzero(coded)[twice[0]]
        raise HustingsError(
            f"{coders[int(first)]!r} coded the row k{population.keys[rows[first]]:016x} twice. Delete one, or give "
            f"each coder their own name in a column {CODER!r}."
        )
    named = any(name.is_not_null().any() for name in names)
    return Coding(task, rows, coders, named, _completed(task, codes))


def _codes(sheet: Sheet, task: Task) -> dict[str, Codes]:
    columns = {name: sheet.column(name) for name in task.targets}
    spellings = {text for column in columns.values() for text in column.drop_nulls().unique()}
    own = {slug(label) for target in task.targets.values() for label in target.labels}
    marks = [text for text in spellings if slug(text) in {slug(NOT_A_QUESTION)} - own]
    invalid = np.any([column.is_in(marks).fill_null(False).to_numpy() for column in columns.values()], axis=0)
    return {
        name: np.where(
            invalid, INVALID, codes_in(task.targets[name], column.set(pl.Series(invalid), None), sheet.source)
        )
        for name, column in columns.items()
    }


def _completed(task: Task, given: dict[str, Codes]) -> dict[str, Codes]:
    """With each blank filled that follows from another label of its row, and without the targets nobody coded."""
    codes = {name: found.copy() for name, found in given.items()}
    for name, within in task.coarse_codes.items():
        parent = codes[str(task.targets[name].parent)]
        implied = np.where(given[name] >= 0, np.take(within, given[name].clip(0)), UNKNOWN)
        if clashes := int(((parent >= 0) & (implied >= 0) & (parent != implied)).sum()):
            log.warning(f"Rows whose {name!r} lies outside their coarse label, each taken as coded: {clashes:,}.")
        parent[parent == UNKNOWN] = implied[parent == UNKNOWN]
    usable = {name for name, found in codes.items() if (found >= 0).any()}
    for name, target in task.targets.items():
        parent = codes[target.parent or name]
        if target.binary and name in usable and only_ticks(given[name], parent if target.parent else None):
            log.warning(f"No figure for {name!r}: it has only 1s and blanks, and a blank is not coded. Write 0 for no.")
            usable.remove(name)
        elif target.parent:
            within = task.coarse_codes.get(name, [])
            only = {c: within.index(c) for c in within if within.count(c) == 1} if within else {0: 0}
            for coarse, fine in only.items():
                codes[name][(codes[name] == UNKNOWN) & (parent == coarse)] = fine
    return {name: found for name, found in codes.items() if name in usable}
