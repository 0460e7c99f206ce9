"""Who asks and who answers, from what each speaker does."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise

from hustings.transcripts import phrases
from hustings.transcripts.names import ANSWERING_NAMES, ASKING_NAMES, name_key
from hustings.transcripts.remarks import Remark
from hustings.transcripts.turns import Role

_PRESIDES = re.compile(
    r"(?:(?:mr|madam|madame)_)?(?:deputy_|acting_)?(?:speaker|presiding_officer|operator|clerk|interpreter)|.*_hon_members|hon_members"
)
_YES_OR_NO = re.compile(r"(?:Yes|No|Never)(?:, (?:sir|ma.am))?\.$")
_FEW_WORDS, _SUBSTANTIAL_WORDS = 8, 25


def roles_of(remarks: Sequence[Remark], given: Mapping[str, Role]) -> list[Role]:
    """A role for each turn. A named speaker keeps one role throughout, and `given` is the user's word on that."""
    fixed = {**_stated(remarks), **given}
    silent: set[str | None] = {speaker for speaker, role in fixed.items() if role != Role.ASKS}
    # To reply to an answerer's own question is not to answer, so the second look leaves those questions out.
    answering = _answerers(remarks, silent | (_answerers(remarks, silent) - fixed.keys()))
    asking = {one.turn.speaker for at, one in enumerate(remarks) if one.asks and not _heckles(remarks, at)}

    roles: list[Role] = []
    for remark in remarks:
        speaker = remark.turn.speaker
        if speaker is None:
            roles.append(_unnamed(remark, after_question=roles[-1:] == [Role.ASKS]))
        else:
            guess = Role.ANSWERS if speaker in answering else Role.ASKS if speaker in asking else Role.NEITHER
            roles.append(fixed.get(speaker, guess))
    return roles


def is_called_a_question(remark: Remark) -> bool:
    return _named_role(remark) == Role.ASKS


def _named_role(remark: Remark) -> Role | None:
    key = name_key(remark.turn.speaker or "")
    if _PRESIDES.fullmatch(key[:80]):
        return Role.NEITHER
    key = key.rstrip("_0123456789")
    return remark.turn.role or (Role.ASKS if key in ASKING_NAMES else Role.ANSWERS if key in ANSWERING_NAMES else None)


def _stated(remarks: Sequence[Remark]) -> dict[str, Role]:
    votes = Counter((one.turn.speaker, role) for one in remarks if one.turn.speaker and (role := _named_role(one)))
    return {speaker: role for (speaker, role), _ in reversed(votes.most_common())}


def _answerers(remarks: Sequence[Remark], silent: set[str | None]) -> set[str | None]:
    """Those who take up questions more often than they put them. The questions of the `silent` do not count."""
    starts = _questions(remarks, silent)
    asked = Counter(remarks[at].turn.speaker for at in starts)
    replied, length = Counter[str | None](), Counter[str | None]()
    for start, end in pairwise([*starts, len(remarks)]):
        said = _taken_up(remarks[start].turn.speaker, remarks[start + 1 : end])
        replied.update(said.keys())
        length.update(said)
    return {one for one, count in replied.items() if count + (length[one] >= _SUBSTANTIAL_WORDS * count) > asked[one]}


def _questions(remarks: Sequence[Remark], silent: set[str | None]) -> list[int]:
    starts: list[int] = []
    speakers = [remark.turn.speaker for remark in remarks]
    for at, remark in enumerate(remarks):
        # What comes between a question and its asker's next turn is a reply, however it ends.
        replies = starts[-1:] == [at - 1] and speakers[at + 1 : at + 2] in ([], [speakers[at - 1]])
        hands_over = any(map(is_called_a_question, remarks[at + 1 : at + 2]))
        guessed = remark.ends_in_question and not (replies or hands_over or _heckles(remarks, at))
        if speakers[at] not in silent and (guessed or (is_called_a_question(remark) and remark.weight > 0)):
            starts.append(at)
    return starts


def _taken_up(asker: str | None, after: Sequence[Remark]) -> dict[str | None, int]:
    """How many words each said who answered. A short remark beside a full answer is only an interjection."""
    said = Counter[str | None]()
    for remark in after:
        if remark.turn.speaker == asker and said:
            break
        if remark.turn.speaker != asker and remark.weight and not (said and remark.asks):
            said[remark.turn.speaker] += remark.weight
    full = {speaker: count for speaker, count in said.items() if count >= _SUBSTANTIAL_WORDS}
    if after and _YES_OR_NO.match(after[0].turn.text):
        full.setdefault(after[0].turn.speaker, after[0].weight)
    return full or dict(list(said.items())[:1] if said.total() < _FEW_WORDS else said.most_common(1))


def _heckles(remarks: Sequence[Remark], at: int) -> bool:
    """A few words thrown in between a question and its answer."""
    remark = remarks[at]
    short = remark.weight <= 3 and not phrases.is_worded_as_question(remark.turn.text)
    between = 0 < at < len(remarks) - 1 and remarks[at - 1].turn.speaker != remarks[at + 1].turn.speaker
    return short and between and remarks[at - 1].ends_in_question and not is_called_a_question(remark)


def _unnamed(remark: Remark, *, after_question: bool) -> Role:
    if remark.ends_in_question and not (after_question and remark.weight > _SUBSTANTIAL_WORDS):
        return Role.ASKS
    return Role.ANSWERS if after_question else Role.NEITHER
