"""The rows that the page lists: which they are, how much of their text fits, and what they can be filtered by."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from markupsafe import escape

from hustings.analysis.evaluation import gold_columns, predicted_column
from hustings.core.task import LANG, UNKNOWN
from hustings.report import wording
from hustings.report.findings import EXCHANGE, NOTE, POSITION, Findings, confidence_column, field_column
from hustings.tables.groups import BLANK

MOST_PAIRS = 5000
MOST_TEXTS = 1000
SAMPLE_ROWS = 360
SAMPLE_ERRORS = 100
SAMPLE_ABSTENTIONS = 20
SAMPLE_OF_FINER_LABELS = 120
MOST_CHARACTERS = 20_000
LOW_CONFIDENCE = 0.6
_BYTES_OF_ALL, _BYTES_OF_A_SAMPLE = 5_000_000, 800_000
_CUTS = (MOST_CHARACTERS, 8000, 4000, 2000, 1000, 500, 250, 100)
_LABEL, _ONLY = "Label", "Show only"


@dataclass(frozen=True)
class Verdict:
    """One label of one row."""

    name: str
    tone: str
    confidence: float | None
    finer: bool


@dataclass(frozen=True)
class Item:
    """One row."""

    text: str
    verdicts: list[Verdict]
    gold: list[str]
    wrong: bool
    note: str
    options: list[int]
    """The numbers of the filters' options that it meets."""


@dataclass(frozen=True)
class Card:
    """A text, or an answer with each question that it was given to."""

    position: int
    about: list[str]
    language: str
    context: str
    second: str
    items: list[Item] = field(default_factory=list)

    @property
    def texts(self) -> list[str]:
        return [self.context, self.second, *(item.text for item in self.items)]


@dataclass(frozen=True)
class Listing:
    cards: list[Card]
    filters: dict[str, dict[str, int]]
    """For each filter, the number of each option."""
    rows: int
    sampled: bool
    characters: int
    """Where texts are cut."""
    cut: bool


