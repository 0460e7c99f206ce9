"""Validated settings, with errors that a user can act on."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from hustings.core.errors import HustingsError, listing, suggest


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, Mapping) else ():
            if key not in cls.model_fields:
                advice = (
                    suggest(str(key), cls.model_fields) or f" Expected one of {listing(cls.model_fields, most=40)}."
                )
                raise ValueError(f"unknown key {key!r}.{advice}")
        return given

    @classmethod
    def parse(cls, given: Any, *, where: str) -> Self:
        """`where` is the path of these settings in the recipe, such as `classifier.members.0`."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            problem = error.errors()[0]
            path = ".".join(str(step) for step in (where, *problem["loc"]) if step != "")
            message = problem["msg"].removeprefix("Value error, ")
            if problem["type"] == "missing":
                message = "this setting is required. Add it."
            elif problem["type"] != "value_error":
                message += f", but found {problem['input']!r:.80}."
            raise HustingsError(f"In the recipe{f', at {path}' if path else ''}: {message}") from None
