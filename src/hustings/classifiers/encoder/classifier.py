"""The `encoder` kind. Torch is imported only when a network is needed."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from hustings.analysis.folds import hold_out
from hustings.classifiers.encoder import examples, running
from hustings.classifiers.encoder.backbone import Backbone
from hustings.classifiers.encoder.exits import Exits, columns
from hustings.classifiers.encoder.runtime import vocabulary
from hustings.classifiers.encoder.runtime.checkpoint import Checkpoint
from hustings.classifiers.encoder.runtime.graph import Graph
from hustings.classifiers.encoder.settings import EncoderSettings
from hustings.classifiers.encoder.tokens import Tokenizer, Tokens, spread
from hustings.classifiers.readout import Readout
from hustings.classifiers.weights import check_weights, load_weights, save_weights
from hustings.core import extras
from hustings.core.classifier import Classifier
from hustings.core.errors import HustingsError
from hustings.core.scores import Floats, Scores
from hustings.core.task import Task
from hustings.core.workspace import Workspace

if TYPE_CHECKING:
    from torch import Tensor

    from hustings.classifiers.encoder.device import Device
    from hustings.classifiers.encoder.network import Network
    from hustings.classifiers.encoder.torch_runner import TorchRunner

_USUAL_LENGTH = 256
_PROBES = [
    "Didn't the Café's 2 owners vote NO?",
    "Über 15% – привет, 你好, नमस्ते, مرحبا 🙂",
    "Well, look: I won't get ahead of the review, but they have always lied about it, and everybody knows that.",
]
_LEAST_WIDTH_FOR_INT8 = 256
_TOKENS_TO_CALIBRATE = 6000


class Encoder(Classifier[EncoderSettings]):
    settings_type = EncoderSettings
    _saved_graph: Graph | None = None

    def __init__(self, task: Task, settings: EncoderSettings) -> None:
        super().__init__(task, settings)
        examples.check_task(self.task, settings)

    @cached_property
    def backbone(self) -> Backbone:
        return Backbone.find(self.settings.backbone, self.settings.revision)

    @cached_property
    def max_length(self) -> int:
        limit = self._saved_graph.max_length if self._saved_graph else self.backbone.longest_input()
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
        if graph := self._saved_graph:
            backend, padding = vocabulary.restore(self.backbone, graph.tokenizer), graph.padding
        else:
            backend, padding = self.backbone.tokenizer.backend_tokenizer, self.backbone.tokenizer.pad_token_id or 0
        return Tokenizer(
            backend,
            padding=padding,
            sides=len(sides),
            max_length=self.max_length,
            tail=round(settings.tail * self.max_length) if settings.truncation == "head-tail" else 0,
            answer=sides.index(self.task.inputs[-1]),
            focus=[at for at, field in enumerate(sides) if on_question and field in self.task.inputs[:-1]],
            windows=settings.windows,
        )

    @cached_property
    def network(self) -> Network:
        """With the weights as they are saved, so that this process agrees with every later one."""
        import torch

        with torch.random.fork_rng():
            network = self.new_network()
        network.adopt(self.weights)
        return network

    @cached_property
    def runner(self) -> running.Runner:
        # Until a save, exporting pays only for int8. In fp32 the graph and torch agree.
        exported = "_graph" in vars(self) or self.gains_from_int8
        graph = self._graph if running.runtime_wanted() != "torch" and exported else None
        return running.start(self, graph, self._probes["logits"])

    @property
    def runtime(self) -> str | None:
        return self.runner.name if "runner" in vars(self) else None

    @property
    def gains_from_int8(self) -> bool:
        return self.settings.quantize and self.backbone.config().hidden_size >= _LEAST_WIDTH_FOR_INT8

    def check(self) -> None:
        extras.require("train", "Fitting an encoder")
        self.tokenizer(*[_PROBES] * self.tokenizer.sides)
        self.backbone.require_weights()

    def fit(self, train: pl.DataFrame, dev: pl.DataFrame | None, workspace: Workspace) -> None:
        import torch

        from hustings.classifiers.encoder import fitting

        task, settings = self.task, self.settings
        self._forget()
        if settings.patience and dev is None:
            train, dev = hold_out(task, train, settings.holdout, seed=settings.seed)
        self._readout = Readout.fit(task, train) if settings.loss == "cross-entropy" else Readout.even(task)
        with torch.random.fork_rng():
            self.weights, history = fitting.train(self, train, dev, workspace)
        self.history = {"losses": history.losses, "dev_scores": history.scores}
        self._sample = spread(self.tokens(train.sample(min(len(train), 400), seed=0)), _TOKENS_TO_CALIBRATE)

    def save(self, folder: Path) -> dict[str, Any]:
        save_weights(self.weights, folder)
        if self._graph:
            self._graph.save(folder)
        return {
            "backbone": self.backbone.name,
            "revision": self.backbone.revision,
            "readout": self._readout.state(),
            "history": self.history,
            "probes": self._probes,
            "graph": self._graph is not None,
        }

    def load(self, folder: Path, state: dict[str, Any]) -> None:
        self.release()
        self.weights, self._probes = load_weights(folder), state["probes"]
        self._graph = self._saved_graph = Graph.load(folder) if state.get("graph") else None
        if self._graph:
            check_weights(self.weights, {name: tuple(shape) for name, shape in self._graph.trained.items()})
        self.backbone = Backbone.find(state["backbone"], state["revision"])
        self._readout, self.history = Readout(self.task, **state["readout"]), state["history"]
        if [row.ids.tolist() for row in self.probe_tokens()] != self._probes["tokens"]:
            raise running.changed("tokens", f"the tokenizer of {self.backbone.name!r}")
        _ = self.runner

    def release(self) -> None:
        """Free the weights and the tokenizer, until the next `fit` or `load`."""
        self._forget()
        vars(self).pop("tokenizer", None)
        if "backbone" in vars(self):
            self.backbone = replace(self.backbone)

    def score_held_out(self, rows: pl.DataFrame, workspace: Workspace) -> Scores:
        """From the frozen layers' cache and at the training precision, as in early stopping."""
        from hustings.classifiers.encoder import fitting
        from hustings.classifiers.encoder.device import Device

        tokens, device = self.tokens(rows), Device.for_training(self.settings.precision)
        network = self.network.to(device.name)
        logits = fitting.forward(self, network, tokens, device, fitting.frozen_states(self, network, device, workspace))
        return self.scores_through(logits, device, tokens, rows)

    def _score(self, rows: pl.DataFrame) -> Scores:
        tokens = self.tokens(rows)
        logits = running.collect(self.runner, tokens, self._exits) if tokens else np.empty((0, self._outputs))
        scores = self._scores(logits, rows)
        scores = scores.noting(f"cut to fit {self.max_length} tokens" if row.cut else "" for row in tokens)
        if examples.reads_context(self.task, self.settings):
            blank = rows.select(self.task.text(str(self.task.context)) == "").to_series()
            scores = scores.noting(f"no {self.task.context}" if lacking else "" for lacking in blank)
        return scores

    def tokens(self, rows: pl.DataFrame) -> list[Tokens]:
        return self.tokenizer(*examples.texts(self.task, rows, self.settings))

    def probe_tokens(self) -> list[Tokens]:
        return self.tokenizer(*[self._probes["texts"] if "_probes" in vars(self) else _PROBES] * self.tokenizer.sides)

    def new_network(self) -> Network:
        from hustings.classifiers.encoder.network import Network

        return Network(self.backbone, self.settings, outputs=self._outputs)

    def torch_runner(self, device: Device) -> TorchRunner:
        from hustings.classifiers.encoder.torch_runner import TorchRunner

        return TorchRunner(self.network, device, padding=self.tokenizer.padding, max_length=self.max_length)

    def checkpoint(self, graph: Graph) -> Checkpoint:
        return Checkpoint(self.backbone, graph.sources, self.weights, self.settings.lora_scale)

    def scores_through(
        self, logits: Callable[..., Tensor], device: Device, tokens: Sequence[Tokens], rows: pl.DataFrame
    ) -> Scores:
        from hustings.classifiers.encoder.torch_runner import in_passes

        return self._scores(running.gathered(in_passes(logits, device, tokens, self._exits), tokens), rows)

    def _scores(self, logits: Floats, rows: pl.DataFrame) -> Scores:
        parts = {name: logits[:, own] for name, own in columns(self.task).items()}
        return self._readout.scores(parts, rows, self.settings)

    @property
    def _outputs(self) -> int:
        return sum(len(target.labels) for target in self.task.targets.values())

    @property
    def _exits(self) -> Exits:
        return Exits.of(self.task, self.settings.sure)

    @cached_property
    def _graph(self) -> Graph | None:
        from hustings.classifiers.encoder.runtime.export import export

        return export(self, self._sample)

    @cached_property
    def _probes(self) -> dict[str, Any]:
        import torch

        from hustings.classifiers.encoder.device import Device

        tokens = self.probe_tokens()
        logits = running.collect(self.torch_runner(Device("cpu", torch.float32)), tokens).round(4).tolist()
        return {"texts": _PROBES, "tokens": [row.ids.tolist() for row in tokens], "logits": logits}

    def _forget(self) -> None:
        for name in ("weights", "_sample", "_probes", "_graph", "_saved_graph", "network", "runner"):
            vars(self).pop(name, None)
