"""A recipe: a task and a classifier's settings, read from TOML."""

import copy
import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import field_validator

from hustings.core.errors import HustingsError, listing, suggest
from hustings.core.nesting import is_nested_over
from hustings.core.settings import Settings
from hustings.core.task import Task

_TASKS = Path(__file__).parent / "tasks"
_RECIPES = Path(__file__).parent / "builtin"
MAX_BYTES = 2**20
MAX_DEPTH = 20
MAX_CLASSIFIERS = 1000
# tomllib takes quadratic time over the parts of a dotted key, so these are found before it runs.
_LONG_KEY = re.compile(r"""\.(?:[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\.){50}""")

TaskSource = str | os.PathLike[str] | Mapping[str, Any] | Task
Overrides = Mapping[str, Any] | Iterable[str]


class Recipe(Settings):
    description: str = ""
    credit: str = ""
    """The training data's source and licence, for the model card."""
    limits: str = ""
    """Known failures, for the model card."""
    task: Task
    classifier: dict[str, Any]
    """Checked by the kind that it names."""
    search: dict[str, Any] = {}
    """What `search` varies in the classifier, and how it chooses. Checked by that command."""

    @field_validator("task", mode="before")
    @classmethod
    def _a_name_is_a_built_in_task(cls, task: Any) -> Any:
        if not isinstance(task, str):
            return task
        if task not in built_in_tasks():
            raise ValueError(f"expected a [task] table or one of {listing(built_in_tasks())}, but found {task!r}.")
        return read_task(task)

    @field_validator("classifier")
    @classmethod
    def _is_of_a_sane_size(cls, settings: dict[str, Any]) -> dict[str, Any]:
        # Members in `each` multiply, so a few lines can describe billions.
        if next(islice(parts_of(settings), MAX_CLASSIFIERS, None), None):
            raise ValueError(f"expected {MAX_CLASSIFIERS:,} classifiers at most, but found more. Remove some members.")
        return settings


RecipeSource = str | os.PathLike[str] | Mapping[str, Any] | Recipe


def built_in_tasks() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_TASKS.glob("*.toml"))}


def built_in_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_RECIPES.glob("*.toml"), key=lambda path: path.stem)}


def read_task(source: TaskSource) -> Task:
    """A built-in task, or the task of a TOML file, which may be a whole recipe."""
    if isinstance(source, Task):
        return source
    table = source if isinstance(source, Mapping) else _read_toml(_find(source, built_in_tasks(), "task"))
    return Recipe.parse({"task": table.get("task", table), "classifier": {}}, where="").task


def read_recipe(source: RecipeSource, *, task: TaskSource | None = None, overrides: Overrides = ()) -> Recipe:
    """`overrides` is `{"key.path": value}` or strings of the form `key.path=value`."""
    if isinstance(source, Recipe):
        table = source.model_dump()
    elif isinstance(source, Mapping):
        table = copy.deepcopy(dict(source))
    else:
        table = _read_toml(_find(source, built_in_recipes(), "recipe"))
    if task is not None:
        table["task"] = read_task(task).model_dump()
    for path, value in assignments(overrides).items():
        if path.startswith("task.") and isinstance(table.get("task"), str):
            table["task"] = read_task(table).model_dump()
        _assign(table, path, value)
    return Recipe.parse(table, where="")


def assignments(overrides: Overrides) -> dict[str, Any]:
    if isinstance(overrides, Mapping):
        return dict(overrides)
    return dict(map(_assignment, [overrides] if isinstance(overrides, str) else overrides))


def parts_of(
    settings: Mapping[str, Any], positions: tuple[int, ...] = ()
) -> Iterator[tuple[tuple[int, ...], Mapping[str, Any]]]:
    """The settings of a classifier and of each one inside it, after the positions of the members that lead there."""
    yield positions, settings
    members, each = settings.get("members"), settings.get("each")
    for position, member in enumerate(members if isinstance(members, list | tuple) else ()):
        if isinstance(member, Mapping):
            yield from parts_of({**each, **member} if isinstance(each, Mapping) else member, (*positions, position))


def _find(source: str | os.PathLike[str], built_in: dict[str, Path], what: str) -> Path:
    if isinstance(source, str) and source in built_in:
        return built_in[source]
    path = Path(source).expanduser()
    if not path.is_file():
        raise HustingsError(
            f"There is no {what} {str(source)!r}.{suggest(str(source), built_in)} "
            f"Give the path of a TOML file, or one of {listing(built_in, most=40)}."
        )
    return path


def _read_toml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_BYTES:
        raise HustingsError(f"{str(path)!r} is over {MAX_BYTES:,} bytes, which is too large for a recipe.")
    try:
        return _parse(path.read_text(encoding="utf-8-sig"), repr(str(path)))
    except UnicodeError:
        raise HustingsError(
            f"{str(path)!r} is not UTF-8 text, as TOML must be. Save it as UTF-8; `>` in Windows PowerShell does not."
        ) from None
    except ValueError as error:
        raise HustingsError(f"{str(path)!r} is not TOML: {error}. `hustings recipes` has examples.") from None


def _parse(text: str, name: str) -> dict[str, Any]:
    with suppress(RecursionError):
        if not _LONG_KEY.search(text) and not is_nested_over(table := tomllib.loads(text), MAX_DEPTH):
            return table
    raise HustingsError(f"{name} is nested over {MAX_DEPTH} levels deep. Flatten it.")


def _assignment(text: str) -> tuple[str, Any]:
    path, equals, value = text.partition("=")
    if not equals:
        raise HustingsError(f"Expected a setting as key.path=value, such as classifier.epochs=2, but found {text!r}.")
    try:
        return path.strip(), _parse(f"value = {value}", f"The value of {path!r}")["value"]
    except ValueError:
        return path.strip(), value


def _assign(table: dict[str, Any], path: str, value: Any) -> None:
    steps = path.split(".")
    if steps[0] not in Recipe.model_fields:
        steps.insert(0, "classifier")
    node: Any = table
    for depth, step in enumerate(steps, start=1):
        key: Any = step
        if isinstance(node, list) and step.isdecimal() and int(step) < len(node):
            key = int(step)
        elif not isinstance(node, dict):
            expected = f"a position from 0 to {len(node) - 1}" if isinstance(node, list) else "the end of the path"
            raise HustingsError(f"Cannot set {path!r}: expected {expected}, but found {step!r}.")
        if depth == len(steps):
            node[key] = value
        else:
            node = node[key] if isinstance(node, list) else node.setdefault(key, {})
