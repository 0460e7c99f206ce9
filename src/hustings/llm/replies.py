"""What comes back from a service, checked, with its visible text apart from its hidden reasoning."""

import json
import re
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Any

from pydantic import BaseModel, Field

from hustings.llm.requests import Request, estimated_tokens

_THOUGHT = re.compile(r"(?is)\s*<(think|thinking|thought)>(.*?)(?:</\1>|\Z)")
_INTERRUPTED = ("abort", "aborted", "insufficient_system_resource")  # vLLM's word, and DeepSeek's
_SMALLEST_CONTEXT = 256
_WORDS_THAT_ALWAYS_FIT = 1500

_Tokens = Annotated[int, Field(ge=0, lt=2**40)] | None


class Outcome(StrEnum):
    DONE = "done"
    CUT = "reply cut short"
    REFUSED = "refused"
    TOO_LONG = "prompt too long"
    FAILED = "failed call"
    UNSENT = "not asked"

    @property
    def final(self) -> bool:
        """Whether a later run takes this from the store, instead of asking again."""
        return self in (Outcome.DONE, Outcome.CUT, Outcome.REFUSED)


@dataclass(frozen=True)
class Reply:
    outcome: Outcome
    text: str = ""
    """The visible text. It is an answer only if the outcome is DONE."""
    reasoning: str = ""
    model: str = ""
    """The model that the service says replied."""
    input_tokens: int = 0
    output_tokens: int = 0
    cause: str = ""


class _Message(BaseModel):
    content: str | list[dict[str, Any]] | None = None
    refusal: str | None = None
    reasoning_content: Any = None
    reasoning: Any = None


class _Choice(BaseModel):
    message: _Message | None = None
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: _Tokens = None
    completion_tokens: _Tokens = None
    total_tokens: _Tokens = None


class _Completion(BaseModel):
    model: str | None = None
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None


def read_reply(body: str, request: Request) -> Reply:
    """The reply in the body of a 200, which need not be well formed."""
    try:
        # Half an emoji is valid JSON, but can be neither stored nor written.
        whole = json.dumps(json.loads(body), ensure_ascii=False).encode(errors="replace")
        completion = _Completion.model_validate_json(whole)
    except ValueError, RecursionError:
        return Reply(Outcome.FAILED, cause=f"the reply is not a chat completion: {body[:200]!r}")
    choice = completion.choices[0] if completion.choices else _Choice()
    text, reasoning = _visible_and_hidden(choice.message or _Message())
    usage = completion.usage or _Usage()
    read = usage.prompt_tokens or 0
    # Some services leave reasoning out of `completion_tokens`, and charge for it all the same.
    written = max(usage.completion_tokens or 0, (usage.total_tokens or 0) - read if read else 0)
    outcome, cause = _outcome(completion, choice)
    if outcome.final and _was_cut(request, read):
        outcome, cause = Outcome.TOO_LONG, f"only {read:,} tokens of a prompt were read; raise the context length"
    tokens = read or request.input_tokens, written or estimated_tokens(text + reasoning)
    return Reply(outcome, text, reasoning, completion.model or "", *tokens, cause)


def _outcome(completion: _Completion, choice: _Choice) -> tuple[Outcome, str]:
    finish = (choice.finish_reason or "").casefold()
    if completion.error or finish == "error":
        return Outcome.FAILED, f"the reply reports an error: {completion.error!r:.200}"
    if finish in _INTERRUPTED:
        return Outcome.FAILED, f"the service broke off a reply ({finish})"
    if finish in ("length", "max_tokens"):
        return Outcome.CUT, "a reply ran out of tokens; raise `max_tokens`, which hidden reasoning also spends"
    blocked = not completion.choices and completion.usage is not None
    if blocked or finish.startswith(("content_filter", "refusal")) or (choice.message and choice.message.refusal):
        return Outcome.REFUSED, ""
    return (Outcome.DONE, "") if choice.message else (Outcome.FAILED, "the reply holds no message")


def _visible_and_hidden(message: _Message) -> tuple[str, str]:
    text = message.content or ""
    if not isinstance(text, str):
        text = "".join(str(part.get("text", "")) for part in text if part.get("type") == "text")
    hidden = [part for part in (message.reasoning_content, message.reasoning) if isinstance(part, str)]
    while thought := _THOUGHT.match(text):
        hidden.append(thought[2])
        text = text[thought.end() :]
    # A chat template may have opened the tag itself.
    before, _, text = text.rpartition("</think>")
    return text.strip(), "\n".join(dict.fromkeys(filter(None, map(str.strip, [*hidden, before]))))


def _was_cut(request: Request, tokens_read: int) -> bool:
    """A word is at least one token. A count too small to be any model's context is a service that does not count."""
    words = sum(max(len(text.split()), len(text) // 8) for text in (request.system, request.user))
    return words > _WORDS_THAT_ALWAYS_FIT and _SMALLEST_CONTEXT <= tokens_read < 0.9 * words
