import numpy as np
import pytest
import torch
import toy
from polars.testing import assert_frame_equal
from torch import nn

import hustings
from hustings.classifiers.encoder import running
from hustings.classifiers.encoder.device import Device
from hustings.classifiers.encoder.frozen_int8 import quantize_frozen
from hustings.classifiers.encoder.stages import Stage


def fit(backbone, **settings):
    recipe = {"task": toy.STANCE, "classifier": toy.encoder(backbone, tuning="top", epochs=2, **settings)}
    return hustings.fit(recipe, toy.stance_rows(48))


@pytest.fixture
def room_for(monkeypatch):
    """Let a pass of more tokens than this fail as it would on a full GPU."""
    forward = Stage.forward

    def limit(tokens):
        def limited(self, batch, hidden=None):
            if batch.ids.numel() > tokens:
                raise torch.OutOfMemoryError("CUDA out of memory.")
            return forward(self, batch, hidden)

        monkeypatch.setattr(Stage, "forward", limited)

    return limit


def test_when_memory_runs_out_the_passes_shrink_and_the_same_model_comes_out(backbone, room_for):
    rows = toy.stance_rows(40, seed=1)
    expected = fit(backbone).predict(rows)
    room_for(40)
    assert_frame_equal(fit(backbone).predict(rows), expected, abs_tol=2e-3)


def test_a_device_with_no_room_for_one_row_says_what_to_do(backbone, room_for):
    model = fit(backbone)
    room_for(4)
    with pytest.raises(hustings.HustingsError, match="too little free memory"):
        model.predict(["we vote about the plan"])


def test_in_mixed_precision_a_row_s_own_length_decides_the_shape_of_its_pass(backbone):
    encoder = fit(backbone).stored.classifier
    tokens = encoder.tokenizer([" ".join(toy.FILLER[:words] * 2) for words in range(1, 13)])
    exact = running.collect(encoder.runner, tokens)
    shapes, runner = [], encoder.torch_runner(Device("cpu", torch.bfloat16))
    encoder.network.register_forward_pre_hook(lambda _, given: shapes.append(tuple(given[0].ids.shape)))
    together = running.collect(runner, tokens)
    assert np.array_equal(together[[0, -1]], [running.collect(runner, [row])[0] for row in (tokens[0], tokens[-1])])
    assert set(shapes) == {(128, 16), (64, 32)}
    np.testing.assert_allclose(together, exact, atol=0.05)


@pytest.mark.skipif(Device.for_training("int8").dtype != torch.int8, reason="int8 is for x86 processors")
def test_frozen_layers_in_int8_pass_on_nearly_the_same_values_and_gradients():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(64, 96), nn.GELU(), nn.Linear(96, 64)).requires_grad_(False)
    inputs = torch.randn(2, 50, 64)
    inputs[..., 5] += 20

    def run():
        given = inputs.clone().requires_grad_()
        output = model(given)
        return output.detach(), torch.autograd.grad(output.square().sum(), given)[0]

    exact = run()
    quantize_frozen(model, lambda: model(inputs))
    for expected, found in zip(exact, run(), strict=True):
        assert 0 < (found - expected).norm() / expected.norm() < 0.04
