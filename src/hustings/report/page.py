"""Filling the templates."""

import base64
import hashlib
from datetime import date
from importlib.metadata import version
from importlib.resources import files

import jinja2
import polars as pl
from markupsafe import Markup

from hustings.report import reliability, shares, wording
from hustings.report.corrected import corrected
from hustings.report.findings import EXCHANGE, NOTE, Findings
from hustings.report.listing import listing

_TITLES = {"question": "Were the questions answered?", "post": "How polarizing are these posts?"}


def page(findings: Findings, texts: pl.DataFrame, *, title: str | None) -> str:
    """`texts` is of the rows that `chosen_rows` names."""
    task, rows = findings.task, findings.rows
    unit = wording.unit(task)
    usual = _TITLES.get(unit) if task.name in ("clarity", "polarization") else None
    script = _asset("filters.js")
    return _TEMPLATES.get_template("page.html").render(
        findings=findings,
        task=task,
        title=title or usual or wording.heading(", ".join(findings.coarse)),
        unit=unit,
        exchanges=rows[EXCHANGE].n_unique() if EXCHANGE in rows.columns and not rows[EXCHANGE].has_nulls() else None,
        sections=[shares.section(findings, target) for target in findings.coarse],
        corrected=corrected(findings),
        models=reliability.models(findings),
        notes=reliability.notes(findings),
        noted=rows[NOTE].count(),
        listing=listing(findings, texts),
        made=f"{date.today().isoformat()} by hustings {version('hustings')}",
        style=_asset("page.css"),
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _asset(name: str) -> Markup:
    return Markup((files("hustings.report") / "templates" / name).read_text(encoding="utf-8"))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("hustings.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "counted": wording.counted,
    "direction": wording.direction,
    "heading": wording.heading,
    "number": "{:,}".format,
    "percent": wording.percent,
    "shortened": wording.shortened,
}
_TEMPLATES.globals |= {"wording": wording, "scored": reliability.scored, "zip": zip}
