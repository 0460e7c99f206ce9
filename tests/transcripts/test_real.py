"""Real transcripts, against what a reader of each one finds."""

import polars as pl
import pytest

import hustings


@pytest.mark.parametrize(
    ("name", "turns", "questions"),
    [
        ("reagan_1981_news_conference.txt", 26, 24),
        ("bush_2009_final_press_conference.txt", 41, 22),
        ("wh_2024_gaggle_jean_pierre.md", 14, 8),
    ],
)
def test_press_conferences(data, name, turns, questions):
    path = data / "transcripts" / name
    rows = hustings.exchanges(path)
    assert (hustings.exchanges(path, turns=True)["speaker"] == "Q").sum() == turns
    assert abs(rows["exchange"].max() - questions) <= 1
    assert rows["speaker"].n_unique() == 1
    assert not rows["answer"].str.contains("(?i)laughter").any()


def test_a_pdfs_text_and_a_table_of_its_sentences_agree(data):
    pages, table = (
        hustings.exchanges(data / "transcripts" / f"fomc_2022-06-15_{end}") for end in ("pdf_text.txt", "sentences.csv")
    )
    assert pages.equals(table)
    assert set(pages["speaker"]) == {"CHAIR POWELL"}
    assert "MICHELLE SMITH" not in pages["asker"]


def test_parliamentary_questions(data):
    rows = hustings.exchanges(data / "transcripts" / "uk_pmqs_2020-12-16.xml")
    assert set(rows["speaker"]) == {"Boris Johnson"}
    assert rows.filter(pl.col("asker") == "Keir Starmer")["exchange"].n_unique() == 6
    assert "Lindsay Hoyle" not in rows["asker"]


def test_a_hearing_with_no_header(data):
    path = data / "transcripts" / "house_hearing_2015_exim.csv"
    with pytest.raises(hustings.HustingsError, match="no header row"):
        hustings.exchanges(path)
    rows = hustings.exchanges(path, columns={"speaker": "2", "text": "7"})
    assert set(rows["speaker"]) == {"Mr. Hochberg"}
    assert rows["asker"].n_unique() == 5


def test_captions(data):
    turns = hustings.exchanges(data / "transcripts" / "oakland_council_captions.vtt", turns=True)
    assert len(turns) == turns["speaker"].null_count() > 50
    with pytest.raises(hustings.HustingsError, match="found a monologue"):
        hustings.exchanges(data / "transcripts" / "wh_2011_weekly_address.vtt")
