"""Predictions as `sample` and `estimate` need them: a few numbers for each row, and none of its text."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from hustings.analysis.census import Clustering
from hustings.analysis.sampling import Keys, scrambled
from hustings.api.predictions import Part, Predictions
from hustings.core.classifier import Classifier
from hustings.core.errors import HustingsError, listing
from hustings.core.names import slug
from hustings.core.progress import log
from hustings.core.scores import Codes
from hustings.core.task import GROUP, UNKNOWN, Task
from hustings.tables.fields import ID, find_column, plain_ids
from hustings.tables.records import as_text

TRANSCRIPT, EXCHANGE = "transcript", "exchange"
_FEWEST_CLUSTERS = {TRANSCRIPT: 10, EXCHANGE: 2}


@dataclass(frozen=True)
class Population:
    positions: Codes
    """Each row's place in the predictions, which may also hold empty rows."""
    keys: Keys
    """From a row's id and texts, so they outlast a change of format or order."""
    predicted: dict[str, Codes]
    columns: pl.DataFrame
    """The groups that were asked for, as categories."""
    units: dict[str, Codes]
    """A number for each row's transcript and exchange, where rows are questions and answers."""

    def __len__(self) -> int:
        return len(self.keys)

    def digest(self, strata: Sequence[str]) -> str:
        """Of the rows, their strata and their predicted labels, in any order."""
        mixed = scrambled(self.keys, self.groups(strata)[0].astype(np.uint64))
        for name in sorted(self.predicted):
            mixed = scrambled(mixed, (self.predicted[name] - UNKNOWN).astype(np.uint64))
        return f"{int(mixed.sum()):016x}"

    def groups(self, by: Sequence[str]) -> tuple[Codes, list[tuple[str, ...]]]:
        """The number of each row's group, and each group's values, in their sorted order."""
        if not by:
            return np.zeros(len(self), dtype=np.int64), [()]
        names = self.columns.select(by).unique().sort(pl.col(spec).cast(pl.String) for spec in by)
        numbered = names.with_row_index("_number")
        numbers = self.columns.select(by).join(numbered, on=list(by), how="left", maintain_order="left")["_number"]
        return numbers.to_numpy().astype(np.int64), names.rows()

    def clusterings(self, cluster: str | None = None) -> list[Clustering]:
        """The units to treat as independent, in the order to try them. `cluster` is a unit, or one of `columns`."""
        usual = [Clustering(name, ids, _FEWEST_CLUSTERS[name]) for name, ids in self.units.items()]
        if not cluster:
            return usual
        name = slug(cluster) if slug(cluster) in self.units else cluster
        ids = self.units[name] if name in self.units else self.groups([cluster])[0]
        if not ids.any():
            raise HustingsError(f"Expected two or more clusters, but all rows have one {cluster!r}. Drop --cluster.")
        return [Clustering(name, ids, 2), *(one for one in usual if one.name not in (name, TRANSCRIPT))]


def read_population(predictions: Predictions, specs: Sequence[str]) -> Population:
    """Rows that have no text and no label are no part of the population."""
    targets, specs = predictions.targets, list(dict.fromkeys(specs))
    numbers, groups = [], []
    for part in predictions.parts():
        if len(part.given):
            numbers.append(_numbers(predictions.task, part, targets))
            groups.append(predictions.groups(part, specs).cast(pl.Categorical))
    if not numbers or not any(frame["_kept"].any() for frame in numbers):
        raise HustingsError("Expected predictions with at least one row of text, but found none.")
    rows = pl.concat(numbers)
    kept = rows["_kept"]
    if not kept.all():
        log.warning(f"Rows left out because they have no text: {(~kept).sum():,}.")
    rows = rows.filter(kept)
    repeat = rows.select(pl.int_range(pl.len(), dtype=pl.UInt64).over("_key")).to_series().to_numpy()
    return Population(
        positions=np.flatnonzero(kept.to_numpy()),
        keys=scrambled(rows["_key"].to_numpy(), repeat),
        predicted={name: rows[f"label {name}"].to_numpy() for name in targets},
        columns=pl.concat(groups).filter(kept) if specs else pl.DataFrame(),
        units=_units(rows) if units_of(predictions.task) else {},
    )


