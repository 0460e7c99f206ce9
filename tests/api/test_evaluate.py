import json
import zipfile

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import f1_score

import hustings
from hustings import HustingsError
from hustings.recipes.recipe import read_task

REPLY, VAGUE = "Clear Reply", "Ambivalent"


def test_scores_worked_by_hand_with_an_abstention_counted_wrong():
    rows = pl.DataFrame(
        {
            "clarity_label": [REPLY, REPLY, REPLY, VAGUE, VAGUE, None],
            "pred_clarity": [REPLY, VAGUE, None, VAGUE, VAGUE, REPLY],
        }
    )
    found = hustings.evaluate(rows)["targets"]["clarity"]
    assert (found["rows"], found["abstentions"], found["accuracy"]) == (5, 1, 3 / 5)
    assert found["labels"][REPLY].items() >= {"precision": 1, "recall": 1 / 3, "f1": 1 / 2, "support": 3}.items()
    assert found["macro_f1"] == pytest.approx((1 / 2 + 4 / 5) / 2)
    assert (found["confusion"]["matrix"], found["confusion"]["abstained"]) == (
        [[2, 0, 0], [0, 0, 0], [1, 0, 1]],
        [0, 0, 1],
    )


def test_matching_any_annotator_is_a_hit_and_a_miss_counts_against_each_distinct_label(tmp_path):
    (tmp_path / "gold.txt").write_text("Dodging, General\nDodging, General\nExplicit, Explicit\n")
    (tmp_path / "prediction").write_text("General\nExplicit\nExplicit\n")
    found = hustings.evaluate(tmp_path / "prediction", tmp_path / "gold.txt")
    # General: 1 TP, 1 FN. Explicit: 1 TP, 1 FP. Dodging: 1 FN.
    assert found["subtasks"]["2"]["macro_f1"] == pytest.approx((2 / 3 + 2 / 3 + 0) / 3)
    assert found["targets"]["evasion"]["accuracy"] == 2 / 3


def test_the_polarization_subtasks_agree_with_scikit_learn():
    task, random = read_task("polarization"), np.random.default_rng(0)
    gold, predicted = ({name: random.integers(2, size=90) for name in task.targets} for _ in range(2))
    languages = np.repeat(["eng", "deu", "ita"], [50, 25, 15])
    rows = pl.DataFrame(gold | {f"pred_{name}": codes for name, codes in predicted.items()} | {"lang": languages})
    rows = rows.with_columns(pl.when(pl.col("lang") != "ita").then(pl.col(task.subtasks["3"])))
    found = hustings.evaluate(rows, by="lang")
    for subtask, names in task.subtasks.items():
        truth, guess = (np.column_stack([side[name] for name in names]) for side in (gold, predicted))
        scored = ["eng", "deu", "ita"][: 2 if subtask == "3" else 3]
        each = [f1_score(truth[languages == lang], guess[languages == lang], average="macro") for lang in scored]
        assert found["subtasks"][subtask]["macro_f1"] == pytest.approx(np.mean(each))
    assert found["by"]["lang"]["mean"]["polarization"]["macro_f1"] == pytest.approx(found["subtasks"]["1"]["macro_f1"])


def test_the_interval_of_an_accuracy_is_the_binomial_one():
    rows = pl.DataFrame({"toxic": [1, 0] * 200, "pred_toxic": [1, 0] * 160 + [0, 1] * 40})
    found = hustings.evaluate(rows)["targets"]["toxic"]
    half = 1.96 * (0.8 * 0.2 / 400) ** 0.5
    assert (found["accuracy_low"], found["accuracy_high"]) == pytest.approx((0.8 - half, 0.8 + half), abs=0.006)


def test_gold_is_joined_on_id_whatever_the_order_and_gives_groups():
    predictions = pl.DataFrame({"id": ["007", "7", "8"], "pred_stance": ["for", "against", "for"]})
    gold = pl.DataFrame(
        {
            "id": ["8", "7", "007"],
            "stance": ["Neutral", "against", "FOR"],
            "date": ["2024-02-01", "2024-01-09", "2024-01-31"],
        }
    )
    groups = hustings.evaluate(predictions, gold, by="date:month")["by"]["date:month"]["groups"]
    assert {month: scores["stance"]["accuracy"] for month, scores in groups.items()} == {"2024-01": 1, "2024-02": 0}


