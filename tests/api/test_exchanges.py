import hashlib
import json
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
import toy
from printing import write_pdf

import hustings
from hustings.transcripts import reading

EXAMPLE = Path(__file__).parents[2] / "examples" / "transcript.txt"
TALK = "REPORTER: Is it safe? Who paid for the work?\nThe Minister: It is.\n"
TALK += "REPORTER: Will you resign?\nThe Minister: No.\n"
TURNS = "speaker,text\nREPORTER,Is it open?\nThe Mayor,Not yet.\n,It opens in May.\n"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("talks").mkdir()
    for name in ("june.txt", "may.md"):
        Path("talks", name).write_text(TALK)
    return Path("talks")


@pytest.fixture(scope="module")
def model():
    return hustings.fit({"task": toy.REPLY, "classifier": {"kind": "lexical"}}, toy.reply_rows())


def test_the_columns_and_the_speakers_found(cli):
    result = cli("exchanges", stdin=TALK)
    context = "Is it safe? Who paid for the work?"
    assert result.rows.columns == ["exchange", "asker", "speaker", "context", "question", "answer"]
    assert result.rows.rows() == [
        ("1", "REPORTER", "The Minister", context, "Is it safe?", "It is."),
        ("1", "REPORTER", "The Minister", context, "Who paid for the work?", "It is."),
        ("2", "REPORTER", "The Minister", "Will you resign?", "Will you resign?", "No."),
    ]
    assert "Asks: REPORTER (2)\n  Answers: The Minister (2)" in result.err


def test_the_example():
    rows = hustings.exchanges(EXAMPLE)
    assert rows["speaker"].value_counts(sort=True).rows() == [("THE MINISTER", 8), ("THE CHIEF ENGINEER", 6)]
    assert rows["exchange"].max() == 11


def test_several_files_add_source_and_number_on(cli, folder):
    (folder / "speech.txt").write_text("THE MINISTER: Good evening.\n")
    (folder / "votes.csv").write_text("party,seats\nA,3\n")
    result = cli("exchanges", folder)
    assert result.rows.select("source", "exchange").unique(maintain_order=True).rows() == [
        ("june.txt", "1"), ("june.txt", "2"), ("may.md", "3"), ("may.md", "4"),
    ]  # fmt: skip
    for notice in ("No exchanges in 'speech.txt'", "header row in 'votes.csv'", "may be different people"):
        assert notice in result.err


def test_a_name_map_for_each_source(cli, folder):
    Path("names.csv").write_text("source,label,name\nmay.md,the minister,Minister A\n,The Minister,Minister B\n")
    for given in (
        ["--names", "names.csv"],
        ["--name", "talks/may.md:THE MINISTER=Minister A", "--name", "The Minister=Minister B"],
    ):
        result = cli("exchanges", folder, *given)
        assert dict(result.rows.select("source", "speaker").rows()) == {
            "may.md": "Minister A",
            "june.txt": "Minister B",
        }
        assert "different people" not in result.err


def test_two_spellings_become_one_speaker():
    text = (
        "Q: Is it safe?\nThe Minister: It has been --\nQ: Sure.\nThe Minster: -- tested.\nQ: By whom?\nThe Minster: Us."
    )
    rows = hustings.exchanges(text, names={"The Minster": "The Minister"})
    assert rows.select("speaker", "answer").rows() == [("The Minister", "It has been tested."), ("The Minister", "Us.")]


def test_options_override_the_guess():
    text = "LEFT: Is it safe?\nRIGHT: It is. Do you doubt it?\nLEFT: I do. Will you resign?\nRIGHT: No."
    assert set(hustings.exchanges(text)["speaker"]) == {"RIGHT"}
    swapped = hustings.exchanges(text, answerer="left")
    assert swapped.select("asker", "speaker", "question").rows() == [("RIGHT", "LEFT", "Do you doubt it?")]
    assert set(hustings.exchanges(EXAMPLE, answerer="The Chief Engineer")["speaker"]) == {"THE CHIEF ENGINEER"}
    chaired = f"CHAIR: Shall we begin with the roads?\nThe Minister: Gladly.\n{TALK}"
    assert hustings.exchanges(chaired)["asker"][0] == "CHAIR"
    assert hustings.exchanges(chaired, moderator="Chair").equals(hustings.exchanges(TALK))


def test_turns_can_be_checked_and_read_back(cli, tmp_path):
    assert cli("exchanges", EXAMPLE, "--turns", "-o", tmp_path / "turns.xlsx").code == 0
    assert hustings.exchanges(tmp_path / "turns.xlsx").equals(hustings.exchanges(EXAMPLE))


def test_a_table_by_position_keeps_its_first_row(tmp_path):
    (tmp_path / "turns.csv").write_text("1,REPORTER,Is it open?\n2,The Mayor,Not yet.\n")
    assert hustings.exchanges(tmp_path / "turns.csv", columns={"speaker": "2", "text": "3"})["answer"][0] == "Not yet."


