"""`hustings exchanges`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import hustings
from hustings.cli import options
from hustings.core.errors import HustingsError


def _speakers(help: str) -> Any:
    return typer.Option(metavar="SPEAKER", help=f"{help} Repeatable.", show_default=False)


def exchanges(
    files: Annotated[
        list[Path] | None,
        typer.Argument(help="Text, Markdown, PDF, docx, HTML, VTT, SRT, XML, tables of turns, or folders of them."),
    ] = None,
    output: options.Output = None,
    format: options.FileFormat = None,
    asker: Annotated[list[str] | None, _speakers("Who asks; only their questions are kept.")] = None,
    answerer: Annotated[list[str] | None, _speakers("Who answers; only their answers are kept.")] = None,
    moderator: Annotated[list[str] | None, _speakers("Who neither asks nor answers.")] = None,
    name: Annotated[
        list[str] | None,
        typer.Option(metavar="[FILE:]LABEL=NAME", help="A speaker's name, in every file or in one. Repeatable."),
    ] = None,
    names: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A name map: a table of label, name and perhaps source.")
    ] = None,
    turns: Annotated[bool, typer.Option("--turns", help="Write the turns and roles instead, to check them.")] = False,
    llm: Annotated[
        str | None, typer.Option(metavar="SERVICE", help="Split questions with PROVIDER/MODEL or MODEL@BASE_URL.")
    ] = None,
    concurrency: Annotated[int, typer.Option(metavar="N", help="The most LLM calls in flight.")] = 8,
    rpm: options.Rpm = None,
    replies: options.Replies = None,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD=NAME", help="A table's speaker or text column, by name or position: text=3."),
    ] = None,
    encoding: options.Encoding = "utf-8",
    input_format: options.InputFormat = None,
    sheet: options.Sheet = None,
    no_header: options.NoHeader = False,
) -> None:
    """Turn transcripts into a row for each sub-question and its answer, and list the speakers found."""
    if not files and sys.stdin.isatty():
        raise HustingsError("Expected a transcript, but found none. Name a file or a folder, or pipe one in.")
    if name and names:
        raise HustingsError("Expected one name map, but found both --name and --names. Put every name in the table.")
    hustings.exchanges(
        files or "-",
        output=str(output or "-"),
        format=format,
        asker=asker or (),
        answerer=answerer or (),
        moderator=moderator or (),
        names=names or _name_map(name),
        turns=turns,
        llm=llm,
        concurrency=concurrency,
        rpm=rpm,
        replies=replies,
        **options.reading(column, encoding, input_format, sheet, no_header),
    )


def _name_map(given: list[str] | None) -> dict[str, Any]:
    names: dict[str, Any] = {}
    for key, name in options.pairs(given, "--name", "'may.txt:The Minister=Roads Minister'").items():
        source, _, label = key.rstrip(":").rpartition(":")
        (names.setdefault(source, {}) if source else names)[label] = name
    return names
