"""`hustings estimate`."""

import json as json_module
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

import hustings
from hustings.cli import options
from hustings.cli.columns import columns
from hustings.core.progress import log
from hustings.core.terminal import printable

Record = Mapping[str, Any]


@options.sharing(options.predicted)
def estimate(
    predictions: options.Predictions,
    audit: Annotated[list[Path], typer.Option(metavar="SHEET...", help="Coded sheets from `sample`.")],
    by: options.By = None,
    versus: Annotated[str | None, typer.Option(metavar="NAME", help="Compare groups with this one only.")] = None,
    pool: Annotated[
        str | None, typer.Option(metavar="GROUP", help="The --by across which small groups share error rates.")
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="What rows are not independent within, such as an author.")
    ] = None,
    finite: Annotated[
        bool, typer.Option("--finite", help="Intervals for these very rows, not others like them.")
    ] = False,
    width: Annotated[
        float | None, typer.Option(metavar="W", help="Count the audit rows that this width needs; 0.1 is ±5 points.")
    ] = None,
    json: options.Json = False,
    **shared: Any,
) -> None:
    """Give each label's share, corrected for the model's errors with an audit, with 95% intervals."""
    records = hustings.estimate(
        predictions,
        audit,
        by=by or (),
        versus=versus,
        pool=pool,
        cluster=cluster,
        finite=finite,
        width=width,
        **shared,
    )
    if json:
        print(json_module.dumps(records, indent=1))
        log.info("\n".join(records.notes))
    else:
        print("\n\n".join([*_sections(records), "\n".join(map(printable, records.notes))]))


def _sections(records: Sequence[Record]) -> Iterator[str]:
    shares = [record for record in records if "versus" not in record]
    yield _table("Share, %", shares)
    if differences := [record for record in records if "versus" in record]:
        yield _table("Difference, points", differences)
    if coded := [record for record in shares if "coders" in record]:
        rows = [[*_names(record), *map(_interval, record["coders"].values())] for record in coded]
        yield columns(["Share by coder, %", "group", *coded[0]["coders"]], rows)
    if agreements := {record["target"]: record["agreement"] for record in shares if "agreement" in record}:
        rows = [[name, a["rows"], _decimal(a["alpha"]), _decimal(a["kappa"])] for name, a in agreements.items()]
        yield columns(["Agreement", "shared rows", "Krippendorff's alpha", "Fleiss' kappa"], rows)


def _table(title: str, records: Sequence[Record]) -> str:
    cells = {
        "uncorrected": [_percent(record["naive"]) for record in records],
        "corrected (95% interval)": [_interval(record) for record in records],
        "by exchange": [_interval(record["by_exchange"]) if "by_exchange" in record else "" for record in records],
        "more audit rows": [_more_rows(record) for record in records],
        "": ["pooled" if "note" in record and record["estimate"] is not None else "" for record in records],
    }
    cells = {name: column for name, column in cells.items() if any(column)}
    rows = [[*_names(record), *own] for record, *own in zip(records, *cells.values(), strict=True)]
    return columns([title, "group", *cells], rows)


def _names(record: Record) -> list[str]:
    group = "all rows" if record["group"] is None else record["group"]
    return [
        f"{record['target']} = {record['label']}",
        group + (f" minus {record['versus']}" if "versus" in record else ""),
    ]


def _more_rows(record: Record) -> str:
    if "more_rows" not in record:
        return ""
    return "out of reach" if record["more_rows"] is None else f"{record['more_rows']:,}"


def _percent(share: float | None) -> str:
    return "none" if share is None else f"{100 * share:z.1f}"


def _decimal(number: float | None) -> str:
    return "undefined" if number is None else f"{number:.3f}"


def _interval(record: Record) -> str:
    if record["estimate"] is None:
        return "no figure"
    return f"{_percent(record['estimate'])} ({_percent(record['low'])} to {_percent(record['high'])})"
