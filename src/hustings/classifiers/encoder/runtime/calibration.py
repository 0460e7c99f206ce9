"""Choosing each linear layer's rounding, from what the torch network does on some training rows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from torch import Tensor, nn

from hustings.classifiers.encoder.network import Network
from hustings.classifiers.encoder.runtime.rounding import Array, Ranges, Rounding
from hustings.classifiers.encoder.stages import Batch

STRICTNESS = ((0.055, 0.2), (0.055, 0.08), (0.03, 0.04))
"""The most error of a layer with fixed steps, and with steps by token: the fastest choice first."""


@dataclass
class Calibration:
    network: Network
    _ranges: dict[str, Ranges] = field(default_factory=dict)
    _trials: dict[str, list[tuple[Rounding, float]]] = field(default_factory=dict)

    @contextmanager
    def measuring(self) -> Iterator[None]:
        """Note the range of each layer's inputs in whatever the network reads meanwhile."""

        def measure(name: str, inputs: Array, weight: Array) -> None:
            seen = Ranges.of(inputs)
            self._ranges[name] = self._ranges[name] | seen if name in self._ranges else seen

        with self._watching(measure):
            yield

    def judge(self, batch: Batch) -> None:
        """Try both roundings on rows that did not set the ranges."""

        def try_out(name: str, inputs: Array, weight: Array) -> None:
            exact, self._trials[name] = inputs @ weight.T, []
            for by_token in (False, True):
                rounding = self._ranges[name].rounding(by_token=by_token)
                self._trials[name].append((rounding, rounding.error(inputs, weight, exact)))
                if self._trials[name][-1][1] <= STRICTNESS[-1][0]:
                    break

        with self._watching(try_out):
            self.network(batch)

    def roundings(self, most_errors: Sequence[float]) -> dict[str, Rounding]:
        """For each layer that has one within these errors, the faster."""
        chosen = {
            name: next((rounding for rounding, error in trials if error <= most_errors[rounding.by_token]), None)
            for name, trials in self._trials.items()
        }
        return {name: rounding for name, rounding in chosen.items() if rounding}

    @contextmanager
    def _watching(self, see: Callable[[str, Array, Array], None]) -> Iterator[None]:
        masks: list[Tensor] = []

        def watch(name: str, linear: nn.Linear, inputs: tuple[Tensor, ...]) -> None:
            if inputs[0].shape[:-1] == masks[-1].shape:
                see(name, np.asarray(inputs[0][masks[-1] > 0]), linear.weight.detach().numpy())

        with ExitStack() as hooks:
            hooks.enter_context(self.network.register_forward_pre_hook(lambda _, given: masks.append(given[0].mask)))
            for name, module in self.network.backbone.named_modules(prefix="backbone"):
                if isinstance(module, nn.Linear):
                    hooks.enter_context(module.register_forward_pre_hook(partial(watch, f"{name}.weight")))
            yield
