"""Language codes: reading them as people write them, finding one in a file's name, and detecting one."""

import re
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hustings.core.errors import HustingsError
from hustings.core.names import slug
from hustings.tables.identifier import GAP, Identifier

UNDETERMINED = "und"

NAMES = {
    "amharic": "amh", "arabic": "arb", "bengali": "ben", "bangla": "ben", "burmese": "mya", "chinese": "zho",
    "english": "eng", "farsi": "fas", "french": "fra", "german": "deu", "hausa": "hau", "hindi": "hin",
    "italian": "ita", "khmer": "khm", "nepali": "nep", "odia": "ori", "oriya": "ori", "persian": "fas",
    "polish": "pol", "portuguese": "por", "punjabi": "pan", "russian": "rus", "spanish": "spa", "swahili": "swa",
    "telugu": "tel", "turkish": "tur", "urdu": "urd",
}  # fmt: skip
# Knowing the usual ones saves loading the whole registry.
_TWO_LETTERS = {
    "am": "amh", "ar": "arb", "bn": "ben", "de": "deu", "en": "eng", "es": "spa", "fa": "fas", "fr": "fra", "ha": "hau",
    "hi": "hin", "it": "ita", "km": "khm", "my": "mya", "ne": "nep", "or": "ori", "pa": "pan", "pl": "pol", "pt": "por",
    "ru": "rus", "sw": "swa", "te": "tel", "tr": "tur", "ur": "urd", "zh": "zho",
}  # fmt: skip
# Where ISO 639 has a code for a language and one for its standard form, POLAR's choice is ours.
_SAME = {
    "ara": "arb", "arz": "arb", "ary": "arb", "cmn": "zho", "npi": "nep", "ory": "ori", "pes": "fas", "swh": "swa",
}  # fmt: skip
_NO_LANGUAGE = {"", "und", "unknown", "zxx", "mul", "na", "n_a", "nan", "none", "null"}
# Short posts look a little like many languages, so an unexpected one must be this many times likelier to win.
_ODDS_AGAINST_THE_UNEXPECTED = 8.0
_CHARACTERS_READ = 400
_NOT_WORDS = r"https?://\S+|@\w+|\[?(?-u:\b)URL(?-u:\b)\]?"
# A glance at three places in a text settles most. It must put an expected language this far ahead, in log-odds, of
# the other expected ones and of all others. Chosen on POLAR train, to agree with a full reading.
_GLIMPSES, _BYTES_A_GLIMPSE = 3, 12
_LEAD_OVER_EXPECTED, _LEAD_OVER_ANY = 3.0, 1.0
_BYTES_A_PASS = 300_000


@cache
def language_code(spelling: str) -> str | None:
    """The three-letter code for `en`, `en-GB`, `ENG` or `English`; UNDETERMINED for a blank; None for anything else."""
    name = slug(spelling)
    first = name.partition("_")[0]
    if name in _NO_LANGUAGE or re.fullmatch("q[a-t][a-z]", name):  # Twitter marks posts without words qme, qht, ...
        return UNDETERMINED
    if first in NAMES or first in NAMES.values():
        return NAMES.get(first, first)
    if first in _TWO_LETTERS:
        return _TWO_LETTERS[first]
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


def detect(texts: Sequence[str] | pl.Series, *, expected: Collection[str]) -> list[str]:
    """Each text's language, whatever its neighbours."""
    words = _words(pl.Series(texts, dtype=pl.String))
    lengths = words.str.len_bytes().to_numpy().astype(np.int64)
    if not lengths.any():
        return [UNDETERMINED] * len(lengths)
    identifier = _identifier()
    is_expected = np.isin(identifier.languages, list(expected))
    data = np.frombuffer(words.str.join("").cast(pl.Binary).item() + bytes([GAP]), np.uint8)
    starts, best = np.cumsum(lengths) - lengths, np.full(len(lengths), -1)

    long = np.flatnonzero(lengths > _GLIMPSES * _BYTES_A_GLIMPSE) if is_expected.any() else np.arange(0)
    for rows in _passes(long, _GLIMPSES * _BYTES_A_GLIMPSE):
        evidence = identifier.evidence(data.take(_glimpses(starts[rows], lengths[rows])))
        best[rows] = _clear_leader(_log_odds(evidence, np.array([_GLIMPSES * _BYTES_A_GLIMPSE])), is_expected)

    unsettled = np.flatnonzero((best < 0) & (lengths > 0))
    # Texts of like length are read together, so that few bytes are padding.
    bands = np.ceil(2 * np.log2(lengths[unsettled]))
    for band in sorted(set(bands.tolist())):
        for rows in _passes(unsettled[bands == band], 2 ** (band / 2)):
            places = np.arange(lengths[rows].max())
            evidence = identifier.evidence(
                data.take(np.where(places < lengths[rows, None], starts[rows, None] + places, -1))
            )
            odds = _log_odds(evidence, lengths[rows]) + is_expected * np.log(_ODDS_AGAINST_THE_UNEXPECTED)
            best[rows] = np.where(evidence[:, 0] < 0, odds.argmax(axis=1), -1)
    codes = [*identifier.languages.tolist(), UNDETERMINED]
    return [codes[index] for index in best.tolist()]


def _words(texts: pl.Series) -> pl.Series:
    """What the identifier reads of each text: nothing, if it has no letter."""
    words = texts.fill_null("").str.head(_CHARACTERS_READ).str.replace_all(_NOT_WORDS, " ").str.normalize("NFC")
    if len(shouted := (words.str.contains(r"\p{Lu}") & ~words.str.contains(r"\p{Ll}")).arg_true()):
        words = words.scatter(shouted, words[shouted].str.to_lowercase())
    return words.set(~words.str.contains(r"\p{L}"), "")


def _passes(rows: NDArray[np.int64], bytes_a_row: float) -> list[NDArray[np.int64]]:
    size = int(_BYTES_A_PASS / bytes_a_row)
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _glimpses(starts: NDArray[np.int64], lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each text, the places of the bytes in the middle of each third. After each glimpse comes -1, the gap."""
    middles = starts[:, None] + lengths[:, None] * np.arange(1, 2 * _GLIMPSES, 2) // (2 * _GLIMPSES)
    places = middles[:, :, None] + np.arange(_BYTES_A_GLIMPSE + 1) - _BYTES_A_GLIMPSE // 2
    places[:, :, -1] = -1
    return places.reshape(len(starts), -1)[:, :-1]


def _log_odds(evidence: NDArray[np.float32], lengths: NDArray[np.int64]) -> NDArray[np.float32]:
    """As py3langid calibrates them: divided by the square root of the number of bytes."""
    return (evidence + _identifier().priors) / np.sqrt(lengths, dtype=np.float32)[:, None]


def _clear_leader(odds: NDArray[np.float32], is_expected: NDArray[np.bool_]) -> NDArray[np.int64]:
    """For each row, the expected language that leads by enough; otherwise -1."""
    rows, leader = np.arange(len(odds)), odds.argmax(axis=1)
    rivals = odds + np.where(is_expected, _LEAD_OVER_EXPECTED, _LEAD_OVER_ANY).astype(np.float32)
    rivals[rows, leader] = -np.inf
    return np.where(is_expected[leader] & (odds[rows, leader] > rivals.max(axis=1)), leader, -1)


@cache
def _identifier() -> Identifier:
    return Identifier.load(lambda spelling: language_code(spelling) or UNDETERMINED)
