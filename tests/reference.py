"""Rewrites the parts of docs/reference.md that come from the code: python tests/reference.py"""

import inspect
import re
from collections import defaultdict
from importlib import import_module
from pathlib import Path

import typer

import hustings
from hustings.cli import COMMANDS
from hustings.cli.options import Command

PAGE = Path(__file__).parent.parent / "docs" / "reference.md"


def command(name):
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command(cls=Command)(getattr(import_module(f"hustings.cli.{name}"), name))
    return typer.main.get_command(app)


def _row(parameter):
    if parameter.param_type_name == "argument":
        name = parameter.name.upper() + "..." * (parameter.nargs != 1)
    else:
        value = "" if parameter.is_flag else f" {parameter.metavar or 'TEXT'}"
        name = ", ".join(parameter.opts) + value
    default = "" if parameter.default is None or parameter.default is False else f" Default: `{parameter.default}`."
    cells = f"`{name}`", parameter.help + (" Required." if parameter.required else default)
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def commands():
    """An option that means the same in three or more commands is listed once."""
    found, users = {name: command(name) for name in COMMANDS}, defaultdict(list)
    for name, one in found.items():
        for parameter in one.params:
            users[_row(parameter)].append(name)
    shared = {row: names for row, names in users.items() if len(names) > 2 and row.startswith("| `-")}
    for name, one in found.items():
        own = [_row(parameter) for parameter in one.params if _row(parameter) not in shared]
        others = [f"`{parameter.opts[0]}`" for parameter in one.params if _row(parameter) in shared]
        yield from (
            f"### `hustings {name}`",
            "",
            one.help,
            "",
            "| Argument or option | Meaning |",
            "|---|---|",
            *own,
            "",
        )
        yield from (f"[Shared options](#shared-options): {', '.join(others)}.", "") if others else ()
    yield from ("### Shared options", "", "| Option | Meaning |", "|---|---|", *shared)


def _call(name, function):
    signature = inspect.signature(function)
    bare = [one.replace(annotation=one.empty) for one in signature.parameters.values() if one.name != "self"]
    return f"| `{name}{inspect.Signature(bare)}` | {inspect.getdoc(function).splitlines()[0]} |"


def functions():
    yield from ("| Function | Does |", "|---|---|")
    for name in ("load", *COMMANDS):
        yield _call(f"hustings.{name}", getattr(hustings, name))
    for name, method in inspect.getmembers(hustings.Model, inspect.isfunction):
        yield from () if name.startswith("_") else [_call(f"Model.{name}", method)]


def rewritten():
    parts = {"commands": commands, "functions": functions}
    return re.sub(
        r"(?s)(<!-- generated: (\w+) -->\n).*?(<!-- end -->)",
        lambda found: found[1] + "\n".join(["", *parts[found[2]](), "", found[3]]),
        PAGE.read_text(encoding="utf-8"),
    )


if __name__ == "__main__":
    PAGE.write_text(rewritten(), encoding="utf-8")
