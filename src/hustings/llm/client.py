"""The one client: many calls at once, none paid for twice.

with Client() as client:
    replies = client.ask(Request(Service.parse("my-model@http://localhost:8080/v1"), system, text) for text in texts)
"""

import asyncio
import sqlite3
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from hustings.core.errors import HustingsError
from hustings.core.extras import require
from hustings.core.progress import log
from hustings.llm.replies import Outcome, Reply
from hustings.llm.requests import Request
from hustings.llm.services import Service
from hustings.llm.store import Store, default_store
from hustings.llm.usage import Budget, Health, Usage

if TYPE_CHECKING:
    from hustings.llm.connection import Connection

Mode = Literal["live", "dry", "stored"]
Ask = Callable[[Request], Awaitable[Reply]]

MOST_IN_FLIGHT = 1000
_SECONDS_BETWEEN_LINES = 15


class Client:
    """One run's calls. As a context manager, it ends by logging its calls, tokens and failures.

    In the modes `dry` and `stored` nothing is sent, and `usage` holds estimates of what would be. They differ over a
    stored failure, which a dry run would ask for again.
    """

    def __init__(
        self,
        *,
        concurrency: int = 8,
        rpm: float | None = None,
        timeout: float = 600,
        max_cost: float | None = None,
        replies: Path | None = None,
        mode: Mode = "live",
    ) -> None:
        if not 1 <= concurrency <= MOST_IN_FLIGHT:
            raise HustingsError(f"Expected --concurrency from 1 to {MOST_IN_FLIGHT:,}, but found {concurrency}.")
        for option, value in {"--rpm": rpm, "--timeout": timeout, "--max-cost": max_cost}.items():
            if value is not None and not (value > 0 or (value == 0 and option == "--max-cost")):
                raise HustingsError(f"Expected {option} above 0, but found {value}.")
        self.concurrency, self.rpm, self.timeout, self.max_cost = concurrency, rpm, timeout, max_cost
        self.replies, self.mode = replies or default_store(), mode
        self.usage: dict[str, Usage] = {}
        self.health: dict[str, Health] = defaultdict(Health)
        self.first_request: Request | None = None
        self._said: set[object] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for usage in self.usage.values() if self.mode == "live" else ():
            log.info(usage.summary())

    def usage_of(self, service: Service) -> Usage:
        return self.usage.get(service.name) or self.usage.setdefault(service.name, Usage(service))

    def ask(self, requests: Iterable[Request]) -> list[Reply]:
        """A reply for each request, in order. Only one whose outcome is DONE is an answer."""
        return self.map(lambda ask, request: ask(request), list(requests))

    def map[Item, Result](self, work: Callable[[Ask, Item], Awaitable[Result]], items: Sequence[Item]) -> list[Result]:
        """Run `await work(ask, item)` for many items at once. Only the results stay in memory, not the replies."""
        if not items:
            return []
        # A loop of our own on a thread of our own, since a notebook's thread already runs one.
        with closing(asyncio.new_event_loop()) as loop, ThreadPoolExecutor(1) as thread:
            task = loop.create_task(self._map(work, items))
            try:
                running = thread.submit(loop.run_until_complete, task)
                while not running.done():
                    wait([running], timeout=0.1)  # Once Polars is loaded, Ctrl-C does not end an endless wait.
                return running.result()
            finally:
                loop.call_soon_threadsafe(task.cancel)

    async def _map[Item, Result](
        self, work: Callable[[Ask, Item], Awaitable[Result]], items: Sequence[Item]
    ) -> list[Result]:
        try:
            with closing(Store(self.replies)) as store:
                return await _Batch(self, store).run(work, items)
        except sqlite3.Error as error:
            raise HustingsError(
                f"Cannot use {str(self.replies)!r} as the reply store: {error}. Choose another file with --replies."
            ) from None

    def count(self, request: Request, reply: Reply) -> None:
        """Note what a reply shows, whether it is new or stored."""
        service, usage = request.service, self.usage_of(request.service)
        if reply.outcome != Outcome.DONE:
            usage.failures[reply.outcome.value] += 1
        if reply.model:
            usage.models[reply.model] += 1
            if not service.is_named(reply.model):
                self._say_once((service, reply.model), f"{service.name} was answered by {reply.model!r:.80} instead.")
        if reply.cause:
            self._say_once((service, reply.outcome), f"{service.name}: {reply.cause}. Such samples abstain.")

    def _say_once(self, subject: object, notice: str) -> None:
        if subject not in self._said:
            self._said.add(subject)
            log.warning(notice)


