"""`hustings fit`."""

from pathlib import Path
from typing import Annotated

import typer

import hustings
from hustings.cli import options


def fit(
    recipe: Annotated[str, typer.Argument(help="A TOML file, or a name from `hustings recipes`.")],
    train: Annotated[list[Path], typer.Option(metavar="FILE...", help="Labelled rows: files or folders.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FOLDER", help="The model folder to write.")],
    dev: Annotated[
        list[Path] | None, typer.Option(metavar="FILE...", help="Rows to stop and weigh members on.")
    ] = None,
    keep_cache: Annotated[bool, typer.Option("--keep-cache", help="Keep the cached work for another fit.")] = False,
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
    """Fit a recipe on labelled rows. Run it again after a kill, and it resumes."""
    reading = options.reading(column, encoding, input_format, sheet, no_header)
    reading |= options.judging(llm, price, max_cost, concurrency, rpm, timeout, replies)
    hustings.fit(
        recipe, train, dev or None, output=output, task=task, set=set or (), keep_cache=keep_cache, lang=lang, **reading
    )
