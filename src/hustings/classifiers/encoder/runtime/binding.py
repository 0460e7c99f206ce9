"""Putting the weights into an exported leg, in fp32 or in int8."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np

from hustings.classifiers.encoder.runtime.engine import OPTIONS, core, ops, ov
from hustings.classifiers.encoder.runtime.rounding import TOP_LEVEL, Array, Rounding

INPUTS = ("ids", "types", "states")
"""`states` are the word embeddings for the first leg, and the hidden states for a later one."""


def bound(xml: bytes, constants: bytes, weight: Callable[[str], Array], roundings: Mapping[str, Rounding]) -> Any:
    """Every input of the leg that is not in INPUTS is named after a weight. Those with a rounding become int8."""
    model = core().read_model(xml, constants)
    levels: dict[tuple[Any, ...], tuple[Any, Any]] = {}
    for parameter in model.get_parameters():
        name = parameter.friendly_name
        if name in INPUTS:
            continue
        values = weight(name)
        users = [use.get_node() for use in parameter.output(0).get_target_inputs()]
        for exact in filter(_multiplies_tokens, users if name in roundings else []):
            rounding, source = roundings[name], exact.input_value(0)
            # The query, the key and the value read the same states, which are rounded once.
            key = (source.node.friendly_name, source.index, rounding.step.tobytes())
            if key not in levels:
                levels[key] = _levels(source, rounding)
            whole, stretch = levels[key]
            exact.output(0).replace(_rounded_product(whole, stretch, *rounding.weights(values)).output(0))
        for use in parameter.output(0).get_target_inputs():
            use.replace_source_output(ops.constant(values).output(0))
        model.remove_parameter(parameter)
    model.validate_nodes_and_infer_types()
    return model


def _multiplies_tokens(node: Any) -> bool:
    """DeBERTa also multiplies its table of positions by these weights, which is done once and in full precision."""
    shape = node.get_input_partial_shape(0)
    return node.get_type_name() == "MatMul" and node.get_transpose_b() and shape.is_dynamic and len(shape) == 3


def _levels(inputs: Any, rounding: Rounding) -> tuple[Any, Any]:
    """The inputs as whole numbers of steps, and the factor by which each token's steps were stretched, if any."""
    steps = ops.add(ops.multiply(inputs, 1 / rounding.step[None, None]), -(rounding.low / rounding.step)[None, None])
    stretch = None
    if rounding.by_token:
        stretch = ops.multiply(ops.reduce_max(steps, [2], True), np.float32(1 / TOP_LEVEL))
        steps = ops.multiply(steps, ops.divide(np.float32(1), stretch))
    return _whole(steps), stretch


def _whole(steps: Any) -> Any:
    return ops.fake_quantize(steps, *map(np.float32, (0, TOP_LEVEL, 0, TOP_LEVEL)), TOP_LEVEL + 1)


def _rounded_product(levels: Any, stretch: Any, integers: np.ndarray, scale: Array, offset: Array) -> Any:
    product = (_convolution if _lacks_vnni() else _matmul)(levels, integers, scale)
    return ops.add(product if stretch is None else ops.multiply(product, stretch), offset[None, None])


def _matmul(levels: Any, integers: np.ndarray, scale: Array) -> Any:
    """OpenVINO finds integers on both sides of this product, and runs it in int8."""
    weight = ops.multiply(ops.convert(ops.constant(integers), ov.Type.f32), scale[:, None])
    return ops.matmul(levels, weight, False, True)


def _convolution(levels: Any, integers: np.ndarray, scale: Array) -> Any:
    """The same product, with each row as a picture that is one pixel high."""
    weight = ops.multiply(ops.convert(ops.constant(integers[..., None, None]), ov.Type.f32), scale[:, None, None, None])
    pictures = ops.transpose(ops.unsqueeze(levels, [1]), [0, 3, 1, 2])
    product = ops.convolution(pictures, weight, [1, 1], [0, 0], [0, 0], [1, 1])
    return ops.squeeze(ops.transpose(product, [0, 2, 3, 1]), [1])


@cache
def _lacks_vnni() -> bool:
    """Then OpenVINO falls back on a matrix product that is no faster than fp32, though its convolution is."""
    steps = ops.parameter([1, 64, 64], ov.Type.f32)
    product = _matmul(_whole(steps), np.eye(64, dtype=np.int8), np.ones(64, np.float32))
    nodes = core().compile_model(ov.Model([product], [steps]), "CPU", OPTIONS).get_runtime_model().get_ops()
    return any("jit_gemm" in node.get_rt_info()["primitiveType"].astype(str) for node in nodes)
