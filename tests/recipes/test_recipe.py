import pytest
import toy

import hustings
from hustings import HustingsError
from hustings.recipes.model import StoredModel
from hustings.recipes.recipe import built_in_recipes, read_recipe


@pytest.mark.parametrize("name", built_in_recipes())
def test_each_built_in_recipe_is_described_and_can_be_copied(name, tmp_path, cli):
    (tmp_path / "copy.toml").write_text(cli("recipes", name).out, encoding="utf-8")
    assert read_recipe(tmp_path / "copy.toml") == read_recipe(name)
    assert len(hustings.recipes()[name]) > 20


@pytest.mark.parametrize(
    ("classifier", "message"),
    [
        (
            {"kind": "encoder", "learning_rat": 1},
            "at classifier: unknown key 'learning_rat'. Did you mean 'learning_rate'",
        ),
        ({"kind": "encodr"}, "Did you mean 'encoder'"),
        ({"kind": "encoder", "epochs": 0}, "at classifier.epochs: .*found 0"),
        ({"kind": "stack", "members": [{"kind": "lexical", "penalti": 1}]}, "at classifier.members.0: .*'penalty'"),
        ({"kind": "lexical", "targets": ["stanse"]}, "no target 'stanse'"),
        ({"kind": "encoder", "input": "enriched"}, "needs a task with a `context`"),
    ],
)
def test_a_mistake_in_a_recipe_says_where_it_is(classifier, message):
    with pytest.raises(HustingsError, match=message):
        StoredModel.from_recipe({"task": toy.STANCE, "classifier": classifier})


def test_settings_are_overridden_by_path_and_read_as_toml():
    overrides = ["classifier.members.0.epochs=7", "members.0.backbone=org/name", "task.speech=false"]
    recipe = read_recipe("clarity", overrides=overrides)
    assert recipe.classifier["members"][0] | {"epochs": 7, "backbone": "org/name"} == recipe.classifier["members"][0]
    assert not recipe.task.speech
    with pytest.raises(HustingsError, match="a position from 0 to 1"):
        read_recipe("clarity", overrides=["classifier.members.2.epochs=7"])


def test_a_recipe_runs_on_the_task_of_another_file(tmp_path):
    (tmp_path / "own.toml").write_text('\ufeff[task]\ntargets.stance = ["for", "against"]\n', encoding="utf-8")
    assert list(read_recipe("lexical", task=tmp_path / "own.toml").task.targets) == ["stance"]


@pytest.mark.parametrize(("text", "message"), [("task = ", "not TOML"), ("a = " + "[" * 5000, "nested")], ids=[0, 1])
def test_a_file_that_is_no_recipe_is_refused(tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(HustingsError, match=message):
        read_recipe(tmp_path / "bad.toml")


def test_a_recipe_as_windows_saves_it_is_read_or_told_how(tmp_path):
    text = hustings.recipes("cse-uoi").replace("\n", "\r\n")
    (tmp_path / "own.toml").write_bytes(text.encode("utf-8-sig"))
    assert read_recipe(tmp_path / "own.toml") == read_recipe("cse-uoi")
    (tmp_path / "own.toml").write_bytes(text.encode("utf-16"))
    with pytest.raises(HustingsError, match="Save it as UTF-8"):
        read_recipe(tmp_path / "own.toml")
