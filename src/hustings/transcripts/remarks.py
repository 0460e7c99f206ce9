"""A turn, with what it does in the conversation worked out once."""

import re
from dataclasses import dataclass
from functools import cached_property

from hustings.transcripts import phrases
from hustings.transcripts.questions import asking, sentences
from hustings.transcripts.turns import Role, Turn, words

_CALLED_ON = re.compile(r"(?:Yes, )?(?:[\w.'’ -]{1,30} \[[^\[\]]{3,80}\]|(?:sir|ma['’]am))[.?]?|Yes, [A-Z]\w+[.?]")
# An answer of this many words is complete without a last "Yes, sir."
_FULL_ANSWER = 25


@dataclass(frozen=True)
class Remark:
    turn: Turn

    @cached_property
    def sentences(self) -> list[str]:
        return sentences(self.turn.text)

    @cached_property
    def substance(self) -> list[str]:
        """The sentences that are not thanks or hand-overs. A call to order has none."""
        if self.turn.text.startswith(("Order.", "Order!", "Order, order")):
            return []
        return [one for one in self.sentences if not (phrases.is_thanks(one) or phrases.manages_floor(one))]

    @cached_property
    def weight(self) -> int:
        return sum(len(words(sentence)) for sentence in self.substance)

    @cached_property
    def _asking(self) -> list[bool]:
        return asking(self.sentences)

    @property
    def asks(self) -> bool:
        return any(self._asking)

    @cached_property
    def ends_in_question(self) -> bool:
        """A question early in a long turn is more often rhetoric."""
        after = self.sentences[len(self._asking) - self._asking[::-1].index(True) :] if self.asks else []
        return self.asks and (self.turn.role == Role.ASKS or sum(len(words(sentence)) for sentence in after) <= 20)


def without_hand_over(answer: str) -> str:
    """Whoever answers often ends by calling on the next asker."""
    parts = sentences(answer[-400:])
    for last in reversed(parts[1:]):
        before = answer.removesuffix(last).rstrip()
        calls = _CALLED_ON.fullmatch(last) and ("[" in last or before.count(" ") >= _FULL_ANSWER)
        hands_over = len(last) < 30 and phrases.manages_floor(last) and before.count(" ") >= 3
        if not (calls or hands_over):
            break
        answer = before
    return answer
