"""A turn: what one speaker says before another speaks."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from itertools import groupby

from hustings.core.errors import HustingsError

DASHES = "-–—―"
CLOSERS = "\"'”’»)]"
STOPS = ".?!…。？！؟।"
_WORD = re.compile(r"\w+(?:['’]\w+)*")


class Role(StrEnum):
    ASKS = "asks"
    ANSWERS = "answers"
    NEITHER = "neither"


@dataclass(frozen=True)
class Turn:
    speaker: str | None
    """None where the transcript marks a change of speaker and gives no name."""
    text: str
    role: Role | None = None
    """Set only where the transcript itself says so, as with `Q` and `A`."""


class NoExchanges(HustingsError):
    """A file is readable, but holds nothing to pair. Among several files, that one is passed over."""


def words(text: str) -> list[str]:
    return _WORD.findall(text)


def ends_sentence(text: str) -> bool:
    return text.rstrip(CLOSERS + "* ").endswith(tuple(STOPS))


def is_cut_off(text: str) -> bool:
    return text.rstrip(CLOSERS).endswith((*DASHES, "...", "…", ","))


def resumes(text: str) -> bool:
    return text.startswith((*DASHES, "...", "…"))


def merged(turns: Iterable[Turn]) -> list[Turn]:
    """Without empty turns, and with a named speaker's run of turns as one."""
    kept: list[Turn] = []
    for (speaker, role), group in groupby(
        (turn for turn in turns if turn.text), lambda turn: (turn.speaker, turn.role)
    ):
        run = list(group)
        # Two turns of `Q` may be two people.
        kept += (
            run if speaker is None or role == Role.ASKS else [Turn(speaker, " ".join(turn.text for turn in run), role)]
        )
    return kept
