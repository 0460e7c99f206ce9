"""Reading predictions for a report: first every row without its text, then the text of the rows to be listed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from hustings.analysis.evaluation import predicted_column
from hustings.api.gold import group_column
from hustings.api.predictions import Part, Predictions
from hustings.core.errors import HustingsError
from hustings.core.names import slug
from hustings.core.task import LANG, UNKNOWN
from hustings.report.findings import EXCHANGE, NOTE, POSITION, Findings, Grouping, confidence_column, field_column
from hustings.report.listing import MOST_CHARACTERS
from hustings.tables.fields import ID, find_column
from hustings.tables.groups import BLANK, has_group
from hustings.tables.records import as_text

_SPEAKER, _SOURCE = "speaker", "source"
_DATES = ("date", "created_at", "timestamp", "datetime", "published_at")


def read_findings(predictions: Predictions, by: Sequence[str]) -> Findings:
    """Grouped by `by`, and by those of the usual groups that the rows have."""
    asked = {slug(spec.partition(":")[0]) for spec in by}
    usual = [spec for spec in _usual_groups(predictions) if spec.partition(":")[0] not in asked]
    failed: dict[str, str] = {}
    chunks = [_without_text(predictions, part, by, usual, failed) for part in predictions.parts()]
    if not sum(map(len, chunks)):
        raise HustingsError("There are no predictions to report: the table has no rows.")
    rows = pl.concat(chunks, how="diagonal")
    usual = [spec for spec in usual if spec not in failed and group_column(spec) in rows.columns]
    patchy = [spec for spec in usual if rows[group_column(spec)].has_nulls()]
    rows = rows.with_columns(pl.col(group_column(spec)).fill_null(BLANK) for spec in usual)
    specs = [*(spec for spec in usual if _tells_something(rows, spec)), *by]
    findings = Findings(
        predictions.task,
        predictions.targets,
        rows,
        [Grouping(spec, group_column(spec), everywhere=spec not in patchy) for spec in specs],
        [source.name for source in predictions.table.sources],
        predictions.records,
        omissions=[f"Shares by {spec} are left out. {why}" for spec, why in failed.items()],
    )
    return _speakers_apart(findings) if _SPEAKER in usual and _SPEAKER in specs else findings


def read_texts(predictions: Predictions, positions: pl.Series) -> pl.DataFrame:
    """The fields and the confidences of the rows at these positions, which are in order."""
    chunks, start = [], 0
    for part in predictions.parts():
        own = positions.filter(positions.is_between(start, start + len(part.given), closed="left"))
        if len(own):
            chunks.append(_with_text(predictions, part, own - start).with_columns(own.alias(POSITION)))
        start += len(part.given)
    return pl.concat(chunks, how="diagonal")


def _usual_groups(predictions: Predictions) -> list[str]:
    task = predictions.task
    dates = [f"{name}:month" for name in _DATES if find_column(predictions.table.schema, name)]
    own = [_SPEAKER] if len(task.inputs) == 2 else ["group"]
    return [*([LANG] if task.multilingual else []), *own, _SOURCE, *dates[:1]]


def _without_text(
    predictions: Predictions, part: Part, by: Sequence[str], usual: Sequence[str], failed: dict[str, str]
) -> pl.DataFrame:
    columns = {predicted_column(name): pl.Series(codes, dtype=pl.Int16) for name, codes in part.predicted.items()}
    columns |= {group_column(group.name): group for group in predictions.groups(part, by)}
    for spec in usual:
        # Nobody asked for this grouping, so dates that cannot be read cost only their own chart.
        try:
            if spec not in failed and has_group(spec, part.source, part.fields):
                columns[group_column(spec)] = predictions.groups(part, [spec]).to_series()
        except HustingsError as error:
            failed[spec] = str(error)
    note = _cells(part, "note")
    columns[NOTE] = pl.Series(dtype=pl.String).clear(len(part.given)) if note is None else note
    if (exchange := _cells(part, "exchange")) is not None:
        where = predictions.groups(part, [_SOURCE]).to_series()
        columns[EXCHANGE] = (part.source.name + "\n" + where + "\n" + exchange).hash()
    return pl.DataFrame(columns)


def _tells_something(rows: pl.DataFrame, spec: str) -> bool:
    groups = rows[group_column(spec)]
    if spec != _SOURCE:
        return bool((groups != BLANK).any())
    if (count := groups.n_unique()) == 1 or group_column(LANG) not in rows.columns:
        return count > 1
    # With a file for each language, the files would only repeat the languages.
    return not rows.n_unique([groups.name, group_column(LANG)]) == count == rows[group_column(LANG)].n_unique()


def _speakers_apart(findings: Findings) -> Findings:
    """THE PRESIDENT of one source need not be THE PRESIDENT of another."""
    if group_column(_SOURCE) not in findings.rows.columns:
        return findings
    speaker, source = pl.col(group_column(_SPEAKER)), pl.col(group_column(_SOURCE))
    shared = source.n_unique().over(speaker) > 1
    if not findings.rows.select(shared.any()).item():
        return findings
    apart = pl.when(shared).then(speaker + " (" + source + ")").otherwise(speaker)
    remark = "A name that is in several sources may be several people, so it has a line for each source."
    remark += " To count it as one person, make the report with --by speaker."
    groupings = [
        replace(one, crossed_with=(_SOURCE,), remark=remark) if one.spec == _SPEAKER else one
        for one in findings.groupings
    ]
    return replace(findings, rows=findings.rows.with_columns(apart), groupings=groupings)


def _with_text(predictions: Predictions, part: Part, rows: pl.Series) -> pl.DataFrame:
    part = replace(part, given=part.given[rows])
    columns = {POSITION: rows}
    for name in (*predictions.task.fields, "asker", ID, LANG):
        if (cells := _cells(part, name)) is not None:
            # A copy, since a slice of a column would keep the text of its whole chunk in memory.
            kept = [cell and cell[: MOST_CHARACTERS + 1] for cell in cells]
            columns[field_column(name)] = pl.Series(kept, dtype=pl.String)
    for name, every in part.predicted.items():
        if (probabilities := predictions.probabilities(part, name)) is not None:
            codes = every[rows.to_numpy()]
            confidence = np.where(codes == UNKNOWN, np.nan, probabilities[np.arange(len(codes)), codes])
            columns[confidence_column(name)] = pl.Series(confidence, nan_to_null=True)
    return pl.DataFrame(columns)


def _cells(part: Part, name: str) -> pl.Series | None:
    column = part.fields.get(name) or find_column(part.given.columns, name)
    return as_text(part.given[column]).str.strip_chars().replace("", None) if column else None
