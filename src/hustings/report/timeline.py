"""Where the points of a chart of shares over time lie, in percent of its width and height."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

_MOST_TICKS = 5


@dataclass(frozen=True)
class Timeline:
    top: float
    """The share at the top of the chart. The bottom is 0."""
    ticks: list[tuple[float, str]]
    series: list[list[list[tuple[float, float]]]]
    """For each label, its runs of points in consecutive periods. A period with no rows breaks the line."""


def timeline(period: str, shares: Mapping[str, Sequence[float | None]]) -> Timeline | None:
    """`shares` has each label's share in each period, in order. None if there are too few periods for a line."""
    dated = {name: values for name, values in shares.items() if name[0].isdigit() and values[0] is not None}
    if len(dated) < 2:
        return None
    steps = [ordinal(period, name) for name in dated]
    across = [round(100 * (step - steps[0]) / (steps[-1] - steps[0]), 2) for step in steps]
    highest = max(value or 0 for values in dated.values() for value in values)
    top = next(top for top in (0.04, 0.2, 0.4, 0.6, 0.8, 1.0) if highest <= top)
    series = []
    for values in zip(*dated.values(), strict=True):
        runs: list[list[tuple[float, float]]] = []
        for index, value in enumerate(values):
            if index == 0 or steps[index] > steps[index - 1] + 1:
                runs.append([])
            runs[-1].append((across[index], round(100 - 100 * value / top, 2)))
        series.append(runs)
    return Timeline(top, _ticks(list(zip(across, dated, strict=True))), series)


def ordinal(period: str, name: str) -> int:
    """A number for a period such as 2024-03 or 2024-W09 that is one more than the number of the period before."""
    year, *rest = map(int, re.findall(r"\d+", name))
    if period == "day":
        return date(year, *rest).toordinal()
    if period == "week":
        return date.fromisocalendar(year, rest[0], 1).toordinal() // 7
    return year * {"month": 12, "quarter": 4, "year": 1}[period] + sum(rest)


def _ticks(points: Sequence[tuple[float, str]]) -> list[tuple[float, str]]:
    """The first, the last, and those between that have room for their names."""
    room = 100 / (_MOST_TICKS - 0.5)
    ticks = [points[0]]
    for point in points[1:-1]:
        if ticks[-1][0] + room <= point[0] <= 100 - room:
            ticks.append(point)
    return [*ticks, points[-1]]
