"""Reading the speaker label, if any, at the start of one line."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from hustings.transcripts.names import TITLES, is_form_of_address, looks_like_name, name_words
from hustings.transcripts.turns import ends_sentence

BOLD = "**"
"""Every reader marks bold and italic text this way."""
STAR = "\ufdd0"
"""Stands for an asterisk that is part of a word, as in f**k, until the marks of bold are gone."""
CHANGE = ">>"
"""A change of speaker, as captions write it."""

# No label is longer than this, so no pattern here meets a long line.
_HEAD = 220
_TIME = r"\d{1,2}:\d{1,2}(?::\d{1,2})?(?:[.,]\d{1,3})?(?: ?[AaPp]\.?[Mm]\b\.?)?"
_STAMP = rf"[(\[]?{_TIME}(?: ?(?:-->|[-–]) ?{_TIME})?[)\]]?"
_LEADING_STAMP = re.compile(rf"{_STAMP}:?(?: [-–|])?(?:\s+|$)")
_BRACKETED_STAMP = re.compile(rf" ?[(\[] ?{_TIME} ?[)\]]")
_NUMBER = re.compile(r"(?:[QT]\d{1,4}\.?|\d{1,3}\.)\s+(?:\[\d+\]\s+)?")
_QUESTION = re.compile(
    r"(?:Q|QUESTION|Question)(?: ?\d{1,4})?(?: ?\((?P<name>[^()]+)\))? ?(?:[:.)](?!\w\.)|\s[-–—]\s(?=[A-Z]))"
)
_BARE_QUESTION = re.compile(r"Q(?:$|\t|\s\s|\s(?![a-z&]))")
_ANSWER = re.compile(r"(?:ANSWER|Answer) ?[:.]|A\d{0,4} ?(?:[:.)](?!\w\.)|$|\t|\s(?![a-z]))")
_COLON = re.compile(r"((?:[^:：()]|\([^()]*\))+)[:：](?!\d|//)")
_TIMED = re.compile(rf"(.+?)(?:\s[-–|•·])?\s+{_STAMP}(?:$|\s\s)")
_SQUARE = re.compile(r"\[([^\[\]]+)\]:?")
_DASH = re.compile(r"(.+?)(?:\t|\s[-–—]\s)")
_FULL_STOP = re.compile(r"\.(?:\s|$)")
_STARRED_WORD = re.compile(r"(?<![\w*])(?:[^\W\d_]{1,4}\*{2,}+(?=[a-z])|[a-z]{1,2}\*{3,})")
_ABBREVIATIONS = {"mr", "mrs", "ms", "mx", "dr", "hon", "rt", "prof", "rev", "sen", "rep", "gov", "gen", "adm", "st"}


class Layout(Enum):
    """Earlier ones are less often something else."""

    QUESTION = auto()
    ANSWER = auto()
    CHANGE = auto()
    TIMED = auto()
    BOLD = auto()
    CAPITALS_COLON = auto()
    COLON = auto()
    FULL_STOP = auto()
    DASH = auto()
    ALONE = auto()


@dataclass(frozen=True)
class Label:
    layout: Layout
    name: str | None
    speech: str
    """The rest of the line."""


def with_stars_hidden(text: str) -> str:
    return _STARRED_WORD.sub(lambda word: word[0].replace("*", STAR), text) if BOLD in text else text


def without_stamps(line: str) -> str:
    """A time that opens a sentence, as in "10:30 is too late", is speech."""
    found = _LEADING_STAMP.match(line)
    if found and (line[0] in "([" or found[0].count(":") > 1 or not line[found.end() :][:1].islower()):
        line = line[found.end() :]
    return _BRACKETED_STAMP.sub("", line).strip()


def read_label(line: str) -> Label | None:
    """What could be a label. Whether it is one depends on the rest of the transcript."""
    plain = line.replace(BOLD, "").strip()
    if plain.startswith(CHANGE):
        speech = plain.lstrip("> ")
        named = _before_colon(speech)
        if named and named.name and looks_like_name(named.name):
            return Label(Layout.CHANGE, named.name, named.speech)
        return Label(Layout.CHANGE, None, speech)
    text = without_stamps(plain)
    unnumbered = text[found.end() :] if (found := _NUMBER.match(text)) else text
    label = (found and _before_colon(unnumbered)) or _question_or_answer(text) or _before_colon(text) or _timed(text)
    if label and label.layout in (Layout.QUESTION, Layout.ANSWER):
        return label
    if label and label.name and len(text) < len(plain) and looks_like_name(label.name):
        return Label(Layout.TIMED, label.name, label.speech)
    if line.startswith(BOLD):
        return Label(Layout.BOLD, label.name, label.speech) if label else _in_bold(line)
    return label or _before_full_stop(text) or _before_dash(text) or _alone(unnumbered)


def _question_or_answer(text: str) -> Label | None:
    if found := _QUESTION.match(text[:_HEAD]):
        return Label(Layout.QUESTION, found["name"] or "Q", text[found.end() :].strip())
    if _BARE_QUESTION.match(text):
        return Label(Layout.QUESTION, "Q", text[1:].strip())
    if found := _ANSWER.match(text):
        return Label(Layout.ANSWER, "A", text[found.end() :].strip())
    return None


def _before_colon(text: str) -> Label | None:
    if not (found := _COLON.match(text[:_HEAD])):
        return None
    name = found[1].strip()
    name = name[1:-1] if _SQUARE.fullmatch(name) else name
    if not looks_like_name(name, any_case=True):
        return None
    return Label(Layout.CAPITALS_COLON if _in_capitals(name) else Layout.COLON, name, text[found.end() :].strip())


def _timed(text: str) -> Label | None:
    found = _TIMED.match(text[:_HEAD]) if ":" in text[:_HEAD] else None
    if found and looks_like_name(name := found[1].strip("[] ")):
        return Label(Layout.TIMED, name, text[found.end() :].strip())
    return None


def _in_bold(line: str) -> Label | None:
    inside, _, after = line.removeprefix(BOLD).partition(BOLD)
    name, speech = inside.strip(" .:-–—"), without_stamps(after.replace(BOLD, "").lstrip(" .:\t"))
    if len(name) > _HEAD or not looks_like_name(name):
        return None
    if not speech:
        return Label(Layout.ALONE, name, "")
    set_off = inside.rstrip().endswith((".", ":")) or after.startswith((".", ":"))
    return (
        Label(Layout.BOLD, name, speech.removeprefix("- ").removeprefix("– "))
        if set_off or speech[0].isupper() or speech[0] in "-–—"
        else None
    )


def _before_full_stop(text: str) -> Label | None:
    for stop in _FULL_STOP.finditer(text[:80]):
        name = text[: stop.start()]
        last = name.rpartition(" ")[2]
        if len(last) == 1 or last.lower() in _ABBREVIATIONS:
            continue
        if not looks_like_name(name):
            return None
        titled = name_words(name)[0] in TITLES and " " in name and not is_form_of_address(name)
        if (_in_capitals(name) and "." not in last) or titled:
            return Label(Layout.FULL_STOP, name, text[stop.end() :].strip())
        break
    return None


def _before_dash(text: str) -> Label | None:
    found = _SQUARE.match(text[:_HEAD]) or _DASH.match(text[:60])
    if found and looks_like_name(found[1]):
        return Label(Layout.DASH, found[1].strip(), text[found.end() :].strip())
    return None


def _alone(text: str) -> Label | None:
    if len(text) < _HEAD and not ends_sentence(text) and not text.endswith((",", "-", "—")) and looks_like_name(text):
        return Label(Layout.ALONE, text, "")
    return None


def _in_capitals(name: str) -> bool:
    """Also `Mr. McSURNAME` and `The CHAIRMAN`."""
    name = name.partition("(")[0]
    return sum(map(str.isupper, name)) > max(1, sum(map(str.islower, name)))
