"""`hustings predict`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import hustings
from hustings.cli import options
from hustings.cli.plan import show_plan


def predict(
    model: Annotated[str, typer.Argument(help="clarity, polarization, polarization-fast, a model folder or a recipe.")],
    files: Annotated[list[Path] | None, typer.Argument(help="Files or folders; standard input if none.")] = None,
    output: options.Output = None,
    format: options.Format = None,
    subtask: Annotated[
        str | None, typer.Option(metavar="N", help="The SemEval subtask that -o FILE.zip is for.")
    ] = None,
    text: Annotated[str | None, typer.Option(help="Label this one text.")] = None,
    question: Annotated[str | None, typer.Option(help="Label this one question, with --answer.")] = None,
    answer: Annotated[str | None, typer.Option(help="The answer to --question.")] = None,
    train: options.Train = None,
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
    """Label each row: posts as polarizing or not, answers as clear or not, or your own task."""
    piped = (text, question, answer) == (None, None, None) and not sys.stdin.isatty()
    on_screen = output is None and (format == "table" or (format is None and sys.stdout.isatty()))
    rows = hustings.predict(
        model,
        files or ("-" if piped else None),
        output=None if on_screen else str(output or "-"),
        format=format,
        subtask=subtask,
        text=text,
        question=question,
        answer=answer,
        task=task,
        set=set or (),
        train=train or None,
        dry_run=dry_run,
        lang=lang,
        **options.judging(llm, price, max_cost, concurrency, rpm, timeout, replies),
        **options.reading(column, encoding, input_format, sheet, no_header),
    )
    if dry_run:
        show_plan(rows)
    elif on_screen:
        from hustings.cli.screen import show_predictions

        show_predictions(rows)
