"""`hustings fit`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import hustings
from hustings.cli import options


@options.sharing(options.judging, options.adapting, options.reading)
def fit(
    recipe: options.Recipe,
    train: Annotated[list[Path], typer.Option(metavar="FILE...", help="Labelled rows: files or folders.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FOLDER", help="The model folder to write.")],
    dev: Annotated[
        list[Path] | None, typer.Option(metavar="FILE...", help="Rows to stop and weigh members on.")
    ] = None,
    keep_cache: Annotated[bool, typer.Option("--keep-cache", help="Keep the cached work for another fit.")] = False,
    **shared: Any,
) -> None:
    """Fit a recipe on labelled rows. Run it again after a kill, and it resumes."""
    hustings.fit(recipe, train, dev or None, output=output, keep_cache=keep_cache, **shared)
