"""`hustings augment`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import hustings
from hustings.cli import options
from hustings.cli.plan import show_plan


@options.sharing(options.judging, options.adapting, options.reading)
def augment(
    recipe: Annotated[str, typer.Argument(help="A TOML file, or a name such as clac-paraphrase or mkj-translate.")],
    files: Annotated[list[Path], typer.Argument(help="Labelled rows: files or folders.")],
    output: options.Output = None,
    format: options.FileFormat = None,
    dry_run: options.DryRun = False,
    **shared: Any,
) -> None:
    """Add paraphrases of a rare class, or translations, to labelled rows."""
    plan = hustings.augment(recipe, files, output=output or "-", format=format, dry_run=dry_run, **shared)
    if dry_run:
        show_plan(plan)
