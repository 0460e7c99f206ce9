import pytest

from hustings.report.timeline import ordinal, timeline


def test_points_lie_at_their_dates_and_a_missing_month_breaks_the_line():
    found = timeline("month", {"2023-12": [0.1], "2024-01": [0.4], "2024-04": [0.2], "(blank)": [0.9]})
    assert found.top == 0.4
    assert found.series == [[[(0, 75), (25, 0)], [(100, 50)]]]
    assert found.ticks == [(0, "2023-12"), (25, "2024-01"), (100, "2024-04")]


def test_one_period_with_labels_makes_no_line():
    assert timeline("month", {"2024-01": [0.5], "2024-02": [None]}) is None


@pytest.mark.parametrize(
    ("period", "earlier", "later"),
    [
        ("day", "2024-02-29", "2024-03-01"),
        ("week", "2020-W53", "2021-W01"),
        ("month", "2023-12", "2024-01"),
        ("quarter", "2023-Q4", "2024-Q1"),
        ("year", "2023", "2024"),
    ],
)
def test_consecutive_periods_are_one_apart(period, earlier, later):
    assert ordinal(period, later) - ordinal(period, earlier) == 1
