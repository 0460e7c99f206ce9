"""Putting the weights into an exported leg, in fp32 or in int8."""

from collections.abc import Callable, Mapping
from typing import Any

from hustings.classifiers.encoder.runtime.engine import core, ops
from hustings.classifiers.encoder.runtime.products import Products
from hustings.classifiers.encoder.runtime.rounding import Array, Rounding

INPUTS = ("ids", "types", "states")
"""`states` are the word embeddings for the first leg, and the hidden states for a later one."""


def bound(xml: bytes, constants: bytes, weight: Callable[[str], Array], roundings: Mapping[str, Rounding]) -> Any:
    """Every input of the leg that is not in INPUTS is named after a weight. Those with a rounding become int8."""
    model, products = core().read_model(xml, constants), Products()
    parameters = {parameter.friendly_name: parameter for parameter in model.get_parameters()}
    for name in filter(roundings.__contains__, parameters):
        bias = name.removesuffix("weight") + "bias"
        for exact in filter(_multiplies_tokens, _users(parameters[name])):
            # What follows a product is done inside it, where it costs no pass over memory.
            last, offset = (_users(exact)[0], weight(bias)) if bias in parameters else (exact, 0.0)
            gelu = next((node for node in _users(last) if node.get_type_name() == "Gelu"), None)
            mode = gelu and gelu.get_attributes()["approximation_mode"]
            rounded = products.make(exact.input_value(0), weight(name), offset, roundings[name], gelu=mode)
            (gelu or last).output(0).replace(rounded.output(0))
    for name, parameter in parameters.items():
        if name not in INPUTS:
            if _users(parameter):
                parameter.output(0).replace(ops.constant(weight(name)).output(0))
            model.remove_parameter(parameter)
    model.validate_nodes_and_infer_types()
    return model


def _users(node: Any) -> list[Any]:
    return [use.get_node() for use in node.output(0).get_target_inputs()]


def _multiplies_tokens(node: Any) -> bool:
    """DeBERTa also multiplies its table of positions by these weights, which is done once and in full precision."""
    shape = node.get_input_partial_shape(0)
    return node.get_type_name() == "MatMul" and node.get_transpose_b() and shape.is_dynamic and len(shape) == 3
