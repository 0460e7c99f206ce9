"""`hustings search`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from hustings.cli import options
from hustings.cli.columns import columns


@options.sharing(options.judging, options.adapting, options.reading)
def search(
    recipe: options.Recipe,
    train: Annotated[list[Path], typer.Option(metavar="FILE...", help="Labelled rows: files or folders.")],
    output: Annotated[
        Path,
        typer.Option("-o", "--output", metavar="FOLDER", help="The model folder. The ledger goes in FOLDER.search."),
    ],
    dev: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE...", help="Rows to score the chosen model on; the papers' recipes choose on them."),
    ] = None,
    keep_cache: Annotated[bool, typer.Option("--keep-cache", help="Keep the cached work for another search.")] = False,
    **shared: Any,
) -> None:
    """Try a recipe's options on held-out rows, and fit the best. Run it again after a kill, and it resumes."""
    from hustings.api.search import search

    found = search(recipe, train, dev or None, output=output, keep_cache=keep_cache, **shared)
    print("\n\n".join(_shown(table) for table in (found.table, found.effects, found.sensitivity) if len(table)))


def _shown(table: Any) -> str:
    table = table.select(column for column in table if not column.is_null().all())
    return columns(table.columns, [list(map(_cell, row)) for row in table.iter_rows()])


def _cell(value: object) -> object:
    if value is None or isinstance(value, bool):
        return "yes" if value else ""
    return f"{value:.4f}" if isinstance(value, float) else value