class _Batch:
    """What belongs to one event loop."""

    def __init__(self, client: Client, store: Store) -> None:
        self._client, self._store = client, store
        self._slots = asyncio.Semaphore(client.concurrency)
        self._budget = Budget(client.max_cost, client.usage)
        self._connections: dict[str, Connection] = {}
        self._calls: dict[str, asyncio.Task[Reply]] = {}
        self._stopped: Exception | None = None

    async def run[Item, Result](
        self, work: Callable[[Ask, Item], Awaitable[Result]], items: Sequence[Item]
    ) -> list[Result]:
        results: dict[int, Result] = {}
        waiting, shown = iter(enumerate(items)), time.monotonic()

        async def worker() -> None:
            nonlocal shown
            for index, item in waiting:
                results[index] = await work(self._ask, item)
                if time.monotonic() - shown > _SECONDS_BETWEEN_LINES:
                    shown = time.monotonic()
                    log.info(f"Replies are in for {len(results):,} of the {len(items):,} rows in hand.")
                await asyncio.sleep(0)  # Stored replies never wait, and an interrupt must get through.

        try:
            await asyncio.gather(*(worker() for _ in range(min(len(items), self._client.concurrency))))
        except Exception as error:
            self._stopped = self._stopped or error
            # Calls in flight are paid for, so they finish and are stored.
            await asyncio.gather(*self._calls.values(), return_exceptions=True)
            if isinstance(self._stopped, HustingsError):
                raise HustingsError(f"{self._stopped} A rerun reuses the replies so far.") from None
            raise
        finally:
            await self._close()
        return [results[index] for index in range(len(items))]

    async def _ask(self, request: Request) -> Reply:
        client, usage = self._client, self._client.usage_of(request.service)
        client.first_request = client.first_request or request
        self._check()
        if call := self._calls.get(request.digest):
            return await call
        reply = self._store.get(request.digest)
        if reply and (reply.outcome.final or client.mode == "stored"):
            usage.stored += 1
            client.count(request, reply)
            return reply
        if client.mode != "live":
            usage.calls += 1
            usage.input_tokens += request.input_tokens
            usage.output_tokens += min(request.expected_tokens, request.generation.max_tokens or 10**9)
            return Reply(Outcome.UNSENT)
        self._calls[request.digest] = asyncio.create_task(self._call(request, usage))
        return await self._calls[request.digest]

    async def _call(self, request: Request, usage: Usage) -> Reply:
        try:
            async with self._slots, self._budget.holding(request):
                reply = await self._connection(usage).call(request, check=self._check)
                usage.calls += 1
                usage.input_tokens += reply.input_tokens
                usage.output_tokens += reply.output_tokens
                usage.longest_reply = max(usage.longest_reply, reply.output_tokens)
                self._store.put(request.digest, reply)
        except Exception as error:
            self._stopped = self._stopped or error
            raise
        finally:
            del self._calls[request.digest]
        self._client.count(request, reply)
        return reply

    def _check(self) -> None:
        if self._stopped:
            raise HustingsError("The run has stopped.")

    def _connection(self, usage: Usage) -> Connection:
        require("llm", "Calling an LLM")
        from hustings.llm.connection import Connection

        client, name = self._client, usage.service.name
        if name not in self._connections:
            self._connections[name] = Connection(usage, client.health[name], rpm=client.rpm, timeout=client.timeout)
        return self._connections[name]

    async def _close(self) -> None:
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            task.cancel()
            with suppress(Exception, asyncio.CancelledError):
                await task
        for connection in self._connections.values():
            await connection.close()
        await asyncio.get_running_loop().shutdown_asyncgens()
