import hashlib
import json
import subprocess
import sys
import zipfile

import pandas as pd
import polars as pl
import pytest
import toy

import hustings
from hustings import HustingsError
from hustings.tables.reading import read_table
from hustings.tables.writing import FORMATS, plain, write_table

ENGLISH = "The council will vote on the new school budget this evening."


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("predict") / "model"
    hustings.fit(
        "lexical",
        toy.heat_rows(),
        task=toy.HEAT | {"subtasks": {"1": ["hostile"], "2": ["insult", "threat"]}},
        output=path,
    )
    return path


@pytest.fixture(scope="module")
def model(folder):
    return hustings.load(folder)


def test_the_output_is_the_input_and_then_our_columns(model):
    predictions = model.predict([{"id": 7, "text": "they fools"}], lang="en")
    predicted = {"pred_hostile": 1, "pred_insult": 1, "pred_threat": 0}
    assert predictions.columns == [
        "id",
        "text",
        "lang",
        *predicted,
        "score_hostile",
        "score_insult",
        "score_threat",
        "note",
    ]
    assert predictions.drop("^score_.*$").row(0) == (7, "they fools", "eng", *predicted.values(), None)


@pytest.mark.parametrize("format", FORMATS)
def test_words_for_nothing_are_texts_and_ids_come_back_unchanged(folder, tmp_path, format):
    rows = pl.DataFrame({"id": ["007", "7", "1e5", "1234567890123456789"], "text": ["NA", "null", "None", "nan"]})
    write_table([rows], tmp_path / f"in.{format}")
    hustings.predict(folder, tmp_path / f"in.{format}", output=tmp_path / f"out.{format}")
    out = plain(read_table(tmp_path / f"out.{format}").frame())
    assert out.select("id", "text").equals(rows)
    assert not out["pred_hostile"].has_nulls()


def test_half_an_emoji_is_repaired_and_noted(cli, folder):
    rows = cli("predict", folder, "--lang", "en", stdin='{"text": "fools \\ud83d"}\n{"text": "the plan"}\n').rows
    assert rows.select("text", "pred_hostile", "note").rows() == [
        ("fools \ufffd", "1", "damaged characters"),
        ("the plan", "0", None),
    ]


def test_emoji_alone_an_unseen_script_and_an_unseen_language_are_noted(model):
    rows = [("🙂🙂", "en"), ("გამარჯობა მეგობარო ok", "en"), ("le projet", "fr"), ("the plan 好", "en")]
    notes = model.predict([{"text": text, "language": lang} for text, lang in rows])["note"].to_list()
    assert notes == ["no words", "unseen script", "not trained on language fra", None]


def test_the_language_comes_from_a_column_the_option_the_file_or_the_text(folder, tmp_path):
    for name in ("de.csv", "posts.csv"):
        (tmp_path / name).write_text(f"text,language\n{ENGLISH},pl\n{ENGLISH},\n")
    found = hustings.predict(folder, tmp_path)
    assert found.select("source", "lang").rows() == [
        ("de.csv", "pol"),
        ("de.csv", "deu"),
        ("posts.csv", "pol"),
        ("posts.csv", "eng"),
    ]
    assert found["note"].str.contains("language detected").arg_true().to_list() == [3]
    assert hustings.predict(folder, tmp_path / "de.csv", lang="tr")["lang"].to_list() == ["pol", "tur"]


def test_a_language_that_is_no_code_is_detected_instead(model, caplog):
    predictions = model.predict([{"text": ENGLISH, "language": "Anglais"}])
    assert predictions.select("lang", "note").row(0) == ("eng", "language detected")
    assert "'Anglais'" in caplog.text


def test_a_column_with_one_of_our_names_is_kept_under_another(model, caplog):
    predictions = model.predict([{"text": "fools", "lang": "en", "Note": "a", "note_input": "b", "source": "c"}])
    assert (
        predictions.row(0, named=True).items()
        >= {"lang_input": "en", "Note_input_input": "a", "note_input": "b", "source": "c"}.items()
    )
    assert "'lang_input'" in caplog.text


def test_pandas_in_gives_pandas_out_with_its_index_and_types(model):
    given = pd.DataFrame(
        {"text": ["fools", None], "kind": pd.Categorical(["a", "b"]), 3: [pd.Timestamp(0), pd.NaT]}, index=["x", "x"]
    )
    predictions = model.predict(given, lang="en")
    pd.testing.assert_frame_equal(predictions.iloc[:, :3], given, check_column_type=False)
    assert predictions["pred_hostile"].tolist() == [1, pd.NA]
    assert model.predict(given["text"]).index.tolist() == ["x", "x"]


