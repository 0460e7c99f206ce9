"""The service that a user names with `--llm`. No recipe or model folder can name one."""

import os
import re
from dataclasses import dataclass, field
from typing import NamedTuple, Self
from urllib.parse import urlsplit

from hustings.core.errors import HustingsError, listing, suggest


class Provider(NamedTuple):
    base_url: str
    key_variable: str | None
    limit_field: str = "max_tokens"


PROVIDERS = {
    "openai": Provider("https://api.openai.com/v1", "OPENAI_API_KEY", "max_completion_tokens"),
    "anthropic": Provider("https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"),
    "gemini": Provider("https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY"),
    "xai": Provider("https://api.x.ai/v1", "XAI_API_KEY", "max_completion_tokens"),
    "huggingface": Provider("https://router.huggingface.co/v1", "HF_TOKEN"),
    "openrouter": Provider("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    "ollama": Provider("http://localhost:11434/v1", None),
}


class Price(NamedTuple):
    """For a million tokens, in any one currency."""

    input: float
    output: float

    def of(self, input_tokens: float, output_tokens: float) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1e6


@dataclass(frozen=True)
class Service:
    name: str
    """As the user wrote it."""
    model: str
    provider: Provider
    price: Price | None = field(default=None, compare=False)

    @classmethod
    def parse(cls, name: str, price: Price | None = None) -> Self:
        """`PROVIDER/MODEL`, or `MODEL@BASE_URL` with `#VARIABLE` after it if that server needs a key."""
        if at := re.fullmatch(r"(\S+?)@(https?://[^#]+)(?:#(.*))?", name):
            return cls(name, at[1], _server(at[2].rstrip("/"), at[3]), price)
        provider, _, model = name.partition("/")
        if provider not in PROVIDERS or not model:
            raise HustingsError(
                "Expected --llm as PROVIDER/MODEL or as MODEL@BASE_URL, such as my-model@http://localhost:8080/v1, "
                f"but found {name!r}.{suggest(provider, set(PROVIDERS) - {provider})} "
                f"The providers are {listing(PROVIDERS)}."
            )
        return cls(name, model, PROVIDERS[provider], price)

    @property
    def is_local(self) -> bool:
        return urlsplit(self.provider.base_url).hostname in ("localhost", "127.0.0.1", "::1")

    def key(self) -> str | None:
        variable = self.provider.key_variable
        if variable is None:
            return None
        key = os.environ.get(variable, "").strip()
        if not re.fullmatch(r"[!-~]+", key):
            found = "has a space or an unusual character in it" if key else "is not set"
            raise HustingsError(f"{self.name!r} needs a key in the environment variable {variable}, which {found}.")
        return key

    def is_named(self, served: str) -> bool:
        """Whether a reply's model is this one, perhaps with the date of its snapshot."""
        asked, served = (name.removeprefix("models/").casefold() for name in (self.model, served))
        if self.provider in (PROVIDERS["huggingface"], PROVIDERS["openrouter"]):
            # After a colon, a router is told who is to serve the model.
            asked, served = (name.partition(":")[0] for name in (asked, served))
        return re.fullmatch(rf"{re.escape(asked)}(-\d[\d-]{{3,}}|:latest|@main)?", served) is not None


def _server(url: str, variable: str | None) -> Provider:
    # The name goes into messages and the run record, so it may hold no secret, and these messages do not repeat it.
    try:
        parts = urlsplit(url)
        plain = parts.hostname and parts.port != 0 and not (parts.query or "@" in parts.netloc or " " in url)
    except ValueError:
        plain = False
    if not plain or not re.fullmatch(r"[A-Z_][A-Z0-9_]*", "_" if variable is None else variable):
        raise HustingsError(
            "Expected a plain base URL after the @ of --llm, with no password or query. If the server needs a key, "
            "put it in an environment variable and name that: MODEL@https://HOST/v1#MY_KEY."
        )
    known = next((one for one in PROVIDERS.values() if one.base_url == url), Provider(url, None))
    return known._replace(key_variable=variable or known.key_variable)
