"""The one error that users see, and the wording that its messages share."""

import difflib
from collections.abc import Iterable

from hustings.core.terminal import printable


class HustingsError(Exception):
    """A problem that the user can fix. The message says what was expected, what was found and what to do."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(message, keep="\n"))


def suggest(found: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that offers the nearest known name; empty if none is near."""
    nearest = difflib.get_close_matches(found, list(known), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


def listing(names: Iterable[object], *, most: int = 12) -> str:
    """Names quoted for a message. Quoting also keeps control codes in them away from the terminal."""
    quoted = [repr(str(name)[:60]) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest if quoted else "none"
