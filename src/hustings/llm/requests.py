"""What is sent to a service."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from pydantic import PositiveInt, model_validator

from hustings.core.errors import listing
from hustings.core.settings import Settings
from hustings.llm.services import Service

# A recipe may come from anyone, and other keys can choose another model or make a service call a URL.
_EXTRA_KEYS = (
    "thinking", "reasoning", "think", "enable_thinking", "chat_template_kwargs", "output_config", "extra_body",
    "verbosity", "seed", "top_p", "top_k", "min_p",
)  # fmt: skip


class Generation(Settings):
    """Only what is set is sent."""

    max_tokens: PositiveInt | None = None
    effort: str | None = None
    extra_body: dict[str, Any] = {}

    @model_validator(mode="after")
    def _only_known_extras(self) -> Self:
        if strays := [key for key in self.extra_body if key not in _EXTRA_KEYS]:
            raise ValueError(f"`extra_body` may set {listing(_EXTRA_KEYS)}, but not {listing(strays)}.")
        # Gemini reads its settings from an inner `extra_body`. A proxy may take anything else there for its own.
        inner = self.extra_body.get("extra_body", {})
        if not isinstance(inner, dict) or inner.keys() - {"google"}:
            raise ValueError("`extra_body.extra_body` may hold only the table `google`.")
        try:
            written = json.dumps(self.extra_body, allow_nan=False)
        except TypeError, ValueError:
            raise ValueError("`extra_body` must hold only texts, numbers, booleans, lists and tables.") from None
        if not re.fullmatch(r'(?:[^"]|"[\w-]*")*+', written):
            raise ValueError("each text in `extra_body` must be one word, so that none is an address or a template.")
        return self


def estimated_tokens(text: str) -> int:
    """About four bytes of UTF-8 make a token, in most scripts and tokenizers."""
    return -(-len(text.encode(errors="replace")) // 4)


@dataclass(frozen=True)
class Request:
    service: Service
    system: str
    """What is the same for every row. It comes first, so that a service can cache it."""
    user: str
    temperature: float | None = None
    generation: Generation = field(default_factory=Generation)
    sample: tuple[int, ...] = ()
    """Tells apart the draws of one prompt, each of which is stored by itself."""
    expected_tokens: int = 300
    """The likely length of the reply, for estimates of cost."""

    @property
    def body(self) -> dict[str, Any]:
        options = {
            "temperature": self.temperature,
            "reasoning_effort": self.generation.effort,
            self.service.provider.limit_field: self.generation.max_tokens,
        }
        return {
            "model": self.service.model,
            "messages": [{"role": "system", "content": self.system}, {"role": "user", "content": self.user}],
            **{name: value for name, value in options.items() if value is not None},
            **self.generation.extra_body,
        }

    @cached_property
    def digest(self) -> str:
        """Of everything that can change the reply."""
        identity = [self.service.provider.base_url, self.body, self.sample]
        return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()

    @cached_property
    def input_tokens(self) -> int:
        return estimated_tokens(self.system) + estimated_tokens(self.user)
