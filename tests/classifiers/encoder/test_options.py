"""Each option of the encoder, shown to do what it says on a tiny random model."""

import json
import math

import numpy as np
import polars as pl
import pytest
import torch
import toy
from safetensors.numpy import load_file

import hustings
from hustings import HustingsError
from hustings.classifiers.encoder import examples
from hustings.classifiers.encoder.device import Device
from hustings.classifiers.encoder.losses import class_weights, focal
from hustings.classifiers.encoder.network import Head
from hustings.classifiers.encoder.settings import EncoderSettings
from hustings.classifiers.kinds import build
from hustings.recipes.recipe import read_task
from hustings.tables.fields import labelled_rows
from hustings.tables.source import ReadOptions


@pytest.fixture(scope="module")
def deep(tmp_path_factory):
    return toy.make_backbone(tmp_path_factory.mktemp("deep"), layers=4)


def fit(backbone, rows=None, *, task=toy.STANCE, dev=None, **settings):
    recipe = {"task": task, "classifier": toy.encoder(backbone, **{"epochs": 1} | settings)}
    return hustings.fit(recipe, toy.stance_rows(48) if rows is None else rows, dev)


def scores(model):
    return model.predict(toy.stance_rows(12, seed=1)).select("^score_.*$").to_numpy()


def saved(model, folder):
    model.save(folder / "model")
    state = json.loads((folder / "model" / "manifest.json").read_bytes())["state"]
    return load_file(folder / "model" / "weights.safetensors"), state


def layers(weights):
    return {int(name.split(".")[3]) for name in weights if ".layer." in name}


@pytest.mark.parametrize(
    ("settings", "trained", "embeddings"),
    [
        ({"tuning": "full"}, {0, 1, 2, 3}, True),
        ({"tuning": "top", "top": 0.25}, {3}, False),
        ({"tuning": "top", "top": 0.75}, {1, 2, 3}, False),
        ({"tuning": "top", "top": 1.0}, {0, 1, 2, 3}, False),
    ],
)
def test_tuning_changes_and_saves_just_the_layers_that_it_names(deep, tmp_path, settings, trained, embeddings):
    weights, _ = saved(fit(deep, **settings), tmp_path)
    assert (layers(weights), any("embeddings" in name for name in weights)) == (trained, embeddings)
    before = load_file(deep / "model.safetensors")
    for layer in trained:
        name = f"encoder.layer.{layer}.output.dense.weight"
        assert np.abs(weights[f"backbone.{name}"] - before[name]).max() > 1e-3


@pytest.mark.parametrize(("modules", "count"), [("query-value", 2), ("all", 6)])
def test_lora_trains_adapters_of_its_rank_on_its_modules(deep, tmp_path, modules, count):
    weights, _ = saved(fit(deep, tuning="lora", top=0.5, lora_rank=3, lora_modules=modules), tmp_path)
    ups = [array for name, array in weights.items() if "lora_B" in name]
    assert (layers(weights), len(ups)) == ({2, 3}, 2 * count)
    assert all(up.shape[1] == 3 and up.any() for up in ups)
    assert all("lora_" in name or name.startswith("head.") for name in weights)


def test_merged_adapters_predict_what_they_did_in_training(backbone, tmp_path):
    dev = toy.stance_rows(60, seed=1)
    model = fit(backbone, dev=dev, tuning="lora", top=1.0, lora_rank=4, lora_alpha=12, learning_rate=2e-2, epochs=12)
    in_training = saved(model, tmp_path)[1]["history"]["dev_scores"][-1]
    assert hustings.evaluate(model.predict(dev))["targets"]["stance"]["macro_f1"] == pytest.approx(in_training)
    assert in_training > 0.6


