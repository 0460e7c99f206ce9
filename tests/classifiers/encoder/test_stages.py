import pytest
import torch
import toy
from polars.testing import assert_frame_equal

import hustings
from hustings.classifiers.encoder.stages import Batch
from hustings.classifiers.kinds import build
from hustings.recipes.recipe import read_task

# Each architecture's extra configuration, and whether it splits into stages.
ARCHITECTURES = {
    "bert": ({}, True),
    "roberta": ({}, True),
    "xlm-roberta": ({}, True),
    "camembert": ({}, True),
    "mpnet": ({}, True),
    "distilbert": ({"hidden_dim": 64}, True),
    "electra": ({"embedding_size": 16}, True),
    "deberta-v2": ({"relative_attention": True, "position_buckets": 8, "pos_att_type": ["p2c", "c2p"]}, True),
    "longformer": ({"attention_window": 8}, False),
    "albert": ({"embedding_size": 16}, False),
}


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_each_architecture_fits_saves_and_ignores_padding(architecture, tmp_path):
    config, splits = ARCHITECTURES[architecture]
    backbone = toy.make_backbone(tmp_path / "backbone", architecture, **config)
    recipe = {"task": toy.REPLY, "classifier": toy.encoder(backbone, tuning="lora", epochs=1)}
    model = hustings.fit(recipe, toy.reply_rows(32), output=tmp_path / "model")
    assert len(model.stored.classifier.new_network().stages) == 1 + splits
    short, long = ("the tax", "never"), ("the new road", "we vote about the plan " * 4)
    loaded = hustings.load(tmp_path / "model")
    assert loaded.stored.classifier.runtime == ("torch cpu fp32" if architecture == "longformer" else "OpenVINO fp32")
    beside = loaded.predict([long, short]).tail(1)
    assert_frame_equal(model.predict([short]), beside, abs_tol=2e-6)


@pytest.mark.parametrize("architecture", ["bert", "deberta-v2", "longformer"])
def test_int8_beside_bf16_has_nearly_the_loss_of_fp32(architecture, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    backbone = toy.make_backbone(tmp_path, architecture, **ARCHITECTURES[architecture][0])
    recipe = {"task": toy.REPLY, "classifier": toy.encoder(backbone, tuning="lora", epochs=1, dropout=0)}
    exact, rounded = (
        hustings.fit(recipe, toy.reply_rows(32), set={"precision": precision}).stored.classifier.history["losses"]
        for precision in ("fp32", "int8")
    )
    assert rounded != exact
    assert rounded == pytest.approx(exact, rel=0.02)


@pytest.mark.parametrize("architecture", ["bert", "xlm-roberta", "deberta-v2", "distilbert"])
def test_a_head_on_the_first_token_gets_the_backbone_s_own_state_for_less_work(architecture, tmp_path):
    backbone = toy.make_backbone(tmp_path, architecture, **ARCHITECTURES[architecture][0])
    encoder = build(read_task(toy.STANCE), toy.encoder(backbone, tuning="top", head="cls"))
    batch = Batch.of(encoder.tokenizer(["we vote about the plan"]), padding=0, device="cpu")
    states, _ = encoder.new_network().eval().leg(0, batch, None)
    assert states.shape[1] == (7 if architecture == "distilbert" else 1)
    whole = encoder.backbone.model(encoder.backbone.config())(batch.ids)[0]
    assert torch.allclose(states[:, 0], whole[:, 0], atol=1e-5)
