"""`hustings predict`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import hustings
from hustings.cli import options
from hustings.cli.plan import show_plan


@options.sharing(options.judging, options.adapting, options.reading)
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
    ray: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Score on a Ray cluster: HOST:PORT, auto or local. OUT is then a folder."),
    ] = None,
    **shared: Any,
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
        train=train or None,
        dry_run=dry_run,
        ray=ray,
        **shared,
    )
    if dry_run:
        show_plan(rows)
    elif on_screen:
        from hustings.cli.screen import show_predictions

        show_predictions(rows)
