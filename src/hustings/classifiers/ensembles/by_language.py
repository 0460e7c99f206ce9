"""The `by_language` kind: each row goes to its language's specialist, or else to the generalist."""

import json
import secrets
from collections import Counter
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from pydantic import PositiveInt, field_validator, model_validator

from hustings.analysis.folds import rows_digest
from hustings.classifiers.collapse import has_collapsed
from hustings.classifiers.ensembles.ensemble import Ensemble, EnsembleSettings
from hustings.classifiers.ensembles.shelf import Shelf, encoders_in, release
from hustings.core.classifier import Classifier
from hustings.core.errors import HustingsError, listing
from hustings.core.files import atomic
from hustings.core.progress import log
from hustings.core.scores import Codes, Scores
from hustings.core.task import LANG, UNKNOWN, Task
from hustings.core.workspace import Workspace
from hustings.tables.languages import UNDETERMINED, language_code


class ByLanguageSettings(EnsembleSettings):
    """docs/recipes.md explains each setting."""

    languages: list[list[str]]
    in_memory: PositiveInt = 3

    @field_validator("languages")
    @classmethod
    def _as_codes(cls, languages: list[list[str]]) -> list[list[str]]:
        if strays := [name for own in languages for name in own if language_code(name) in (None, UNDETERMINED)]:
            raise ValueError(f"expected language codes such as 'en' or 'eng', but found {listing(strays)}.")
        return [[str(language_code(name)) for name in own] for own in languages]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.languages) != len(self.members):
            raise ValueError(
                f"expected a list in `languages` for each of {len(self.members)} members, but found "
                f"{len(self.languages)}. An empty list marks the generalist."
            )
        if self.languages.count([]) > 1:
            raise ValueError("expected one generalist at most, but several lists in `languages` are empty.")
        if twice := [code for code, n in Counter(code for own in self.languages for code in own).items() if n > 1]:
            raise ValueError(f"expected one member for each language, but `languages` repeats {listing(twice)}.")
        return self


def only_language(task: Task) -> str:
    """That of a task which names just one."""
    return (language_code(task.languages[0]) if len(task.languages) == 1 else None) or UNDETERMINED


