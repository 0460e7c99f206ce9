"""From lines to turns: which would-be labels are real is settled by how the whole transcript is laid out."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from hustings.transcripts.asides import calls_on_someone, is_closing_matter, is_furniture, is_heading, without_clips
from hustings.transcripts.labels import BOLD, Label, Layout, read_label, without_stamps
from hustings.transcripts.names import ROLE_WORDS, is_form_of_address, looks_like_name, name_key, name_words
from hustings.transcripts.turns import Role, Turn, ends_sentence, is_cut_off

_WITHOUT_NAMES = (Layout.QUESTION, Layout.ANSWER, Layout.CHANGE)
_HARD_TO_MISTAKE = (Layout.TIMED, Layout.BOLD, Layout.CAPITALS_COLON, Layout.COLON)
_ROLES = {Layout.QUESTION: Role.ASKS, Layout.ANSWER: Role.ANSWERS}
_RUN_IN = re.compile(
    r"(?<=[.?!\])—-])(?<!\b[A-Z]{2}\.)(?<!\b[A-Z]{3}\.)(?<!\b[A-Z]\.) "
    r"(?=((?:[A-Z][A-Z.'’-]{0,24} ){0,3}[A-Z][A-Z'’-]{0,24}): )"
)


def turns_in(lines: Sequence[str], *, captions: bool = False) -> list[Turn]:
    """What comes before the first label is a title or a preface, and is left out."""
    lines = [line for line in map(str.strip, lines) if not is_furniture(line.replace(BOLD, ""))]
    lines = list(_broken_at_labels(without_clips(lines)))
    labels = [read_label(line) if line else None for line in lines]
    if captions:
        # A caption's line starts anywhere in a sentence, and may be all in capitals.
        labels = [label if label and label.layout in (*_WITHOUT_NAMES, *_HARD_TO_MISTAKE) else None for label in labels]
    labels = _real_labels(lines, labels)
    if not any(label and label.layout == Layout.QUESTION for label in labels):
        labels = _with_bold_questions(lines, labels)
    return [Turn(label.name, _speech(own), _ROLES.get(label.layout)) for label, own in _gathered(lines, labels)]


def _gathered(lines: Sequence[str], labels: Sequence[Label | None]) -> Iterator[tuple[Label, list[str]]]:
    """Each label with the lines that are said under it."""
    current: Label | None = None
    said: list[str] = []
    for line, label in zip(lines, labels, strict=True):
        if current and not said and label and label.layout == Layout.QUESTION:
            # Hansard numbers a question under its asker's name.
            label = replace(label, name=current.name)
        # Captions in capitals may wrap before the word END.
        runs_on = bool(said) and said[-1][-1].isalpha() and line.startswith("END")
        if label or (is_closing_matter(line.replace(BOLD, "")) and not runs_on):
            if current:
                yield current, said
            current, said = label, [label.speech] if label and label.speech else []
        elif current and current.name and not said and line.startswith("(") and line.endswith(")"):
            # A constituency, or the holder of an office, may have a line of its own under the name.
            current = replace(current, name=f"{current.name[:200]} {line}")
        elif line:
            said.append(line)
    if current:
        yield current, said


def _broken_at_labels(lines: Sequence[str]) -> Iterator[str]:
    """Text that was pasted from a page may have lost its line breaks."""
    recurring = {
        name for name, n in Counter(name for line in lines for name in _RUN_IN.findall(f"- {line}")).items() if n > 1
    }
    for line in lines:
        starts = [found.end() for found in _RUN_IN.finditer(line) if found[1] in recurring] if recurring else []
        yield from (line[start:end].strip() for start, end in pairwise([0, *starts, len(line)]))


def _real_labels(lines: Sequence[str], labels: list[Label | None]) -> list[Label | None]:
    fresh = [not before or ends_sentence(before) or _may_end_turn(before) for before in ["", *lines]]
    found = {
        index: label
        for index, label in enumerate(labels)
        if label and (fresh[index] or label.layout not in (Layout.FULL_STOP, Layout.DASH) or _is_shouted(label))
    }
    counts = Counter((label.layout, _key(label)) for label in found.values())
    usual = _usual_layout(counts)
    known = {key for (layout, key), count in counts.items() if layout == usual and count > 1}
    sure = {index: label for index, label in found.items() if _is_sure(label, counts, usual, known)}
    order = list(found)
    for before, index, after in zip([-1, *order], order, [*order[1:], len(lines)], strict=False):
        label = found[index]
        if index not in sure and (fresh[index] or label.layout != Layout.ALONE) and label.layout not in _WITHOUT_NAMES:
            between = before in sure and after in sure and _key(sure[before]) == _key(sure[after])
            asks = any("?" in line for line in lines[index:after])
            replies = before in sure and "?" in "".join(lines[max(before, index - 2) : index])
            if _is_likely(label, usual, fresh=fresh[index], in_dialogue=between or asks or replies):
                sure[index] = label
    sure |= _answers(found, sure)
    return [sure.get(index) for index in range(len(lines))]


def _answers(found: dict[int, Label], sure: dict[int, Label]) -> dict[int, Label]:
    """`A` is also a word and an initial. It is a label straight after a question, if that is this transcript's way."""
    answers: dict[int, Label] = {}
    waiting, others = False, 0
    for index, label in found.items():
        if waiting and label.layout == Layout.ANSWER:
            answers[index], waiting = label, False
        elif index in sure:
            others += waiting and label.layout != Layout.QUESTION
            waiting = label.layout == Layout.QUESTION or (waiting and bool(answers))
    return answers if len(answers) >= others / 2 else {}


