"""The lines of WebVTT and SRT captions."""

import html
import io
import re
from collections.abc import Iterator

from hustings.core.errors import HustingsError
from hustings.transcripts.labels import CHANGE
from hustings.transcripts.layout import turns_in
from hustings.transcripts.turns import Turn

_VOICE = re.compile(r"<v(?:\.[^\s<>]{1,80})?\s([^<>]{1,200})>")
_TAG = re.compile(r"</?[A-Za-z\d][^<>]{0,200}>|\{\\[^{}]{0,80}\}")
_DASH = re.compile(r"^[-–] ?(?![-–\d])")
_TIMES_THEN_TEXT = re.compile(r"^ *+[\d:.,]++ *+--> *+\d.*+\n(?!\d++$) *+\S", re.MULTILINE)
_ROLLING_LINES = 4


def caption_turns(text: str, name: str, kind: str) -> list[Turn]:
    lines = list(_without_repeats(_cues(text, name, kind)))
    if any(_VOICE.search(line) for line in lines):
        before, *voiced = _VOICE.split(" ".join(lines))
        speakers = [None, *(html.unescape(voice).strip() for voice in voiced[::2])]
        return [
            Turn(speaker, _plain(speech)) for speaker, speech in zip(speakers, [before, *voiced[1::2]], strict=True)
        ]
    lines = [_plain(line) for line in lines]
    if not any(CHANGE in line for line in lines):
        lines = [_DASH.sub(f"{CHANGE} ", line) for line in lines]
    if any(CHANGE in line for line in lines[1:]) and not lines[0].startswith(CHANGE):
        lines[0] = f"{CHANGE} {lines[0]}"
    return turns_in(re.sub(r">{2,}", f"\n{CHANGE}", "\n".join(filter(None, lines))).split("\n"), captions=True)


def _cues(text: str, name: str, kind: str) -> Iterator[list[str]]:
    import webvtt
    from webvtt.errors import MalformedCaptionError, MalformedFileError

    try:
        trimmed = "\n".join(line.rstrip() or line for line in text.lstrip().split("\n"))
        captions = webvtt.from_buffer(io.StringIO(trimmed), format=kind)
    except (MalformedFileError, MalformedCaptionError) as error:
        start = "WEBVTT" if kind == "vtt" else "a cue's number and then its times"
        raise HustingsError(
            f"{name!r} is not readable as {kind} captions, which start with {start}: {str(error)[:80]}. "
            "Export it again, or give --input-format."
        ) from None
    # The parser passes over a cue that it cannot read.
    if (lost := len(_TIMES_THEN_TEXT.findall(trimmed)) - sum(bool(one.lines) for one in captions.captions)) > 0:
        raise HustingsError(
            f"{name!r} has cues that are not well-formed {kind}, so their speech would be lost: {lost:,}. "
            "Export it again, or check each cue's number and times."
        )
    for caption in captions.captions:
        yield [line.strip() for line in caption.lines if _plain(line)]


def _without_repeats(cues: Iterator[list[str]]) -> Iterator[str]:
    """Rolling captions start each cue with the last lines of the one before."""
    shown: list[str] = []
    for cue in cues:
        plain = ["".join(_VOICE.findall(line)) + " ".join(_plain(line).split()) for line in cue]
        sizes = range(min(len(shown), len(plain), _ROLLING_LINES), 0, -1)
        yield from cue[next((size for size in sizes if shown[-size:] == plain[:size]), 0) :]
        shown = plain or shown


def _plain(line: str) -> str:
    return html.unescape(_TAG.sub("", line)).strip()
