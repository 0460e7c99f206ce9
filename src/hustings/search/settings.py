"""A recipe's `search` table. docs/search.md explains each setting."""

import itertools
import json
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, model_validator

from hustings.core.errors import listing
from hustings.core.settings import Settings

MOST_OPTIONS = 1000

Rule = Literal["interval", "margin", "best"]
Fraction = Annotated[float, Field(gt=0, lt=1)]
Table = dict[str, Any]


def described(change: Table) -> str:
    return (
        " ".join(
            f"{key}={value if isinstance(value, str) else json.dumps(value, default=str)}"
            for key, value in change.items()
        )
        or "unchanged"
    )


class Stage(Settings):
    name: str
    options: tuple[Table, ...] = ({},)
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}

    @model_validator(mode="after")
    def _check(self) -> Self:
        changes = list(itertools.islice(self._changes(), MOST_OPTIONS + 1))
        if not any(changes) or len(changes) > MOST_OPTIONS:
            raise ValueError(f"expected `options` or a `grid` that make from 1 to {MOST_OPTIONS:,} options.")
        if fixed := {key for change in changes for key in change} & {"kind", "targets", "languages"}:
            raise ValueError(f"a stage cannot change {listing(sorted(fixed))}. Use `search.candidates`.")
        return self

    def title(self, change: Table) -> str:
        """An option's `name` stands for its own settings, and the grid's are added."""
        if "name" not in change:
            return described(change)
        return " ".join([str(change["name"]), *(described({key: change[key]}) for key in self.grid)])

    @property
    def changes(self) -> list[Table]:
        """Each of the options with each point of the grid."""
        return list(self._changes())

    def _changes(self) -> Iterator[Table]:
        return (
            option | dict(zip(self.grid, point, strict=True))
            for option in self.options
            for point in itertools.product(*self.grid.values())
        )


class Panel(Settings):
    size: Annotated[int, Field(ge=2)]
    ties: Literal["fallback", "confidence"] = "fallback"


class SearchSettings(Settings):
    candidates: Annotated[tuple[Table, ...], Field(min_length=1)] = ({},)
    stages: tuple[Stage, ...] = ()
    per_language: bool = False

    held_out: Literal["folds", "dev"] = "folds"
    folds: Annotated[int, Field(ge=2, le=100)] = 3
    holdout: Fraction = 0.15
    seeds: tuple[Annotated[int, Field(ge=0, lt=2**32)], ...] = ()

    rule: Rule = "interval"
    margin: NonNegativeFloat = 0.02
    balance_margin: NonNegativeFloat = 0.05

    weights: tuple[Fraction, ...] = ()
    panel: Panel | None = None
    thresholds: tuple[Fraction, ...] = ()
    merge: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError(f"expected distinct seeds, but found {list(self.seeds)}.")
        return self
