"""Language codes: reading them as people write them, finding one in a file's name, and detecting one."""

import re
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from hustings.core.errors import HustingsError
from hustings.core.names import slug

UNDETERMINED = "und"

NAMES = {
    "amharic": "amh", "arabic": "arb", "bengali": "ben", "bangla": "ben", "burmese": "mya", "chinese": "zho",
    "english": "eng", "farsi": "fas", "french": "fra", "german": "deu", "hausa": "hau", "hindi": "hin",
    "italian": "ita", "khmer": "khm", "nepali": "nep", "odia": "ori", "oriya": "ori", "persian": "fas",
    "polish": "pol", "portuguese": "por", "punjabi": "pan", "russian": "rus", "spanish": "spa", "swahili": "swa",
    "telugu": "tel", "turkish": "tur", "urdu": "urd",
}  # fmt: skip
# Where ISO 639 has a code for a language and one for its standard form, POLAR's choice is ours.
_SAME = {
    "ara": "arb", "arz": "arb", "ary": "arb", "cmn": "zho", "npi": "nep", "ory": "ori", "pes": "fas", "swh": "swa",
}  # fmt: skip
_NO_LANGUAGE = {"", "und", "unknown", "zxx", "mul", "na", "n_a", "nan", "none", "null"}
# Short posts look a little like many languages, so an unexpected one must be this many times likelier to win.
_ODDS_AGAINST_THE_UNEXPECTED = 8.0
_CHARACTERS_READ = 400
_NOT_WORDS = re.compile(r"https?://\S+|@\w+|\[?\bURL\b\]?")


@cache
def language_code(spelling: str) -> str | None:
    """The three-letter code for `en`, `en-GB`, `ENG` or `English`; UNDETERMINED for a blank; None for anything else."""
    name = slug(spelling)
    first = name.partition("_")[0]
    if name in _NO_LANGUAGE or re.fullmatch("q[a-t][a-z]", name):  # Twitter marks posts without words qme, qht, ...
        return UNDETERMINED
    if first in NAMES or first in NAMES.values():
        return NAMES.get(first, first)
    if not re.fullmatch("[a-z]{2,3}", first):
        return None

    import langcodes

    language = langcodes.Language.get(first)
    if not language.is_valid():
        return None
    code = language.to_alpha3()
    return _SAME.get(code, code)


def required_code(spelling: str, where: str) -> str:
    code = language_code(spelling)
    if code is None:
        raise HustingsError(f"Expected a language code such as 'en' or 'eng' {where}, but found {spelling!r:.60}.")
    return code


def language_of_file(path: Path, texts: Sequence[str], *, expected: Collection[str]) -> str | None:
    """The language in a name such as `deu.csv` or `posts_de.csv`, given the file's first texts."""
    words = slug(path.stem).removeprefix("pred_").split("_")
    for word in dict.fromkeys([words[-1], words[0]]):
        code = language_code(word)
        if code in (None, UNDETERMINED):
            continue
        usual = code in NAMES.values() or code in expected
        if usual and (len(words) == 1 or len(texts) < 20):
            return code
        # Most short words are some language's code: dev, all, uk, pol. So the texts must bear it out.
        if detect(texts[:100], expected=expected).count(str(code)) > 0.2 * min(len(texts), 100):
            return code
    return None


def detect(texts: Sequence[str], *, expected: Collection[str]) -> list[str]:
    return [_detect(_NOT_WORDS.sub(" ", text[:_CHARACTERS_READ]), expected) for text in texts]


def _detect(text: str, expected: Collection[str]) -> str:
    if not any(map(str.isalpha, text)):
        return UNDETERMINED
    # Ranking every language costs twice as much as naming the best, and is seldom needed.
    if (best := language_code(_identifier().classify(text)[0])) in expected:
        return str(best)
    ranking = _identifier().rank(text)
    for spelling, probability in ranking:
        if probability * _ODDS_AGAINST_THE_UNEXPECTED < ranking[0][1]:
            break
        if (code := language_code(spelling)) in expected:
            return str(code)
    return best or UNDETERMINED


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
