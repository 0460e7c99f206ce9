"""The built-in searches, on tiny random backbones."""

import json
import shutil

import numpy as np
import polars as pl
import pytest
import toy

import hustings
from hustings import HustingsError
from hustings.classifiers.encoder.frozen import FrozenStates
from hustings.classifiers.encoder.training import Training
from hustings.classifiers.kinds import build
from hustings.core.files import cache_folder
from hustings.core.workspace import Workspace
from hustings.recipes.recipe import read_recipe
from hustings.search.settings import SearchSettings
from hustings.search.setups import candidates

QUICK = {"max_length": 32, "epochs": 4, "learning_rate": 1e-2, "precision": "fp32"}


@pytest.mark.parametrize(
    ("name", "count", "options"),
    [("search", 2, [3, 2]), ("clac-search", 8, [6, 6, 4, 4]), ("clac-longformer", 1, [12]), ("mkj-search", 29, [2])],
)
def test_every_option_of_every_built_in_candidate_is_valid(name, count, options):
    recipe = read_recipe(name)
    search = SearchSettings.parse(recipe.search, where="search")
    found = candidates(recipe.task, recipe.classifier, search, [])
    assert (len(found), [len(stage.changes) for stage in search.stages]) == (count, options)
    for change in (change for stage in search.stages for change in stage.changes):
        assert build(recipe.task, found[-1].changed(change).settings).settings.kind == "encoder"


def test_clacs_stages_run_on_a_task_with_no_context_and_no_paraphrases(backbone, tmp_path, caplog, cache):
    settings = QUICK | {"search.candidates": [{"backbone": str(backbone)}], "search.holdout": 0.3}
    found = hustings.search("clac-search", toy.stance_rows(), task=toy.STANCE, set=settings, output=tmp_path / "model")
    assert found.table["stage"].rle().struct.field("len").to_list() == [6, 6, 4, 1]
    assert "no held-out row has a context" in caplog.text
    # A stage's winner is an option of the next, and is not trained again.
    assert len((tmp_path / "model.search/ledger.jsonl").read_text().splitlines()) == 6 + 5 + 3
    best = found.table.filter("chosen")["macro_f1"]
    assert best.is_sorted() and best[-1] == found.table["macro_f1"].max() > 0.8
    assert not list(cache.glob("*/*"))


def test_trials_folds_and_seeds_share_the_frozen_layers(backbone, tmp_path, monkeypatch):
    computed, compute = [], FrozenStates._compute

    def counting(self, rows):
        computed.extend(row.key() for row in rows)
        return compute(self, rows)

    monkeypatch.setattr(FrozenStates, "_compute", counting)
    search = {"folds": 2, "seeds": [1, 2], "stages": [{"name": "rate", "grid": {"learning_rate": [1e-2, 1e30]}}]}
    classifier, rows = (
        toy.encoder(backbone, tuning="top", epochs=8),
        toy.stance_rows().unique("text", maintain_order=True),
    )
    found = hustings.search(
        {"task": toy.STANCE, "classifier": classifier, "search": search}, rows, output=tmp_path / "m"
    )
    assert len(computed) == len(set(computed)) == len(rows)
    lines = list(map(json.loads, (tmp_path / "m.search/ledger.jsonl").read_text().splitlines()))
    assert [line["seed"] for line in lines] == [1, 1, 2, 2, 1]
    assert found.table["note"][1].startswith("failed: Training diverged")
    assert found.table["sd"][0] is not None
    assert found.stored.classifier.settings.seed == 1


def test_held_out_rows_are_scored_from_the_cache_as_they_would_be_without_it(backbone):
    model = hustings.fit({"task": toy.STANCE, "classifier": toy.encoder(backbone, tuning="lora")}, toy.stance_rows())
    encoder, rows, workspace = model.stored.classifier, toy.stance_rows(30, 1), Workspace()
    cached = encoder.score_held_out(rows, workspace).probabilities["stance"]
    assert cached == pytest.approx(encoder.score(rows).probabilities["stance"], abs=0.01)
    assert list(cache_folder().glob("frozen/*/*.states.npy"))


def test_a_trial_that_was_killed_goes_on_from_its_last_epoch(backbone, tmp_path, monkeypatch):
    epochs, run_epoch = [], Training._run_epoch

    def killed_once(self, epoch):
        epochs.append(epoch)
        if epochs == [0, 1, 2]:
            raise KeyboardInterrupt
        run_epoch(self, epoch)

    monkeypatch.setattr(Training, "_run_epoch", killed_once)
    recipe = {"task": toy.STANCE, "classifier": toy.encoder(backbone, epochs=6), "search": {"held_out": "dev"}}
    with pytest.raises(KeyboardInterrupt):
        hustings.search(recipe, toy.stance_rows(), output=tmp_path / "model")
    hustings.search(recipe, toy.stance_rows(), output=tmp_path / "model")
    assert epochs == [0, 1, 2, 2, 3, 4, 5, *range(6)]


def test_every_unreachable_backbone_is_named_before_the_first_trial(backbone, tmp_path):
    (tmp_path / "first").mkdir()
    shutil.copytree(backbone, tmp_path / "second", ignore=shutil.ignore_patterns("*.safetensors"))
    broken = [{"backbone": str(path)} for path in (backbone, tmp_path / "first", tmp_path / "second")]
    with pytest.raises(HustingsError, match=r"(?s)first.*second.*no PyTorch weights.*No trial was run"):
        settings = QUICK | {"search.candidates": broken}
        hustings.search("mkj-search", toy.stance_rows(), task=toy.STANCE, set=settings, output=tmp_path / "model")
    assert not (tmp_path / "model.search").exists()


def test_mkjs_search_routes_encoders_by_language(backbone, tmp_path):
    own = [{"backbone": str(backbone)}, {"kind": "lexical", "languages": ["deu"]}]
    settings = QUICK | {"epochs": 10, "learning_rate": 4e-3, "search.candidates": own}
    hustings.search(
        "mkj-search", toy.heat_rows(160), toy.heat_rows(40, 1), task=toy.HEAT, set=settings, output=tmp_path / "m"
    )
    new = toy.heat_rows(40, 2)
    assert (hustings.load(tmp_path / "m").predict(new)["pred_hostile"] == new["hostile"]).mean() > 0.9


def test_the_longformer_search_gives_each_design_choice_a_mean_and_a_spread(tmp_path):
    longformer = toy.make_backbone(tmp_path / "longformer", "longformer", attention_window=8)
    settings = QUICK | {"backbone": str(longformer), "max_length": 48, "epochs": 3, "tuning": "full", "dropout": 0.0}
    found = hustings.search("clac-longformer", toy.reply_rows(64), toy.reply_rows(24, 1), task=toy.REPLY, set=settings)
    design = found.table.filter(stage="design")
    assert found.effects["options"].to_list() == [4, 4, 4, 6, 6, 6, 6]
    for choice, mean, sd in found.effects.select("choice", "mean", "sd").rows():
        scores = design.filter(pl.col("option").str.contains(choice, literal=True))["macro_f1"].to_numpy()
        assert (mean, sd) == pytest.approx((scores.mean(), np.std(scores, ddof=1)))
    assert found.table["note"][-1] == "chosen on dev"
