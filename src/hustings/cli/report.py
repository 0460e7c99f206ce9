"""`hustings report`."""

from pathlib import Path
from typing import Annotated

import typer

import hustings
from hustings.cli import options


def report(
    predictions: Annotated[list[Path], typer.Argument(help="The output of `predict`.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE.html", help="The page to write.")],
    audit: Annotated[
        list[Path] | None, typer.Option(metavar="SHEET...", help="Coded audit sheets, to correct the shares.")
    ] = None,
    gold: Annotated[list[Path] | None, typer.Option(metavar="FILE...", help="Gold labels, if they are apart.")] = None,
    by: options.By = None,
    title: Annotated[str | None, typer.Option(help="The page's heading.")] = None,
    task: options.Task = None,
    column: options.Column = None,
    encoding: options.Encoding = "utf-8",
    input_format: options.InputFormat = None,
    sheet: options.Sheet = None,
) -> None:
    """Make one HTML page that works offline: shares by group, the model's accuracy, and the rows themselves."""
    hustings.report(
        predictions,
        output=output,
        audit=audit or None,
        gold=gold or None,
        by=by or (),
        title=title,
        task=task,
        **options.reading(column, encoding, input_format, sheet, no_header=False),
    )
