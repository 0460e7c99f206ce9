"""The options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from hustings.core.errors import HustingsError

_MANY = {"--train", "--dev", "--gold", "--audit", "--top-up"}


class Command(TyperCommand):
    """Lets `--train a.csv b.csv` mean `--train a.csv --train b.csv`, so that a shell's `*.csv` works."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spread: list[str] = []
        option = None
        for argument in args:
            if argument.startswith("-") and argument != "-":
                option = argument if argument in _MANY else None
            elif option and spread[-1] != option:
                spread.append(option)
            spread.append(argument)
        return super().parse_args(ctx, spread)


def _option(name: str, metavar: str, help: str) -> Any:
    return typer.Option(*name.split(), metavar=metavar, help=help, show_default=False)


Output = Annotated[Path | None, _option("-o --output", "OUT", "The file to write; its extension gives the format.")]
Format = Annotated[str | None, _option("--format", "FORMAT", "csv, tsv, jsonl or json; or table, to read on screen.")]
FileFormat = Annotated[str | None, _option("--format", "FORMAT", "csv, tsv, jsonl or json.")]
Task = Annotated[str | None, _option("--task", "NAME|FILE", "Use another task: a built-in one or a TOML file.")]
Set = Annotated[list[str] | None, _option("--set", "KEY.PATH=VALUE", "Override a recipe setting. Repeatable.")]
By = Annotated[list[str] | None, _option("--by", "GROUP", "A column, or a date as in date:month. Repeatable.")]
Gold = Annotated[list[Path] | None, _option("--gold", "FILE...", "Gold labels, if they are apart.")]
Predictions = Annotated[list[Path], typer.Argument(help="The output of `predict`.")]
Recipe = Annotated[str, typer.Argument(help="A TOML file, or a name from `hustings recipes`.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, with unrounded numbers.")]

Column = Annotated[
    list[str] | None, _option("--column", "FIELD=NAME", "A field's column, as in text=body. Repeatable.")
]
Lang = Annotated[str | None, _option("--lang", "CODE", "The language of rows that give none, as in en or eng.")]
Encoding = Annotated[str, _option("--encoding", "NAME", "The encoding of your own text files, if not UTF-8.")]
PredictionsEncoding = Annotated[
    str | None, _option("--predictions-encoding", "NAME", "For predictions that were saved again, not as UTF-8.")
]
InputFormat = Annotated[str | None, _option("--input-format", "FORMAT", "How to read input, whatever its extension.")]
Sheet = Annotated[str | None, _option("--sheet", "NAME", "The sheet to read in a workbook.")]
NoHeader = Annotated[bool, typer.Option("--no-header", help="There is no header row; columns are named 1, 2, 3...")]

Llm = Annotated[
    list[str] | None, _option("--llm", "MODEL", "PROVIDER/MODEL or MODEL@BASE_URL, once for each judge in order.")
]
Train = Annotated[list[Path] | None, _option("--train", "FILE...", "Labelled rows for a judge's few-shot examples.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the first prompt, the calls and the cost; send nothing.")]
Price = Annotated[list[str] | None, _option("--price", "IN,OUT", "Of a million tokens. Once, or once for each --llm.")]
MaxCost = Annotated[float | None, _option("--max-cost", "AMOUNT", "Stop before this cost. Run again to resume.")]
Concurrency = Annotated[int | None, _option("--concurrency", "N", "The most calls in flight; 8 unless given.")]
Rpm = Annotated[float | None, _option("--rpm", "N", "The most calls a minute to each LLM.")]
Timeout = Annotated[float | None, _option("--timeout", "SECONDS", "The longest wait for a reply; 600 unless given.")]
Replies = Annotated[Path | None, _option("--replies", "FILE", "The reply store, if not the one in the cache folder.")]


def pairs(given: list[str] | None, option: str, example: str) -> dict[str, str]:
    for pair in given or ():
        if "=" not in pair:
            raise HustingsError(f"Expected {option} as in {example}, but found {pair!r}.")
    return dict(pair.split("=", 1) for pair in given or ())


Group = Callable[..., dict[str, Any]]
"""Its parameters are options, and it gives the keyword arguments that they stand for in Python."""
Run = Callable[..., None]


def sharing(*groups: Group) -> Callable[[Run], Run]:
    """Give a command the options of these groups too. It gets their keyword arguments in `**shared`."""
    options = {group: inspect.signature(group).parameters for group in groups}

    def extend(command: Run) -> Run:
        @functools.wraps(command)
        def run(**given: Any) -> None:
            shared = [group(**{name: given.pop(name) for name in names}) for group, names in options.items()]
            command(**given, **{name: value for own in shared for name, value in own.items()})

        *own, _ = inspect.signature(command).parameters.values()
        every = [*own, *(option for names in options.values() for option in names.values())]
        # Typer reads a command's options from both.
        vars(run)["__signature__"] = inspect.Signature(every)
        run.__annotations__ = {option.name: option.annotation for option in every}
        return run

    return extend


def reading(
    column: Column = None,
    encoding: Encoding = "utf-8",
    input_format: InputFormat = None,
    sheet: Sheet = None,
    no_header: NoHeader = False,
) -> dict[str, Any]:
    """How to read a table."""
    columns = pairs(column, "--column", "text=body")
    decoding = {"encoding": encoding, "input_format": input_format, "sheet": sheet}
    return {"columns": columns, "header": not no_header, **decoding}


def predicted(
    task: Task = None,
    column: Column = None,
    encoding: Encoding = "utf-8",
    predictions_encoding: PredictionsEncoding = None,
    input_format: InputFormat = None,
    sheet: Sheet = None,
) -> dict[str, Any]:
    """How to read predictions, which always have a header."""
    return {
        "task": task,
        "predictions_encoding": predictions_encoding,
        **reading(column, encoding, input_format, sheet),
    }


def adapting(task: Task = None, set: Set = None, lang: Lang = None) -> dict[str, Any]:
    """How to run a recipe on these rows."""
    return {"task": task, "set": set or (), "lang": lang}


def judging(
    llm: Llm = None,
    price: Price = None,
    max_cost: MaxCost = None,
    concurrency: Concurrency = None,
    rpm: Rpm = None,
    timeout: Timeout = None,
    replies: Replies = None,
) -> dict[str, Any]:
    """Which LLMs to ask, and within what limits."""
    limits = {"max_cost": max_cost, "concurrency": concurrency, "rpm": rpm, "timeout": timeout}
    return {"llm": llm, "price": price, "replies": replies, **limits}
