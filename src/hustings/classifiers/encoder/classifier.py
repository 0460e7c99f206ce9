"""The `encoder` kind. Torch is imported only when a network is needed."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from hustings.analysis.folds import hold_out
from hustings.classifiers.encoder import examples
from hustings.classifiers.encoder.backbone import Backbone
from hustings.classifiers.encoder.settings import EncoderSettings
from hustings.classifiers.encoder.tokens import Tokenizer, Tokens, by_length
from hustings.classifiers.readout import Readout
from hustings.classifiers.weights import load_weights, save_weights
from hustings.core.classifier import Classifier
from hustings.core.errors import HustingsError
from hustings.core.progress import progress
from hustings.core.scores import Floats, Scores
from hustings.core.task import Task
from hustings.core.workspace import Workspace

if TYPE_CHECKING:
    from torch import Tensor

    from hustings.classifiers.encoder.device import Device
    from hustings.classifiers.encoder.network import Network

_USUAL_LENGTH = 256
_PROBES = ["Didn't the Café's 2 owners vote NO?", "Über 15% – привет, 你好, नमस्ते, مرحبا 🙂"]
_PROBE_TOLERANCE = 0.02


class Encoder(Classifier[EncoderSettings]):
    settings_type = EncoderSettings

    def __init__(self, task: Task, settings: EncoderSettings) -> None:
        super().__init__(task, settings)
        examples.check_task(self.task, settings)

    @cached_property
    def backbone(self) -> Backbone:
        return Backbone.find(self.settings.backbone, self.settings.revision)

    @cached_property
    def max_length(self) -> int:
        limit = self.backbone.longest_input()
        if (self.settings.max_length or 0) > limit:
            raise HustingsError(
                f"max_length is {self.settings.max_length}, but {self.backbone.name!r} reads {limit} tokens. Lower it."
            )
        return self.settings.max_length or min(_USUAL_LENGTH, limit)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        settings, sides = self.settings, examples.order(self.task, self.settings)
        on_question = settings.global_attention == "question"
        if on_question and not hasattr(self.backbone.config(), "attention_window"):
            raise HustingsError(
                f'global_attention = "question" needs a Longformer, and {self.backbone.name!r} is not one. Remove it.'
            )
        return Tokenizer(
            self.backbone.tokenizer,
            sides=len(sides),
            max_length=self.max_length,
            tail=round(settings.tail * self.max_length) if settings.truncation == "head-tail" else 0,
            answer=sides.index(self.task.inputs[-1]),
            focus=[at for at, field in enumerate(sides) if on_question and field in self.task.inputs[:-1]],
            windows=settings.windows,
        )

    def check(self) -> None:
        self.tokenizer(*[_PROBES] * self.tokenizer.sides)

    def fit(self, train: pl.DataFrame, dev: pl.DataFrame | None, workspace: Workspace) -> None:
        import torch

        from hustings.classifiers.encoder import fitting

        task, settings = self.task, self.settings
        if settings.patience and dev is None:
            train, dev = hold_out(task, train, settings.holdout, seed=settings.seed)
        self._readout = Readout.fit(task, train) if settings.loss == "cross-entropy" else Readout.even(task)
        with torch.random.fork_rng():
            weights, history = fitting.train(self, examples.training_rows(task, train, settings), dev, workspace)
        self.history = {"losses": history.losses, "dev_scores": history.scores}
        # Predicting from the weights as they are saved makes this process agree with every later one.
        self._adopt(weights)

    def save(self, folder: Path) -> dict[str, Any]:
        save_weights(self._weights, folder)
        return {
            "backbone": self.backbone.name,
            "revision": self.backbone.revision,
            "readout": self._readout.state(),
            "history": self.history,
            "probes": self._probe(_PROBES),
        }

    def load(self, folder: Path, state: dict[str, Any]) -> None:
        weights = load_weights(folder)
        self.backbone = Backbone.find(state["backbone"], state["revision"])
        self._readout, self.history = Readout(self.task, **state["readout"]), state["history"]
        self._adopt(weights)
        saved, found = state["probes"], self._probe(state["probes"]["texts"])
        same_tokens = found["tokens"] == saved["tokens"]
        if not (same_tokens and np.allclose(found["logits"], saved["logits"], rtol=0, atol=_PROBE_TOLERANCE)):
            raise HustingsError(
                f"The model's probe texts get other {'scores' if same_tokens else 'tokens'} here than when it was "
                f"fitted, so its weights, the {'backbone' if same_tokens else 'tokenizer'} {self.backbone.name!r} or "
                "a library has changed. Install the versions that its manifest lists, or fit it again."
            )

    def release(self) -> None:
        """Free the weights and the tokenizer, until the next `fit` or `load`."""
        for name in ("_weights", "_network", "tokenizer"):
            vars(self).pop(name, None)
        if "backbone" in vars(self):
            self.backbone = replace(self.backbone)

    def score_held_out(self, rows: pl.DataFrame, workspace: Workspace) -> Scores:
        """From the frozen layers' cache and at the training precision, as in early stopping. Rows must have text."""
        from hustings.classifiers.encoder import fitting
        from hustings.classifiers.encoder.device import Device

        tokens, device = self.tokens(rows), Device.for_training(self.settings.precision)
        logits = fitting.forward(self, self._network, tokens, device, workspace)
        return self.scores_from(self.run(logits, tokens, device), rows)

    def _score(self, rows: pl.DataFrame) -> Scores:
        tokens = self.tokens(rows)
        scores = self.scores_from(self._logits(tokens), rows)
        scores = scores.noting(f"cut to fit {self.max_length} tokens" if row.cut else "" for row in tokens)
        if examples.reads_context(self.task, self.settings):
            blank = rows.select(self.task.text(str(self.task.context)) == "").to_series()
            scores = scores.noting(f"no {self.task.context}" if lacking else "" for lacking in blank)
        return scores

    def tokens(self, rows: pl.DataFrame) -> list[Tokens]:
        return self.tokenizer(*examples.texts(self.task, rows, self.settings))

    def new_network(self) -> "Network":
        from hustings.classifiers.encoder.network import Network

        return Network(self.backbone, self.settings, outputs=sum(self._widths))

    def run(self, network: "Callable[[list[Tokens]], Tensor]", tokens: Sequence[Tokens], device: "Device") -> Floats:
        import torch

        logits = np.empty((len(tokens), sum(self._widths)))
        with torch.no_grad(), progress("Reading (tokens)", sum(map(len, tokens))) as advance:
            for group in by_length(tokens, range(len(tokens)), budget=device.tokens_a_pass):
                part = [tokens[index] for index in group]
                logits[group] = network(part).cpu().numpy()
                advance(sum(map(len, part)))
        return logits

    def scores_from(self, logits: Floats, rows: pl.DataFrame) -> Scores:
        parts = np.split(logits, np.cumsum(self._widths)[:-1], axis=1)
        return self._readout.scores(dict(zip(self.task.targets, parts, strict=True)), rows, self.settings)

    @property
    def _widths(self) -> list[int]:
        return [len(target.labels) for target in self.task.targets.values()]

    def _adopt(self, weights: dict[str, np.ndarray]) -> None:
        import torch

        from hustings.classifiers.encoder.device import Device

        self._weights, self._device = weights, Device.for_prediction()
        with torch.random.fork_rng():
            self._network = self.new_network()
        self._network.adopt(weights)
        self._network.to(self._device.name)

    def _logits(self, tokens: Sequence[Tokens]) -> Floats:
        from hustings.classifiers.encoder.stages import Batch

        padding, device = self.tokenizer.padding, self._device
        return self.run(lambda part: self._network(Batch.of(part, padding=padding, device=device.name)), tokens, device)

    def _probe(self, texts: list[str]) -> dict[str, Any]:
        tokens = self.tokenizer(*[texts] * self.tokenizer.sides)
        logits = self._logits(tokens).round(4).tolist()
        return {"texts": texts, "tokens": [row.ids.tolist() for row in tokens], "logits": logits}
