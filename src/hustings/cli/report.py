"""`hustings report`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from hustings.cli import options


@options.sharing(options.predicted)
def report(
    predictions: options.Predictions,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE.html", help="The page to write.")],
    audit: Annotated[
        list[Path] | None, typer.Option(metavar="SHEET...", help="Coded audit sheets, to correct the shares.")
    ] = None,
    gold: options.Gold = None,
    by: options.By = None,
    pool: Annotated[str | None, typer.Option(metavar="GROUP", help="With --audit, as for `estimate`.")] = None,
    cluster: Annotated[str | None, typer.Option(metavar="COLUMN", help="With --audit, as for `estimate`.")] = None,
    finite: Annotated[bool, typer.Option("--finite", help="With --audit, as for `estimate`.")] = False,
    title: Annotated[str | None, typer.Option(help="The page's heading.")] = None,
    **shared: Any,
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
        **shared,
    )