class ByLanguage(Ensemble[ByLanguageSettings]):
    settings_type = ByLanguageSettings

    def __init__(self, task: Task, settings: ByLanguageSettings, members: list[Classifier[Any]]) -> None:
        super().__init__(task, settings, members)
        self._generalist = settings.languages.index([]) if [] in settings.languages else UNKNOWN
        self._idle: list[int] = []
        """Members that had no rows to learn from."""
        self._seen: list[str] = []
        self._unlearnt: list[list[str]] = [[] for _ in members]
        """For each member, the targets that none of its rows had a label for."""
        self._shelf = self._empty_shelf()
        if not task.multilingual and self._route(only_language(task)) == UNKNOWN:
            raise HustingsError(
                "The task is not multilingual, so `by_language` needs a generalist: a member with an empty list in "
                "`languages`. Add one, or set task.multilingual = true."
            )

    @property
    def usable(self) -> dict[int, Classifier[Any]]:
        return {index: member for index, member in super().usable.items() if index not in self._idle}

    def check(self) -> None:
        """Which members are needed depends on the rows, so `fit` checks them, before it trains any."""

    def fit(self, train: pl.DataFrame, dev: pl.DataFrame | None, workspace: Workspace) -> None:
        self.left_out, self._idle, self._shelf = [], [], self._empty_shelf()
        self._seen = sorted(set(self._languages(train)) - {UNDETERMINED})
        self._idle = [index for index in self.usable if not self._can_learn(index, train)]
        if not self.task.multilingual:
            needed = self._route(only_language(self.task))
            self._idle = [index for index in range(len(self.members)) if index != needed]
        if not self.usable:
            raise HustingsError(
                f"No member has rows to learn from: their languages are {listing(self._seen)}. Add a generalist."
            )
        for member in self.usable.values():
            member.check()
            release(member)
        collapsed = [index for index in self.usable if not self._shelve(index, train, dev, workspace)]
        # A collapsed member is left out only if a sound generalist can take its rows.
        sound = self._generalist in self.usable and self._generalist not in collapsed
        self.left_out = collapsed if sound else []
        for index in collapsed:
            outcome = "The generalist takes its rows." if sound else "Do not rely on its labels."
            log.warning(f"{self._name(index)} collapsed: it predicts one class for every row. {outcome}")

    def save(self, folder: Path) -> dict[str, Any]:
        if not len(self._shelf):
            return super().save(folder) | self._state()
        states = {index: self._shelf.copy(index, folder / str(index)) for index in self.usable}
        states.update((index, {}) for index in self._idle)
        return {"members": [states.get(index) for index in range(len(self.members))], **self._state()}

    def load(self, folder: Path, state: dict[str, Any]) -> None:
        self.left_out = [index for index, own in enumerate(state["members"]) if own is None]
        self._idle, self._seen, self._unlearnt = state["idle"], state["seen"], state["unlearnt"]
        self._shelf = self._empty_shelf()
        for index in self.usable:
            self._shelf.refer(index, folder / str(index), state["members"][index])

    def _empty_shelf(self) -> Shelf:
        return Shelf(self.members, in_memory=self.settings.in_memory)

    def _state(self) -> dict[str, Any]:
        return {"idle": self._idle, "seen": self._seen, "unlearnt": self._unlearnt}

    def _score(self, rows: pl.DataFrame) -> Scores:
        languages = self._languages(rows)
        routes = np.array([self._route(code) for code in languages], dtype=np.int64)
        parts, positions = [Scores.abstaining(self.task, 0)], np.full(len(rows), UNKNOWN)
        # Those in memory go first, or the others would push them out unused.
        for index in sorted(set(routes.tolist()) - {UNKNOWN}, key=lambda index: index not in self._shelf.loaded):
            own = routes == index
            positions[own] = sum(map(len, parts)) + np.arange(own.sum())
            parts.append(self._learnt(index, self._shelf.ready(index).score(rows.filter(own))))
        return Scores.concat(parts).take(positions).noting(self._notes(languages, routes))

    def _notes(self, languages: list[str], routes: Codes) -> Iterator[str]:
        named = {code for own in self.settings.languages for code in own}
        for code, index in zip(languages, routes.tolist(), strict=True):
            if index == UNKNOWN:
                yield f"no model for language {code}"
            elif index == self._generalist and self.task.multilingual and (code in named or code not in self._seen):
                yield f"no specialist for language {code}, so labelled by the generalist"
            else:
                yield ""

    def _learnt(self, index: int, scores: Scores) -> Scores:
        """Without the targets that this member could only guess."""
        unlearnt, blank = self._unlearnt[index], Scores.abstaining(self.task, len(scores))
        sources = {name: blank if name in unlearnt else scores for name in self.task.targets}
        return Scores(
            {name: source.probabilities[name] for name, source in sources.items()},
            {name: source.decisions[name] for name, source in sources.items()},
            scores.notes,
        ).noting([f"not trained on {', '.join(unlearnt)} in this language" if unlearnt else ""] * len(scores))

    def _languages(self, rows: pl.DataFrame) -> list[str]:
        return rows[LANG].to_list() if self.task.multilingual else [only_language(self.task)] * len(rows)

    def _route(self, code: str) -> int:
        index = next((index for index, own in enumerate(self.settings.languages) if code in own), UNKNOWN)
        unusable = (UNKNOWN, *self.left_out, *self._idle)
        return next((one for one in (index, self._generalist) if one not in unusable), UNKNOWN)

    def _name(self, index: int) -> str:
        return f"Member {index} ({', '.join(self.settings.languages[index]) or 'the generalist'})"

    def _own(self, index: int, rows: pl.DataFrame) -> pl.DataFrame:
        own = self.settings.languages[index]
        return rows.filter(np.isin(self._languages(rows), own)) if own else rows

    def _can_learn(self, index: int, train: pl.DataFrame) -> bool:
        if not self.members[index].needs_fitting:
            return True
        rows = self._own(index, train)
        labels = {name: set(codes.tolist()) - {UNKNOWN} for name, codes in self.task.gold(rows).items()}
        self._unlearnt[index] = [name for name, found in labels.items() if not found]
        varied = all(len(labels[name]) > 1 for name in self.task.coarse_targets)
        if len(rows) and not varied:
            log.warning(f"{self._name(index)} is left out, because its rows do not have two different labels.")
        return varied

    def _shelve(self, index: int, train: pl.DataFrame, dev: pl.DataFrame | None, workspace: Workspace) -> bool:
        """Fit a member unless a fit that was killed has finished it, and tell whether it is sound."""
        member, rows = self.members[index], self._own(index, train)
        held = None if dev is None or self._own(index, dev).is_empty() else self._own(index, dev)
        folder = (
            workspace.folder("members", _identity(member), self.portions[index], rows_digest(rows, held)) / "fitted"
        )
        if folder.is_dir():
            log.info(f"{self._name(index)}: taken from an earlier fit.")
        else:
            log.info(f"{self._name(index)}: fitting on {len(rows):,} rows.")
            # Its checkpoint is several times the size of its weights, so it goes as soon as they are saved.
            own = Workspace()
            self.fit_member(index, rows, held, own)
            with atomic(folder) as partial:
                (partial / "weights").mkdir(parents=True)
                facts = {"state": member.save(partial / "weights"), "sound": not has_collapsed(member, rows)}
                (partial / "facts.json").write_text(json.dumps(facts), encoding="utf-8")
            own.clear()
        release(member)
        facts = json.loads((folder / "facts.json").read_bytes())
        self._shelf.keep(index, folder / "weights", facts["state"])
        return bool(facts["sound"])


def _identity(member: Classifier[Any]) -> object:
    """All that a member's weights depend on, but for its rows."""
    parts = list(member.walk())
    if not all(part.members or part.needs_fitting for part in parts):
        return secrets.token_hex()  # A judge's examples are never saved, and a fitted model's folder may change.
    settings = [(part.task, part.settings, part.portions if isinstance(part, Ensemble) else None) for part in parts]
    return version("hustings"), settings, [encoder.backbone.revision for encoder in encoders_in(member)]
