import json
from pathlib import Path

import polars as pl
import pytest

import hustings
from hustings.core.files import file_digest
from hustings.recipes.model import StoredModel, built_in_models

EXAMPLES = Path(__file__).parents[2] / "examples"
TRAINING = EXAMPLES.with_name("training")


@pytest.mark.parametrize("name", ["clarity", "polarization", "polarization-fast"])
def test_each_was_built_from_its_recipe_as_that_now_stands(name):
    def settings(stored):
        parts = (part.settings for part in stored.classifier.walk())
        return [own.model_dump(exclude={"members"}) for own in parts if own.kind != "model"]

    shipped, folder = StoredModel.open(name), built_in_models()[name]
    assert settings(shipped) == settings(StoredModel.from_recipe(name))
    assert shipped.recipe.task == StoredModel.from_recipe(name).recipe.task
    files = json.loads((folder / "manifest.json").read_bytes())["files"]
    assert files == {file: file_digest(folder / file) for file in files} != {}
    assert "non-commercial" in (folder / "README.md").read_text(encoding="utf-8")


def test_together_they_fit_in_25_megabytes():
    assert sum(path.stat().st_size for folder in built_in_models().values() for path in folder.rglob("*")) < 25e6


def test_the_fast_model_labels_the_example_posts_with_no_language_given():
    predictions = hustings.predict("polarization-fast", EXAMPLES / "posts.csv")
    assert predictions["lang"].to_list() == ["eng"] * 3 + ["spa"] * 2 + ["deu"] * 2 + [
        "hin",
        "arb",
        "zho",
        "rus",
        "swa",
    ]
    assert predictions["pred_polarization"].gather([0, 1, 3, 4]).to_list() == [0, 1, 1, 0]


def test_a_model_with_a_changed_setting_does_not_claim_its_measured_accuracy():
    assert StoredModel.open("polarization-fast").fitting.measured
    assert StoredModel.open("polarization-fast", overrides={"threshold": 0.1}).fitting.measured == []


@pytest.mark.parametrize("name", ["polarization-fast", pytest.param("polarization", id="real_encoders")])
def test_few_everyday_posts_are_flagged_in_any_language(name):
    rows = hustings.predict(name, TRAINING / "everyday/check")
    assert rows["pred_polarization"].mean() <= 0.03
    assert rows.group_by("lang").agg(pl.mean("pred_polarization"))["pred_polarization"].max() <= 0.1


def test_real_encoders_get_plain_answers_right_and_read_the_question():
    reply = "We will build forty new schools in the north, starting in March."
    cases = {
        ("Will you sign it?", "Yes, I will."): "Explicit",
        ("Did you meet the donor?", "No comment."): "Declining to answer",
        ("Who approved the payment?", "I don't know."): "Claims ignorance",
        ("How many schools will you build?", reply): "Explicit",
        ("Did you speak to the ambassador?", reply): "Dodging",
    }
    assert hustings.load("clarity").predict(list(cases))["pred_evasion"].to_list() == list(cases.values())
