"""`recipes`: the built-in recipes."""

from hustings.core.errors import HustingsError, listing, suggest
from hustings.recipes.recipe import built_in_recipes, read_recipe


def recipes(name: str | None = None) -> dict[str, str] | str:
    """Each built-in recipe's description by name or, given a name, that recipe's TOML to copy."""
    known = built_in_recipes()
    if name is None:
        return {name: read_recipe(name).description for name in known}
    if name not in known:
        raise HustingsError(f"There is no recipe {name!r}.{suggest(name, known)} There are {listing(known, most=40)}.")
    return known[name].read_text(encoding="utf-8")
