"""Reading labels out of a reply. A label is matched whole or not at all."""

import re

from hustings.classifiers.judge.prompts import FINAL, LEANING, Prompt
from hustings.core.names import slug
from hustings.core.task import UNKNOWN, Target

_LONGEST_NAME = 200
# A line that opens with a quotation mark or a tag repeats someone else's words.
_STATEMENT = re.compile(r"""[-*_#`•\s]*+(?:\d+\. )?+(?!["'“‘«<>])([^:]{1,100}):[*_`\s]*(.*)""")


def read_labels(text: str, prompt: Prompt) -> dict[str, int] | None:
    """A code for each of the judge's targets; None unless every coarse one can be read."""
    stated = _statements(text, prompt) or _bare(text, prompt)
    codes = dict.fromkeys(prompt.task.targets, UNKNOWN)
    for name in filter(stated.__contains__, prompt.asked):
        found = _with_relatives(name, stated[name], prompt)
        if all(codes.get(other, UNKNOWN) in (UNKNOWN, code) for other, code in found.items()):
            codes |= {other: code for other, code in found.items() if other in codes}
    for name, target in prompt.task.targets.items():
        if target.parent is None and codes[name] == UNKNOWN:
            return None
        if target.parent and target.binary and codes[target.parent] == 0:
            codes[name] = 0
    return codes


def leanings(text: str, prompt: Prompt) -> list[int]:
    """The codes that the steps of written reasoning point to."""
    target = prompt.task.targets[prompt.asked[0]]
    codes = [_code(target, found) for found in re.findall(rf"{LEANING}[*_`]*:(.*)", text, re.IGNORECASE)]
    return [code for code in codes if code != UNKNOWN]


def _statements(text: str, prompt: Prompt) -> dict[str, str]:
    """What lines such as `FINAL_LABEL: Dodging` say of each target. The last word counts."""
    final, first = slug(FINAL), prompt.asked[0]
    keys = {final: first}
    if prompt.settings.reasoning != "written" or len(prompt.asked) > 1:
        keys |= {"label": first} | {key: name for name in prompt.asked for key in (slug(name), f"{final}_{slug(name)}")}
    lines, stated = [line for line in text.splitlines() if line.strip()], {}
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if (found := _STATEMENT.match(line[: 2 * _LONGEST_NAME])) and slug(found[1]) in keys:
            stated[keys[slug(found[1])]] = found[2] or following
    return stated


def _bare(text: str, prompt: Prompt) -> dict[str, str]:
    """A label alone. Unless reasoning was asked for, it may also have a comment on other lines."""
    name = prompt.asked[0]
    lines = [text] if prompt.settings.reasoning == "written" else text.splitlines()
    labels = {str(found): line for line in lines if (found := _with_relatives(name, line, prompt))}
    return {name: labels.popitem()[1]} if len(labels) == 1 else {}


def _with_relatives(name: str, spelling: str, prompt: Prompt) -> dict[str, int]:
    """A fine label gives its coarse one. A judge may also name a label one level off the one it was asked for."""
    whole = prompt.whole
    target = whole.targets[name]
    finer = [other for other in whole.coarse_codes if whole.targets[other].parent == name]
    for other in (name, *finer, *([str(target.parent)] if target.within else [])):
        if (code := _code(whole.targets[other], spelling)) != UNKNOWN:
            if other not in whole.coarse_codes:
                return {other: code}
            return {other: code, str(whole.targets[other].parent): whole.coarse_codes[other][code]}
    return {}


def _code(target: Target, spelling: str) -> int:
    if len(spelling) > _LONGEST_NAME:
        return UNKNOWN
    spelling = spelling.strip("*_` \t").removeprefix("- ")
    code = target.code(spelling[1:-1] if re.fullmatch("<.*>", spelling) else spelling)
    return UNKNOWN if code is None else code
