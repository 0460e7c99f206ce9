"""From turns to exchanges: a question turn and what was said in answer, each joined across interruptions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from hustings.transcripts import phrases
from hustings.transcripts.names import HONORIFICS, name_words
from hustings.transcripts.questions import sub_questions
from hustings.transcripts.remarks import Remark, without_hand_over
from hustings.transcripts.roles import is_called_a_question
from hustings.transcripts.turns import DASHES, Role, is_cut_off, resumes, words

_BRIEF = 12
"""The most words in a remark that only interrupts."""
_NOD, _LEAD_IN = 4, 8
_MOST_TOGETHER = 6
_CHALLENGE, _FULL_ANSWER = 12, 25
_ADDRESS = re.compile(
    r"(?:^|(?<=[.?!,] )|(?<=\bfor )|(?<=\bto )|(?<=\b[Aa]nd ))(?:the )?((?:[A-Z][\w'’-]{0,30}\.? ?){1,4})[,:?]"
)


@dataclass(frozen=True)
class Exchange:
    asker: str | None
    context: str
    questions: list[str]
    answers: dict[str | None, str]
    """What each speaker said in answer, in the order that they spoke."""

    def respondent(self, question: str) -> str | None:
        """Where several answer, the one whom the asker last addressed; else the first to take it up."""
        speakers = list(self.answers)
        if len(speakers) == 1:
            return speakers[0]
        start = self.context.find(question.rstrip("?"))
        asked = question if start < 0 else self.context[: start + len(question)]
        for address in reversed(_ADDRESS.findall(asked)):
            said = set(name_words(address)) - HONORIFICS
            shared = sorted((len(said.intersection(name_words(one or ""))), at) for at, one in enumerate(speakers))
            if shared[-1][0] > shared[-2][0]:
                return speakers[shared[-1][1]]
        return next((one for one in speakers if not phrases.passes_on(self.answers[one])), speakers[0])


@dataclass
class _Floor:
    """An exchange while it is being gathered."""

    asker: str | None
    asked: list[Remark]
    has_question: bool
    answers: dict[str | None, list[str]] = field(default_factory=dict)
    last: str | None = None
    """Who last said much in answer."""
    said: int = 0
    restated: list[Remark] = field(default_factory=list)
    """What the asker said again, on request."""
    waits: bool = False
    """Another's question came next, so the two were taken together."""
    batch: int = 1

    def ask(self, remark: Remark) -> None:
        self.asked.append(remark)
        self.has_question |= remark.asks
        self.answers, self.said = {}, 0

    def answer(self, remark: Remark) -> None:
        speaker, text = remark.turn.speaker, remark.turn.text
        own = self.answers.get(speaker)
        # To come back after another's full answer is a rebuttal, unless one was cut off.
        if own is None or self.last == speaker or is_cut_off(own[-1]) or resumes(text):
            self.answers.setdefault(speaker, []).append(text)
            if self.said <= _BRIEF or remark.weight > _BRIEF:
                self.last = speaker
            self.said += len(words(text))

    @property
    def reply(self) -> str:
        """The latest words of the answer."""
        return self.answers[self.last][-1] if self.answers else ""


def pair(remarks: Sequence[Remark], roles: Sequence[Role]) -> tuple[list[Exchange], int]:
    """The exchanges, and how many questions nobody answered."""
    floors: list[_Floor] = []
    floor: _Floor | None = None
    for at, (remark, role) in enumerate(zip(remarks, roles, strict=True)):
        following = remarks[at + 1] if at + 1 < len(remarks) and roles[at + 1] == Role.ANSWERS else None
        if role == Role.ANSWERS:
            if floor:
                floor.answer(remark)
        elif floor and floor.asker == remark.turn.speaker and following and _part_not_heard(floor):
            floor.restated.append(remark)
            floor.answers, floor.said = {}, 0
        elif floor and _only_interrupts(remark, role, floor, following):
            continue
        elif role == Role.NEITHER:
            floor = None
        elif floor and floor.asker == remark.turn.speaker and _is_still_asking(floor, remark):
            floor.ask(remark)
        else:
            if floor and not floor.answers and _are_taken_together(floor, remark, remarks[at - 1], roles[at - 1]):
                floor.waits = True
            invited = bool(floor and floor.asker == remark.turn.speaker and phrases.asks_to_repeat(floor.reply))
            floor = _Floor(remark.turn.speaker, [remark], has_question=remark.asks or invited)
            floors.append(floor)
    for later, earlier in pairwise(reversed(floors)):
        if earlier.waits and later.batch < _MOST_TOGETHER:
            earlier.answers, earlier.said, earlier.batch = later.answers, later.said, later.batch + 1
    exchanges = [exchange for floor in floors if floor.answers and (exchange := _finished(floor))]
    return exchanges, sum(floor.has_question and not floor.answers for floor in floors)


