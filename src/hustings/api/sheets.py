"""The audit sheet: what its columns hold, and writing one as a table or as a workbook with drop-down labels."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qs, urlencode

import polars as pl

from hustings.analysis.sampling import Keys
from hustings.core.errors import HustingsError
from hustings.core.files import atomic
from hustings.core.progress import log
from hustings.core.task import Task
from hustings.tables.workbook import new_workbook, write_sheet
from hustings.tables.writing import output_format, write_table

KEY, CODER, PROBABILITY, DESIGN = "row_key", "coder", "inclusion_probability", "audit_design"
NOT_A_QUESTION = "not a question"
FORMAT = 1
_LONGEST_CELL = 32_000


@dataclass(frozen=True)
class Design:
    """How a sheet was drawn. Every row holds it whole, so it says nothing about any one row."""

    review: bool
    rows: int
    digest: str
    """The size and the digest of the predictions."""
    strata: tuple[str, ...]
    seed: int

    def __str__(self) -> str:
        kind = "review" if self.review else "random"
        fields = {"format": FORMAT, "kind": kind, "rows": self.rows, "digest": self.digest, "seed": self.seed}
        return urlencode(fields | {"strata": self.strata}, doseq=True, safe=":")

    @classmethod
    def parse(cls, text: str, *, where: str) -> Self:
        found = parse_qs(text.strip())
        try:
            version, rows, seed = (int(found[name][0]) for name in ("format", "rows", "seed"))
            design = cls(found["kind"] != ["random"], rows, found["digest"][0], tuple(found.get("strata", ())), seed)
        except KeyError, ValueError:
            version = int(found["format"][0]) if found.get("format", [""])[0].isdecimal() else FORMAT
            if version == FORMAT:
                raise HustingsError(
                    f"The column {DESIGN!r} of {where!r} was changed: it has {text!r:.80}. Copy it back from the "
                    "sheet as `hustings sample` wrote it."
                ) from None
        if version != FORMAT:
            raise HustingsError(f"{where!r} is an audit sheet of format {version}, not {FORMAT}. Upgrade hustings.")
        return design


def spell_keys(keys: Keys) -> pl.Series:
    """The leading letter keeps a spreadsheet from reading a key as a number or a date."""
    return pl.Series(KEY, [f"k{key:016x}" for key in keys.tolist()], dtype=pl.String)


def read_key(text: str | None) -> int | None:
    found = re.fullmatch(r"k([0-9a-f]{16})", (text or "").strip().lower())
    return int(found[1], 16) if found else None


def takes_not_a_question(task: Task) -> bool:
    return "question" in task.inputs


def write_audit_sheet(rows: pl.DataFrame, task: Task, path: Path | None) -> None:
    if path is None or output_format(path) != "xlsx":
        write_table([rows], path)
        return

    texts = [field for field in task.fields if field in rows.columns]
    too_long = [pl.col(field).str.len_chars() > _LONGEST_CELL for field in texts]
    if cut := rows.select(pl.any_horizontal(too_long).sum()).item():
        log.warning(f"Rows cut short to fit in a cell: {cut:,}. A .csv sheet holds them whole.")
        rows = rows.with_columns(
            pl.when(long).then(pl.col(field).str.head(_LONGEST_CELL) + " […]").otherwise(field)
            for field, long in zip(texts, too_long, strict=True)
        )
    with atomic(path) as partial, new_workbook(partial) as book:
        sheet = book.add_worksheet("Audit")
        write_sheet(book, sheet, [rows])
        wrapped = book.add_format({"text_wrap": True, "valign": "top"})
        sheet.set_row(0, None, book.add_format({"bold": True}))
        for position, name in enumerate(rows.columns):
            wide = name in texts and name != task.speaker
            sheet.set_column(position, position, 60 if wide else 20, wrapped if name != DESIGN else None)
        _add_labels(book, sheet, rows, task, wrapped)


def _add_labels(book: Any, sheet: Any, rows: pl.DataFrame, task: Task, wrapped: Any) -> None:
    """A second sheet defines the labels, and is the source of each target's drop-down list."""
    lines: list[tuple[str | None, str | None, str]] = [(None, None, text) for text in _instructions(task)]
    for name, target in task.targets.items():
        choices = {label: target.definitions.get(label, "") for label in target.labels}
        if target.binary:
            choices = {"0": "No.", "1": target.definition or "Yes."}
        elif target.definition:
            lines.append((name, None, target.definition))
        if takes_not_a_question(task):
            choices[NOT_A_QUESTION] = "The text under 'question' asks nothing: the transcript was split wrongly."
        first, column = len(lines) + 2, rows.columns.index(name)
        lines += [(name, label, meaning) for label, meaning in choices.items()]
        source = f"=Definitions!$B${first}:$B${len(lines) + 1}"
        # A typed 1 is a number and the list holds text, so Excel must not reject it.
        rule = {"validate": "list", "source": source, "show_error": not target.binary}
        sheet.data_validation(1, column, len(rows), column, rule)
    definitions = book.add_worksheet("Definitions")
    schema = dict.fromkeys(["column", "label", "meaning"], pl.String)
    write_sheet(book, definitions, [pl.DataFrame(lines, schema=schema, orient="row")])
    definitions.set_column(0, 1, 24, wrapped)
    definitions.set_column(2, 2, 100, wrapped)


def _instructions(task: Task) -> list[str]:
    lines = [task.description, "Code the rows from the top down, and skip none for being hard: that biases the result."]
    if any(target.within for target in task.targets.values()):
        lines.append("A fine label implies its coarse one, so either column is enough for the coarse share.")
    if any(target.parent and target.binary for target in task.targets.values()):
        lines.append("A blank means not coded, so write 0 for no. Where the first label is 0, the rest may stay blank.")
    return [line for line in lines if line]
