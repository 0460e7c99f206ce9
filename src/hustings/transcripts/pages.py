"""Undoing what printing did to a text: page headers and footers, line numbers and hyphenation."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

from hustings.transcripts.labels import Layout, read_label
from hustings.transcripts.names import vocabulary
from hustings.transcripts.turns import ends_sentence

PAGE_BREAK = "\f"
_DIGITS = re.compile(r"\d{1,9}")
_PAGE_NUMBER = re.compile(r"(?:\[{0,2}page #(?: ?(?:of|/) ?#)?\]{0,2}|[-–] ?# ?[-–]|# (?:of|/) #)", re.IGNORECASE)
_LINE_NUMBER = re.compile(r"\s*(\d{1,5})(?:\s+|$)")
_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_KEEP_HYPHEN = vocabulary("anti non self well long short high low half year cross post vice all full part ex")
_MARGIN_LINES = 3
_SHORTEST_PAGE = 8


def unprinted(text: str) -> list[str]:
    """The text's lines. A form feed ends a page."""
    lines = [line.strip(" \t") for line in text.replace(PAGE_BREAK, f"\n{PAGE_BREAK}\n").split("\n")]
    return _rejoined(_without_margins(_without_line_numbers(lines)))


def _without_line_numbers(lines: list[str]) -> list[str]:
    numbered = [(index, found) for index, line in enumerate(lines) if (found := _LINE_NUMBER.match(line))]
    in_step = {
        index
        for (one, first), (other, second) in pairwise(numbered)
        if int(second[1]) - int(first[1]) == 1 and other - one <= 3
        for index in (one, other)
    }
    if len(in_step) < max(5, 0.4 * sum(map(bool, lines))):
        return lines
    # The blank lines of double spacing are not the ends of paragraphs.
    cut = {index: found.end() for index, found in numbered if index in in_step}
    return [line[cut.get(index, 0) :] for index, line in enumerate(lines) if line]


def _without_margins(lines: list[str]) -> list[str]:
    filled = [index for index, line in enumerate(lines) if line]
    shapes = [_DIGITS.sub("#", " ".join(lines[index].split())) if len(lines[index]) < 200 else "" for index in filled]
    places = defaultdict(list)
    for place, shape in enumerate(shapes):
        places[shape].append(place)
    breaks = [place for place, index in enumerate(filled) if lines[index] == PAGE_BREAK]
    counters = [own for shape, own in places.items() if _counts_pages(shape, own, [lines[filled[p]] for p in own])]
    edges = [-1, *breaks, len(filled)] if breaks else max(counters, key=len, default=[])
    dropped = {*breaks, *(place for own in counters for place in own)}
    near = {edge + step for edge in edges for step in range(-_MARGIN_LINES, _MARGIN_LINES + 1)}
    for shape, own in places.items():
        in_margin = [place for place in own if place in near]
        running = len(in_margin) >= max(2, 0.4 * (len(edges) - 1), 0.8 * len(own))
        if shape and running and not _is_spoken(lines[filled[own[0]]], times=len(own)):
            dropped.update(in_margin)
    gone = {filled[place] for place in dropped}
    # The blank lines around a header go with it, since a sentence runs on over the page.
    for before, after in pairwise(filled):
        if before in gone or after in gone:
            gone.update(range(before + 1, after))
    return [line for index, line in enumerate(lines) if index not in gone]


def _counts_pages(shape: str, places: Sequence[int], lines: Sequence[str]) -> bool:
    if _PAGE_NUMBER.fullmatch(shape):
        return True
    if "#" not in shape or len(places) < 3 or places[-1] - places[0] < _SHORTEST_PAGE * (len(places) - 1):
        return False
    columns = zip(*([int(number) for number in _DIGITS.findall(line)] for line in lines), strict=False)
    counting = any(sum(b - a == 1 for a, b in pairwise(column)) >= 0.8 * (len(places) - 1) for column in columns)
    return counting and not _is_spoken(lines[0], times=0)


def _is_spoken(line: str, *, times: int) -> bool:
    label = read_label(line)
    if label and label.layout in (Layout.QUESTION, Layout.ANSWER, Layout.TIMED):
        return True
    if label and label.layout == Layout.ALONE:
        return times < 3 and len(line.split()) < 3 and not _DIGITS.search(line)
    return ends_sentence(line) and (bool(label) or times < 3)


def _rejoined(lines: list[str]) -> list[str]:
    """A word that a line's end broke is made whole. The rest of the text shows whether the hyphen is its own."""
    breaks = {
        index
        for index, (line, following) in enumerate(pairwise(lines))
        if line.endswith(("-", "\xad"))
        and line[-2:-1].isalnum()
        and following[:1].isalnum()
        and not read_label(following)
    }
    if not breaks:
        return lines
    seen = Counter(word.lower() for line in lines for word in _WORD.findall(line))
    halves = {
        index: (_WORD.findall(lines[index][-40:])[-1].lower(), end[0])
        for index in breaks
        if lines[index][-2].isalpha() and (end := _WORD.match(lines[index + 1])) and end[0].islower()
    }
    # A word processor breaks lines only at real hyphens; a typesetter adds its own.
    typeset = sum(bool(seen[start + end]) - bool(seen[f"{start}-{end}"]) for start, end in halves.values()) >= 0
    soft = {index for index, (start, end) in halves.items() if not _is_compound(start, end, seen, typeset=typeset)}
    ends = (
        line[:-1] if index in soft else line if index in breaks else f"{line}\n" for index, line in enumerate(lines)
    )
    return "".join(ends).split("\n")


def _is_compound(start: str, end: str, seen: Counter[str], *, typeset: bool) -> bool:
    if seen[f"{start}-{end}"] or seen[start + end]:
        return seen[f"{start}-{end}"] > seen[start + end]
    # Each half was counted once where it stands.
    both_words = seen[end] > 1 and len(end) > (3 if seen[start] > 1 else 5)
    return not typeset or both_words or start in _KEEP_HYPHEN or "-" in start + end
