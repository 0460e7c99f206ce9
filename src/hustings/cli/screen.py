"""Rows laid out for a person at a terminal."""

from typing import Any

import polars as pl
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from hustings.core.names import slug
from hustings.core.terminal import printable
from hustings.tables.records import as_text

_CHARACTERS_SHOWN = 200
_MOST_ROWS = 200


def cell(value: object) -> Text:
    """Users' text, in which neither markup nor control codes act."""
    text = " ".join(("" if value is None else str(value)).split())
    return Text(printable(text if len(text) <= _CHARACTERS_SHOWN else text[:_CHARACTERS_SHOWN] + "…"))


def show_predictions(rows: pl.DataFrame) -> None:
    """The input's two wordiest columns, and the labels, the first with its score."""
    targets = [name.removeprefix("pred_") for name in rows.columns if name.startswith("pred_")]
    given = rows.columns[: rows.columns.index(f"pred_{targets[0]}")]
    lengths = {name: as_text(rows[name].head(_MOST_ROWS)).str.len_chars().sum() for name in given}
    wordiest = sorted(given, key=lambda name: -lengths[name])[:2]
    shown = [name for name in given if name in wordiest or name == "lang"]
    table = Table(*(Column(cell(name), overflow="fold") for name in [*shown, "labels", "note"]), box=box.HORIZONTALS)
    table.show_lines = True
    # As text, because Windows has no table of time zones from which to make Python's dates.
    first = rows.head(_MOST_ROWS)
    for row in first.with_columns(as_text(first[name]) for name in given).iter_rows(named=True):
        table.add_row(*(cell(row[name]) for name in shown), cell(_labels(row, targets)), cell(row["note"]))
    console = Console()
    console.print(table)
    if len(rows) > _MOST_ROWS:
        console.print(f"These are {_MOST_ROWS} of {len(rows):,} rows. Save them all with -o FILE.")


def _labels(row: dict[str, Any], targets: list[str]) -> str:
    parts: list[str] = []
    for target in targets:
        label = row[f"pred_{target}"]
        score = row.get(f"score_{target}", row.get(f"score_{target}_{slug(str(label))}"))
        name = {1: target, 0: f"no {target}" if target == targets[0] else None}.get(label, label)
        if name:
            parts.append(name if score is None or parts else f"{name} ({1 - score if label == 0 else score:.2f})")
    return ", ".join(parts)
