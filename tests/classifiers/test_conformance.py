"""What every kind of classifier must do."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import toy
from polars.testing import assert_frame_equal
from scripted import reading_cues, serving

import hustings
from hustings.api.judges import llm_names
from hustings.classifiers.kinds import KINDS

LEXICAL = {"kind": "lexical"}
JUDGE = {"kind": "judge", "reasoning": "written"}
# For each kind, its settings given pytest's `request`, from which it can take fixtures.
EXAMPLES = {
    "encoder": lambda request: toy.encoder(request.getfixturevalue("backbone")),
    "lexical": lambda request: LEXICAL,
    "stack": lambda request: {"kind": "stack", "members": [LEXICAL, EXAMPLES["encoder"](request)]},
    "judge": lambda request: JUDGE,
    "vote": lambda request: {"kind": "vote", "members": [LEXICAL, JUDGE]},
    # All rows are passed on, since which are the least certain does depend on the neighbours.
    "cascade": lambda request: {"kind": "cascade", "share": 1, "members": [LEXICAL, JUDGE]},
    "debate": lambda request: {"kind": "debate", "agents": 2, "members": [JUDGE]},
    "by_language": lambda request: {"kind": "by_language", "languages": [["en"], []], "members": [LEXICAL] * 2},
    "model": lambda request: {"kind": "model", "model": lexical_folder(request)},
}
WITH_A_JUDGE = ("judge", "vote", "cascade", "debate")
TASKS = {
    "one label": (toy.STANCE, toy.stance_rows),
    "a pair with fine labels": (toy.REPLY, toy.reply_rows),
    "several 0/1 targets": (toy.HEAT, toy.heat_rows),
}


def lexical_folder(request):
    task, rows = TASKS[request.param[1]]
    folder = request.getfixturevalue("tmp_path_factory").mktemp("model")
    hustings.fit({"task": task, "classifier": LEXICAL}, rows(), output=folder)
    return str(folder)


@pytest.fixture(scope="module")
def server():
    with serving(reading_cues) as server:
        yield server


@pytest.fixture(scope="module", params=[(kind, task) for kind in KINDS for task in TASKS], ids=" on ".join)
def fitted(request, server):
    kind, name = request.param
    task, rows = TASKS[name]
    llm = server.llm("small") if kind in WITH_A_JUDGE else ()
    model = hustings.fit({"task": task, "classifier": EXAMPLES[kind](request)}, rows(), llm=llm)
    return model, rows(8 if llm else 24, seed=1)


def ours(predictions):
    return predictions.select("^(pred|score)_.*$")


def test_it_learns_every_target_under_its_own_name(fitted):
    model, rows = fitted
    predictions = model.predict(rows)
    for name in model.task.targets:
        assert (predictions[f"pred_{name}"] == rows[name]).mean() >= 0.9


def test_scores_are_probabilities_and_a_fine_label_lies_within_its_coarse_one(fitted):
    model, rows = fitted
    predictions = model.predict(rows)
    for name, target in model.task.targets.items():
        scores = predictions.select(f"^score_{name}(_.*)?$").to_numpy()
        assert ((scores >= 0) & (scores <= 1)).all()
        if not target.binary:
            np.testing.assert_allclose(scores.sum(axis=1), 1, atol=1e-5)
        if target.parent:
            fine, coarse = predictions[f"pred_{name}"], predictions[f"pred_{target.parent}"]
            assert (fine <= coarse).all() if target.binary else (fine.replace(target.within) == coarse).all()


def test_a_row_scores_the_same_whatever_its_neighbours(fitted):
    model, rows = fitted
    longer = rows.with_columns(pl.col(model.task.inputs) + " the plan" * 12)
    together = ours(model.predict(pl.concat([longer, rows.head(4).reverse()]))).tail(4).reverse()
    alone = pl.concat(ours(model.predict(row)) for row in rows.head(4).iter_slices(1))
    assert_frame_equal(together, alone, abs_tol=1e-5)


def test_an_empty_text_gets_no_label_and_a_note(fitted):
    model, rows = fitted
    field = model.task.inputs[-1]
    predictions = model.predict(rows.head(4).with_columns(pl.Series(field, ["", None, " \u200b\n", rows[field][3]])))
    assert ours(predictions).head(3).null_count().row(0) == (3,) * ours(predictions).width
    assert predictions["note"].head(3).to_list() == [f"empty {field}"] * 3
    assert_frame_equal(ours(predictions).tail(1), ours(model.predict(rows[3])), abs_tol=1e-5)


def test_no_rows_give_no_rows_with_the_same_columns(fitted):
    model, rows = fitted
    assert model.predict(rows.clear()).schema == model.predict(rows).schema


def test_a_saved_model_gives_the_same_output_and_holds_no_pickle(fitted, tmp_path):
    model, rows = fitted
    model.save(tmp_path / "model")
    loaded = hustings.load(tmp_path / "model", llm=llm_names(model.stored))
    # Before a save torch runs an encoder, and afterwards its graph, which may round the last digit the other way.
    assert_frame_equal(loaded.predict(rows), model.predict(rows), abs_tol=2e-6)
    assert {path.suffix for path in (tmp_path / "model").rglob("*.*")} <= {".json", ".md", ".safetensors"}


def test_a_new_process_gives_the_same_scores(backbone, tmp_path):
    members = [LEXICAL, toy.encoder(backbone, tuning="lora", head="mlp", learning_rate=2e-2)]
    model = hustings.fit({"task": toy.REPLY, "classifier": {"kind": "stack", "members": members}}, toy.reply_rows())
    model.save(tmp_path / "model")
    assert all(json.loads((tmp_path / "model" / "manifest.json").read_bytes())["state"]["members"])
    rows = toy.reply_rows(12, seed=1)
    rows.write_csv(tmp_path / "rows.csv")
    command = ["predict", tmp_path / "model", tmp_path / "rows.csv", "-o", tmp_path / "out.parquet"]
    subprocess.run([sys.executable, "-m", "hustings", *command], check=True)
    assert_frame_equal(pl.read_parquet(tmp_path / "out.parquet"), model.predict(rows), abs_tol=2e-6)