@pytest.mark.parametrize(
    ("common", "change"),
    [
        ({}, {"seed": 1}),
        ({}, {"dropout": 0.3}),
        ({}, {"learning_rate": 1e-3}),
        ({}, {"warmup": 0.9}),
        ({}, {"weight_decay": 30.0}),
        ({}, {"batch_size": 4}),
        ({}, {"epochs": 2}),
        ({}, {"precision": "bf16"}),
        ({"tuning": "lora"}, {"precision": "int8"}),
        ({"tuning": "top"}, {"halved": 0.5}),
        ({}, {"layers": 1}),
        ({}, {"exits": [1]}),
        ({}, {"head": "cls"}),
        ({}, {"max_per_label": 5}),
        ({"head": "cls"}, {"head": "mlp"}),
        ({"loss": "weighted"}, {"loss": "focal"}),
        ({"loss": "focal"}, {"gamma": 5.0}),
        ({"tuning": "lora"}, {"lora_alpha": 200}),
        ({"tuning": "lora"}, {"lora_dropout": 0.5}),
        ({"tuning": "top", "dropout": 0.3}, {"cache": False}),
    ],
    ids=str,
)
def test_a_setting_changes_what_is_learnt(backbone, common, change):
    assert not np.array_equal(scores(fit(backbone, **common)), scores(fit(backbone, **common | change)))


def test_the_same_settings_learn_the_same_thing(backbone):
    np.testing.assert_array_equal(scores(fit(backbone, dropout=0.3)), scores(fit(backbone, dropout=0.3)))


@pytest.mark.parametrize(
    ("head", "reads", "linear"), [("cls", [0], True), ("mlp", [0], False), ("mean", [0, 1, 2], True)]
)
def test_a_head_reads_the_first_token_or_all_real_ones(head, reads, linear):
    made = Head(EncoderSettings(kind="encoder", head=head), width=4, outputs=2).eval()
    hidden, mask = torch.randn(1, 5, 4, requires_grad=True), torch.tensor([[1, 1, 1, 0, 0]])
    made(hidden, mask).sum().backward()
    assert hidden.grad[0].abs().sum(dim=1).nonzero()[:, 0].tolist() == reads
    assert torch.allclose(made(9 * hidden, mask), 9 * made(hidden, mask), atol=1e-5) == linear


def test_class_weights_and_focal_loss_worked_by_hand():
    assert class_weights(np.array([0, 0, 0, 1, -1]), 2).tolist() == [4 / 6, 2]
    assert focal(torch.tensor(0.75).log(), 2).item() == pytest.approx(-math.log(0.75) / 16)


@pytest.mark.parametrize(("loss", "share"), [("cross-entropy", 0.1), ("weighted", 0.5), ("focal", 0.5)])
def test_with_nothing_to_go_by_a_weighted_loss_learns_even_odds(backbone, loss, share):
    rows = pl.DataFrame({"text": "the plan", "rare": [1] * 4 + [0] * 36})
    model = fit(backbone, rows, task={"targets": {"rare": [0, 1]}}, loss=loss, epochs=30, batch_size=40)
    assert model.predict(["the plan"])["score_rare"].item() == pytest.approx(share, abs=0.03)


def test_fine_targets_teach_nothing_at_weight_0(backbone):
    def coarse(rows, weight):
        model = fit(backbone, rows, task=toy.HEAT, fine_weight=weight)
        return model.predict(toy.heat_rows(8))["score_hostile"].to_list()

    rows = toy.heat_rows(32)
    swapped = rows.with_columns(insult="threat", threat="insult")
    assert coarse(rows, 0) == coarse(swapped, 0)
    assert coarse(rows, 1) != coarse(swapped, 1)


@pytest.mark.parametrize(("truncation", "reads_the_end"), [("standard", False), ("head-tail", True)])
def test_only_head_tail_truncation_reads_the_end_and_both_note_the_cut(backbone, truncation, reads_the_end):
    model = fit(backbone, truncation=truncation, max_length=16)
    predictions = model.predict(["the plan " * 2500 + end for end in ("great", "awful")] + ["the plan"])
    assert (predictions["score_stance_favour"].head(2).n_unique() == 2) == reads_the_end
    assert predictions["note"].to_list() == ["cut to fit 16 tokens"] * 2 + [None]


def test_a_long_text_with_no_spaces_is_cut_and_not_lost_as_one_unknown_word(backbone):
    assert "cut to fit" in fit(backbone).predict(["ក" * 20_000])["note"].item()