def chosen_rows(findings: Findings) -> pl.Series:
    """The positions of all rows if they are few. Otherwise, of a seeded random sample of each label and the errors."""
    rows = findings.rows
    if len(rows) <= (MOST_PAIRS if findings.paired else MOST_TEXTS):
        return pl.int_range(len(rows), eager=True)
    finer = [name for name in findings.targets if name not in findings.coarse]
    errors = [_missed(findings, name) for name in _checked(findings)]
    random, chosen = np.random.default_rng(0), set[int]()
    for strata, size in (
        (_strata(findings, findings.coarse), SAMPLE_ROWS),
        (_strata(findings, finer), SAMPLE_OF_FINER_LABELS),
        (errors, SAMPLE_ERRORS),
        ([pl.col(predicted_column(name)) == UNKNOWN for name in findings.coarse], SAMPLE_ABSTENTIONS),
    ):
        for stratum in strata:
            members = rows.select(pl.arg_where(stratum)).to_series().to_numpy()
            chosen.update(random.choice(members, min(len(members), max(size // len(strata), 1)), replace=False))
    return pl.Series(sorted(map(int, chosen)), dtype=pl.Int64)


def listing(findings: Findings, texts: pl.DataFrame) -> Listing:
    """`texts` has the POSITION, the fields and the confidences of the chosen rows."""
    missed = {_missed_column(name): _missed(findings, name) for name in _checked(findings)}
    rows = findings.rows[texts[POSITION]].with_columns(**missed).hstack(texts).to_dicts()
    met = [list(_options(findings, row)) for row in rows]
    filters = _filters(findings, met)
    cards: list[Card] = []
    for index, (row, options) in enumerate(zip(rows, met, strict=True)):
        card = _card(findings, row)
        if not (index and findings.paired and _same_exchange(cards[-1], card, rows[index - 1], row)):
            cards.append(card)
        cards[-1].items.append(_item(findings, row, [filters[at][name] for at, name in options if at in filters]))
    sampled = len(rows) < len(findings.rows)
    every = [text for card in cards for text in card.texts]
    characters = _room(every, _BYTES_OF_A_SAMPLE if sampled else _BYTES_OF_ALL)
    return Listing(cards, filters, len(rows), sampled, characters, any(len(text) > characters for text in every))


def _strata(findings: Findings, targets: Sequence[str]) -> list[pl.Expr]:
    """Each label that occurs; of a flag, only 1."""
    return [
        pl.col(predicted_column(name)) == code
        for name in targets
        for code in ([1] if name in findings.flags else findings.rows[predicted_column(name)].unique().sort())
        if code not in (None, UNKNOWN)
    ]


def _checked(findings: Findings) -> list[str]:
    """The targets whose errors are marked."""
    known = [name for name in findings.targets if gold_columns(findings.task, name)[0] in findings.rows.columns]
    return [name for name in known if name not in findings.flags]


def _missed(findings: Findings, target: str) -> pl.Expr:
    """As `evaluate` counts them: an abstention is an error, and matching any annotator is not."""
    gold, predicted = pl.col(gold_columns(findings.task, target)), pl.col(predicted_column(target))
    hit = pl.any_horizontal(gold == predicted) & (predicted != UNKNOWN)
    return pl.any_horizontal(gold != UNKNOWN) & ~hit.fill_null(False)


def _missed_column(target: str) -> str:
    return f"_missed {target}"


def _shown(findings: Findings, name: str, code: int | None) -> bool:
    """A finer label is mentioned only where there is one."""
    return code is not None and (name in findings.coarse or code >= (1 if name in findings.flags else 0))


def _options(findings: Findings, row: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for name in findings.targets:
        if _shown(findings, name, code := row[predicted_column(name)]):
            yield _LABEL if name in findings.coarse else "Finer label", findings.label(name, code)
    for grouping in findings.groupings:
        yield f"By {wording.grouping_name(grouping.spec)}", wording.group_name(grouping.spec, row[grouping.column])
    confidences = (row.get(confidence_column(name)) for name in findings.coarse)
    if any(confidence is not None and confidence < LOW_CONFIDENCE for confidence in confidences):
        yield _ONLY, f"Confidence under {LOW_CONFIDENCE:.0%}"
    if row[NOTE]:
        yield _ONLY, "With a note"
    for name in findings.targets:
        if row.get(_missed_column(name)):
            yield _ONLY, f"Errors in {name}"


def _filters(findings: Findings, met: Sequence[Sequence[tuple[str, str]]]) -> dict[str, dict[str, int]]:
    """A filter that could hide nothing is left out."""
    titles = [_LABEL, "Finer label", *(f"By {wording.grouping_name(one.spec)}" for one in findings.groupings), _ONLY]
    filters: dict[str, dict[str, int]] = {title: {} for title in titles}
    everywhere = set(met[0]).intersection(*met)
    for number, (title, name) in enumerate(sorted({option for options in met for option in options})):
        filters[title][name] = number
    return {title: names for title, names in filters.items() if any((title, name) not in everywhere for name in names)}


def _card(findings: Findings, row: Mapping[str, Any]) -> Card:
    def text(name: str | None) -> str:
        return (row.get(field_column(str(name))) or "").strip()

    task = findings.task
    groups = [wording.group_name(one.spec, row[one.column]) for one in findings.groupings if row[one.column] != BLANK]
    about = [name for name in groups if not any(other.endswith(f" ({name})") for other in groups)]
    about += [f"asked by {wording.shortened(text('asker'))}"] if text("asker") else []
    about += [f"id {wording.shortened(text('id'))}"] if text("id") and not text(task.inputs[0]) else []
    second = text(task.inputs[1]) if findings.paired else ""
    context = "" if text(task.context) == text(task.inputs[0]) else text(task.context)
    return Card(row[POSITION] + 1, about, wording.language_tag(text(LANG)), context, second)


def _same_exchange(card: Card, other: Card, row: Mapping[str, Any], following: Mapping[str, Any]) -> bool:
    alike = (card.about, card.context, card.second) == (other.about, other.context, other.second)
    return alike and row.get(EXCHANGE) == following.get(EXCHANGE) and bool(card.context or row.get(EXCHANGE))


def _item(findings: Findings, row: Mapping[str, Any], options: list[int]) -> Item:
    task, verdicts, gold = findings.task, [], []
    for name in findings.targets:
        if _shown(findings, name, code := row[predicted_column(name)]):
            tone, confidence = wording.tone(task, name, code), row.get(confidence_column(name))
            verdicts.append(Verdict(findings.label(name, code), tone, confidence, name not in findings.coarse))
        codes = dict.fromkeys(row.get(column, UNKNOWN) for column in gold_columns(task, name))
        if known := [findings.label(name, one) for one in codes if _shown(findings, name, one) and one != UNKNOWN]:
            gold.append(" or ".join(known))
    wrong = any(row.get(_missed_column(name)) for name in findings.targets)
    text = (row.get(field_column(task.inputs[0])) or "").strip()
    return Item(text, verdicts, gold, wrong, wording.shortened(row[NOTE] or "", 300), options)


def _room(texts: Sequence[str], most_bytes: int) -> int:
    """The most characters that each text can keep."""
    fitting = (cut for cut in _CUTS if sum(len(escape(text[:cut]).encode()) for text in texts) <= most_bytes)
    return next(fitting, _CUTS[-1])
