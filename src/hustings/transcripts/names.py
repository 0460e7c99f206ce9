"""What looks like a speaker's name, and which labels are one speaker."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache

from hustings.core.names import slug


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


HONORIFICS = vocabulary("mr mrs ms miss mx dr sir dame madam madame lord lady baroness hon rt prof professor rev")
TITLES = HONORIFICS | vocabulary(
    "the president vice prime deputy first minister premier chancellor secretary press senator sen representative rep "
    "congressman congresswoman governor gov mayor chair chairman chairwoman chairperson speaker ambassador general gen "
    "admiral adm colonel judge justice chief director commissioner councillor councilor councilmember council member "
    "leader spokesperson spokesman spokeswoman taoiseach king queen attorney administrator witness clerk acting under "
    "assistant ranking captain sheriff officer presiding"
)
ASKING_NAMES = vocabulary("q question reporter journalist interviewer questioner")
ANSWERING_NAMES = vocabulary("a answer interviewee respondent")
ROLE_WORDS = TITLES - {"the", "first"} | ASKING_NAMES | vocabulary("moderator operator host audience guest participant")
_PARTICLES = vocabulary("of for and the to in on de del della da di du la le van von der den bin ibn al el y &")
# What stands before a colon, or alone on a line, and is nobody.
_FIELDS = vocabulary(
    "note notes date time title subject topic source sources location venue tags transcript summary keywords speakers "
    "participants attendees present duration re from to cc by url update updated published posted aired related watch "
    "read share copyright photo video audio editor contact phone email fax end begin translation correction background "
    "agenda applause laughter crosstalk inaudible music http https ok okay yes no"
)
# In capitals, one of these is more likely a surname.
_OPENERS = vocabulary(
    "first second third fourth finally one two three look listen remember again so and but or well now thanks thank "
    "sure right why what how page column example answer step point number fact result plan i we it this that in for "
    "on see good hello hi"
)
_BRACKETED = re.compile(r"[(\[]([^()\[\]]*)[)\]]")


def bare(label: str) -> str:
    """Without a constituency, a party or an employer. `Surname, Forename` is kept whole."""
    name = " ".join(_BRACKETED.sub(" ", label).split())
    before = name.partition(",")[0].strip()
    return before if " " in before else name.strip(" ,")


@lru_cache(maxsize=4096)
def name_key(label: str) -> str:
    return slug(bare(label) or label).removeprefix("the_")


def name_words(label: str) -> list[str]:
    return name_key(label).split("_")


def looks_like_name(label: str, *, any_case: bool = False) -> bool:
    parts = bare(label).split()
    if label.lower().endswith("hon. members") and len(parts) <= 3:
        return True
    if not parts or len(parts) > (16 if parts[0].lower() == "the" else 7) or not parts[0][0].isalpha():
        return False
    if any(char in '?!;:"“”=<>' for part in parts for char in part) or label.count("(") != label.count(")"):
        return False
    first, *rest = name_words(label)
    titled = first in ("first", "right") and ROLE_WORDS.intersection(rest[:1])
    if first in _FIELDS or (first in _OPENERS and not titled and not parts[0][1:].isupper()):
        return False
    # A full stop inside a name follows only a title or an initial.
    if any(part.endswith(".") and len(part) > 5 and part.count(".") == 1 for part in parts[:-1]):
        return False
    capitalised = all(part in _PARTICLES or not part[0].islower() or not part.islower() for part in parts)
    return (capitalised and not parts[0].islower()) or (any_case and len(parts) <= 3)


def is_form_of_address(label: str) -> bool:
    """ "Mr. President" is said to someone, where "The President" and "Mr. Surname" speak."""
    parts = name_words(label)
    return parts[0] in HONORIFICS and parts[-1] in TITLES and not label.isupper()


def one_name_each(labels: Iterable[str]) -> dict[str, str]:
    """For each label, the name of its speaker, who is often given in full once and then by surname or initials."""
    counts = Counter(labels)
    spellings: dict[str, str] = {}
    for label, _ in counts.most_common():
        spellings.setdefault(name_key(label), bare(label) or label)
    keys = {label: name_key(label) for label in counts}
    holders = defaultdict(set)
    for label in counts:
        for inside in _BRACKETED.findall(label):
            # "The Minister for Roads (Name)", and later "Name" or "The Minister for Roads".
            if keys[label].split("_")[0] in TITLES or label.startswith("The "):
                holders[keys[label]].add(name_key(inside))
    full_names = defaultdict(list)
    for label in counts:
        # "Full Name, Prime Minister", and later "Prime Minister".
        if (office := name_key(label.partition(",")[2])) in spellings and " " in label.partition(",")[0]:
            holders[office].add(keys[label])
    for key in spellings:
        if len(own := _own_words(key)) > 1:
            for short in {own[-1], "".join(word[:1] for word in own)}:
                full_names[short].append(key)

    def fullest(key: str) -> str:
        if len(named := holders[key] & spellings.keys()) == 1:
            return named.pop()
        *titles, surname = key.split("_")
        if _own_words(key) != [surname] or not surname.isalpha():
            return key
        fuller = [name for name in full_names[surname] if name.split("_")[: len(titles)] == titles]
        return fuller[0] if len(fuller) == 1 else key

    return {label: spellings[fullest(key)] for label, key in keys.items()}


def _own_words(key: str) -> list[str]:
    return [word for word in key.split("_") if word not in TITLES]