def _are_taken_together(floor: _Floor, remark: Remark, before: Remark, role_before: Role) -> bool:
    directly = before is floor.asked[-1] or role_before == Role.NEITHER
    return directly and floor.asker is not None and floor.asked[-1].ends_in_question and remark.asks


def _part_not_heard(floor: _Floor) -> bool:
    """To ask for one part again is no answer to the others. Of a single question, it is a request for clarification."""
    again = floor.said <= _BRIEF and not floor.restated and phrases.asks_to_repeat(floor.reply)
    return again and len(sub_questions(floor.asked[-1].turn.text)) > 1


def _only_interrupts(remark: Remark, role: Role, floor: _Floor, following: Remark | None) -> bool:
    """Whether the exchange carries on after this turn by someone who is not answering."""
    own = role == Role.ASKS and remark.turn.speaker == floor.asker
    if not floor.answers:
        return not own and (role == Role.NEITHER or (not remark.asks and remark.weight <= _BRIEF))
    if own and _is_still_asking(floor, remark):
        return False
    same = following is not None and following.turn.speaker in floor.answers
    if following and same and resumes(following.turn.text):
        return not remark.asks or remark.weight <= _LEAD_IN
    if role == Role.ASKS and remark.asks:
        return False
    if is_cut_off(floor.reply) or phrases.only_acknowledges(remark.turn.text):
        return remark.weight <= _FULL_ANSWER or role == Role.NEITHER
    if role == Role.NEITHER:
        return remark.weight <= _BRIEF and not any(map(phrases.is_thanks, remark.sentences))
    # A moderator may turn to a second speaker by name alone.
    return following is not None and not same and all(map(phrases.only_names, remark.substance))


def _is_still_asking(floor: _Floor, remark: Remark) -> bool:
    """Whether what was said since the asker last spoke merely broke into their question."""
    before = floor.asked[-1]
    if not floor.answers:
        return floor.asker is not None
    if floor.said > _BRIEF:
        return False
    broken = is_cut_off(before.turn.text)
    if broken and (resumes(remark.turn.text) or not floor.has_question or phrases.only_acknowledges(floor.reply)):
        return True
    if not floor.has_question:
        return floor.said <= _NOD and sum(one.weight for one in floor.asked[-3:]) >= _LEAD_IN
    said = set(words(floor.reply.lower()))
    return is_cut_off(floor.reply) and floor.said <= _NOD and len(said) <= 2 and not said & {"yes", "no"}


def _finished(floor: _Floor) -> Exchange | None:
    asked = _joined([remark.turn.text for remark in floor.asked])
    context = " ".join([asked, *(remark.turn.text for remark in floor.restated)])
    answers = {speaker: without_hand_over(_joined(parts)) for speaker, parts in floor.answers.items()}
    questions = sub_questions(asked) or _unworded(floor)
    return Exchange(floor.asker, context, questions, answers) if questions else None


def _unworded(floor: _Floor) -> list[str]:
    """A turn that the transcript calls a question may be a bare topic, or a challenge that got a full reply."""
    last = floor.asked[-1]
    if floor.has_question:
        return [last.turn.text]
    if not is_called_a_question(last):
        return []
    text = _joined([" ".join(remark.substance) for remark in floor.asked])
    if phrases.names_a_topic(last.turn.text):
        return [last.turn.text]
    return [text] if len(words(text)) >= _CHALLENGE and floor.said >= _FULL_ANSWER else []


def _joined(parts: Sequence[str]) -> str:
    """Where a sentence was broken off and taken up again, the dashes go, unless the speaker started over."""
    pieces = [part for part in parts if part]
    for at in range(1, len(pieces)):
        if resumes(pieces[at]):
            before, pieces[at] = pieces[at - 1].rstrip(f"{DASHES}.… "), pieces[at].lstrip(f"{DASHES}.… ")
            starts_over = set(words(pieces[at][:40])[:1]) & set(words(before[-40:])[-4:])
            if is_cut_off(pieces[at - 1]) and not starts_over:
                pieces[at - 1] = before
    return " ".join(pieces)
