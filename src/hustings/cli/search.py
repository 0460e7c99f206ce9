"""`hustings search`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from hustings.cli import options
from hustings.cli.columns import columns


def search(
    recipe: Annotated[str, typer.Argument(help="A TOML file, or a name from `hustings recipes`.")],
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
    llm: options.Llm = None,
    price: options.Price = None,
    max_cost: options.MaxCost = None,
    concurrency: options.Concurrency = None,
    rpm: options.Rpm = None,
    timeout: options.Timeout = None,
    replies: options.Replies = None,
    task: options.Task = None,
    set: options.Set = None,
    column: options.Column = None,
    lang: options.Lang = None,
    encoding: options.Encoding = "utf-8",
    input_format: options.InputFormat = None,
    sheet: options.Sheet = None,
    no_header: options.NoHeader = False,
) -> None:
    """Try a recipe's options on held-out rows, and fit the best. Run it again after a kill, and it resumes."""
    from hustings.api.search import search

    reading = options.reading(column, encoding, input_format, sheet, no_header)
    reading |= options.judging(llm, price, max_cost, concurrency, rpm, timeout, replies)
    found = search(
        recipe, train, dev or None, output=output, task=task, set=set or (), keep_cache=keep_cache, lang=lang, **reading
    )
    print("\n\n".join(_shown(table) for table in (found.table, found.effects, found.sensitivity) if len(table)))


def _shown(table: Any) -> str:
    table = table.select(column for column in table if not column.is_null().all())
    return columns(table.columns, [list(map(_cell, row)) for row in table.iter_rows()])


def _cell(value: object) -> object:
    if value is None or isinstance(value, bool):
        return "yes" if value else ""
    return f"{value:.4f}" if isinstance(value, float) else value
