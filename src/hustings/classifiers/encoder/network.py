"""The torch model: a backbone's stages, what is trained in them, and a head."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hustings.classifiers.encoder.adapters import adapter_names, merged
from hustings.classifiers.encoder.backbone import Backbone
from hustings.classifiers.encoder.settings import EncoderSettings
from hustings.classifiers.encoder.stages import Batch, keep_first_token, layers_of, split
from hustings.classifiers.weights import check_weights
from hustings.core.errors import HustingsError

_QUERY_AND_VALUE = {
    "query",
    "value",
    "query_global",
    "value_global",
    "query_proj",
    "value_proj",
    "q_lin",
    "v_lin",
    "q",
    "v",
    "q_proj",
    "v_proj",
    "Wqkv",
}


class Head(nn.Module):
    def __init__(self, settings: EncoderSettings, *, width: int, outputs: int) -> None:
        super().__init__()
        self._mean = settings.head == "mean"
        layers: list[nn.Module] = [] if self._mean else [nn.Dropout(settings.dropout)]
        if settings.head == "mlp":
            layers += [nn.Linear(width, width), nn.GELU(), nn.Dropout(settings.dropout)]
        self.layers = nn.Sequential(*layers)
        self.output = nn.Linear(width, outputs)
        nn.init.normal_(self.output.weight, std=0.02)
        nn.init.zeros_(self.output.bias)

    def forward(self, hidden: Tensor, mask: Tensor, windows: Sequence[int] = ()) -> Tensor:
        pooled = (hidden * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True) if self._mean else hidden[:, 0]
        if windows:
            pooled = torch.stack([own.amax(dim=0) for own in pooled.split(list(windows))])
        return self.output(self.layers(pooled))


class Network(nn.Module):
    def __init__(self, backbone: Backbone, settings: EncoderSettings, *, outputs: int) -> None:
        super().__init__()
        config = backbone.config()
        for name, value in config.to_dict().items():
            if "dropout" in name and isinstance(value, float) and value > 0:
                setattr(config, name, settings.dropout)
        if (settings.layers or 0) > config.num_hidden_layers:
            raise HustingsError(
                f"`layers` is {settings.layers}, but {backbone.name!r} has {config.num_hidden_layers}. Lower it."
            )
        config.num_hidden_layers = settings.layers or config.num_hidden_layers
        self._settings = settings
        self.backbone: Any = backbone.model(config)
        self.head = Head(settings, width=config.hidden_size, outputs=outputs)
        self.exits = nn.ModuleList(Head(settings, width=config.hidden_size, outputs=outputs) for _ in settings.exits)

        found = layers_of(self.backbone)
        self.frozen_layers = settings.first_trained_layer(config.num_hidden_layers) if found else 0
        trained = range(self.frozen_layers, config.num_hidden_layers)
        self._trained_prefixes = tuple(f"{found[0]}.{index}." for index in trained) if found else ("",)
        # A plain list, so that the shared weights are not registered twice.
        self.stages = split(self.backbone, [at for at in (self.frozen_layers, *settings.exits) if at])
        if list(settings.exits) != sorted(set(settings.exits) & set(trained[1:])) or len(self.stages) <= len(
            self.exits
        ):
            raise HustingsError(
                f"Expected `exits` to rise between {self.frozen_layers + 1} and {config.num_hidden_layers - 1}, the "
                f"trained layers of a backbone that splits into stages, but found {list(settings.exits)}."
            )
        self.has_frozen_stage = len(self.stages) > len(self.exits) + 1
        if found and settings.head != "mean" and len(self.stages) > 1:
            keep_first_token(found[1][-1])
        for name, parameter in self.backbone.named_parameters():
            in_top = settings.tuning == "top" and name.startswith(self._trained_prefixes)
            parameter.requires_grad_(in_top or settings.tuning == "full")

    def forward(self, batch: Batch, frozen: Tensor | None = None, *, halved: bool = False) -> Tensor:
        """Each exit's logits, and then the last layer's. `frozen` is the frozen stage's output, if it is known."""
        hidden = self.stages[0](batch) if self.has_frozen_stage and frozen is None else frozen
        if halved and hidden is not None:
            batch, hidden = batch.halved(hidden)
        logits = []
        for leg in range(len(self.exits) + 1):
            hidden, own = self.leg(leg, batch, hidden)
            logits.append(own)
        return torch.stack(logits)

    def leg(self, index: int, batch: Batch, hidden: Tensor | None) -> tuple[Tensor, Tensor]:
        """From one exit to the next: the hidden states there, and the logits of all targets, side by side."""
        if hidden is None and self.has_frozen_stage:
            hidden = self.stages[0](batch)
        states = self.stages[index + self.has_frozen_stage](batch, hidden)
        return states, [*self.exits, self.head][index](states, batch.mask, batch.windows).float()

    def train(self, mode: bool = True) -> Network:
        super().train(mode)
        for stage in self.stages:
            stage.train(mode)
        if self.has_frozen_stage and self._settings.cache:
            self.stages[0].eval()
        return self

    def add_adapters(self) -> None:
        from peft import LoraConfig, inject_adapter_in_model

        settings = self._settings
        config = LoraConfig(
            r=settings.lora_rank,
            lora_alpha=settings.lora_alpha,
            lora_dropout=settings.lora_dropout,
            target_modules=list(self._adapted()),
        )
        inject_adapter_in_model(config, self.backbone)

    def trained(self) -> dict[str, nn.Parameter]:
        return {name.replace(".default.", "."): p for name, p in self.named_parameters() if p.requires_grad}

    @torch.no_grad()
    def adopt(self, weights: Mapping[str, np.ndarray]) -> None:
        """Take trained weights, with the adapters merged in."""
        rank = self._settings.lora_rank
        adapted = self._adapted() if self._settings.tuning == "lora" else {}
        expected: dict[str, tuple[int, ...]] = {name: tuple(p.shape) for name, p in self.trained().items()}
        for name, linear in adapted.items():
            down, up = adapter_names(f"backbone.{name}.weight")
            expected |= {down: (rank, linear.in_features), up: (linear.out_features, rank)}
        check_weights(weights, expected)
        for name, parameter in self.trained().items():
            parameter.data = torch.tensor(weights[name]).float()
        for name, linear in adapted.items():
            own = merged(f"backbone.{name}.weight", linear.weight.numpy(), weights, scale=self._settings.lora_scale)
            linear.weight.data = torch.from_numpy(own)
        self.eval()

    def _adapted(self) -> dict[str, nn.Linear]:
        every = self._settings.lora_modules == "all"
        adapted = {
            name: module
            for name, module in self.backbone.named_modules()
            if isinstance(module, nn.Linear)
            and name.startswith(self._trained_prefixes)
            and (every or name.rpartition(".")[2] in _QUERY_AND_VALUE)
        }
        if not adapted:
            raise HustingsError('This backbone has no layers of the kind that LoRA adapts. Set tuning = "top".')
        return adapted
