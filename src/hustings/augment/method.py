"""What every way of making rows has in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any, ClassVar

import polars as pl

from hustings.core.errors import HustingsError, listing
from hustings.core.settings import Settings
from hustings.core.task import Task
from hustings.llm.client import Client
from hustings.llm.services import Service

SOURCE_ROW = "source_row"
# Named, not imported, so that a recipe loads only what it uses.
METHODS = {"paraphrase": "paraphrase:Paraphrase", "translation": "translation:Translation"}


class Method[S: Settings](ABC):
    settings_type: ClassVar[type[Settings]]
    llms: ClassVar[int] = 0
    """How many times it needs `--llm`."""

    def __init__(self, task: Task, settings: S) -> None:
        self.task, self.settings = task, settings

    @abstractmethod
    def make(self, rows: pl.DataFrame, client: Client, services: list[Service]) -> pl.DataFrame:
        """For each new row, the position of its source in `source_row`, and the fields that differ from it."""


def build_method(task: Task, settings: Mapping[str, Any]) -> Method[Any]:
    kind = settings.get("kind")
    if not isinstance(kind, str) or kind not in METHODS:
        raise HustingsError(
            f"Expected a recipe of the kind {listing(METHODS)}, such as clac-paraphrase, but found the kind {kind!r}."
        )
    method = resolve_name(f"hustings.augment.{METHODS[kind]}")
    return method(task, method.settings_type.parse(settings, where="classifier"))
