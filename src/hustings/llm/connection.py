"""Calls to one service through the `openai` SDK: its key, its pace and the one retry policy."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import Any

import httpx2
import openai
import stamina

from hustings.core.errors import HustingsError
from hustings.llm.faults import Transient, read_fault
from hustings.llm.replies import Outcome, Reply, read_reply
from hustings.llm.requests import Request
from hustings.llm.services import PROVIDERS
from hustings.llm.usage import Health, Usage

ATTEMPTS = 5
FAILURES_IN_AN_OUTAGE = 100
# The SDK fills other headers from OPENAI_* variables, whichever service it is talking to.
_HEADERS = {"host", "accept", "accept-encoding", "connection", "content-length", "content-type", "user-agent"}
_OPENAI_HEADERS = {"openai-organization", "openai-project"}

# Retries are counted in the run's summary instead.
logging.getLogger("stamina").addHandler(logging.NullHandler())


class Connection:
    def __init__(self, usage: Usage, health: Health, *, rpm: float | None, timeout: float) -> None:
        self._service, self._usage, self._health = usage.service, usage, health
        self._interval = 60 / rpm if rpm else 0.0
        self._key = self._service.key()
        self._timeout, self._tls = timeout, httpx2.create_ssl_context()
        self._turn = asyncio.Lock()
        self._idle: list[openai.AsyncOpenAI] = []

    async def close(self) -> None:
        for sdk in self._idle:
            await sdk.close()

    async def call(self, request: Request, *, check: Callable[[], None]) -> Reply:
        """`check` raises if the run has stopped while this call was waiting."""
        try:
            async for attempt in stamina.retry_context(
                on=Transient, attempts=ATTEMPTS, timeout=None, wait_initial=0.5, wait_max=8, wait_jitter=0.25
            ):
                with attempt:
                    await self._wait_for_turn(check)
                    self._usage.retries += attempt.num > 1
                    reply = await self._attempt(request, attempt.num)
        except Transient as fault:
            reply = Reply(Outcome.FAILED, cause=str(fault))
        self._health.failures_running = self._health.failures_running + 1 if reply.outcome == Outcome.FAILED else 0
        if self._health.failures_running >= FAILURES_IN_AN_OUTAGE:
            raise HustingsError(f"{self._service.name!r} failed {FAILURES_IN_AN_OUTAGE} calls running ({reply.cause}).")
        return reply

    async def _attempt(self, request: Request, number: int) -> Reply:
        try:
            return await self._send(request)
        except Transient as fault:
            if fault.wait is not None or (fault.limited and number < ATTEMPTS):
                # A rate limit is the service's, so every call to it waits. Most limits are by the minute.
                wait = 4.0 ** (number - 1) if fault.wait is None else fault.wait
                self._health.paused_until = max(self._health.paused_until, time.monotonic() + wait)
            raise
        except openai.APIConnectionError as error:
            reason = type(error.__cause__ or error).__name__
            if reason.startswith(("Connect", "Proxy")) and not self._health.answered and number > 1:
                raise HustingsError(
                    f"Cannot reach {self._service.provider.base_url} ({reason}). Check the address, and that the "
                    "server is running."
                ) from None
            raise Transient(reason) from None

    async def _send(self, request: Request) -> Reply:
        # An SDK client for each call in flight, since a shared pool scans all its connections twice a call.
        sdk = self._idle.pop() if self._idle else self._new_sdk()
        try:
            body = await sdk.post("/chat/completions", body=request.body, cast_to=bytes)
        except openai.APIStatusError as error:
            status, text, headers = error.status_code, error.response.text, error.response.headers
        else:
            self._health.answered = True
            return read_reply(self._without_key(body.decode(errors="replace")), request)
        finally:
            self._idle.append(sdk)
        return read_fault(status, self._without_key(text), headers, self._service, answered=self._health.answered)

    def _new_sdk(self) -> openai.AsyncOpenAI:
        hooks = {"request": [self._sign]}
        return openai.AsyncOpenAI(
            base_url=self._service.provider.base_url,
            api_key="unused",
            max_retries=0,
            timeout=openai.Timeout(self._timeout, connect=10),
            http_client=openai.DefaultAsyncHttpxClient(
                verify=self._tls, follow_redirects=False, trust_env=not self._service.is_local, event_hooks=hooks
            ),
        )

    async def _wait_for_turn(self, check: Callable[[], None]) -> None:
        async with self._turn:
            # One call starts at a time. In lockstep, each would wait at every stage for all the others.
            await asyncio.sleep(0)
            while (wait := max(self._health.next_call, self._health.paused_until) - time.monotonic()) > 0:
                check()
                await asyncio.sleep(min(wait, 1))
            check()
            self._health.next_call = time.monotonic() + self._interval

    async def _sign(self, request: Any) -> None:
        kept = _HEADERS | _OPENAI_HEADERS if self._service.provider == PROVIDERS["openai"] else _HEADERS
        for name in set(request.headers) - kept:
            del request.headers[name]
        if self._key:
            request.headers["authorization"] = f"Bearer {self._key}"

    def _without_key(self, text: str) -> str:
        # A local server's key may be a short word, which is no secret and may well be in a reply.
        return text.replace(self._key, "[key]") if self._key and len(self._key) >= 8 else text
