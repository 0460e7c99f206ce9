import pytest

from hustings.report import wording


@pytest.mark.parametrize(
    ("share", "written"),
    [(0, "0%"), (0.0004, "<0.1%"), (0.004, "0.4%"), (1 / 3, "33%"), (0.996, "99.6%"), (0.9996, ">99.9%"), (1, "100%")],
)
def test_rounding_never_turns_some_into_none_or_most_into_all(share, written):
    assert wording.percent(share) == written


@pytest.mark.parametrize(
    ("text", "direction"),
    [
        ("RT @a_very_long_account_name: صباح الخير https://example.org/a/long/path", "rtl"),
        ("שלום is how the speech began, and it went on in English", "ltr"),
        ("नमस्ते", "ltr"),
        ("123", "ltr"),
    ],
)
def test_direction_follows_most_of_the_prose(text, direction):
    assert wording.direction(text) == direction


def test_languages_get_the_tags_that_browsers_know():
    tags = map(wording.language_tag, ["arb", "urd", "zho", "ori", "English", "und", "gibberish", None])
    assert list(tags) == ["ar", "ur", "zh", "or", "en", "", "", ""]
