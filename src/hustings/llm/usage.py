"""What a run asked of each service, and its limit on cost."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

from hustings.core.errors import HustingsError
from hustings.llm.requests import Request
from hustings.llm.services import Service


@dataclass
class Usage:
    service: Service
    calls: int = 0
    retries: int = 0
    stored: int = 0
    """Replies taken from the store, which cost nothing."""
    input_tokens: int = 0
    output_tokens: int = 0
    longest_reply: int = 0
    failures: Counter[str] = field(default_factory=Counter)
    models: Counter[str] = field(default_factory=Counter)
    """The models that the replies name."""

    @property
    def cost(self) -> float | None:
        return self.service.price and self.service.price.of(self.input_tokens, self.output_tokens)

    def record(self) -> dict[str, Any]:
        counts = {name: getattr(self, name) for name in ("calls", "retries", "stored", "input_tokens", "output_tokens")}
        named = {"failures": dict(self.failures), "models": dict(self.models)}
        return {"llm": self.service.name, **counts, "cost": self.cost, **named}

    def summary(self) -> str:
        failures = ", ".join(f"{name} {count:,}" for name, count in self.failures.most_common())
        return (
            f"{self.service.name}: {self.calls:,} calls, {self.retries:,} retries and {self.stored:,} stored replies. "
            f"Tokens: {self.input_tokens:,} in and {self.output_tokens:,} out. "
            + ("" if self.cost is None else f"Cost: {self.cost:,.4f}. ")
            + f"Failures: {failures or 'none'}."
        )


@dataclass
class Health:
    """What a run has learnt of a service. It outlives each event loop."""

    answered: bool = False
    failures_running: int = 0
    next_call: float = 0.0
    paused_until: float = 0.0


class Budget:
    """Calls in flight hold what they may cost, so that many at once cannot pass the limit together."""

    def __init__(self, limit: float | None, usage: Mapping[str, Usage]) -> None:
        self._limit, self._usage = limit, usage
        self._held: list[float] = []
        self._changed = asyncio.Condition()

    @asynccontextmanager
    async def holding(self, request: Request) -> AsyncIterator[None]:
        if self._limit is None:
            yield
            return
        async with self._changed:
            await self._changed.wait_for(lambda: not self._held or sum(self._held) + self._cost(request) <= self._left)
            held = self._cost(request)
            if held > self._left:
                raise HustingsError(
                    f"Stopped at a cost of {self._limit - self._left:,.4f}, since another call could pass --max-cost "
                    f"{self._limit:g}. Allow more to go on."
                )
            if not self._usage[request.service.name].longest_reply:
                held = self._left  # Nothing yet says how long a reply can be, so this call goes alone.
            self._held.append(held)
        try:
            yield
        finally:
            async with self._changed:
                self._held.remove(held)
                self._changed.notify_all()

    @property
    def _left(self) -> float:
        return (self._limit or 0) - sum(usage.cost or 0 for usage in self._usage.values())

    def _cost(self, request: Request) -> float:
        price, usage = request.service.price, self._usage[request.service.name]
        if price is None:
            raise HustingsError("--max-cost needs the prices of a million input and output tokens: --price IN,OUT.")
        read = max(request.input_tokens, usage.input_tokens / max(usage.calls, 1))
        # xAI's `max_tokens` leaves out hidden reasoning, so a reply can be longer than that.
        written = max(request.generation.max_tokens or 0, usage.longest_reply) or request.expected_tokens
        return price.of(read, written)