def _usual_layout(counts: Counter[tuple[Layout, str]]) -> Layout | None:
    """Speakers come back; headings and quoted sources seldom do."""
    weights = {layout: 0.0 for layout in Layout if layout not in _WITHOUT_NAMES}
    for (layout, key), count in counts.items():
        if layout in weights:
            once = 0.05 if layout in (Layout.ALONE, Layout.DASH) else 0.3
            weights[layout] += count if count > 1 else once + 0.3 * bool(ROLE_WORDS & set(key.split("_")))
    changes = sum(count for (layout, _), count in counts.items() if layout == Layout.CHANGE)
    return max(weights, key=weights.__getitem__) if max(weights.values()) > changes / 4 else None


def _is_sure(label: Label, counts: Counter[tuple[Layout, str]], usual: Layout | None, known: set[str]) -> bool:
    if label.layout in _WITHOUT_NAMES:
        return label.layout != Layout.ANSWER
    recurs = counts[label.layout, _key(label)] > 1
    if label.layout == usual:
        return recurs
    if label.layout in _HARD_TO_MISTAKE:
        return _key(label) in known or (recurs and looks_like_name(label.name or "") and not _quotes(label))
    return _key(label) in known and _is_shouted(label) and bool(label.speech)


def _is_likely(label: Label, usual: Layout | None, *, fresh: bool, in_dialogue: bool) -> bool:
    """For a name that is met only once."""
    parts = name_words(label.name or "")
    titled = bool(ROLE_WORDS & set(parts))
    if is_form_of_address(label.name or "") and parts[-1] != "speaker":
        return False
    if _quotes(label) and not in_dialogue:
        return False
    if not looks_like_name(label.name or ""):
        return (
            label.layout == usual
            and in_dialogue
            and (titled or not label.speech[:1].islower())
            and fresh
            and "?" in label.speech
        )
    if label.layout == usual or label.layout == Layout.TIMED:
        plain = label.layout == Layout.TIMED or (label.layout == Layout.CAPITALS_COLON and label.speech[:1].isupper())
        return in_dialogue or (fresh and (titled or len(parts) > 1 or plain))
    if label.layout in _HARD_TO_MISTAKE and fresh and not _quotes(label):
        return titled or (len(parts) > 1 and (label.layout == Layout.CAPITALS_COLON or "?" in label.speech))
    return False


def _with_bold_questions(lines: Sequence[str], labels: list[Label | None]) -> list[Label | None]:
    """A printed interview sets its questions in bold, and may name nobody."""
    bold = [
        not label and line.startswith(BOLD) and line.endswith(BOLD) and "?" in line
        for line, label in zip(lines, labels, strict=True)
    ]
    if sum(bold) < 2 or sum(bold) < sum(bool(label and label.layout != Layout.ALONE) for label in labels) / 2:
        return labels
    marked: list[Label | None] = []
    answerer, asked = "A", False
    for line, label, is_question in zip(lines, labels, bold, strict=True):
        label = None if label and label.layout == Layout.ALONE else label
        if is_question:
            label = Label(Layout.QUESTION, "Q", line)
        elif label:
            answerer = label.name or answerer
        elif asked and line:
            label = Label(Layout.ANSWER, answerer, line)
        asked = is_question if line else asked
        marked.append(label)
    return marked


def _speech(lines: Sequence[str]) -> str:
    kept: list[str] = []
    filled = list(lines)
    if len(filled) > 1 and calls_on_someone(filled[-1], after=filled[-2]):
        filled.pop()
    for line, following in zip(filled, [*filled[1:], ""], strict=False):
        text = without_stamps(line.replace(BOLD, ""))
        stands_alone = bool(kept) and (ends_sentence(kept[-1]) or kept[-1][-1] in ")]") and not following[:1].islower()
        if not text or (stands_alone and is_heading(text, last=not following)):
            continue
        # A line that was wrapped at a dash has no space there.
        joins = kept and kept[-1][-1] in "–—" and kept[-1][-2:-1].isalnum()
        kept.append(text if joins else f" {text}")
    return "".join(kept).strip()


def _may_end_turn(line: str) -> bool:
    """For a line with no full stop: it is cut off, or is a heading, a direction or a label."""
    heading = len(line) < 45 and not line.rpartition(" ")[2].islower()
    return line[-1] != "," and (is_cut_off(line) or line[-1] in ")]:*" or heading)


def _key(label: Label) -> str:
    return name_key(label.name or "")


def _quotes(label: Label) -> bool:
    return label.speech.startswith(('"', "“", "‘", "``"))


def _is_shouted(label: Label) -> bool:
    return bool(label.name and label.name.isupper() and " " in label.name)
