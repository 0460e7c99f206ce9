"""Giving a recipe's judges what only the user may give: their services, their examples and the run's limits."""

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

from hustings.classifiers.judge.classifier import Judge, judges_in
from hustings.core.errors import HustingsError
from hustings.core.task import Task
from hustings.core.workspace import Workspace
from hustings.llm.client import Client, Mode
from hustings.llm.services import Price, Provider, Service
from hustings.recipes.model import StoredModel
from hustings.tables.fields import field_columns, find_column, labelled_rows, open_for
from hustings.tables.reading import Data, Table
from hustings.tables.records import as_text
from hustings.tables.source import ReadOptions

PriceSource = str | Sequence[float]


@dataclass(frozen=True)
class LlmOptions:
    llm: str | Sequence[str] = ()
    """One for each judge, in the recipe's order."""
    price: PriceSource | Sequence[PriceSource] = ()
    """Of a million input and output tokens, as in `(1.25, 10)`: one for all judges, or one each."""
    max_cost: float | None = None
    concurrency: int = 8
    rpm: float | None = None
    timeout: float = 600
    replies: str | os.PathLike[str] | None = None

    @classmethod
    def take(cls, options: dict[str, Any]) -> Self:
        """Remove these options from a function's keyword arguments."""
        given = {field.name: options.pop(field.name, None) for field in fields(cls)}
        return cls(**{name: value for name, value in given.items() if value is not None})

    def client(self, mode: Mode) -> Client:
        if self.max_cost is not None and not self.price:
            raise HustingsError("--max-cost needs the prices of a million input and output tokens: --price IN,OUT.")
        store = Path(self.replies).expanduser() if self.replies else None
        limits = {name: getattr(self, name) for name in ("concurrency", "rpm", "timeout", "max_cost")}
        return Client(**limits, replies=store, mode=mode)

    def services(self, count: int, mode: Mode) -> list[Service]:
        names = [self.llm] if isinstance(self.llm, str) else list(self.llm)
        prices = self._prices(count)
        if not names and mode == "dry":
            return [Service(f"model {i + 1}", "", Provider("", None), price) for i, price in enumerate(prices)]
        if len(names) != count:
            raise HustingsError(
                f"Expected --llm {count} time{'s' * (count != 1)}, once for each of the recipe's LLMs in its order, "
                f"but found {len(names)}. Give each as PROVIDER/MODEL or MODEL@BASE_URL."
            )
        services = list(map(Service.parse, names, prices, strict=True))
        for service in services if mode == "live" else ():
            service.key()  # A missing key is found before another judge has been paid.
        return services

    def _prices(self, count: int) -> list[Price | None]:
        given: Any = self.price
        alone = isinstance(given, str) or (given and isinstance(given[0], int | float))
        prices: list[Price | None] = list(map(_price, [given] if alone else given)) or [None]
        if len(prices) not in (1, count):
            raise HustingsError(f"Expected --price once, or once for each of {count} LLMs, but found {len(prices)}.")
        return prices * (count // len(prices))


def _price(given: PriceSource) -> Price:
    try:
        price = Price(*map(float, given.split(",") if isinstance(given, str) else given))
        if all(0 <= part < math.inf for part in price):
            return price
    except TypeError, ValueError:
        pass
    raise HustingsError(f"Expected --price as IN,OUT for a million tokens, such as 1.25,10, but found {given!r}.")


def connect(stored: StoredModel, options: LlmOptions, mode: Mode = "live") -> Client:
    """Bind the judges to their services and to a new client. Without `llm` they keep the services that they have."""
    judges, client = judges_in(stored.classifier), options.client(mode)
    if not judges and (options.llm or mode == "dry"):
        raise HustingsError(f"{stored.name!r} has no judge, so it takes no --llm or --dry-run. See `hustings recipes`.")
    if not judges:
        return client
    services = replace(options, llm=options.llm or llm_names(stored)).services(len(judges), mode)
    for index, (judge, service) in enumerate(zip(judges, services, strict=True)):
        judge.service, judge.client = service, client
        judge.seat = sum((one.model, one.provider) == (service.model, service.provider) for one in services[:index])
        judge.name = f"judge {index + 1}" if len(judges) > 1 else "the judge"
    return client


def llm_names(stored: StoredModel) -> list[str]:
    return [judge.service.name for judge in judges_in(stored.classifier) if judge.service and judge.service.model]


def give_examples(stored: StoredModel, train: Data, options: ReadOptions) -> list[Path]:
    """Draw few-shot examples from `train`, and give the paths that were read."""
    judges, task = judges_in(stored.classifier), stored.recipe.task
    if train is None:
        return []
    if not judges:
        raise HustingsError(f"--train gives a judge its examples, but {stored.name!r} has no judge. Use `fit`.")
    table = open_for(task, train, options)
    # A --column may be meant for the rows to label alone.
    columns = {
        field: name for field, name in options.columns.items() if name.isdecimal() or find_column(table.schema, name)
    }
    rows = labelled_rows(task, table, replace(options, columns=columns))
    for judge in judges:
        judge.fit(rows, None, Workspace())
    return table.paths


def check_prompts(stored: StoredModel, table: Table, options: ReadOptions) -> None:
    """Raise, before any call, if a prompt would lack its examples or a field that it promises."""
    judges = judges_in(stored.classifier)
    if wanting := [judge for judge in judges if judge.lacks_examples]:
        raise HustingsError(
            f"The prompt has {wanting[0].settings.examples} examples, so give labelled rows with --train FILE. "
            f"To go without, add {_setting(stored, wanting[0], 'examples=0')}."
        )
    task = stored.classifier.task
    for field in _always_empty(task, {field for judge in judges for field in judge.prompt.fields}, table, options):
        judge = next(judge for judge in judges if field in judge.prompt.fields)
        setting = {task.context: "context=false", task.speaker: "speaker=false"}.get(field)
        raise HustingsError(
            f"The prompt shows {field!r}, but that is missing or empty in every row. Name its column with "
            f"--column {field}=NAME"
            + (f", or leave it out with {_setting(stored, judge, setting)}." if setting else ".")
        )


def _always_empty(task: Task, wanted: Iterable[str], table: Table, options: ReadOptions) -> list[str]:
    empty, has_rows = sorted(wanted), False
    for source, chunk in table.chunks() if empty else ():
        columns = field_columns(task, source, options.columns)
        has_rows |= len(chunk) > 0
        empty = [f for f in empty if f not in columns or not as_text(chunk[columns[f]]).str.contains(r"\S").any()]
        if not empty:
            break
    return empty if has_rows else []


def _setting(stored: StoredModel, judge: Judge, assignment: str) -> str:
    if judge is stored.classifier:
        return f"--set {assignment}"
    shared = assignment.partition("=")[0] in stored.recipe.classifier.get("each", ())
    return f"--set each.{assignment}" if shared else f"{assignment} in the judge's settings"


def plan(client: Client) -> dict[str, Any]:
    """What a dry run found: the first prompt, and at most how many calls and about how many tokens are missing."""
    services = [
        {name: value for name, value in usage.record().items() if name not in ("retries", "failures", "models")}
        for usage in client.usage.values()
    ]
    totals = {name: sum(one[name] for one in services) for name in ("calls", "stored", "input_tokens", "output_tokens")}
    costs = [one["cost"] for one in services]
    first = client.first_request
    return {
        "prompt": first and {"system": first.system, "user": first.user},
        **totals,
        "cost": None if None in costs else sum(costs),
        "llms": services,
    }
