"""What a search tries: a classifier's settings, with the rows it learns from and the LLM it asks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any, Literal, Self

import polars as pl

from hustings.classifiers.ensembles.ensemble import Portion
from hustings.classifiers.judge.classifier import judges_in
from hustings.classifiers.kinds import build
from hustings.core.classifier import Classifier
from hustings.core.errors import HustingsError, listing
from hustings.core.settings import Settings
from hustings.core.task import Task
from hustings.llm.services import Service
from hustings.search.settings import SearchSettings, Table
from hustings.search.splits import MADE, Split
from hustings.tables.languages import required_code


class _Extras(Settings):
    """The keys of a candidate or an option that are not the classifier's."""

    name: str = ""
    languages: tuple[str, ...] = ()
    data: Literal["original", "augmented"] | None = None


def _parted(table: Table, where: str) -> tuple[_Extras, Table]:
    own = {key: value for key, value in table.items() if key in _Extras.model_fields}
    return _Extras.parse(own, where=where), {key: value for key, value in table.items() if key not in own}


@dataclass(frozen=True)
class Setup:
    name: str
    settings: Table
    augmented: bool = False
    service: Service | None = None
    languages: tuple[str, ...] = ()
    """Those of a specialist."""
    staged: bool = False
    """Whether the recipe's stages apply to it."""
    members: tuple[Setup, ...] = ()
    """Of an ensemble that the search has put together."""

    @classmethod
    def ensemble(cls, name: str, members: Sequence[Setup], **settings: Any) -> Self:
        table = settings | {"members": [member.settings for member in members]}
        return cls(name, table, any(member.augmented for member in members), members=tuple(members))

    def changed(self, change: Table, *, where: str = "search") -> Self:
        extras, settings = _parted(change, where)
        augmented = extras.data == "augmented" if extras.data else self.augmented
        return replace(self, settings=self.settings | settings, augmented=augmented)

    def identity(self, task: Task) -> list[Any]:
        """The same for two setups that differ only in which defaults they spell out."""
        settings = [part.settings.model_dump(mode="json") for part in build(task, self.settings).walk()]
        return [settings, self.augmented, self.service and self.service.name]

    def has_setting(self, task: Task, name: str) -> bool:
        return name in build(task, self.settings).settings_type.model_fields

    def seeded(self, task: Task, seed: int | None) -> Self:
        return self.changed({"seed": seed}) if seed is not None and self.has_setting(task, "seed") else self

    @property
    def portion(self) -> Portion:
        """Dev rows serve only to stop on. A stack, which would learn its weights there, holds out rows of its own."""
        return Portion(None if self.augmented else MADE, dev=bool(self.members or self.settings.get("patience")))

    def rows(self, train: pl.DataFrame) -> pl.DataFrame:
        return self.portion.of(train, None)[0]

    def lacks(self, task: Task, splits: Sequence[Split]) -> str | None:
        """What it needs that these rows do not have."""
        if self.augmented and not any(split.train[MADE].any() for split in splits):
            return "no row is a paraphrase or a translation, which `hustings augment` makes"
        reads_context = self.settings.get("input") == "enriched" or self.settings.get("context") is True
        for role, field, read in (
            ("context", task.context, reads_context),
            ("speaker", task.speaker, self.settings.get("speaker") is True),
        ):
            if read and not (field and any(split.held[field].str.contains(r"\S").any() for split in splits)):
                return f"no held-out row has a {role}"
        return None


def candidates(task: Task, start: Table, search: SearchSettings, services: Sequence[Service]) -> list[Setup]:
    """`start` is the recipe's classifier. A judge is a candidate once for each service."""
    found: list[Setup] = []
    for index, table in enumerate(search.candidates):
        where = f"search.candidates.{index}"
        extras, own = _parted(table, where)
        if extras.languages and not search.per_language:
            raise HustingsError(f"In the recipe, at {where}: `languages` needs search.per_language = true.")
        staged = own.get("kind", start.get("kind")) == start.get("kind")
        settings = {key: value for key, value in start.items() if staged or key == "targets"} | own
        classifier = build(task, settings, where=where if table else "classifier")
        if judges_in(classifier) not in ([], [classifier]):
            raise HustingsError(f"In the recipe, at {where}: a judge can be a candidate, but not inside one.")
        name = extras.name or PurePath(settings.get("backbone", settings["kind"])).name
        languages = tuple(required_code(code, f"at {where}.languages") for code in extras.languages)
        setup = Setup(name, settings, extras.data == "augmented", languages=languages, staged=staged)
        found += _for_each(setup, services) if classifier.makes_calls else [setup]
    if services and not any(setup.service for setup in found):
        raise HustingsError("The recipe has no judge, so it takes no --llm. See `hustings recipes`.")
    _require_same_targets([build(task, setup.settings) for setup in found])
    return [_numbered(setup, found) for setup in found]


def _for_each(judge: Setup, services: Sequence[Service]) -> list[Setup]:
    if not services:
        raise HustingsError("The recipe compares judges. Name each model with --llm PROVIDER/MODEL or MODEL@BASE_URL.")
    prefix = "" if judge.name == "judge" else f"{judge.name}: "
    return [replace(judge, name=prefix + service.name, service=service) for service in services]


def _numbered(setup: Setup, setups: list[Setup]) -> Setup:
    """Candidates that can meet need distinct names."""
    rivals = [
        other
        for other in setups
        if other.name == setup.name
        and (not other.languages or not setup.languages or set(other.languages) & set(setup.languages))
    ]
    number = [other is setup for other in rivals].index(True) + 1
    return setup if number == 1 else replace(setup, name=f"{setup.name} ({number})")


def _require_same_targets(classifiers: Sequence[Classifier[Any]]) -> None:
    if len({tuple(one.task.coarse_targets) for one in classifiers}) > 1:
        found = dict.fromkeys(", ".join(one.task.coarse_targets) for one in classifiers)
        raise HustingsError(
            f"Expected all candidates to predict the same coarse targets, but found {listing(found)}. "
            "Set `targets` in [classifier] only."
        )
