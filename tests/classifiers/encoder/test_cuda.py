"""On a real GPU: `make test-gpu`."""

import logging

import numpy as np
import pytest
import torch
import toy
from polars.testing import assert_frame_equal

import hustings
from hustings.classifiers.encoder import running
from hustings.classifiers.encoder.device import Device

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device in sight")


def fit(backbone, rows=None, **settings):
    recipe = {"task": toy.STANCE, "classifier": toy.encoder(backbone, **settings)}
    return hustings.fit(recipe, toy.stance_rows() if rows is None else rows)


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    sizes = {"hidden_size": 768, "num_attention_heads": 12, "intermediate_size": 3072}
    return toy.make_backbone(tmp_path_factory.mktemp("wide"), layers=4, **sizes)


def long_rows(count):
    rows = toy.stance_rows(count)
    return rows.with_columns(text=rows["text"] + " " + rows["text"].shuffle(0) + " the plan" * 24)


@pytest.mark.parametrize("precision", ["auto", "fp16", "fp32"])
@pytest.mark.parametrize("tuning", ["full", "top", "lora"])
def test_it_learns_on_the_gpu_and_the_saved_model_agrees_on_the_processor(
    backbone, tmp_path, monkeypatch, precision, tuning
):
    model, rows = fit(backbone, precision=precision, tuning=tuning, epochs=30), toy.stance_rows(60, seed=1)
    on_gpu = model.predict(rows)
    assert model.stored.classifier.runtime == "torch cuda mixed"
    assert (on_gpu["pred_stance"] == rows["stance"]).mean() > 0.85
    model.save(tmp_path / "model")
    assert_frame_equal(model.predict(rows), on_gpu)
    assert_frame_equal(hustings.load(tmp_path / "model").predict(rows), on_gpu)
    monkeypatch.setenv("HUSTINGS_RUNTIME", "fp32")
    assert_frame_equal(hustings.load(tmp_path / "model").predict(rows), on_gpu, abs_tol=0.01)


def test_a_row_s_scores_do_not_depend_on_the_other_rows(wide):
    encoder = fit(wide, epochs=1, learning_rate=1e-5).stored.classifier
    tokens = encoder.tokens(toy.stance_rows(3000, seed=1).vstack(long_rows(700)))
    together = running.collect(encoder.runner, tokens)
    for index in range(0, len(tokens), 150):
        assert np.array_equal(together[index], running.collect(encoder.runner, [tokens[index]])[0])


def test_when_its_memory_really_runs_out_the_passes_shrink(wide, caplog, request):
    request.addfinalizer(lambda: torch.cuda.set_per_process_memory_fraction(1.0))
    rows, settings = long_rows(512), {"tuning": "lora", "top": 1.0, "epochs": 1, "batch_size": 256}
    expected = fit(wide, rows, learning_rate=1e-4, **settings).stored.classifier
    logits = running.collect(expected.torch_runner(Device("cpu", torch.float32)), expected.tokens(rows[:8]))
    torch.cuda.empty_cache()
    room = torch.cuda.memory_reserved() + 400 * 2**20
    torch.cuda.set_per_process_memory_fraction(room / torch.cuda.mem_get_info()[1])
    with caplog.at_level(logging.INFO, "hustings"):
        found = fit(wide, rows, learning_rate=1e-4, **settings).stored.classifier
        assert "ran out of memory" in caplog.text
        np.testing.assert_allclose(running.collect(found.runner, found.tokens(rows))[:8], logits, atol=0.02)
