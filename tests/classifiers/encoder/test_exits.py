import numpy as np
import pytest
import torch
import toy

import hustings
from hustings.classifiers.encoder.exits import Exits
from hustings.classifiers.encoder.stages import Batch


def fit(backbone, **settings):
    return hustings.fit({"task": toy.STANCE, "classifier": toy.encoder(backbone, **settings)}, toy.stance_rows())


def test_a_row_takes_the_first_exit_that_is_sure_of_every_coarse_target():
    sure, unsure = [0, 3], [0, 1]
    logits = np.array([[sure + sure, sure + unsure, unsure + sure], [[5, 0, 5, 0]] * 2 + [unsure * 2], [[7] * 4] * 3])
    assert Exits([slice(0, 2), slice(2, 4)], 0.9).taken(logits).tolist() == [sure + sure, [5, 0, 5, 0], [7] * 4]
    assert Exits([slice(0, 2)], 1.0).taken(logits * 1000).tolist() == [[7000] * 4] * 3


def test_an_exit_learns_the_task_and_spares_the_layers_above_it(backbone, tmp_path):
    fit(backbone, exits=[1]).save(tmp_path / "model")
    rows = toy.stance_rows(30, seed=1)
    model = hustings.load(tmp_path / "model", set={"sure": 0})
    legs = model.stored.classifier.runner.legs
    legs[1] = type("Unused", (), {"create_infer_request": lambda: None})
    early = model.predict(rows)
    assert (early["pred_stance"] == rows["stance"]).mean() > 0.9
    assert not early.equals(hustings.load(tmp_path / "model", set={"sure": 1}).predict(rows))


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"exits": [2]}, "between 1 and 1"), ({"exits": [1], "tuning": "top"}, "exits"), ({"layers": 3}, "has 2")],
)
def test_an_exit_or_a_depth_that_the_backbone_lacks_is_refused(backbone, settings, message):
    with pytest.raises(hustings.HustingsError, match=message):
        fit(backbone, **settings)


def test_halving_keeps_the_first_token_and_averages_real_neighbours():
    mask = torch.tensor([[1, 1, 1, 1, 1, 1], [1, 1, 1, 1, 0, 0], [1, 1, 1, 0, 0, 0]])
    shorter, hidden = Batch(mask, mask, mask).halved(torch.arange(1.0, 7).expand(3, 6)[..., None])
    assert shorter.mask.tolist() == [[1, 1, 1, 1], [1, 1, 1, 0], [1, 1, 0, 0]]
    assert hidden[..., 0].tolist() == [[1, 2.5, 4.5, 6], [1, 2.5, 4, 0], [1, 2.5, 0, 0]]
