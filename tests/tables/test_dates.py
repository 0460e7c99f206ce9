import datetime

import polars as pl
import pytest

from hustings import HustingsError
from hustings.tables.dates import binned
from hustings.tables.source import CHUNK_ROWS, Source


def bins(dates, unit="month"):
    source = Source.of("posts", pl.DataFrame({"date": dates}))
    return binned(next(source.chunks())["date"], unit, source).to_list()


@pytest.mark.parametrize(
    "date",
    [
        "2024-03-02",
        "2024/3/2",
        "2024-03-02T23:59:59.000Z",
        "2024-03-02 23:30:00 -05:00",
        "March 2, 2024",
        "2 Mar 2024",
        "02.03.2024",
        "Sat Mar 02 10:00:00 +0000 2024",
        "1709380800",
        "20240302",
        "45353",
        datetime.date(2024, 3, 2),
        datetime.datetime(2024, 3, 2, 12),
    ],
)
def test_dates_are_read_as_people_write_them(date):
    assert bins([date, None], "day") == ["2024-03-02", None]


def test_each_unit():
    found = [bins(["2024-12-30"], unit)[0] for unit in ("week", "month", "quarter", "year")]
    assert found == ["2025-W01", "2024-12", "2024-Q4", "2024"]


def test_the_order_of_day_and_month_comes_from_the_whole_column():
    assert bins(["02/03/2024"] * CHUNK_ROWS + ["13/03/2024"])[0] == "2024-03"
    assert bins(["02/03/2024", "03/13/2024"]) == ["2024-02", "2024-03"]


def test_an_ambiguous_order_is_asked_for():
    with pytest.raises(HustingsError, match="date:month:dmy"):
        bins(["02/03/2024"])
    assert bins(["02/03/2024"], "month:dmy") == ["2024-03"]


@pytest.mark.parametrize("date", ["2024", "March 2", "soon"])
def test_a_date_that_does_not_give_the_month_is_not_guessed(date):
    with pytest.raises(HustingsError, match="does not give a month"):
        bins([date])


def test_a_weekday_or_a_time_does_not_hide_the_order_of_day_and_month():
    assert bins(["Sat, 02/03/2024", "02/03/2024 10.30", "02 03 2024", "13/03/2024"]) == ["2024-03"] * 4


def test_a_missing_date_is_blank_and_six_digits_are_a_month():
    assert bins(["NA", ".", "#N/A", "202401", "202312"]) == [None, None, None, "2024-01", "2023-12"]