def test_pandas_in_pandas_out():
    rows = hustings.exchanges(pd.DataFrame({"Speaker": ["Q", "A"], "Text": ["Is it open? Who runs the line?", "Yes."]}))
    assert rows[["exchange", "question"]].values.tolist() == [[1, "Is it open?"], [1, "Who runs the line?"]]


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.txt", "Just an essay. Is it not?", [], "Looked for lines that start with a label"),
        ("a.txt", "", [], "found no speakers"),
        ("a.txt", "HOST: Hello.\nGUEST: Hello.\nHOST: Bye.", [], "found 3 turns, but no such pair"),
        ("a.txt", TALK, ["--answerer", "The Minster"], "Did you mean 'The Minister'"),
        ("a.txt", TALK, ["--name", "b.txt:Q=R"], "the sources are 'a.txt'"),
        ("a.txt", TALK, ["--asker", "REPORTER", "--answerer", "REPORTER"], "was given two"),
        ("a.txt", "Q: Café?".encode("cp1252"), [], "--encoding cp1252"),
        ("a.txt", TALK.encode("utf-16-le"), [], "--encoding utf-16"),
        ("a.csv", TURNS, ["-o", "a.csv"], "also an input"),
        ("a.csv", TURNS, ["--column", "answer=text"], "a transcript has 'speaker', 'text'"),
        ("a.doc", TALK, [], "Save it as one of those"),
        ("a.pdf", TALK, [], "not a readable PDF"),
        ("a.docx", TALK, [], "Could not read 'a.docx'"),
        ("a.vtt", TALK, [], "start with WEBVTT"),
        ("a.srt", TALK, [], "not readable as srt"),
        ("a.xml", "<a><b/></a>", [], "Expected TheyWorkForYou's XML"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY e SYSTEM "a.xml">]><a>&e;</a>', [], "not readable XML"),
    ],
)
def test_mistakes(cli, folder, name, content, options, message):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    result = cli("exchanges", name, *options)
    assert (result.code, result.out) == (2, "")
    assert message in result.err


def test_pdfs_that_hold_no_readable_text(cli, tmp_path):
    assert "OCR" in cli("exchanges", write_pdf(tmp_path / "scan.pdf", [[]])).err
    assert "encrypted" in cli("exchanges", write_pdf(tmp_path / "locked.pdf", [["Q: Why?"]], password="x")).err


@pytest.mark.parametrize(
    ("limit", "unit"), [("MAX_FILE_BYTES", "bytes"), ("MAX_CHARACTERS", "characters"), ("MAX_PAGES", "pages")]
)
def test_limits(limit, unit, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, limit, 2)
    with pytest.raises(hustings.HustingsError, match=f"over the limit of 2 {unit}"):
        hustings.exchanges(write_pdf(tmp_path / "long.pdf", [TALK.splitlines()] * 3))


def test_predict_takes_transcripts_as_it_takes_their_exchanges(model, folder):
    (folder / "turns.csv").write_text(TURNS)
    hustings.predict(model, folder, output="out.parquet")
    direct, by_steps = pl.read_parquet("out.parquet"), hustings.predict(model, hustings.exchanges(folder))
    assert direct.equals(by_steps.select(direct.columns))
    assert direct["answer"][-1] == "Not yet. It opens in May."
    inputs = json.loads(Path("out.parquet.run.json").read_text())["inputs"]
    assert inputs == [
        {"name": file.name, "digest": hashlib.sha256(file.read_bytes()).hexdigest()}
        for file in sorted(folder.iterdir())
    ]


def test_predict_still_reads_tables_of_pairs(model, folder):
    Path("pairs").mkdir()
    Path("pairs/a.txt").write_text("speaker\ttext\tquestion\tanswer\nQ: x\t007\tIs it?\tNo.\n")
    Path("pairs/notes.md").write_text("These are notes.\n")
    rows = hustings.predict(model, "pairs")
    assert rows[0, :5].columns == ["speaker", "text", "question", "answer", "pred_reply"]
    assert rows.row(0)[:4] == ("Q: x", "007", "Is it?", "No.")
    mixed = hustings.predict(model, [folder / "may.md", "pairs/a.txt"])
    assert mixed["source"].to_list() == ["may.md"] * 3 + ["a.txt"]


def test_predict_says_why_it_found_nothing(model, folder):
    Path("speech.txt").write_text("THE MINISTER: Good evening.\n")
    Path("rows.csv").write_text("question,reply\nIs it?,No.\n")
    with pytest.raises(hustings.HustingsError, match="found a monologue"):
        hustings.predict(model, "speech.txt")
    with pytest.raises(hustings.HustingsError, match="has no column 'answer'"):
        hustings.predict(model, "rows.csv")
    with pytest.raises(hustings.HustingsError, match="also an input"):
        hustings.predict(model, folder, output=folder / "june.txt", format="csv")


def test_control_codes_reach_no_terminal_from_python(caplog):
    talk = "REPORTER: Is it done?\nTHE MINISTER\x1b2J: No.\nREPORTER: Why?\nTHE MINISTER\x1b2J: Rain.\n"
    with caplog.at_level("INFO", "hustings"):
        hustings.exchanges(talk)
    with pytest.raises(hustings.HustingsError) as raised:
        hustings.exchanges(talk.replace("Is it done?", "Good.").replace("Why?", "Fine."))
    for shown in (" ".join(caplog.messages), str(raised.value)):
        assert "THE MINISTER\\x1b2J" in shown and "\x1b" not in shown


def test_the_name_map_has_the_encoding_of_the_other_files(tmp_path):
    (tmp_path / "names.csv").write_bytes("label;name\nA;Député\n".encode("cp1252"))
    rows = hustings.exchanges("Q: Is it done?\nA: No.\n", names=tmp_path / "names.csv", encoding="cp1252")
    assert rows["speaker"].to_list() == ["Député"]
