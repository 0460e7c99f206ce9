"""What is read from a row and what is predicted for it. Nothing else knows a label's name."""

import re
from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field, field_validator, model_validator

from hustings.core.errors import HustingsError, listing, suggest
from hustings.core.names import ABSENT, slug
from hustings.core.settings import Settings
from hustings.core.text import tidy

LANG = "lang"
GROUP = "group"
UNKNOWN = -1
"""The code of a label that is absent or withheld. Any other code is a position in `Target.labels`."""

_BINARY = ("0", "1")
# A spreadsheet saves TRUE and FALSE in its own language.
_BINARY_SPELLINGS = {
    **dict.fromkeys(("no", "n", "false", "f", "falsch", "faux", "falso", "onwaar", "fałsz", "ложь"), 0),
    **dict.fromkeys(("yes", "y", "true", "t", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"), 1),
    **dict.fromkeys(("prawda", "истина"), 1),
}
_ABSENT_SPELLINGS = set(map(slug, ABSENT))


class Target(Settings):
    labels: tuple[str, ...] = _BINARY
    """In the order that breaks ties. `[0, 1]`, the default, makes a 0/1 target."""
    definition: str = ""
    """What the target asks; for a 0/1 target, what 1 means."""
    definitions: dict[str, str] = {}
    parent: str | None = None
    """The coarse target. A 0/1 target is 0 where its parent is; fine labels say where they lie in `within`."""
    within: dict[str, str] = {}
    fallback: str | None = None
    """The label that wins ties and that the gate votes for."""
    unrelated: str | None = None
    """The label of a pair whose two texts have nothing to do with each other."""
    annotators: tuple[str, ...] = ()
    """Columns that each hold one coder's label, for gold data with no single label."""
    contrasts: tuple[str, ...] = ()
    """For a judge that writes its reasoning: how to tell apart labels that are easily confused."""
    steps: tuple[str, ...] = ()
    """For such a judge too: what to consider, in order."""

    @field_validator("labels", mode="before")
    @classmethod
    def _numbers_are_labels(cls, labels: Any) -> Any:
        if not isinstance(labels, list | tuple):
            raise ValueError(f'expected a list of labels, such as ["for", "against"] or [0, 1], but found {labels!r}.')
        labels = tuple(str(int(label)) if isinstance(label, int) else label for label in labels)
        return _BINARY if labels == _BINARY[::-1] else labels

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.labels) < 2 or len({slug(label) for label in self.labels} - {""}) < len(self.labels):
            raise ValueError(f"expected two or more distinct labels, but found {listing(self.labels)}.")
        for label in (*self.definitions, *self.within, self.fallback, self.unrelated):
            if label is not None and label not in self.labels:
                raise ValueError(f"{label!r} is not among the labels {listing(self.labels)}.")
        return self

    @property
    def binary(self) -> bool:
        return self.labels == _BINARY

    def code(self, spelling: str) -> int | None:
        """The code of a label however it is spelled: UNKNOWN for a blank, and None if it is no label."""
        spelling = _with_zero(spelling)
        whole_number = re.fullmatch(r"\s*(-?\d+)(?:[.,]0*)?(?:[Ee]\+?0+)?\s*", spelling)
        codes = dict.fromkeys(_ABSENT_SPELLINGS, UNKNOWN) | (_BINARY_SPELLINGS if self.binary else {})
        codes |= {slug(_with_zero(label)): code for code, label in enumerate(self.labels)}
        return codes.get(slug(spelling), codes.get(slug(whole_number[1])) if whole_number else None)

    def codes(self, column: pl.Series) -> NDArray[np.int64]:
        column = column.cast(pl.String).fill_null("")
        codes = {spelling: self.code(spelling) for spelling in column.unique(maintain_order=True)}
        if strays := [spelling for spelling, code in codes.items() if code is None]:
            raise HustingsError(
                f"Column {column.name!r} has the label {listing(strays[:1])} in row "
                f"{(column == strays[0]).arg_true()[0] + 1:,}, but the task's labels are {listing(self.labels)}."
                f"{suggest(strays[0], self.labels)} Correct the label, or add it to the task."
            )
        return column.replace_strict(codes, default=UNKNOWN, return_dtype=pl.Int64).to_numpy().copy()

    def spell(self, codes: NDArray[np.int64]) -> pl.Series:
        """The labels as they are written out: text, or 0 and 1; null for UNKNOWN."""
        labels = pl.Series([0, 1, None], dtype=pl.Int64) if self.binary else pl.Series([*self.labels, None])
        return labels.gather(codes % len(labels))


def _with_zero(spelling: str) -> str:
    """SPSS and Stata write no zero before the point, and without one .1 would be spelled like 1."""
    return re.sub(r"^(\s*-?)(?=[.,]\d)", r"\g<1>0", spelling)


class Task(Settings):
    name: str = "task"
    description: str = ""
    inputs: Annotated[tuple[str, ...], Field(min_length=1, max_length=2)] = ("text",)
    context: str | None = None
    """An optional field that surrounds the first input."""
    speaker: str | None = None
    targets: Annotated[dict[str, Target], Field(min_length=1)]
    columns: dict[str, tuple[str, ...]] = {}
    """Other column names for a field, a target or `group`, which keeps related rows in one fold."""
    multilingual: bool = False
    languages: tuple[str, ...] = ()
    """The languages to expect, which detection favours where a text could be in several."""
    speech: bool = False
    """The texts are transcribed speech, so speaker labels, dashes and the style of quotes mean nothing."""
    subtasks: dict[str, tuple[str, ...]] = {}
    """Sets of targets that are scored together."""

    @field_validator("targets", mode="before")
    @classmethod
    def _a_list_is_its_labels(cls, targets: Any) -> Any:
        if not isinstance(targets, Mapping):
            return targets
        return {
            name: form if isinstance(form, Mapping | Target) else {"labels": form} for name, form in targets.items()
        }

    @model_validator(mode="after")
    def _check(self) -> Self:
        names = [*self.fields, *self.targets, LANG, GROUP, "note"]
        if len(set(map(slug, names))) < len(names):
            raise ValueError(f"fields and targets need distinct names, other than the last three of {listing(names)}.")
        for name in (*self.columns, *(name for names in self.subtasks.values() for name in names)):
            if name not in names:
                raise ValueError(f"{name!r} is neither a field nor a target.{suggest(name, names)}")
        for name, target in self.targets.items():
            if target.parent is not None or target.within:
                self._check_fine(name, target)
        return self

    def _check_fine(self, name: str, target: Target) -> None:
        earlier = list(self.targets)[: list(self.targets).index(name)]
        coarse = [other for other in earlier if self.targets[other].parent is None]
        if target.parent is None or target.parent not in coarse:
            raise ValueError(f"the parent of {name!r} must be an earlier target with no parent: {listing(coarse)}.")
        parent = self.targets[target.parent]
        if target.binary and parent.binary and not target.within:
            return
        if target.binary or set(target.within) != set(target.labels) or set(target.within.values()) != {*parent.labels}:
            raise ValueError(
                f"`within` of {name!r} must map each of its labels to one of {listing(parent.labels)}, using them all."
            )

    @property
    def fields(self) -> tuple[str, ...]:
        """The inputs, then the optional fields."""
        return (*self.inputs, *(field for field in (self.context, self.speaker) if field))

    @property
    def coarse_targets(self) -> list[str]:
        return [name for name, target in self.targets.items() if target.parent is None]

    @cached_property
    def coarse_codes(self) -> dict[str, list[int]]:
        """For each target with fine labels, the code of each label's coarse label."""
        return {
            name: [self.targets[target.parent].labels.index(target.within[label]) for label in target.labels]
            for name, target in self.targets.items()
            if target.parent and target.within
        }

    def only(self, names: Collection[str]) -> Self:
        """The same task with these targets and their parents."""
        if strays := [name for name in names if name not in self.targets]:
            raise HustingsError(f"The task has no target {strays[0]!r}. Choose from {listing(self.targets)}.")
        kept = {*names, *(self.targets[name].parent for name in names)}
        dropped = set(self.targets) - kept
        changes = {
            "targets": {name: target for name, target in self.targets.items() if name in kept},
            "columns": {name: others for name, others in self.columns.items() if name not in dropped},
            "subtasks": {name: targets for name, targets in self.subtasks.items() if not dropped & set(targets)},
        }
        return self.model_validate(self.model_dump() | changes)

    def text(self, field: str) -> pl.Expr:
        return tidy(pl.col(field), speech=self.speech)

    def gold(self, rows: pl.DataFrame) -> dict[str, NDArray[np.int64]]:
        """Each target's codes, from the column of its name. A missing coarse label follows from the fine one."""
        gold = {
            name: target.codes(rows[name]) if name in rows.columns else np.full(len(rows), UNKNOWN)
            for name, target in self.targets.items()
        }
        for name, coarse in self.coarse_codes.items():
            parent = gold[str(self.targets[name].parent)]
            derivable = (parent == UNKNOWN) & (gold[name] != UNKNOWN)
            parent[derivable] = np.take(coarse, gold[name][derivable])
        return gold


def prediction_column(target: str) -> str:
    return f"pred_{slug(target)}"


def score_column(target: str, label: str | None = None) -> str:
    return f"score_{slug(target)}" + ("" if label is None else f"_{slug(label)}")