def test_a_string_given_to_a_model_is_a_text_even_if_it_names_a_file(model, tmp_path):
    path = tmp_path / "posts.csv"
    path.write_text("text\nfrom the file\n")
    assert model.predict([str(path)])["text"].to_list() == [str(path)]
    assert model.predict(path)["text"].to_list() == ["from the file"]
    with pytest.raises(HustingsError, match="a text or a file"):
        model.predict(str(path))


@pytest.mark.parametrize(
    "stdin", ["fools\nthe plan, again\n", 'text\nfools\n"the plan, again"\n', '["fools", "the plan, again"]']
)
def test_standard_input_is_lines_a_table_or_json(cli, folder, stdin):
    assert cli("predict", folder, stdin=stdin).rows.select("text", "pred_hostile").rows() == [
        ("fools", "1"),
        ("the plan, again", "0"),
    ]


def test_a_run_record_says_what_made_the_output(cli, folder, tmp_path):
    (tmp_path / "en.csv").write_bytes(b"text\nfools\n")
    result = cli("predict", folder, tmp_path / "en.csv", "-o", tmp_path / "out.csv")
    assert (result.out, result.err) == ("", "Rows: 1.\n")
    record = json.loads((tmp_path / "out.csv.run.json").read_text())
    assert record["inputs"] == [{"name": "en.csv", "digest": hashlib.sha256(b"text\nfools\n").hexdigest()}]
    assert record["model"]["digest"] == hashlib.sha256((folder / "manifest.json").read_bytes()).hexdigest()
    assert (record["recipe"]["classifier"]["kind"], record["versions"]["polars"]) == ("lexical", pl.__version__)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            ["texts.csv"],
            "no column 'text'; it has 'texts'. Did you mean 'texts'? Name the right one with --column text=NAME",
        ),
        (["en.csv", "--column", "text=body"], "no column 'body'"),
        (["en.csv", "--column", "txt=text"], "the field 'txt'"),
        (["missing.csv"], "no file or folder"),
        (["en.csv", "-o", "en.csv"], "also an input"),
        (["en.csv", "-o", "out.doc"], "output format"),
        (["en.csv", "--lang", "elvish"], "language code"),
        (["--question", "Why?", "--answer", "No."], "--text"),
    ],
)
def test_a_mistake_exits_2_with_one_message(cli, folder, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "texts.csv").write_text("texts\na\n")
    (tmp_path / "en.csv").write_text("text\na\n")
    result = cli("predict", folder, *arguments)
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1)
    assert message in result.err


def test_a_run_that_fails_late_leaves_the_old_output(cli, folder, tmp_path):
    (tmp_path / "en.csv").write_text("text\n" + "the plan\n" * 10_000 + '"never shut\n')
    (tmp_path / "out.csv").write_text("old")
    assert cli("predict", folder, tmp_path / "en.csv", "-o", tmp_path / "out.csv").code == 2
    assert (tmp_path / "out.csv").read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["en.csv", "out.csv"]


def test_control_codes_and_markup_do_not_act_on_the_screen(cli, folder):
    shown = cli("predict", folder, "--text", "\x1b[2J[bold]x", "--format", "table").out
    assert "\x1b" not in shown and r"\x1b[2J[bold]x" in shown


def test_a_multilingual_submission_has_a_file_for_each_language(cli, folder, tmp_path):
    (tmp_path / "en.csv").write_text("id,text\n007,fools\n8,\n")
    (tmp_path / "de.csv").write_text("id,text\n9,beware\n")
    assert cli("predict", folder, tmp_path, "-o", tmp_path / "out.zip", "--subtask", 2).code == 0
    with zipfile.ZipFile(tmp_path / "out.zip") as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == {
            "subtask_2/pred_deu.csv": b"id,insult,threat\n9,0,1\n",
            "subtask_2/pred_eng.csv": b"id,insult,threat\n007,1,0\n8,0,0\n",
        }


@pytest.mark.parametrize(("subtask", "lines"), [(None, b"given\nwithheld\n"), (2, b"yes\ndodge\n")])
def test_any_other_submission_is_a_label_a_line(tmp_path, subtask, lines):
    model = hustings.fit("lexical", toy.reply_rows(), task=toy.REPLY | {"subtasks": {"1": ["reply"], "2": ["how"]}})
    model.predict(
        [("the tax", "we certainly"), ("the tax", "the weather")], output=tmp_path / "out.zip", subtask=subtask
    )
    with zipfile.ZipFile(tmp_path / "out.zip") as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == {"prediction": lines}


def loaded_by(*arguments):
    program = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from hustings.cli import main; main()"
    return set(subprocess.check_output([sys.executable, "-c", program, *arguments], text=True).split())


def test_help_loads_no_heavy_library_and_a_lexical_model_no_torch(folder):
    assert not loaded_by("--help") & {"numpy", "polars", "pydantic", "scipy", "torch", "transformers", "openai"}
    assert not loaded_by("predict", folder, "--text", "fools", "--lang", "en") & {"torch", "transformers", "openai"}