def texts_of(part: Part, fields: Sequence[str]) -> pl.DataFrame:
    """A text column for each field, empty where the file lacks it."""
    blank = pl.Series(dtype=pl.String).clear(len(part.given))
    return pl.DataFrame({f: as_text(part.given[part.fields[f]]) if f in part.fields else blank for f in fields})


def units_of(task: Task) -> tuple[str, ...]:
    """The larger units that a task's rows are part of. Posts have none: their `source` is only a file."""
    return (TRANSCRIPT, EXCHANGE) if task.inputs == ("question", "answer") else ()


def _numbers(task: Task, part: Part, targets: Sequence[str]) -> pl.DataFrame:
    if absent := [field for field in task.inputs if field not in part.fields]:
        raise HustingsError(
            f"{part.source.name!r} has no column {absent[0]!r}; it has {listing(part.given.columns)}. "
            f"Name the right one with --column {absent[0]}=NAME."
        )
    texts = texts_of(part, [ID, *task.fields])
    labels = {name: part.predicted.get(name, np.full(len(texts), UNKNOWN)) for name in targets}
    labelled = pl.Series(np.any([codes != UNKNOWN for codes in labels.values()], axis=0))
    return texts.select(
        *(pl.Series(f"label {name}", codes, dtype=pl.Int16) for name, codes in labels.items()),
        _kept=Classifier.empty_note(task).is_null() | labelled,
        _key=_digests(texts.select(plain_ids(texts[ID]), *task.inputs)),
        **(_exchange_marks(task, part, texts) if units_of(task) else {}),
    )


def _digests(texts: pl.DataFrame) -> pl.Series:
    # White space, the form of accents and the apostrophe that guards a formula depend on how the file was saved.
    tidy = pl.all().fill_null("").str.normalize("NFC").str.replace_all(r"\s+", " ").str.strip_chars("' \t")
    joined = texts.select(pl.concat_str(tidy, separator="\x1f")).to_series().cast(pl.Binary)
    digests = b"".join([hashlib.blake2b(text, digest_size=8).digest() for text in joined.to_list()])
    return pl.Series(np.frombuffer(digests, dtype="<u8"))


def _exchange_marks(task: Task, part: Part, texts: pl.DataFrame) -> dict[str, pl.Expr | pl.Series]:
    """Hashes that tell transcripts and exchanges apart. With no exchange numbers, the shared answer does."""
    columns = part.given.columns
    source = part.fields.get(GROUP) or find_column(columns, TRANSCRIPT, "source")
    transcript = as_text(part.given[source]).fill_null("") if source else pl.Series([""] * len(texts))
    number = find_column(columns, EXCHANGE)
    turn = pl.struct(field for field in (task.context, task.inputs[-1]) if field).hash()
    numbers = as_text(part.given[number]) if number else pl.Series(dtype=pl.String).clear(len(texts))
    return {
        TRANSCRIPT: (part.source.name + "\x1f" + transcript).hash(),
        "_numbered": numbers.is_not_null(),
        EXCHANGE: pl.when(numbers.is_not_null()).then(numbers.hash()).otherwise(turn),
    }


def _units(rows: pl.DataFrame) -> dict[str, Codes]:
    # "No comment." twice in an interview is two exchanges, so unnumbered rows must also be neighbours.
    run = pl.when("_numbered").then(0).otherwise(pl.col(EXCHANGE).rle_id())
    hashes = rows.select(TRANSCRIPT, pl.struct(TRANSCRIPT, EXCHANGE, run.alias("run")).hash().alias(EXCHANGE))
    return {column.name: np.unique(column.to_numpy(), return_inverse=True)[1] for column in hashes}
