"""The training loop, which stops early and resumes after a kill."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hustings.classifiers.encoder.device import Device
from hustings.classifiers.encoder.network import Network
from hustings.classifiers.encoder.settings import EncoderSettings
from hustings.classifiers.encoder.tokens import Tokens
from hustings.core.errors import HustingsError
from hustings.core.files import atomic
from hustings.core.progress import log, progress

_BATCHES_SORTED_TOGETHER = 50
_SECONDS_BETWEEN_CHECKPOINTS = 30


def epoch_batches(lengths: Sequence[int], size: int, *, seed: Sequence[int]) -> list[list[int]]:
    """Random batches of rows that are alike in length."""
    random = np.random.default_rng(seed)
    order = random.permutation(len(lengths)).tolist()
    span = size * _BATCHES_SORTED_TOGETHER
    for start in range(0, len(order), span):
        order[start : start + span] = sorted(order[start : start + span], key=lengths.__getitem__)
    batches = [order[start : start + size] for start in range(0, len(order), size)]
    return [batches[index] for index in random.permutation(len(batches))]


@dataclass
class History:
    step: int = 0
    losses: list[float] = field(default_factory=list)
    """Each epoch's mean."""
    scores: list[float] = field(default_factory=list)
    """Each finished epoch's macro-F1 on the dev rows, if there are any."""

    @property
    def epochs_since_best(self) -> int:
        return len(self.scores) - 1 - int(np.argmax(self.scores)) if self.scores else 0


class Training:
    """`loss` gives the summed loss of some of `rows`, halved or not, and `evaluate` the score on the dev rows."""

    def __init__(
        self,
        network: Network,
        settings: EncoderSettings,
        *,
        rows: Sequence[Tokens],
        loss: Callable[[list[int], bool], Tensor],
        evaluate: Callable[[], float] | None,
        device: Device,
        checkpoint: Path,
    ) -> None:
        self._network, self._settings, self._device, self._checkpoint = network, settings, device, checkpoint
        self._rows, self._loss, self._evaluate = rows, loss, evaluate
        self._steps_an_epoch = math.ceil(len(rows) / settings.batch_size)
        self._epochs = settings.epochs_for(self._steps_an_epoch)
        self._trained = network.trained()
        groups = [
            {"params": [p for p in self._trained.values() if (p.ndim > 1) == matrices], "weight_decay": decay}
            for matrices, decay in ((True, settings.weight_decay), (False, 0.0))
        ]
        self._optimizer = torch.optim.AdamW(groups, fused=True)
        self._scaler = torch.amp.GradScaler(device.name, enabled=device.dtype == torch.float16)
        self._best: dict[str, Tensor] = {}
        self._save_after = time.monotonic() + _SECONDS_BETWEEN_CHECKPOINTS
        self.history = History()

    def run(self) -> dict[str, np.ndarray]:
        """The trained weights in half precision: the best epoch's with `patience`, else the last one's."""
        if self._checkpoint.exists():
            self._resume()
        patience = self._settings.patience or math.inf
        for epoch in range(self.history.step // self._steps_an_epoch, self._epochs):
            if self.history.epochs_since_best >= patience:
                log.info(f"Stopping early: no better dev score for {patience} epochs.")
                break
            self._run_epoch(epoch)
        weights = {name: p.detach().to("cpu", torch.float16) for name, p in (self._best or self._trained).items()}
        self._require_finite(all(tensor.isfinite().all() for tensor in weights.values()))
        return {name: tensor.numpy() for name, tensor in weights.items()}

    def _run_epoch(self, epoch: int) -> None:
        history, title = self.history, f"Epoch {epoch + 1} of {self._epochs}"
        batches = epoch_batches(
            list(map(len, self._rows)), self._settings.batch_size, seed=(self._settings.seed, epoch)
        )
        done = history.step % len(batches)
        history.losses += [] if done else [0.0]
        self._network.train()
        with progress(f"{title} (steps)", len(batches), done=done) as advance:
            for batch in batches[done:]:
                history.losses[-1] += self._step(batch) / len(self._rows)
                history.step += 1
                advance(1)
                if history.step % len(batches) and time.monotonic() > self._save_after:
                    self._save()
        self._network.eval()
        if self._evaluate:
            history.scores.append(self._evaluate())
            if self._settings.patience and history.epochs_since_best == 0:
                self._best = {name: p.detach().to("cpu", copy=True) for name, p in self._trained.items()}
        self._save()
        score = f", dev macro-F1 {history.scores[-1]:.4f}" if self._evaluate else ""
        log.info(f"{title}: loss {history.losses[-1]:.4f}{score}")

    def _step(self, batch: list[int]) -> float:
        total = self._device.backing_off(lambda: self._gradients(batch))
        self._require_finite(math.isfinite(total))
        for group in self._optimizer.param_groups:
            group["lr"] = self._learning_rate()
        self._scaler.unscale_(self._optimizer)
        torch.nn.utils.clip_grad_norm_(self._trained.values(), 1.0)
        self._scaler.step(self._optimizer)
        self._scaler.update()
        return total

    def _gradients(self, batch: list[int]) -> float:
        """Summed over as many passes as memory needs, so its size does not change what is learnt."""
        # Dropout depends on the step alone, so a resumed run is the same run.
        torch.manual_seed(self._settings.seed * 1_000_003 + self.history.step)
        self._optimizer.zero_grad()
        halved = self.history.step < self._settings.halved * self._epochs * self._steps_an_epoch
        total = 0.0
        for part in self._device.by_length(self._rows, batch):
            loss = self._loss(part, halved)
            self._scaler.scale(loss / min(self._settings.batch_size, len(self._rows))).backward()
            total += loss.item()
        return total

    def _learning_rate(self) -> float:
        steps = self._epochs * self._steps_an_epoch
        warmup = int(self._settings.warmup * steps)
        step = self.history.step
        return self._settings.peak_learning_rate * min((step + 1) / (warmup + 1), (steps - step) / (steps - warmup))

    def _require_finite(self, finite: bool) -> None:
        if not finite:
            raise HustingsError(
                f"Training diverged at step {self.history.step + 1}: the loss or a weight is no longer a finite number "
                '(NaN). No model was saved. Lower `learning_rate`, or set precision = "fp32".'
            )

    def _save(self) -> None:
        began = time.monotonic()
        state = {
            "weights": {name: p.detach() for name, p in self._trained.items()},
            "best": self._best,
            "optimizer": self._optimizer.state_dict(),
            "scaler": self._scaler.state_dict(),
            "history": vars(self.history),
        }
        with atomic(self._checkpoint) as partial, partial.open("wb") as file:
            torch.save(state, file)
        # A large checkpoint is saved less often, to keep saving under a twentieth of the time.
        self._save_after = time.monotonic() + max(_SECONDS_BETWEEN_CHECKPOINTS, 20 * (time.monotonic() - began))

    @torch.no_grad()
    def _resume(self) -> None:
        state: dict[str, Any] = torch.load(self._checkpoint, map_location="cpu", weights_only=True)
        for name, parameter in self._trained.items():
            parameter.copy_(state["weights"][name])
        self._optimizer.load_state_dict(state["optimizer"])
        self._scaler.load_state_dict(state["scaler"])
        self._best, self.history = state["best"], History(**state["history"])
        log.warning(f"Resuming an earlier fit from step {self.history.step:,}.")
