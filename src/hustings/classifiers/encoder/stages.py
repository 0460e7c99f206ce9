"""Splitting a backbone into stages that are made of its own modules."""

import copy
import inspect
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from hustings.classifiers.encoder.tokens import Tokens


@dataclass(frozen=True)
class Batch:
    ids: Tensor
    types: Tensor
    mask: Tensor
    focus: Tensor | None = None
    windows: Sequence[int] = ()
    """The tensors have a line for each window. If any row has several, this is how many each has."""

    @classmethod
    def of(cls, rows: Sequence[Tokens], *, padding: int, device: str) -> Self:
        windows = [row.windows for row in rows]

        def padded(arrays: Iterable[Any], value: int = 0) -> Tensor:
            lines = [
                line for array, count in zip(arrays, windows, strict=True) for line in torch.tensor(array).chunk(count)
            ]
            return pad_sequence(lines, batch_first=True, padding_value=value).to(device, torch.long)

        return cls(
            padded((row.ids for row in rows), padding),
            padded(row.types for row in rows),
            padded(np.ones_like(row.types) for row in rows),
            None if rows[0].focus is None else padded(row.focus for row in rows),
            windows if max(windows) > 1 else (),
        )

    def global_attention(self) -> Tensor:
        """The first token always has it, or in a Longformer it would see only its neighbours."""
        marked = torch.zeros_like(self.mask) if self.focus is None else self.focus.clone()
        marked[:, 0] = 1
        return marked


class Stage(nn.Module):
    """A run of layers. The first stage reads token ids; a later one reads the hidden states of the one before."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        takes = inspect.signature(model.forward).parameters
        self._global = "global_attention_mask" in takes
        self._typed = "token_type_ids" in takes and getattr(model.config, "type_vocab_size", 0) > 1

    def forward(self, batch: Batch, hidden: Tensor | None = None) -> Tensor:
        inputs = {"input_ids": batch.ids} if hidden is None else {"inputs_embeds": hidden}
        if self._typed:
            inputs["token_type_ids"] = batch.types
        if self._global:
            inputs["global_attention_mask"] = batch.global_attention()
        return self.model(attention_mask=batch.mask, **inputs)[0]


def layers_of(model: Any) -> tuple[str, nn.ModuleList] | None:
    """The name and the list of the transformer layers, unless the architecture shares or hides them."""
    for name, module in model.named_modules():
        if isinstance(module, nn.ModuleList) and len(module) == model.config.num_hidden_layers:
            return name, module
    return None


def split(model: Any, at: int) -> list[Stage]:
    """The stages below and from layer `at`, sharing the model's weights; one stage if they would not equal it."""
    whole = Stage(model)
    found = layers_of(model)
    if found is None or not 0 < at < len(found[1]):
        return [whole]
    name, layers = found
    upper = _with(model, name, layers[at:])
    for entrance in ("embeddings", "embeddings_project"):
        if hasattr(upper, entrance):
            upper = _with(upper, entrance, _AlreadyEmbedded())
    stages = [Stage(_with(model, name, layers[:at])), Stage(upper)]
    return stages if _same_output(whole, *stages) else [whole]


class _AlreadyEmbedded(nn.Module):
    def forward(self, *args: Any, **kwargs: Any) -> Tensor:
        return next(value for value in (*args, *kwargs.values()) if isinstance(value, Tensor) and value.ndim == 3)


def _with(module: nn.Module, path: str, replacement: nn.Module) -> nn.Module:
    """A view of `module` in which one descendant is replaced."""
    name, _, rest = path.partition(".")
    view = copy.copy(module)
    view._modules = {**module._modules, name: _with(getattr(module, name), rest, replacement) if rest else replacement}
    return view


@torch.no_grad()
def _same_output(whole: Stage, lower: Stage, upper: Stage) -> bool:
    ids = torch.tensor([[5, 6, 7, 8, 9], [9, 7, 5, 0, 0]], device=whole.model.device)
    batch = Batch(ids, torch.zeros_like(ids), (ids > 0).long())
    expected = whole.eval()(batch)
    try:
        found = upper.eval()(batch, lower.eval()(batch))
    except Exception:  # Whatever an unknown architecture raises, it means that it does not split.
        return False
    return found.shape == expected.shape and torch.allclose(found[ids > 0], expected[ids > 0], atol=1e-4)
