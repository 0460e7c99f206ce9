"""`hustings analyze`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import hustings
from hustings.cli import options
from hustings.cli.columns import columns


@options.sharing(options.predicted)
def analyze(
    what: Annotated[str | None, typer.Argument(help="The analysis. With none, they are listed.")] = None,
    files: Annotated[list[Path] | None, typer.Argument(help="The output of `predict`.")] = None,
    gold: options.Gold = None,
    output: options.Output = None,
    format: options.Format = None,
    json: options.Json = False,
    value: Annotated[list[float] | None, typer.Option(metavar="N", help="A value to sweep. Repeatable.")] = None,
    against: Annotated[Path | None, typer.Option(metavar="FILE", help="Earlier predictions, or a leaderboard.")] = None,
    tokenizer: Annotated[list[str] | None, typer.Option(metavar="MODEL", help="For fragmentation. Repeatable.")] = None,
    train: options.Train = None,
    replies: options.Replies = None,
    recipe: Annotated[str | None, typer.Option(help="The run's recipe, if there is no run record.")] = None,
    llm: options.Llm = None,
    set: options.Set = None,
    **shared: Any,
) -> None:
    """Sweeps and diagnostics of a run, from its stored replies, with no new call."""
    # Replies are too long for columns on a screen.
    format = "json" if json else format or (None if output else "csv" if what == "reasoning" else "table")
    table = hustings.analyze(
        what,
        files or None,
        gold or None,
        output=output or (None if format == "table" else "-"),
        format=format,
        values=value or (),
        against=against,
        tokenizers=tokenizer or (),
        train=train or None,
        replies=replies,
        recipe=recipe,
        llm=llm or (),
        set=set or (),
        **shared,
    )
    if table is not None and what is None:
        print("\n".join(f"{name:15}{shows}" for name, shows in table.iter_rows()))
    elif table is not None:
        print(columns(table.columns, [list(map(_figure, row)) for row in table.iter_rows()]))


def _figure(cell: object) -> object:
    if isinstance(cell, float):
        return f"{cell:.4f}" if abs(cell) <= 1 or not cell.is_integer() else f"{cell:.0f}"
    return "" if cell is None else cell
