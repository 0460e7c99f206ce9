"""`report`: one HTML page about a set of predictions, which needs no network."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from hustings.analysis.evaluation import evaluate_rows, gold_columns
from hustings.api.command import command
from hustings.api.estimate import Estimator
from hustings.api.gold import paired
from hustings.api.predictions import Predictions, groupings, open_predictions
from hustings.api.report_rows import read_findings, read_texts
from hustings.core.errors import HustingsError
from hustings.core.files import atomic
from hustings.core.progress import log
from hustings.recipes.recipe import TaskSource
from hustings.report.findings import Audited, Findings
from hustings.report.listing import chosen_rows
from hustings.report.page import page
from hustings.report.shares import MOST_PERIODS
from hustings.tables.fields import ID, field_columns, find_column
from hustings.tables.reading import Data
from hustings.tables.records import as_text
from hustings.tables.source import ReadOptions
from hustings.tables.writing import check_output


@command
def report(
    predictions: Data,
    *,
    output: str | os.PathLike[str] | None = None,
    audit: Data = None,
    gold: Data = None,
    by: str | Sequence[str] = (),
    pool: str | None = None,
    cluster: str | None = None,
    finite: bool = False,
    title: str | None = None,
    task: TaskSource | None = None,
    columns: Mapping[str, str] | None = None,
    **reading: Any,
) -> str | None:
    """Write the page to `output`, or without one return its HTML.

    Shares are given by language, speaker, group, source and month where the rows have them, and by each of `by`.
    Gold labels, in the predictions' own columns or in `gold`, add scores and errors. The coded sheets in `audit` add
    corrected shares, with `pool`, `cluster` and `finite` as for `estimate`. `columns` and `reading` are as for
    `predict`.
    """
    by = groupings(by)
    path = None if output is None else Path(output).expanduser()
    if path and path.suffix.lower() not in (".html", ".htm"):
        raise HustingsError(f"Expected an output that ends in .html, but found {str(path)!r}. Try -o report.html.")
    if audit is None and (pool or cluster or finite):
        raise HustingsError("--pool, --cluster and --finite shape the corrected shares, so they need --audit.")
    opened = open_predictions(predictions, ReadOptions(columns or {}, **reading), task=task, gold=gold, coded=audit)
    check_output(path, opened.table.paths)
    findings = _with_scores(opened, gold, by)
    if audit is not None:
        usual = _usual_splits(findings, by)
        groups = [*by, *(spec for specs in usual for spec in specs)]
        estimator = Estimator(opened, audit, groups=groups, cluster=cluster, finite=finite)
        findings = _with_audit(findings, estimator, by, pool, usual)
    for omission in findings.omissions:
        log.warning(omission)
    html = page(findings, read_texts(opened, chosen_rows(findings)), title=title)
    if path is None:
        return html
    with atomic(path) as unfinished:
        unfinished.write_text(html, encoding="utf-8")
    log.info(f"Rows: {len(findings.rows):,}. Open {str(path)!r} in a browser. It quotes the rows' text.")
    return None


def _usual_splits(findings: Findings, by: Sequence[str]) -> list[list[str]]:
    """The groupings that nobody asked for and that are worth correcting, each as `estimate` takes its `by`."""
    return [
        [grouping.spec, *grouping.crossed_with]
        for grouping in findings.groupings
        if grouping.spec not in by
        and grouping.everywhere
        and 1 < findings.rows[grouping.column].n_unique() <= MOST_PERIODS
    ]


def _with_audit(
    findings: Findings, estimator: Estimator, by: Sequence[str], pool: str | None, usual: Sequence[Sequence[str]]
) -> Findings:
    """The groups that were asked for, crossed as `estimate` does it, and then each of the usual groupings."""

    def audited(specs: Sequence[str], pool: str | None = None) -> Audited:
        estimates = estimator.estimates(specs, pool=pool)
        return Audited(specs, estimates, estimates.notes)

    results = [audited(by, pool)]
    for specs in usual:
        try:
            results.append(audited(specs))
        except HustingsError as error:
            findings = findings.omitting(f"Corrected shares by {specs[0]} are left out. {error}")
    for spec in (grouping.spec for grouping in findings.groupings if not grouping.everywhere):
        findings = findings.omitting(f"Corrected shares by {spec} are left out. Not every file has that column.")
    return replace(findings, audited=results)


def _with_scores(opened: Predictions, gold: Data, by: Sequence[str]) -> Findings:
    """Scoring comes first, so that its rows are freed before the report's own are read."""
    if gold is None and not _has_gold(opened):
        return read_findings(opened, by)
    try:
        evaluation, codes = _scores(opened, gold)
    except HustingsError as error:
        if gold is not None or opened.options.columns.keys() & opened.task.targets.keys():
            raise
        # A column may share a target's name, such as `political`, and hold something else.
        return read_findings(opened, by).omitting(f"Scores against gold labels are left out. {error}")
    findings = replace(read_findings(opened, by), evaluation=evaluation)
    if len(codes) != len(findings.rows):
        return findings.omitting("Errors are not marked, because each row's labels are spread over several files.")
    return replace(findings, rows=findings.rows.hstack(codes))


def _scores(opened: Predictions, gold: Data) -> tuple[dict[str, Any], pl.DataFrame]:
    """The evaluation, and each row's gold codes."""
    rows = paired(opened, gold, ()).drop(ID, strict=False)
    codes = pl.col([column for name in opened.targets for column in gold_columns(opened.task, name)])
    return evaluate_rows(opened.task, rows, opened.targets, by={}), rows.select(codes.cast(pl.Int16))


def _has_gold(opened: Predictions) -> bool:
    """Whether any row has something in a target's own column or an annotator's."""
    task = opened.task
    annotators = [name for target in task.targets.values() for name in target.annotators]
    for source in opened.table.sources:
        fields = field_columns(task, source, opened.options.columns, optional=True)
        found = [*map(fields.get, task.targets), *(find_column(source.schema, name) for name in annotators)]
        if columns := [column for column in found if column]:
            cells = (as_text(chunk[column]) for chunk in source.chunks() for column in columns)
            if any(column.str.contains(r"\S").any() for column in cells):
                return True
    return False