@pytest.mark.parametrize(("form", "reads_context"), [("atomic", False), ("enriched", True)])
def test_only_enriched_input_reads_the_context(backbone, form, reads_context):
    model = fit(backbone, toy.reply_rows(32), task=toy.REPLY, input=form)
    rows = [{"question": "the tax", "answer": "never", "context": context} for context in ("the road", "we vote", "")]
    predictions = model.predict(rows)
    assert (predictions["score_reply_given"].n_unique() == 3) == reads_context
    assert predictions["note"][2] == ("no context" if reads_context else None)


def test_enriched_input_with_no_context_at_all_is_an_error(backbone):
    with pytest.raises(HustingsError, match="empty in every training row"):
        fit(backbone, toy.reply_rows(32).drop("context"), task=toy.REPLY, input="enriched")


def test_untidied_text_reaches_the_tokenizer_as_it_is():
    rows, task = pl.DataFrame({"text": [" a  b "]}), read_task(toy.STANCE)
    found = [examples.texts(task, rows, EncoderSettings(kind="encoder", tidy=tidy)) for tidy in (True, False)]
    assert found == [[["a b"]], [[" a  b "]]]


def test_unrelated_rows_pair_an_answer_with_another_interview_s_question():
    task = read_task(toy.REPLY)
    given = toy.reply_rows().with_columns(question="interview", answer=pl.col("answer") + " word" * 25)
    rows = labelled_rows(task, given, ReadOptions())
    made = examples.training_rows(task, rows, EncoderSettings(kind="encoder", unrelated={"given": 0.5}))[len(rows) :]
    assert 18 <= len(made) <= 24
    assert (made["question"] != made["group"]).all() and made["answer"].str.contains("certainly|never").all()
    assert task.gold(made)["reply"].tolist() == [1] * len(made) and set(made["how"]) == {"dodge"}


def test_early_stopping_ends_after_its_patience_and_keeps_the_best_epoch(backbone, tmp_path):
    # The better the model learns, the worse it scores on these rows.
    dev = toy.stance_rows(60, seed=1).with_columns(pl.col("stance").shift(1, fill_value="against"))
    model = fit(backbone, toy.stance_rows(), dev=dev, epochs=16, patience=4)
    history = saved(model, tmp_path)[1]["history"]["dev_scores"]
    assert len(history) == np.argmax(history) + 1 + 4 < 16
    assert history[-1] < max(history)
    assert hustings.evaluate(model.predict(dev))["targets"]["stance"]["macro_f1"] == pytest.approx(max(history))


def test_early_stopping_holds_out_rows_when_there_are_no_dev_rows(backbone, tmp_path):
    assert len(saved(fit(backbone, epochs=2, patience=1), tmp_path)[1]["history"]["dev_scores"]) == 2


def test_targets_narrows_what_is_predicted(backbone):
    model = fit(backbone, toy.heat_rows(32), task=toy.HEAT, targets=["threat"])
    assert model.predict(["fools"]).select("^pred_.*$").columns == ["pred_hostile", "pred_threat"]


def test_a_length_past_the_backbone_s_is_refused(backbone):
    with pytest.raises(HustingsError, match="reads 66 tokens"):
        build(read_task(toy.STANCE), toy.encoder(backbone, max_length=512)).check()


@pytest.mark.parametrize(
    ("cuda", "mps", "bf16", "precision", "expected"),
    [
        (True, False, True, "auto", ("cuda", torch.bfloat16)),
        (True, False, False, "auto", ("cuda", torch.float16)),
        (True, False, True, "fp16", ("cuda", torch.float16)),
        (False, True, True, "auto", ("mps", torch.bfloat16)),
        (False, False, True, "auto", ("cpu", torch.bfloat16)),
        (False, False, True, "fp32", ("cpu", torch.float32)),
        (False, False, False, "auto", ("cpu", torch.int8)),
        (True, False, True, "int8", ("cuda", torch.bfloat16)),
        (False, False, False, "fp16", ("cpu", torch.float32)),
    ],
)
def test_the_device_and_precision_follow_the_hardware(monkeypatch, cuda, mps, bf16, precision, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: bf16)
    monkeypatch.setattr(torch.backends.mps, "is_macos_or_newer", lambda major, minor: bf16)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: bf16)
    monkeypatch.setattr(torch.cpu, "_is_amx_tile_supported", lambda: False)
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX2")
    assert Device.for_training(precision) == Device(*expected)
