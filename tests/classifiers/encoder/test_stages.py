import pytest
import toy
from polars.testing import assert_frame_equal

import hustings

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
    beside = hustings.load(tmp_path / "model").predict([long, short]).tail(1)
    assert_frame_equal(model.predict([short]), beside, abs_tol=2e-6)
