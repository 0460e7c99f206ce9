"""Reading dates as people write them, to bin rows by day, week, month, quarter or year."""

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from weakref import WeakKeyDictionary

import polars as pl

from hustings.core.errors import HustingsError
from hustings.core.names import ABSENT
from hustings.tables.records import as_text
from hustings.tables.source import Source

BINS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "quarter": "%Y-Q%q", "year": "%Y"}

_TIME = r"[T\s,]+\d{1,2}:\d{2}(?::\d{2}(?:[.,]\d+)?)?(?:\s*[AaPp][Mm])?(?:\s*(?:Z|UTC|GMT|[+-]\d{2}:?\d{2}))*"
# A weekday may come before it, and anything after.
_NUMERIC = re.compile(r"(?:[^\W\d]+\W+)?(\d{1,2})([./ -]) ?(\d{1,2})\2 ?(\d{4}|\d{2})(?!\d).*")
_DAYS_FIRST = {"dmy": True, "mdy": False}
_orders: WeakKeyDictionary[Source, dict[str, bool]] = WeakKeyDictionary()


def binned(values: pl.Series, unit: str, source: Source) -> pl.Series:
    """`unit` is one of BINS, with `:dmy` or `:mdy` after it if the user says how to read 01/02/2024.

    A date is taken as it is written, whatever time zone follows it.
    """
    unit, _, order = unit.partition(":")
    texts = _without_times(values)
    days: dict[str, date] = {}
    for text in texts.drop_nulls().unique(maintain_order=True):
        numeric = _NUMERIC.fullmatch(text)
        day_first = bool(numeric) and (_DAYS_FIRST[order] if order in _DAYS_FIRST else _day_first(values.name, source))
        try:
            days[text] = _read("/".join(numeric.group(1, 3, 4)) if numeric else text, day_first, unit)
        except ValueError, OverflowError:
            raise HustingsError(
                f"Column {values.name!r} of {source.name!r} has {text!r:.60}, which does not give a {unit}. "
                "Write dates as 2024-01-31."
            ) from None
    return texts.replace_strict(days, default=None, return_dtype=pl.Date).dt.strftime(BINS[unit])


def _without_times(values: pl.Series) -> pl.Series:
    return as_text(values).str.replace(_TIME, " ").str.strip_chars().replace(list(ABSENT), None)


@lru_cache(maxsize=2**14)  # Parsing is slow, and each chunk has the same days again.
def _read(text: str, day_first: bool, unit: str) -> date:
    from dateutil import parser

    if re.fullmatch(r"\d{9,10}(\d{3})?(\.\d+)?", text):
        seconds = float(text)
        return datetime.fromtimestamp(seconds / 1000 if seconds > 1e11 else seconds, UTC).date()
    if re.fullmatch(r"[345]\d{4}([.,]\d+)?", text):  # A spreadsheet's count of days, from 1982 to 2064.
        return date(1899, 12, 30) + timedelta(days=int(text[:5]))
    if re.fullmatch(r"(19|20)\d\d(0[1-9]|1[0-2])", text):  # The parser would take 202401 for a day of 2001.
        text = f"{text[:4]}-{text[4:]}"
    # What a text leaves out comes from the default, so two defaults show whether it says enough.
    first, second = (
        parser.parse(text, default=datetime(y, m, m), dayfirst=day_first) for y, m in ((2000, 1), (2004, 12))
    )
    if pl.Series([first, second]).dt.strftime(BINS[unit]).n_unique() > 1:
        raise ValueError(text)
    return first.date()


def _day_first(column: str, source: Source) -> bool:
    """Settled once for the whole column, so that every chunk reads its dates the same way."""
    known = _orders.setdefault(source, {})
    if column not in known:
        texts = (text for chunk in source.chunks() for text in _without_times(chunk[column]).drop_nulls().unique())
        known[column] = _only_order(texts, column, source)
    return known[column]


def _only_order(texts: Iterable[str], column: str, source: Source) -> bool:
    dates = sorted({found.groups() for text in texts if (found := _NUMERIC.fullmatch(text))})
    day_first = any(int(first) > 12 or mark == "." for first, mark, _, _ in dates)
    month_first = any(int(second) > 12 for _, _, second, _ in dates)
    if day_first == month_first:
        first, mark, second, year = dates[0]
        doubt = "some start with the day and some" if day_first else "they could start with the day or"
        raise HustingsError(
            f"Column {column!r} of {source.name!r} has dates such as {first}{mark}{second}{mark}{year}, and "
            f"{doubt} with the month. Say which, as in {column}:month:dmy or {column}:month:mdy."
        )
    return day_first
