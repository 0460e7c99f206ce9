import unicodedata
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
import pytest

from hustings.recipes.recipe import read_task
from hustings.tables import languages
from hustings.tables.identifier import GAP, Identifier, repeat_weights
from hustings.tables.languages import detect, language_code, language_of_file

EXPECTED = read_task("polarization").languages
TWO_LETTERS = "am ar bn de en fa ha hi it km my ne or pa pl ru es sw te tr ur zh"
ENGLISH = ["The council will vote on the new school budget this evening."] * 30


def test_each_language_has_one_code_however_it_is_given():
    assert tuple(map(language_code, TWO_LETTERS.split())) == tuple(map(language_code, EXPECTED)) == EXPECTED
    spellings = {
        " EN-gb ": "eng",
        "zh_Hans": "zho",
        "ger": "deu",
        "German": "deu",
        "ara": "arb",
        "fr": "fra",
        "qme": "und",
    }
    assert {spelling: language_code(spelling) for spelling in spellings} == spellings
    assert language_code("python") is None


@pytest.mark.parametrize(
    ("name", "language"),
    [
        ("deu", "deu"),
        ("de", "deu"),
        ("pred_pol", "pol"),
        ("posts_en", "eng"),
        ("eng-2024", "eng"),
        ("dev", None),
        ("posts", None),
        ("uk_pol", None),
        ("fix_it", None),
    ],
)
def test_a_file_name_gives_a_language_unless_the_texts_say_otherwise(name, language):
    assert language_of_file(Path(f"{name}.csv"), ENGLISH, expected=EXPECTED) == language


def test_detection_names_other_languages_too_and_none_for_no_words():
    texts = [
        ENGLISH[0],
        "Der Stadtrat stimmt heute Abend ab.",
        "Le conseil municipal votera le budget ce soir.",
        "🙂 123",
    ]
    assert detect(texts, expected=EXPECTED) == ["eng", "deu", "fra", "und"]


def everyday():
    folder = Path(__file__).parents[2] / "training" / "everyday" / "check"
    return [text for path in sorted(folder.glob("*.csv")) for text in pl.read_csv(path)["text"].head(12)]


def test_the_evidence_is_py3langids_own():
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    theirs, ours = LanguageIdentifier.from_model_file(MODEL_FILE), languages._identifier()
    texts = everyday()
    width = max(len(text.encode()) for text in texts)
    padded = np.array([list(text.encode().ljust(width, bytes([GAP]))) for text in texts], np.uint8)
    expected = np.array([theirs._raw_score(text.encode()) for text in texts])
    np.testing.assert_allclose(ours.evidence(padded) + ours.priors, expected, rtol=0.02)
    best = [language_code(theirs.classify(text)[0]) for text in texts]
    found = detect(texts, expected=EXPECTED)
    assert np.mean([one == other for one, other in zip(found, best, strict=True) if other in EXPECTED]) > 0.99


def test_a_texts_language_does_not_depend_on_its_neighbours():
    texts = [*everyday()[::9], "", "ok", ENGLISH[0] * 50]
    assert detect(texts, expected=EXPECTED) == [detect([text], expected=EXPECTED)[0] for text in texts]


def test_links_names_capitals_and_decomposed_accents_change_nothing():
    text = "Rada zagłosuje dziś nad budżetem szkół"
    texts = [text.upper(), unicodedata.normalize("NFD", text), f"@the_english_council {text} https://example.org/the"]
    assert detect([*texts, "@council [URL]"], expected=EXPECTED) == ["pol", "pol", "pol", "und"]


def test_an_opening_in_an_expected_language_does_not_hide_another():
    french = "Le conseil municipal votera le nouveau budget des écoles ce soir, après un long débat. "
    assert detect([f"What did they decide about that? {french * 2}"], expected=["eng"]) == ["fra"]


def test_repeats_of_an_ngram_weigh_the_log_of_one_more_than_their_count():
    # 64 log 2 = 44.4, 64 log 3 = 70.3 and 64 log 4 = 88.7.
    assert repeat_weights(np.array([[5, 5, 5, 9]], np.int32)).tolist() == [[44, 26, 19, 44]]


def test_the_unpacked_identifier_is_kept_and_remade_if_damaged(cache):
    with mock.patch.object(Identifier, "_unpack", return_value=languages._identifier()) as unpack:
        kept = [Identifier.load(str) for _ in range(2)][1]
        assert unpack.call_count == 1 and np.array_equal(kept.costs, unpack.return_value.costs)
        del kept
        next(cache.glob("languages/*/priors.npy")).write_bytes(b"")
        assert Identifier.load(str) is unpack.return_value
