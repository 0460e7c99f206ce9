"""Running an exported graph on all the processor's cores."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Self

import numpy as np

from hustings.classifiers.encoder.exits import Exits
from hustings.classifiers.encoder.runtime.binding import bound
from hustings.classifiers.encoder.runtime.checkpoint import Checkpoint
from hustings.classifiers.encoder.runtime.engine import OPTIONS, core
from hustings.classifiers.encoder.runtime.graph import Graph
from hustings.classifiers.encoder.tokens import Tokens, same_shape

_TOKENS_A_PASS = 640


class GraphRunner:
    """Only rows of one length share a pass. With no padding, a row's arithmetic is the same to the last bit in any
    company; otherwise int8 would round a difference in that bit up to one that can change a label.
    """

    def __init__(self, legs: list[Any], graph: Graph, checkpoint: Checkpoint, *, precision: str, windows: bool) -> None:
        self.legs, self.name = legs, f"OpenVINO {precision}"
        self._embed = partial(checkpoint.lines, graph.words)
        self._budget = 1 if windows else _TOKENS_A_PASS
        self._workers = legs[0].get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")

    @classmethod
    def compile(cls, graph: Graph, checkpoint: Checkpoint, *, precision: str, windows: bool) -> Self:
        roundings = graph.roundings if precision == "int8" else {}
        legs = [core().compile_model(bound(*leg, checkpoint.weight, roundings), "CPU", OPTIONS) for leg in graph.legs]
        return cls(legs, graph, checkpoint, precision=precision, windows=windows)

    def __call__(self, tokens: Sequence[Tokens], exits: Exits) -> Iterator[tuple[list[int], np.ndarray]]:
        own = threading.local()

        def run(group: list[int]) -> tuple[list[int], np.ndarray]:
            if not hasattr(own, "requests"):
                own.requests = [leg.create_infer_request() for leg in self.legs]
            return group, self._logits([tokens[index] for index in group], exits, own.requests)

        with ThreadPoolExecutor(self._workers) as pool:
            yield from pool.map(run, same_shape({at: row.shape for at, row in enumerate(tokens)}, budget=self._budget))

    def _logits(self, rows: list[Tokens], exits: Exits, requests: list[Any]) -> np.ndarray:
        windows = rows[0].windows
        ids: np.ndarray = np.array([row.ids for row in rows], np.int64).reshape(len(rows) * windows, -1)
        types = np.array([row.types for row in rows], np.int64).reshape(ids.shape)
        states = self._embed(ids)
        staying = np.arange(len(rows))
        for leg, request in enumerate(requests):
            states, found = request.infer([ids, types, states], share_inputs=True, share_outputs=True).to_tuple()
            if not leg:
                logits = np.empty_like(found)
            logits[staying] = found
            stays = ~exits.leaving(found)
            if leg + 1 == len(requests) or not stays.any():
                break
            lines = stays.repeat(windows)
            ids, types, states = ids[lines], types[lines], states[lines]
            staying = staying[stays]
        return logits