@pytest.mark.parametrize(
    ("ours", "theirs", "message"),
    [
        ({"id": [1, 1]}, {"id": [1, 2]}, "duplicate ids in the predictions: '1'"),
        ({"id": [1, 2]}, {"id": [2, 2]}, "duplicate ids in the gold: '2'"),
        ({"id": [1, 3]}, {"id": [1, 2]}, "missing from the gold: '3'"),
        ({"id": [1]}, {"id": [1, 2]}, "missing from the predictions: '2'"),
        ({"id": [1, None]}, {"id": [1, 2]}, "An id is missing"),
        ({"text": ["a"]}, {"text": ["a", "b"]}, "1 predictions and 2 gold rows"),
        ({"text": ["a", "b"]}, {"text": ["b", "a"]}, "Row 1 has different texts"),
    ],
)
def test_rows_that_cannot_be_matched_are_an_error(ours, theirs, message):
    with pytest.raises(HustingsError, match=message):
        hustings.evaluate(
            pl.DataFrame(ours).with_columns(pred_polarization=1), pl.DataFrame(theirs).with_columns(polarization=1)
        )


def test_gold_labels_are_never_scored_against_themselves():
    with pytest.raises(HustingsError, match="lacks predictions"):
        hustings.evaluate(pl.DataFrame({"text": ["a"], "polarization": [1]}))
    with pytest.raises(HustingsError, match="--gold"):
        hustings.evaluate(pl.DataFrame({"text": ["a"], "pred_polarization": [1]}))


def test_a_submission_zip_is_read_with_its_subtasks_together(cli, tmp_path):
    types = "political,racial/ethnic,religious,gender/sexual,other"
    (tmp_path / "eng.csv").write_text(f"id,text,polarization,{types}\na,x,1,1,0,0,0,0\nb,y,0,0,0,0,0,0\n")
    with zipfile.ZipFile(tmp_path / "sent.zip", "w") as archive:
        archive.writestr("subtask_1/pred_eng.csv", "id,polarization\nb,0\na,1\n")
        archive.writestr("subtask_2/pred_eng.csv", f"id,{types}\na,1,0,0,0,0\nb,0,1,0,0,0\n")
    arguments = ("evaluate", tmp_path / "sent.zip", "--gold", tmp_path / "eng.csv")
    subtasks = json.loads(cli(*arguments, "--json").out)["subtasks"]
    assert {name: scores["macro_f1"] for name, scores in subtasks.items()} == {"1": 1, "2": 1 / 5}
    assert "0.2000" in cli(*arguments, "--by", "lang").out


def test_mkj_s_published_result(data):
    mean = hustings.evaluate(data / "published/mkj", data / "polar/test", by="lang")["by"]["lang"]["mean"][
        "polarization"
    ]
    assert (round(mean["macro_f1"], 4), round(mean["accuracy"], 4), mean["groups"]) == (0.7958, 0.8263, 22)


@pytest.mark.parametrize(("stage", "expected"), [(1, (0.7941, 0.8052)), (2, (0.8100, 0.8279))])
def test_cse_uoi_s_published_results(data, stage, expected):
    found = hustings.evaluate(data / f"published/cse-uoi-stage{stage}-dev.txt", data / "qevasion/dev.parquet")
    assert (round(found["subtasks"]["1"]["macro_f1"], 4), round(found["targets"]["clarity"]["accuracy"], 4)) == expected


def test_the_gold_of_other_rows_with_the_same_ids_is_refused_but_one_edited_text_is_not():
    rows = pl.DataFrame({"id": [1, 2, 3], "text": ["roads", "taxes", "schools"], "pred_polarization": [1, 0, 1]})
    gold = rows.rename({"pred_polarization": "polarization"})
    with pytest.raises(HustingsError, match="In 3 of 3 rows, one id has different texts"):
        hustings.evaluate(rows, gold.with_columns(text=pl.Series(["trams", "fares", "parks"])))
    edited = gold.with_columns(pl.col("text").replace("roads", "[removed]"))
    assert hustings.evaluate(rows, edited)["targets"]["polarization"]["accuracy"] == 1
