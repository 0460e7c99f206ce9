"""What `estimate` returns."""

from collections.abc import Iterable
from typing import Any

Record = dict[str, Any]


class Estimates(list[Record]):
    """The records that `estimate --json` prints, so `pandas.DataFrame(estimates)` is a table of them.

    Every record has `target`, `label`, `group`, `naive`, `estimate`, `low` and `high`. Shares run from 0 to 1, and
    `low` to `high` is a 95% interval. `group` is None for all rows together; otherwise it is the group's value of
    each of `by`, joined by " / ". A 0/1 target has records for the label "1" only. Where the audit supports no
    figure, `estimate`, `low` and `high` are None. Other keys are there only where they apply:

    - `versus`: the record is a difference, `group` minus this group.
    - `note`: what this figure assumes, or why there is none.
    - `cluster`: the unit that the interval treats as independent, where it is not the row.
    - `by_exchange`: `naive`, `estimate`, `low` and `high` with each exchange counting once.
    - `coders`: for each coder, `estimate`, `low` and `high` from that coder's codes alone.
    - `agreement`: the target's `alpha` (Krippendorff), `kappa` (Fleiss), and the `rows` that several coders coded.
    - `more_rows`: the further audit rows that `width` needs; None if no audit of these rows would reach it.
    """

    def __init__(self, records: Iterable[Record], notes: list[str]) -> None:
        super().__init__(records)
        self.notes = notes
        """Sentences to print with the figures: the audit's size, and what the intervals generalise to."""
