import math

import pytest
import torch
import toy
from torch.nn.functional import cross_entropy

from hustings.classifiers.encoder.losses import Loss
from hustings.classifiers.encoder.settings import EncoderSettings
from hustings.core.task import Task


def test_the_loss_is_each_target_s_cross_entropy_and_an_early_exit_counts_for_less():
    rows, part = toy.reply_rows(8), [5, 2, 3]
    loss = Loss(Task(name="reply", **toy.REPLY), rows, EncoderSettings(kind="encoder", loss="weighted"), device="cpu")
    logits = torch.randn(2, 3, 6, generator=torch.Generator().manual_seed(0)).requires_grad_()

    def by_hand(own):
        # The rows are "no", "refusal" and "dodge", and each fine label competes only within its coarse one.
        within = torch.stack([own[0, 2:4], own[1, 4:], own[2, 4:]])
        coarse = cross_entropy(own[:, :2], torch.tensor([0, 1, 1]), reduction="sum")
        return coarse + cross_entropy(within, torch.tensor([1, 0, 1]), reduction="sum")

    found, expected = loss(logits, part), 0.3 * by_hand(logits[0]) + by_hand(logits[1])
    assert math.isfinite(found.item()) and found.item() == pytest.approx(expected.item(), abs=1e-4)
    torch.testing.assert_close(*(torch.autograd.grad(total, logits)[0] for total in (found, expected)))
