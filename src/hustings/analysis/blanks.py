"""What a blank means among 0/1 labels that people gave."""

from collections.abc import Sequence

from hustings.core.scores import Codes
from hustings.core.task import UNKNOWN


def only_ticks(codes: Codes, parent: Codes | None) -> bool:
    """Whether a coder may have marked the rows that have the label, and meant the blanks as no."""
    due = codes if parent is None else codes[parent != 0]
    skipped = (codes == UNKNOWN) if parent is None else (codes == UNKNOWN) & (parent == 1)
    return bool(skipped.any() and not (due == 0).any())


def with_implied_zeros(codes: Codes, parent: Codes, parts: Sequence[Codes]) -> Codes:
    """A sub-label that was left blank because its parent is 0 becomes 0. `parts` has the rows of each language.

    Where only some rows were coded for it, zeros for all the others would count their false alarms and not their hits.
    """
    codes = codes.copy()
    for rows in parts:
        coded, under = codes[rows] != UNKNOWN, parent[rows]
        if coded.any() and (coded[under == 1].all() or not coded[under == 0].any()):
            codes[rows[~coded & (under == 0)]] = 0
    return codes
