"""The tables that a search fills."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from hustings.core.progress import log

_OPTIONS = {
    **dict.fromkeys(("language", "stage", "candidate", "option"), str),
    **dict.fromkeys(("macro_f1", "sd", "gain", "low", "high"), float),
    "chosen": bool,
    "note": str,
}
_EFFECTS = {
    **dict.fromkeys(("language", "stage", "candidate", "choice"), str),
    "options": int,
    **dict.fromkeys(("mean", "sd"), float),
}
_SENSITIVITY = {
    **dict.fromkeys(("language", "vote", "member"), str),
    **dict.fromkeys(("weight", "macro_f1", "with_less", "with_more"), float),
}


@dataclass
class Findings:
    options: list[dict[str, Any]] = field(default_factory=list)
    effects: list[dict[str, Any]] = field(default_factory=list)
    sensitivity: list[dict[str, Any]] = field(default_factory=list)
    _noticed: set[str] = field(default_factory=set)

    def notice(self, text: str) -> None:
        """Once, however many candidates and languages it is true of."""
        if text not in self._noticed:
            self._noticed.add(text)
            log.warning(text)

    def tables(self) -> dict[str, pl.DataFrame]:
        return {
            "table": pl.DataFrame(self.options, schema=_OPTIONS),
            "effects": pl.DataFrame(self.effects, schema=_EFFECTS),
            "sensitivity": pl.DataFrame(self.sensitivity, schema=_SENSITIVITY),
        }
