import json
from pathlib import Path

import pytest

import hustings
from hustings.core.files import file_digest
from hustings.recipes.model import StoredModel, built_in_models

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize("name", ["clarity", "polarization", "polarization-fast"])
def test_each_was_built_from_its_recipe_as_that_now_stands(name):
    def settings(stored):
        return [part.settings.model_dump(exclude={"members"}) for part in stored.classifier.walk()]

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
