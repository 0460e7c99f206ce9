"""How deeply lists and tables lie within each other."""

from collections.abc import Mapping
from typing import Any


def is_nested_over(value: Any, levels: int) -> bool:
    """A level at a time, so that no depth can exhaust the stack."""
    values = [value]
    for _ in range(levels):
        lists = [one.values() if isinstance(one, Mapping) else one for one in values if _holds_others(one)]
        if not (values := [inner for one in lists for inner in one]):
            break
    return any(map(_holds_others, values))


def _holds_others(value: Any) -> bool:
    return isinstance(value, dict | list | tuple)
