"""`hustings recipes`."""

from typing import Annotated

import typer


def recipes(name: Annotated[str | None, typer.Argument(help="The recipe to print.")] = None) -> None:
    """List the built-in recipes, or print one to copy."""
    from hustings.api.recipes import recipes

    found = recipes(name)
    if isinstance(found, str):
        print(found, end="")
        return
    width = max(map(len, found))
    for listed, description in found.items():
        print(f"{listed:{width}}  {description}")
