from pathlib import Path

import pytest

from hustings.recipes.recipe import read_task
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
