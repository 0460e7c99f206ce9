import json

import polars as pl
import pytest
import toy

import hustings
from hustings import HustingsError

RECIPE = """
[task]
inputs = ["text"]
targets.stance = ["favour", "against", "neutral"]

[classifier]
kind = "lexical"
"""


def test_fit_predict_and_evaluate_on_the_command_line(cli, tmp_path):
    (tmp_path / "stance.toml").write_text(RECIPE)
    rows = toy.stance_rows().rename({"text": "Body", "stance": " STANCE"})
    rows.head(45).write_csv(tmp_path / "a.csv")
    rows.tail(45).write_parquet(tmp_path / "b.parquet")
    files = [tmp_path / "a.csv", tmp_path / "b.parquet"]
    model, out, body = tmp_path / "model", tmp_path / "out.xlsx", ("--column", "text=body")
    assert cli("fit", tmp_path / "stance.toml", "--train", *files, "-o", model, *body).code == 0
    assert cli("predict", model, files[0], "-o", out, *body).code == 0
    assert json.loads(cli("evaluate", out, "--json").out)["targets"]["stance"]["accuracy"] == 1
    # The run record says where the text is.
    assert hustings.sample(out, 5)["text"].is_in(rows["Body"].implode()).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (pl.col("stance").replace("favour", "favor"), "'favor' in row 2.*Did you mean 'favour'"),
        (pl.lit("favour").alias("stance"), "two or more different labels"),
        (pl.lit("").alias("text"), "none of the 90 has both"),
    ],
)
def test_rows_that_cannot_be_learnt_from_get_a_message(change, message):
    with pytest.raises(HustingsError, match=message):
        hustings.fit("lexical", toy.stance_rows().with_columns(change), task=toy.STANCE)


def test_a_missing_label_column_gets_a_message():
    with pytest.raises(HustingsError, match="--column stance=NAME"):
        hustings.fit("lexical", toy.stance_rows().rename({"stance": "code"}), task=toy.STANCE)


def test_an_absent_label_is_unknown_and_not_0():
    rows = toy.heat_rows(400)
    mostly_absent = rows.with_columns(pl.when(pl.int_range(pl.len()) < 40).then("threat"))
    predictions = hustings.fit("lexical", mostly_absent, task=toy.HEAT).predict(rows)
    assert (predictions["pred_threat"] == rows["threat"]).mean() > 0.95


def test_a_target_with_no_labels_is_not_predicted(tmp_path):
    hustings.fit("lexical", toy.heat_rows().drop("threat"), task=toy.HEAT, output=tmp_path / "model")
    predicted = hustings.load(tmp_path / "model").predict(["fools"]).select("^pred_.*$").columns
    assert predicted == ["pred_hostile", "pred_insult"]


def test_a_rare_class_is_found_under_the_default_settings():
    rows = toy.stance_rows(900)
    rare = rows.filter((pl.col("stance") != "against") | (pl.int_range(pl.len()) < 30))
    predictions = hustings.fit("lexical", rare, task=toy.STANCE).predict(toy.stance_rows(60, seed=1))
    assert (predictions["pred_stance"] == predictions["stance"]).all()


def test_a_collapsed_model_is_named_when_fitted_in_its_card_and_when_loaded(tmp_path, caplog):
    hustings.fit("lexical", toy.stance_rows(91), task=toy.STANCE, set={"penalty": 1e9}, output=tmp_path / "m")
    assert "collapsed" in caplog.text
    assert "collapsed" in (tmp_path / "m" / "README.md").read_text()
    caplog.clear()
    hustings.load(tmp_path / "m")
    assert "collapsed" in caplog.text


def test_a_sub_label_of_only_ticks_is_refused_and_not_learnt_as_always_true():
    rows = toy.heat_rows().with_columns(pl.col("insult").replace(0, None))
    with pytest.raises(hustings.HustingsError, match="only 1s and blanks for 'insult'"):
        hustings.fit("lexical", rows, task=toy.HEAT)
