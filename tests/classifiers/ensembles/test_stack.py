import json

import numpy as np
import polars as pl
import pytest
import toy
from polars.testing import assert_frame_equal

import hustings
from hustings.classifiers.lexical.classifier import Lexical

LEXICAL = {"kind": "lexical"}


def stack(*members, task=toy.STANCE):
    return {"task": task, "classifier": {"kind": "stack", "members": list(members)}}


def state(model, folder):
    model.save(folder / "model")
    return json.loads((folder / "model" / "manifest.json").read_bytes())["state"]


def test_the_member_that_knows_more_gets_more_weight(tmp_path):
    # The two labels' cues are anagrams, so single letters cannot tell them apart.
    rows = toy.stance_rows(300).with_columns(pl.col("text").str.replace("awful", "grate"))
    weights = state(hustings.fit(stack(LEXICAL | {"longest": 1}, LEXICAL), rows), tmp_path)["weights"]["stance"]
    assert weights["members"][1] > weights["members"][0]


def test_members_are_weighed_on_whole_groups_that_they_were_not_fitted_on(monkeypatch):
    seen, fit = [], Lexical.fit
    monkeypatch.setattr(
        Lexical, "fit", lambda self, train, dev, work: seen.append((train, dev)) or fit(self, train, dev, work)
    )
    hustings.fit(stack(LEXICAL, task=toy.REPLY), toy.reply_rows())
    ((train, held),) = seen
    assert (len(train), len(held)) == (80, 16)
    assert not set(train["group"]) & set(held["group"])


def test_a_collapsed_member_is_named_and_left_out(tmp_path, caplog):
    rows = toy.stance_rows(91)
    model = hustings.fit(stack(LEXICAL | {"penalty": 1e9}, LEXICAL), rows, dev=rows)
    assert "Member 0 (lexical) collapsed" in caplog.text
    assert state(model, tmp_path)["members"][0] is None
    assert_frame_equal(
        hustings.load(tmp_path / "model").predict(rows), hustings.fit(stack(LEXICAL), rows, dev=rows).predict(rows)
    )


def test_it_predicts_the_targets_that_its_members_share():
    model = hustings.fit(stack(LEXICAL, LEXICAL | {"targets": ["insult"]}, task=toy.HEAT), toy.heat_rows())
    assert list(model.task.targets) == ["hostile", "insult"]


@pytest.mark.parametrize("recipe", [stack(LEXICAL), {"classifier": LEXICAL}], ids=["stack", "alone"])
def test_the_order_of_the_labels_changes_no_score(recipe):
    def scores(labels):
        model = hustings.fit(recipe | {"task": {"targets": {"stance": labels}}}, toy.stance_rows())
        return model.predict(toy.stance_rows(9, seed=1)).select(f"score_stance_{label}" for label in sorted(labels))

    np.testing.assert_allclose(
        scores(["neutral", "favour", "against"]), scores(["against", "neutral", "favour"]), atol=0.01
    )


def test_rows_that_the_first_member_is_sure_of_reach_no_other(monkeypatch, tmp_path):
    recipe = stack(LEXICAL, LEXICAL | {"longest": 3}, task=toy.HEAT)
    recipe["classifier"]["settles"] = {"0": 0.7}
    hustings.fit(recipe, toy.heat_rows(200), output=tmp_path / "model")
    model = hustings.load(tmp_path / "model")
    read, score = [], Lexical._score
    monkeypatch.setattr(Lexical, "_score", lambda self, rows: read.append(list(rows["text"])) or score(self, rows))
    rows = pl.DataFrame({"text": ["the new road", "we fools", "the new tax"], "lang": ["eng", "eng", "fra"]})
    found = model.predict(rows)
    assert read == [["the new road", "we fools", "the new tax"], ["we fools", "the new tax"]]
    assert list(found["labelled_by"]) == ["lexical", "lexical+lexical", "lexical+lexical"]
    assert list(found["pred_hostile"]) == [0, 1, 0]
    unsettled = hustings.load(tmp_path / "model", set={"settles": {}}).predict(rows)
    assert_frame_equal(found.drop("labelled_by").tail(2), unsettled.tail(2))


def test_settling_a_label_that_the_task_lacks_is_refused():
    with pytest.raises(hustings.HustingsError, match="`settles` names 'maybe'"):
        hustings.fit(stack(LEXICAL, LEXICAL), toy.stance_rows(), set={"settles.maybe": 0.9})
