"""Training through frozen linear layers in 8-bit integers, at twice the speed of fp32 on an x86 processor."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor, nn

from hustings.classifiers.encoder.runtime.rounding import LARGEST_WEIGHT, damping

_MOST_ERROR = 0.06


@torch.no_grad()
def quantize_frozen(model: nn.Module, run: Callable[[], object]) -> None:
    """`run` passes some usual rows through `model`. A layer that 8 bits would distort on them stays as it is."""
    chosen: dict[nn.Module, _Weights | None] = {}

    def try_out(linear: nn.Linear, inputs: tuple[Tensor, ...], exact: Tensor) -> None:
        if linear not in chosen:
            weights = _Weights(linear, inputs[0].abs().flatten(0, -2).mean(dim=0))
            error = (weights.forward(inputs[0]) - exact).norm() / (exact - exact.flatten(0, -2).mean(dim=0)).norm()
            chosen[linear] = weights if error <= _MOST_ERROR else None

    frozen = [part for part in model.modules() if type(part) is nn.Linear and not part.weight.requires_grad]
    if not frozen:
        return
    hooks = [linear.register_forward_hook(try_out) for linear in frozen]
    run()
    for hook in hooks:
        hook.remove()
    for linear, weights in chosen.items():
        if weights:
            linear.forward = partial(_Product.apply, weights)


class _Matrix:
    """Multiplies rows by the transpose of `weight`. Each row is rounded to 256 levels within its own range."""

    def __init__(self, weight: Tensor) -> None:
        self._steps = weight.abs().amax(dim=1).clamp(min=1e-12) / LARGEST_WEIGHT
        levels = (weight / self._steps[:, None]).round()
        self._sums = levels.sum(dim=1) * self._steps
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        self._packed = torch.ops.onednn.qlinear_prepack(levels.to(torch.int8).contiguous(), None)

    def __call__(self, rows: Tensor, bias: Tensor | None = None) -> Tensor:
        flat = rows.reshape(-1, rows.shape[-1]).float()
        low = flat.amin(dim=1, keepdim=True)
        step = (flat.amax(dim=1, keepdim=True) - low).clamp_(min=1e-20) / 255
        levels = (flat * step.reciprocal()).add_(0.5 - low / step).to(torch.int32).to(torch.uint8)
        product = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 0, self._packed, self._steps, self._zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        product.mul_(step).addcmul_(low, self._sums)
        return (product if bias is None else product.add_(bias)).unflatten(0, rows.shape[:-1])


class _Weights:
    def __init__(self, linear: nn.Linear, sizes: Tensor) -> None:
        self._linear = linear
        self._damping = 1 / torch.from_numpy(damping(sizes.numpy()))
        self._forward = _Matrix(linear.weight / self._damping)

    def forward(self, inputs: Tensor) -> Tensor:
        return self._forward(inputs * self._damping, self._linear.bias)

    @cached_property
    def backward(self) -> _Matrix:
        return _Matrix(self._linear.weight.T)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, weights: _Weights, inputs: Tensor) -> Tensor:
        context.weights = weights
        product = weights.forward(inputs)
        return product.to(torch.get_autocast_dtype("cpu")) if torch.is_autocast_enabled("cpu") else product

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, context.weights.backward(gradient)
