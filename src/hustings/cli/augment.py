"""`hustings augment`."""

from pathlib import Path
from typing import Annotated

import typer

import hustings
from hustings.cli import options
from hustings.cli.plan import show_plan


def augment(
    recipe: Annotated[str, typer.Argument(help="A TOML file, or a name such as clac-paraphrase or mkj-translate.")],
    files: Annotated[list[Path], typer.Argument(help="Labelled rows: files or folders.")],
    output: options.Output = None,
    format: options.Format = None,
    dry_run: options.DryRun = False,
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
    """Add paraphrases of a rare class, or translations, to labelled rows."""
    plan = hustings.augment(
        recipe,
        files,
        output=output or "-",
        format=format,
        dry_run=dry_run,
        task=task,
        set=set or (),
        lang=lang,
        **options.judging(llm, price, max_cost, concurrency, rpm, timeout, replies),
        **options.reading(column, encoding, input_format, sheet, no_header),
    )
    if dry_run:
        show_plan(plan)
