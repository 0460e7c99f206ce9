"""What a transcript holds besides speech: stage directions, headings, played clips and closing matter."""

import re
from collections.abc import Sequence

from hustings.transcripts.names import looks_like_name
from hustings.transcripts.turns import DASHES, STOPS, ends_sentence, words

_BRACKETS = re.compile(r"\[[^\[\]]{0,400}\]|\([^()]{0,400}\)")
_DIRECTION = re.compile(
    r"\b(?:laugh(?:s|ter|ing)?|chuckles?|applause|applauds?|cheers|cheering|boos|booing|inaudible|indistinct|"
    r"unintelligible|indiscernible|cross-? ?talk|interruptions?|interjections?|off[- ]mi(?:c|ke|crophone)|pause|"
    r"silence|music|coughs?|sighs?|sic|ph|phonetic|presiding|gavel|recess|soundbite|commercial break|translat\w+|"
    r"interpret\w+|speak(?:s|ing) (?:in )?\w+|hon\. members|nods?|nodding|no response)\b",
    re.IGNORECASE,
)
_CONTINUING = re.compile(r"^[\[(](?:continuing|cont(?:inued|['’]d)?\.?)[\])][.:]?\s*[-–—]*", re.IGNORECASE)
_FIRST_PERSON = re.compile(r"\b(?:I|[Ww]e|[Yy]ou)\b")
_CLIP = re.compile(
    r"[(\[](BEGIN|START|END)(?: OF)? (?:VIDEO|AUDIO)(?: ?CLIP| ?TAPE)?\b[^()\[\]]{0,80}[)\]]", re.IGNORECASE
)
_CLOSING = re.compile(
    r"NOTE: |ENDS?\b[\s\d:.APMESDTC]*$|#(?: ?#){2}$|\d{1,2}:\d\d [AP]\.M\. [A-Z]{1,4}$|"
    r"(?:Copyright )?©|Copyright \d{4}|"
    r"Transcribed by |\[?Whereupon, |Sitting (?:suspended|adjourned)|.{1,60} stopped transcription$"
)
_FURNITURE = re.compile(
    r"Share(?: this(?: \w+){0,3})?|Copy link|Link copied|Advertisement|ADVERTISEMENT|"
    r"Column \d+\w{0,2}(?: ?is located here)?|"
    r"\d{1,2} \w+ \d{4} : Column \d+\w{0,2}|\d{1,2}\.\d\d ?[ap]m|[-_*=\s]{3,}|.{0,60} rose—|The .{1,80} was asked—"
)


_NAME_CALLED = re.compile(
    r"(?:(?:Yes|Okay|OK|All right)[,.] )?([A-Z][a-z]+(?: [A-Z][a-z]+)?)(?:, (?:yes|please))?(?:, (?:sir|ma['’]am))?[.?]"
)
_EMPHATIC = re.compile(r"\w+ly|Never|Period|Nothing|None|Nobody|Zero|Always|Ever|Enough|Correct|True|Wrong|Maybe|Done")
# A line this long is a paragraph, so the line after it did not merely wrap.
_PARAGRAPH = 150


def calls_on_someone(line: str, *, after: str) -> bool:
    """A name alone in the last paragraph of a turn."""
    found = _NAME_CALLED.fullmatch(line) if len(after) > _PARAGRAPH and after.endswith((".", ")", "]")) else None
    return bool(found and looks_like_name(found[1]) and not _EMPHATIC.fullmatch(found[1]))


def without_directions(text: str) -> str:
    """An editor's insertion within a sentence, such as a missing word, stays."""

    def replacement(found: re.Match[str]) -> str:
        inside = found[0][1:-1].strip()
        before = found.string[max(0, found.start() - 4) : found.start()].rstrip()
        between_sentences = not before or ends_sentence(before) or before[-1] in DASHES
        described = inside.isupper() or inside.isdigit() or (inside[:1].isupper() and ends_sentence(inside))
        if _DIRECTION.search(inside) and (len(words(inside)) <= 8 or between_sentences):
            return " "
        spoken = found[0][0] == "(" and _FIRST_PERSON.search(inside)
        return " " if between_sentences and described and not spoken else found[0]

    cleaned = " ".join(_BRACKETS.sub(replacement, _CONTINUING.sub("— ", text)).split())
    # A direction may leave its own dashes and full stop behind.
    cleaned = (
        re.sub(r"(?<=[.?!]) ?[—–] [—–] ?|(?<=[.?!]) \.(?= |$)", " ", cleaned).replace("— —", "—").replace("  ", " ")
    )
    return cleaned.strip().removeprefix(". ") if cleaned.strip(f"{DASHES}{STOPS} ") else ""


def without_clips(lines: Sequence[str]) -> list[str]:
    """Those who speak in a clip that a broadcast plays are not there to ask or answer."""
    kept: list[str] = []
    began: int | None = None
    for line in lines:
        edges = [edge.upper() for edge in _CLIP.findall(line)]
        if edges == ["END"] and began is not None:
            kept[began:], began = [line[next(_CLIP.finditer(line)).end() :].strip()], None
            continue
        kept.append(line)
        if edges and edges[-1] != "END":
            began = len(kept)
    return kept


def is_closing_matter(line: str) -> bool:
    return bool(_CLOSING.match(line[:200]))


def is_furniture(line: str) -> bool:
    return len(line) < 120 and bool(_FURNITURE.fullmatch(line))


def is_heading(line: str, *, last: bool) -> bool:
    """For a line that stands between whole sentences. Only at a turn's end is a long one surely not wrapped speech."""
    parts = line.split(maxsplit=14)
    if ends_sentence(line) or line[-1] in f"{DASHES},:;)]" or len(parts) > (14 if last else 4):
        return False
    return (
        line[0].isupper() and all(not part[0].islower() or len(part) <= 3 for part in parts) and not parts[-1].islower()
    )
