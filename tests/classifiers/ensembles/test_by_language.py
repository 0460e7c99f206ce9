import gc
import json

import polars as pl
import pytest
import toy
from polars.testing import assert_frame_equal

import hustings
from hustings import HustingsError
from hustings.classifiers.encoder.classifier import Encoder
from hustings.classifiers.lexical.classifier import Lexical
from hustings.recipes.model import StoredModel

LEXICAL = {"kind": "lexical"}
COARSE = {"multilingual": True, "targets": {"hostile": [0, 1]}}


def recipe(languages, member=LEXICAL, task=COARSE, **settings):
    members = [member] * len(languages)
    return {"task": task, "classifier": {"kind": "by_language", "languages": languages, "members": members, **settings}}


def speaking(lang, rows):
    return rows.with_columns(lang=pl.lit(lang))


def scores(model, rows):
    return model.predict(rows).select("^(pred|score)_.*$")


def test_a_specialist_learns_from_its_languages_and_the_generalist_from_all():
    train, rows = toy.heat_rows(), toy.heat_rows(16, seed=1)
    model = hustings.fit(recipe([["de"], []]), train)
    for lang, own in (("deu", train.filter(lang="deu")), ("eng", train)):
        alone = hustings.fit({"task": COARSE, "classifier": LEXICAL}, own)
        mixed = model.predict(rows).filter(lang=lang)
        assert_frame_equal(mixed.select("^(pred|score)_.*$"), scores(alone, rows.filter(lang=lang)))
        assert mixed["note"].is_null().all()


@pytest.mark.parametrize("lang", ["fra", "ita"], ids=["unnamed", "named, with no training rows"])
def test_an_unknown_language_goes_to_the_generalist_with_a_note(lang, tmp_path):
    hustings.fit(recipe([["deu"], ["ita"], []]), toy.heat_rows(), output=tmp_path / "model")
    found = hustings.load(tmp_path / "model").predict(speaking(lang, toy.heat_rows(8, seed=1)))
    assert (found["pred_hostile"] == found["hostile"]).all()
    assert found["note"].str.contains(f"no specialist for language {lang}, so labelled by the generalist").all()
    assert "collapsed" not in (tmp_path / "model" / "README.md").read_text()


def test_with_no_generalist_an_unknown_language_gets_no_label():
    found = hustings.fit(recipe([["deu"], ["eng"]]), toy.heat_rows()).predict(speaking("fra", toy.heat_rows(2)))
    assert found["pred_hostile"].is_null().all() and found["note"].str.contains("no model for language fra").all()


def test_a_collapsed_specialist_s_rows_go_to_the_generalist(caplog):
    blank = speaking("ita", toy.heat_rows(16)).with_columns(text=pl.lit("the plan"))
    model = hustings.fit(recipe([["ita"], []]), pl.concat([toy.heat_rows(), blank]))
    found = model.predict(speaking("ita", toy.heat_rows(8, seed=1)))
    assert "Member 0 (ita) collapsed" in caplog.text and (found["pred_hostile"] == found["hostile"]).all()


def test_a_specialist_does_not_guess_a_target_that_its_language_lacks():
    train = toy.heat_rows().with_columns(threat=pl.when(lang="eng").then("threat"))
    found = hustings.fit(recipe([["deu"], ["eng"]], task=toy.HEAT), train).predict(toy.heat_rows(16, seed=1))
    assert (found["pred_threat"].is_null() == (found["lang"] == "deu")).all()
    assert found.filter(lang="deu")["note"].str.contains("not trained on threat").all()


@pytest.mark.parametrize(("languages", "fitted"), [([], "1"), (["en"], "0")])
def test_a_task_that_is_not_multilingual_fits_one_member(languages, fitted, tmp_path):
    task = toy.STANCE | {"languages": languages}
    found = hustings.fit(recipe([["eng"], []], task=task), toy.stance_rows(), output=tmp_path).predict(["great tax"])
    assert [path.name for path in tmp_path.iterdir() if path.is_dir()] == [fitted]
    assert found.select("pred_stance", "note").row(0) == ("favour", None)


