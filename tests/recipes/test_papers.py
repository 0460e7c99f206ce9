"""The papers' encoder recipes say what the papers say, and run with a tiny backbone in place of theirs."""

import csv

import polars as pl
import pytest
import toy

import hustings
from hustings.recipes.model import StoredModel
from hustings.recipes.recipe import read_recipe

EIGHT = ["deberta", "roberta", "bert", "roberta-large", "mbert", "xlm-roberta", "xlm-roberta-large", "mdeberta"]


def classifier(name):
    return StoredModel.from_recipe(name).classifier


def shrunk(name, backbone):
    recipe = read_recipe(name).model_dump()

    def shrink(settings):
        if "backbone" in settings:
            settings.update(backbone=str(backbone), max_length=32, epochs=1)
        for member in settings.get("members", ()):
            shrink(member)

    shrink(recipe["classifier"])
    return recipe


def test_clac_s_vote_has_the_eight_recipes_and_predicts_clarity_alone():
    vote = classifier("clac-encoders")
    for name, member in zip(EIGHT, vote.members, strict=True):
        alone = classifier(f"clac-{name}")
        assert alone.settings.model_dump(exclude={"targets"}) == member.settings.model_dump(exclude={"targets"})
        assert list(alone.task.targets) == list(member.task.targets) == ["clarity"]


def test_mkj_has_a_model_for_each_language_with_32_encoders_and_a_generalist():
    system = classifier("mkj")
    assert system.settings.languages == [*([code] for code in system.task.languages), []]
    assert sum(len(vote.members) for vote in system.members[:-1]) == 32
    assert list(system.task.targets) == ["polarization"]


def test_mkj_agrees_with_the_authors_settings(data):
    path = data.parent / "papers" / "mkj-settings.csv"
    if not path.exists():
        pytest.skip("the authors' settings are not beside the data sets")
    system = classifier("mkj")
    ours = [
        (code, vote.settings.threshold, weight / sum(vote.weights), member.settings)
        for (code,), vote in zip(system.settings.languages[:-1], system.members, strict=False)
        for weight, member in zip(vote.weights, vote.members, strict=True)
    ]
    for row, (code, threshold, weight, own) in zip(csv.DictReader(path.read_text().splitlines()), ours, strict=True):
        assert (code, own.backbone.removeprefix("FacebookAI/")) == (row["lang"], row["checkpoint"])
        theirs = [float(row[name]) for name in ("threshold", "weight", "learning_rate", "epochs")]
        assert [threshold, weight, own.learning_rate, own.epochs] == pytest.approx(theirs, rel=1e-5)
        assert own.batch_size == int(row["batch_size"]) * int(row["grad_accum"])


@pytest.mark.parametrize("name", ["clac-encoders", "mkj"])
def test_a_system_runs_on_another_task(name, backbone):
    model = hustings.fit(shrunk(name, backbone), toy.stance_rows(24), task=toy.STANCE)
    assert model.predict(["great tax"])["pred_stance"][0] in toy.STANCE["targets"]["stance"]


def test_mkj_decides_at_each_language_s_threshold():
    recipe = read_recipe("mkj").model_dump()
    recipe["classifier"]["each"]["each"] = {"kind": "lexical"}
    for vote in recipe["classifier"]["members"]:
        vote["members"] = [{}] * len(vote["members"])
    # Shuffled labels leave many scores near the middle.
    noise = pl.col("hostile").shuffle(seed=0)
    train = toy.heat_rows().select("text", polarization=noise, lang=pl.col("lang").replace("deu", "hau"))
    found = hustings.fit(recipe, train).predict(train)
    threshold = found["lang"].replace_strict({"hau": 0.35, "eng": 0.45})
    assert (found["pred_polarization"] == (found["score_polarization"] >= threshold)).all()
    assert found["score_polarization"].is_between(threshold, 0.5).any()


def test_clac_s_vote_takes_models_that_were_fitted_apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = hustings.fit("lexical", toy.stance_rows(), task=toy.STANCE)
    for name in EIGHT:
        model.save(f"models/clac-{name}")
    found = hustings.predict("clac-encoders-fitted", ["great tax"], task=toy.STANCE)
    assert found.select("pred_stance", "score_stance_favour").row(0) == ("favour", 1.0)
