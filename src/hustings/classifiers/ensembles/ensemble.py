"""What all ensembles share: members that are fitted, saved and loaded together."""

from pathlib import Path
from typing import Annotated, Any, TypeVar

import polars as pl
from pydantic import Field

from hustings.core.classifier import Classifier, ClassifierSettings
from hustings.core.errors import HustingsError
from hustings.core.task import Task
from hustings.core.workspace import Workspace


class EnsembleSettings(ClassifierSettings):
    members: Annotated[list[dict[str, Any]], Field(min_length=1)]


E = TypeVar("E", bound=EnsembleSettings)


class Ensemble(Classifier[E]):
    """Its targets are those that all its members predict."""

    def __init__(self, task: Task, settings: E, members: list[Classifier[Any]]) -> None:
        super().__init__(task, settings)
        self._members = members
        self._keep_shared_targets()

    @property
    def members(self) -> list[Classifier[Any]]:
        return self._members

    @property
    def needs_fitting(self) -> bool:
        return any(member.needs_fitting for member in self.members)

    def fit(self, train: pl.DataFrame, dev: pl.DataFrame | None, workspace: Workspace) -> None:
        for member in self.members:
            member.fit(train, dev, workspace)

    def save(self, folder: Path) -> dict[str, Any]:
        states = []
        for index, member in enumerate(self.members):
            (folder / str(index)).mkdir()
            states.append(member.save(folder / str(index)))
        return {"members": states}

    def load(self, folder: Path, state: dict[str, Any]) -> None:
        for index, (member, own) in enumerate(zip(self.members, state["members"], strict=True)):
            member.load(folder / str(index), own)

    def _keep_shared_targets(self) -> None:
        shared = [name for name in self.task.targets if all(name in member.task.targets for member in self.members)]
        if not shared:
            raise HustingsError("The ensemble's members share no target. Give them a common one in `targets`.")
        self.task = self.task.only(shared)
