"""A linear layer in int8, as OpenVINO nodes.

Without VNNI, OpenVINO's int8 matrix product is no faster than fp32, though its convolution is. There each row of tokens
becomes a picture one pixel high, with a channel for each input.
"""

from functools import cache
from typing import Any

import numpy as np

from hustings.classifiers.encoder.runtime.engine import OPTIONS, core, ops, ov
from hustings.classifiers.encoder.runtime.rounding import TOP_LEVEL, Array, Rounding


class Products:
    """Those of one graph, which share what they can."""

    def __init__(self) -> None:
        self._levels: dict[tuple[str, int, bytes], tuple[Any, Any]] = {}
        self._pictures: dict[str, Any] = {}
        """For a product's output, the picture that it was made from, so that the next need not turn it back."""

    def make(self, inputs: Any, weight: Array, bias: Array | float, rounding: Rounding, *, gelu: str | None) -> Any:
        # The query, the key and the value read the same states, which are rounded once.
        key = (inputs.node.name, inputs.index, rounding.step.tobytes())
        if key not in self._levels:
            self._levels[key] = _levels(
                self._pictures.get(inputs.node.name, inputs.node).output(inputs.index), rounding
            )
        levels, stretch = self._levels[key]
        integers, scale, offset = rounding.weights(weight)
        product = (_convolution if lacks_vnni() else _matmul)(levels, integers, scale)
        if stretch is not None:
            product = ops.multiply(product, _picture(stretch) if lacks_vnni() else stretch)
        product = ops.add(product, _for_each_channel(offset + bias, product))
        product = ops.gelu(product, gelu) if gelu else product
        if not lacks_vnni():
            return product
        rows = ops.squeeze(ops.transpose(product, [0, 2, 3, 1]), [1])
        self._pictures[rows.name] = product
        return rows


@cache
def lacks_vnni() -> bool:
    steps = ops.parameter([1, 64, 64], ov.Type.f32)
    product = _matmul(_whole(steps), np.eye(64, dtype=np.int8), np.ones(64, np.float32))
    nodes = core().compile_model(ov.Model([product], [steps]), "CPU", OPTIONS).get_runtime_model().get_ops()
    return any("jit_gemm" in node.get_rt_info()["primitiveType"].astype(str) for node in nodes)


def _levels(inputs: Any, rounding: Rounding) -> tuple[Any, Any]:
    """The inputs as whole numbers of steps, and the factor by which each token's steps were stretched, if any."""
    scaled = ops.multiply(inputs, _for_each_channel(1 / rounding.step, inputs.node))
    steps, stretch = ops.add(scaled, _for_each_channel(-rounding.low / rounding.step, scaled)), None
    if rounding.by_token:
        largest = ops.reduce_max(steps, [1 if _is_picture(steps) else 2], True)
        stretch = ops.multiply(largest, np.float32(1 / TOP_LEVEL))
        steps = ops.multiply(steps, ops.divide(np.float32(1), stretch))
    return _whole(steps), stretch


def _whole(steps: Any) -> Any:
    return ops.fake_quantize(steps, *map(np.float32, (0, TOP_LEVEL, 0, TOP_LEVEL)), TOP_LEVEL + 1)


def _matmul(levels: Any, integers: np.ndarray, scale: Array) -> Any:
    """OpenVINO finds integers on both sides of this product, and runs it in int8."""
    weight = ops.multiply(ops.convert(ops.constant(integers), ov.Type.f32), scale[:, None])
    return ops.matmul(levels, weight, False, True)


def _convolution(levels: Any, integers: np.ndarray, scale: Array) -> Any:
    weight = ops.multiply(ops.convert(ops.constant(integers[..., None, None]), ov.Type.f32), scale[:, None, None, None])
    return ops.convolution(_picture(levels), weight, [1, 1], [0, 0], [0, 0], [1, 1])


def _is_picture(node: Any) -> bool:
    return len(node.get_output_partial_shape(0)) == 4


def _picture(node: Any) -> Any:
    return node if _is_picture(node) else ops.transpose(ops.unsqueeze(node, [1]), [0, 3, 1, 2])


def _for_each_channel(values: Array, node: Any) -> Array:
    return values[None, :, None, None] if _is_picture(node) else values[None, None]
