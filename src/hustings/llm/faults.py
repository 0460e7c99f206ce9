"""What a service's error means: try again, give up on this sample, or stop the run."""

import json
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from hustings.core.errors import HustingsError
from hustings.llm.replies import Outcome, Reply
from hustings.llm.services import Service

LONGEST_WAIT = 300

# Not "quota" or "billing" alone, which Gemini also says of a limit by the minute.
_SPENT = r"insufficient_quota|per.?day|daily|credit|(spend(ing)?|usage).limit|billing_(hard_limit|not_active)"
_POLICY = r"content.?(filter|policy|management)|usage (polic|guideline)|safety|moderat|flagged|prohibited|violates"
_TOO_LONG = r"context.?(length|size|window)|too long|too many tokens|input token count|maximum prompt length"
_KEY = r"api.?key|authenticat|unauthori[sz]ed|permission"
_SETTING = r"parameter|unsupported|not support|unrecognized|unknown name|temperature|effort|max_\w*tokens|thinking|top_"
_MODEL = r"\bmodel"


class Transient(Exception):
    """A fault that may pass. `wait` is the service's word on how long that takes."""

    def __init__(self, cause: str, *, limited: bool = False, wait: float | None = None) -> None:
        super().__init__(cause)
        self.limited, self.wait = limited, wait


def read_fault(status: int, body: str, headers: Mapping[str, str], service: Service, *, answered: bool) -> Reply:
    """The reply of a sample that abstains, unless this raises. `answered` says that the key has worked in this run."""
    cause = f"HTTP {status}: {_message(body)!r:.300}"

    def mentions(pattern: str) -> bool:
        return re.search(pattern, body, re.IGNORECASE) is not None

    def stop(problem: str, advice: str) -> HustingsError:
        return HustingsError(f"{service.name!r} {problem} ({cause}). {advice}")

    # A refusal is stored for good. A web page is from a firewall, whatever words it has, and says nothing of this row.
    if status in (400, 403, 422, 451) and mentions(_POLICY) and not body.lstrip().startswith("<"):
        return Reply(Outcome.REFUSED)
    if status == 413 or (status in (400, 422, 500) and mentions(_TOO_LONG)):
        return Reply(Outcome.TOO_LONG, cause=cause)
    wait = _wait(body, headers)
    if status == 402 or (status in (400, 403, 429) and mentions(_SPENT)) or (wait or 0) > LONGEST_WAIT:
        raise stop("has no quota left for now", "Add credit, or wait.")
    if status in (408, 409, 429) or (status >= 500 and status != 501):
        raise Transient(cause, limited=status == 429, wait=wait)
    if status == 401 or (status in (400, 403) and mentions(_KEY)) or (status == 403 and not answered):
        variable = service.provider.key_variable
        raise stop("refused the key", f"Check {variable}." if variable else "Name its variable: MODEL@URL#MY_KEY.")
    if status in (400, 422) and mentions(_SETTING):
        raise stop("rejected a setting", "Change the recipe with --set; `temperatures=[]` sends no temperature.")
    if status not in (400, 403, 422) or mentions(_MODEL):
        raise stop("does not serve this model", "Check the model's id, and the base URL, which usually ends in /v1.")
    return Reply(Outcome.FAILED, cause=cause)


def _message(body: str) -> str:
    """An error's body is a table, a list of tables, or text."""
    try:
        found: Any = json.loads(body)
    except ValueError, RecursionError:
        return body.strip()
    while found and isinstance(found, dict | list):
        keys: list[Any] = (
            [key for key in ("message", "error", "detail") if key in found] if isinstance(found, dict) else [0]
        )
        if not keys:
            break
        found = found[keys[0]]
    return str(found)


def _wait(body: str, headers: Mapping[str, str]) -> float | None:
    header = headers.get("retry-after", "").strip()
    if seconds := re.fullmatch(r"(\d+(?:\.\d+)?)", header) or re.search(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"', body):
        return float(seconds[1])
    try:
        return max(0.0, (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds())
    except ValueError, TypeError:
        return None
