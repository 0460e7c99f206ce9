"""`hustings sample`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import hustings
from hustings.cli import options


@options.sharing(options.predicted)
def sample(
    predictions: options.Predictions,
    n: Annotated[int, typer.Option("-n", "--rows", metavar="N", help="How many rows to draw.")],
    output: options.Output = None,
    by: Annotated[
        list[str] | None,
        typer.Option("--by", "--stratify", metavar="GROUP", help="Stratify by a column or date:month. Repeatable."),
    ] = None,
    proportional: Annotated[
        bool, typer.Option("--proportional", help="Draw from strata by their size, not equally.")
    ] = False,
    coders: Annotated[str, typer.Option(metavar="N|NAME,NAME", help="Deal the rows out, a file for each coder.")] = "1",
    overlap: Annotated[float, typer.Option(metavar="SHARE", help="The share of rows that all coders get.")] = 0.2,
    top_up: Annotated[
        list[Path] | None, typer.Option(metavar="SHEET...", help="Add N rows to these earlier sheets.")
    ] = None,
    review: Annotated[bool, typer.Option("--review", help="The least certain rows instead: not an audit.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only print the interval widths to expect.")] = False,
    seed: Annotated[int, typer.Option(metavar="N", help="Another seed draws other rows.")] = 0,
    **shared: Any,
) -> None:
    """Draw a random audit sample, as a .xlsx or .csv sheet for people to code."""
    hustings.sample(
        predictions,
        n,
        output=None if dry_run else str(output or "-"),
        by=by or (),
        proportional=proportional,
        coders=coders,
        overlap=overlap,
        top_up=top_up or None,
        review=review,
        seed=seed,
        **shared,
    )
