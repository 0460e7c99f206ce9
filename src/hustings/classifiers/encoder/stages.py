"""Splitting a backbone into stages that are made of its own modules."""

import copy
import inspect
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from hustings.classifiers.encoder.tokens import Tokens, padded


@dataclass(frozen=True)
class Batch:
    ids: Tensor
    types: Tensor
    mask: Tensor
    focus: Tensor | None = None
    windows: Sequence[int] = ()
    """The tensors have a line for each window. If any row has several, this is how many each has."""

    @classmethod
    def of(cls, rows: Sequence[Tokens], *, padding: int, device: str, length: int = 0) -> Self:
        """Padded to the longest row, or to `length` if that is more."""
        windows = [row.windows for row in rows]

        def block(arrays: Iterable[Any], value: int = 0) -> Tensor:
            return torch.from_numpy(padded(arrays, rows, value=value, length=length)).to(device, torch.long)

        return cls(
            block((row.ids for row in rows), padding),
            block(row.types for row in rows),
            block(np.ones(len(row), np.int8) for row in rows),
            None if rows[0].focus is None else block(row.focus for row in rows),
            windows if max(windows) > 1 else (),
        )

    def halved(self, hidden: Tensor) -> tuple[Batch, Tensor]:
        """Half as long: after the first token, each two neighbours become one, with the mean of their states."""
        ends = (1, (1 + self.mask.shape[1]) % 2)
        real = pad(self.mask, ends).unflatten(1, (-1, 2))[..., None]
        pairs = pad(hidden, (0, 0, *ends)).unflatten(1, (-1, 2))
        kept = [0, *range(1, self.mask.shape[1], 2)]
        shorter = Batch(self.ids[:, kept], self.types[:, kept], self.mask[:, kept], None, self.windows)
        return shorter, (pairs * real).sum(dim=2) / real.sum(dim=2).clamp(min=1)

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


def split(model: Any, cuts: Sequence[int]) -> list[Stage]:
    """A stage up to each of these layers and one for the rest, sharing the model's weights.

    There is one stage if they would not equal the model.
    """
    whole = Stage(model)
    found = layers_of(model)
    if found is None or not cuts:
        return [whole]
    name, layers = found
    upper = model
    for entrance in ("embeddings", "embeddings_project"):
        if hasattr(upper, entrance):
            upper = _with(upper, entrance, _AlreadyEmbedded())
    spans = pairwise([0, *cuts, len(layers)])
    stages = [Stage(_with(upper if start else model, name, layers[start:stop])) for start, stop in spans]
    return stages if _same_output(whole, stages) else [whole]


def keep_first_token(layer: nn.Module) -> None:
    """For a last layer whose other tokens nothing reads: three quarters of its work comes after the attention."""
    after = getattr(getattr(layer, "attention", None), "output", None)
    if after is not None and list(inspect.signature(after.forward).parameters) == ["hidden_states", "input_tensor"]:
        after.register_forward_pre_hook(lambda _, given: tuple(states[:, :1] for states in given))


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
def _same_output(whole: Stage, stages: list[Stage]) -> bool:
    ids = torch.tensor([[5, 6, 7, 8, 9], [9, 7, 5, 0, 0]], device=whole.model.device)
    batch = Batch(ids, torch.zeros_like(ids), (ids > 0).long())
    expected = whole.eval()(batch)
    try:
        found = stages[0].eval()(batch)
        for stage in stages[1:]:
            found = stage.eval()(batch, found)
    except Exception:  # Whatever an unknown architecture raises, it means that it does not split.
        return False
    return found.shape == expected.shape and torch.allclose(found[ids > 0], expected[ids > 0], atol=1e-4)
