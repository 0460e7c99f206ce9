"""`hustings report`."""

from pathlib import Path
from typing import Annotated

import typer

from hustings.cli import options


def report(
    predictions: Annotated[list[Path], typer.Argument(help="The output of `predict`.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE.html", help="The page to write.")],
    audit: Annotated[
        list[Path] | None, typer.Option(metavar="SHEET...", help="Coded audit sheets, to correct the shares.")
    ] = None,
    gold: Annotated[list[Path] | None, typer.Option(metavar="FILE...", help="Gold labels, if they are apart.")] = None,
    by: options.By = None,
    pool: Annotated[str | None, typer.Option(metavar="GROUP", help="With --audit, as for `estimate`.")] = None,
    cluster: Annotated[str | None, typer.Option(metavar="COLUMN", help="With --audit, as for `estimate`.")] = None,
    finite: Annotated[bool, typer.Option("--finite", help="With --audit, as for `estimate`.")] = False,
    title: Annotated[str | None, typer.Option(help="The page's heading.")] = None,
    task: options.Task = None,
    column: options.Column = None,
    encoding: options.Encoding = "utf-8",
    audit_encoding: options.AuditEncoding = "utf-8",
    input_format: options.InputFormat = None,
    sheet: options.Sheet = None,
) -> None:
    """Make one HTML page that works offline: shares by group, the model's accuracy, and the rows themselves."""
    from hustings.api.report import report

    report(
        predictions,
        output=output,
        audit=audit or None,
        gold=gold or None,
        by=by or (),
        pool=pool,
        cluster=cluster,
        finite=finite,
        title=title,
        task=task,
        audit_encoding=audit_encoding,
        **options.reading(column, encoding, input_format, sheet, no_header=False),
    )