def test_encoders_are_in_memory_only_while_they_are_needed(backbone, tmp_path, monkeypatch, cache):
    fitting, most = [], []

    def holding(encoders):
        return [bool(getattr(encoder, "weights", None)) for encoder in encoders]

    def fit(self, *arguments, real=Encoder.fit):
        real(self, *arguments)
        fitting.append(self)
        most.append(sum(holding(fitting)))

    monkeypatch.setattr(Encoder, "fit", fit)
    train, rows = pl.concat(speaking(lang, toy.heat_rows(48)) for lang in ("deu", "eng")), toy.heat_rows(8, seed=1)
    fitted = hustings.fit(recipe([["deu"], ["eng"]], toy.encoder(backbone), in_memory=1), train, output=tmp_path / "m")
    assert most == [1, 1]
    model = hustings.load(tmp_path / "m")
    members = model.stored.classifier.members
    assert holding(members) == [False, False]
    for lang, expected in (("eng", [False, True]), ("deu", [True, False])):
        model.predict(speaking(lang, rows))
        assert holding(members) == expected
    assert_frame_equal(scores(model, rows), scores(fitted, rows))
    del fitted
    gc.collect()
    assert not list(cache.glob("members-*"))


def test_a_model_is_saved_over_itself_but_never_reads_another_s_weights(tmp_path):
    hustings.fit(recipe([["deu"], []]), toy.heat_rows(), output=tmp_path / "model")
    before = json.loads((tmp_path / "model" / "manifest.json").read_bytes())
    model = hustings.load(tmp_path / "model")
    model.save(tmp_path / "model")
    assert json.loads((tmp_path / "model" / "manifest.json").read_bytes()) == before
    assert model.predict(["the fools"], lang="eng")["pred_hostile"][0] == 1
    hustings.fit(recipe([["deu"], []]), toy.heat_rows(seed=2), output=tmp_path / "model")
    with pytest.raises(HustingsError, match="changed while in use"):
        model.predict(["the fools"], lang="deu")


def test_only_the_needed_backbones_are_checked_and_before_any_fit(tmp_path, caplog):
    caplog.set_level("INFO", "hustings")
    broken = recipe([["deu"], ["eng"]], members=[LEXICAL, {"kind": "encoder", "backbone": str(tmp_path)}])
    with pytest.raises(HustingsError, match="read the backbone"):
        hustings.fit(broken, toy.heat_rows())
    assert "fitting on" not in caplog.text
    hustings.fit(broken, toy.heat_rows().filter(lang="deu"))
    assert "Member 0 (deu): fitting on" in caplog.text


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (recipe([["de"], ["deu"]]), "repeats 'deu'"),
        (recipe([[], []]), "one generalist"),
        (recipe([["Klingonese"]]), "language codes"),
        (recipe([["deu"]], members=[LEXICAL] * 2), "each of 2 members"),
        (recipe([["deu"]], task=toy.STANCE), "needs a generalist"),
    ],
)
def test_a_mistake_in_the_recipe_is_named(mistake, message):
    with pytest.raises(HustingsError, match=message):
        StoredModel.from_recipe(mistake)


def test_a_finished_member_keeps_only_its_weights_and_is_not_fitted_again_after_a_kill(monkeypatch, cache):
    fitted, left = [], []

    def fit(self, train, dev, workspace, real=Lexical.fit):
        left.append(sorted(path.read_text() for path in cache.rglob("checkpoint")))
        (workspace.folder("training", train["lang"][0]) / "checkpoint").write_text(train["lang"][0])
        fitted.append(train["lang"][0])
        if fitted == ["deu", "eng"]:
            raise KeyboardInterrupt
        real(self, train, dev, workspace)

    train, two = toy.heat_rows(), recipe([["deu"], ["eng"]])
    expected = scores(hustings.fit(two, train), train)
    monkeypatch.setattr(Lexical, "fit", fit)
    with pytest.raises(KeyboardInterrupt):
        hustings.fit(two, train)
    gc.collect()  # A killed process holds no lock.
    resumed = hustings.fit(two, train)
    assert (fitted, left) == (["deu", "eng", "eng"], [[], [], ["eng"]])
    assert_frame_equal(scores(resumed, train), expected)
    assert not list(cache.rglob("checkpoint")) and not list(cache.glob("members/*"))


def test_a_kept_member_is_not_taken_for_other_settings_or_rows(caplog):
    caplog.set_level("INFO", "hustings")
    for member, seed in ((LEXICAL, 0), (LEXICAL | {"longest": 3}, 0), (LEXICAL, 1), (LEXICAL, 0)):
        hustings.fit(recipe([[]], member), toy.heat_rows(seed=seed), keep_cache=True)
    assert (caplog.text.count("fitting on"), caplog.text.count("taken from an earlier fit")) == (3, 1)
