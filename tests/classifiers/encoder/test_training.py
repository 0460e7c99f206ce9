"""The frozen layers' cache, resuming, and runs that go wrong."""

import shutil
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest
import toy
from polars.testing import assert_frame_equal
from transformers.models.bert.modeling_bert import BertEmbeddings

import hustings
from hustings import HustingsError

ROWS = toy.stance_rows(48).unique("text", maintain_order=True)


def recipe(backbone, **settings):
    return {
        "task": toy.STANCE,
        "classifier": toy.encoder(backbone, **{"tuning": "top", "epochs": 3, "dropout": 0.2} | settings),
    }


@pytest.fixture
def embedded(monkeypatch):
    """How many rows have gone through the bottom of the network, by whether dropout was on."""
    counts, forward = {True: 0, False: 0}, BertEmbeddings.forward

    def counting(self, input_ids, **others):
        counts[self.training] += len(input_ids)
        return forward(self, input_ids, **others)

    monkeypatch.setattr(BertEmbeddings, "forward", counting)
    return counts


def test_frozen_layers_run_once_without_dropout_and_leave_no_files(backbone, embedded, cache):
    hustings.fit(recipe(backbone, epochs=10), ROWS)
    # Besides training's one pass, the finished model reads some rows to see that it has not collapsed.
    assert embedded[True] == 0 and len(ROWS) <= embedded[False] < 3 * len(ROWS)
    assert not list(cache.glob("*/*"))


def test_without_the_cache_they_run_in_each_epoch_with_dropout(backbone, embedded):
    hustings.fit(recipe(backbone, cache=False), ROWS)
    assert embedded[True] == 3 * len(ROWS)


def test_a_kept_cache_serves_a_fit_with_other_settings(backbone, cache):
    hustings.fit(recipe(backbone), ROWS, keep_cache=True)
    shards = set(cache.rglob("*.npy"))
    hustings.fit(recipe(backbone, head="cls"), ROWS.reverse().head(30), keep_cache=True)
    assert set(cache.rglob("*.npy")) == shards != set()


def test_when_the_disk_is_short_they_are_recomputed_to_the_same_model(backbone, cache, monkeypatch, caplog):
    cached = hustings.fit(recipe(backbone), ROWS)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    recomputed = hustings.fit(recipe(backbone), ROWS, keep_cache=True)
    assert "disk is nearly full" in caplog.text and not list(cache.rglob("*.npy"))
    assert_frame_equal(recomputed.predict(ROWS), cached.predict(ROWS), abs_tol=1e-3)


KILLED_AT_STEP_5 = """
import os, signal, sys
import hustings
from hustings.classifiers.encoder import training

step = training.Training._step

def dying(self, batch):
    self._save_after = 0
    if self.history.step == 5:
        os.kill(os.getpid(), signal.SIGTERM)
    return step(self, batch)

training.Training._step = dying
hustings.fit({recipe}, sys.argv[1], output=sys.argv[2])
"""


def test_a_killed_fit_leaves_no_model_and_resumes_to_the_same_one(backbone, tmp_path, caplog):
    ROWS.write_csv(tmp_path / "rows.csv")
    whole = hustings.fit(recipe(backbone), ROWS)
    program = KILLED_AT_STEP_5.format(recipe=recipe(backbone))
    killed = subprocess.run([sys.executable, "-c", program, tmp_path / "rows.csv", tmp_path / "model"], check=False)
    assert abs(killed.returncode) == signal.SIGTERM and not (tmp_path / "model").exists()
    resumed = hustings.fit(recipe(backbone), ROWS)
    assert "Resuming an earlier fit from step 5" in caplog.text
    assert_frame_equal(resumed.predict(ROWS), whole.predict(ROWS))


def test_a_fit_on_other_labels_does_not_resume(backbone, caplog):
    hustings.fit(recipe(backbone), ROWS, keep_cache=True)
    hustings.fit(recipe(backbone), ROWS.with_columns(ROWS["stance"].reverse()))
    assert "Resuming" not in caplog.text


def test_training_shows_its_progress(backbone, cli, tmp_path):
    ROWS.write_csv(tmp_path / "rows.csv")
    (tmp_path / "task.toml").write_text('[task]\ntargets.stance = ["neutral", "favour", "against"]')
    rows, settings = tmp_path / "rows.csv", ("--set", f"backbone={backbone}", "--set", "classifier.epochs=2")
    result = cli(
        "fit",
        "encoder",
        "--task",
        tmp_path / "task.toml",
        "--train",
        rows,
        "--dev",
        rows,
        "-o",
        tmp_path / "m",
        *settings,
    )
    assert (result.code, result.out) == (0, "")
    assert "Epoch 2 of 2: loss" in result.err and "dev macro-F1" in result.err


def test_a_loss_that_turns_nan_stops_the_fit_and_saves_nothing(backbone, tmp_path):
    with pytest.raises(HustingsError, match="NaN"):
        hustings.fit(recipe(backbone, tuning="full", learning_rate=1e30, precision="bf16"), ROWS, output=tmp_path / "m")
    assert not list(tmp_path.iterdir())
