"""How the page names labels, groups and figures, and how it marks a text's language and direction."""

import re
from functools import cache

from hustings.core.names import slug
from hustings.core.task import LANG, UNKNOWN, Task
from hustings.tables.dates import BINS
from hustings.tables.languages import NAMES, UNDETERMINED, language_code

NO_LABEL = "No label"
TONES = 6
"""How many colours the style sheet has for labels."""

_NAME_CHARACTERS = 120
_SUBTASKS = {("polarization", "2"): "Types", ("polarization", "3"): "Manifestations"}
_LANGUAGES = {code: name.title() for name, code in reversed(NAMES.items())} | {
    UNDETERMINED: "Unknown",
    "fas": "Persian",
}
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_NOT_PROSE = re.compile(r"https?://\S+|@\w+|[\W\d_]")


def unit(task: Task) -> str:
    """What one row is."""
    return "question" if task.inputs == ("question", "answer") else "post" if task.name == "polarization" else "row"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def heading(name: str) -> str:
    name = name.replace("_", " ")
    return name[:1].upper() + name[1:]


def label_name(task: Task, target: str, code: int) -> str:
    if code == UNKNOWN:
        return NO_LABEL
    if task.targets[target].binary:
        return heading(target if code else f"{'no' if target == task.name else 'not'} {target}")
    return task.targets[target].labels[code]


def tone(task: Task, target: str, code: int) -> str:
    """A label's colour, as a CSS class. A fine label has that of its coarse label."""
    if code == UNKNOWN:
        return "tone-none"
    if task.targets[target].binary:
        return "tone-1" if code else "tone-rest"
    return f"tone-{(task.coarse_codes[target][code] if target in task.coarse_codes else code) % TONES}"


def subtask_name(task: Task, subtask: str) -> str | None:
    return _SUBTASKS.get((task.name, subtask))


def period(spec: str) -> str | None:
    """`month` for `date:month`; None for a grouping that is not by date."""
    return next((part for part in spec.split(":")[1:2] if part in BINS), None)


def grouping_name(spec: str) -> str:
    if unit := period(spec):
        column = spec.partition(":")[0]
        return unit if slug(column) == "date" else f"{unit} ({column})"
    return "language" if slug(spec) == LANG else spec.replace("_", " ")


def group_name(spec: str, group: str) -> str:
    language = _LANGUAGES.get(group) if grouping_name(spec) == "language" else None
    return f"{language} ({group})" if language else shortened(group)


def shortened(text: str, characters: int = _NAME_CHARACTERS) -> str:
    return text if len(text) <= characters else text[:characters] + "…"


def percent(share: float | None, digits: int = 0) -> str:
    """Rounding never makes some look like none, or most like all."""
    if share is None:
        return "–"
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.{1 if 0 < share < 0.01 or 0.99 < share < 1 else digits}%}"


def direction(text: str) -> str:
    """By most of the letters: a browser goes by the first, and an Arabic post often starts with a Latin @name."""
    letters = _NOT_PROSE.sub("", text[:400])
    return "rtl" if 2 * len(_RIGHT_TO_LEFT.findall(letters)) > len(letters) else "ltr"


@cache
def language_tag(spelling: str | None) -> str:
    """The tag by which a browser picks fonts and breaks lines; empty if the language is not known."""
    import langcodes

    code = language_code(spelling or "")
    return "" if code in (None, UNDETERMINED) else langcodes.standardize_tag(str(code), macro=True)
