"""What all ensembles share: members that are fitted, saved and loaded together."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import Field

from hustings.classifiers.collapse import has_collapsed
from hustings.classifiers.ensembles.spool import spooled
from hustings.core.classifier import Classifier, ClassifierSettings
from hustings.core.errors import HustingsError
from hustings.core.progress import log
from hustings.core.scores import Scores
from hustings.core.task import LANG, Task
from hustings.core.workspace import Workspace


class EnsembleSettings(ClassifierSettings):
    members: Annotated[list[dict[str, Any]], Field(min_length=1)]
    each: Annotated[dict[str, Any], Field(exclude=True)] = {}
    """Settings for every member that does not have its own. A saved model spells them out."""

    def require_one_each(self, *names: str) -> None:
        for name in names:
            if (count := len(getattr(self, name))) not in (1, len(self.members)):
                raise ValueError(
                    f"expected one of `{name}` for each of {len(self.members)} members, but found {count}."
                )


@dataclass(frozen=True)
class Portion:
    """What a classifier learns from, of the rows that it is offered."""

    without: str | None = None
    """A column that is true in the training rows to leave out."""
    dev: bool = True

    def of(self, train: pl.DataFrame, dev: pl.DataFrame | None) -> tuple[pl.DataFrame, pl.DataFrame | None]:
        return train.filter(~pl.col(self.without)) if self.without else train, dev if self.dev else None


class Ensemble[E: EnsembleSettings](Classifier[E]):
    """Its targets are those that all its members predict."""

    def __init__(self, task: Task, settings: E, members: list[Classifier[Any]]) -> None:
        super().__init__(task, settings)
        self._members = members
        self.left_out: list[int] = []
        """The positions of members that collapsed in fitting."""
        self.portions = [Portion()] * len(members)
        """All the rows for each member, unless a search has found that one does better with fewer."""
        self._keep_shared_targets()

    @property
    def members(self) -> list[Classifier[Any]]:
        return self._members

    @property
    def usable(self) -> dict[int, Classifier[Any]]:
        """The members that have a say, by position."""
        return {index: member for index, member in enumerate(self.members) if index not in self.left_out}

    @property
    def needs_fitting(self) -> bool:
        return any(member.needs_fitting for member in self.members)

    def fit(self, train: pl.DataFrame, dev: pl.DataFrame | None, workspace: Workspace) -> None:
        for index in range(len(self.members)):
            self.fit_member(index, train, dev, workspace)
        collapsed = [index for index, member in enumerate(self.members) if has_collapsed(member, train)]
        # If all have collapsed, so has the ensemble, and it is named as such in its turn.
        self.left_out = collapsed if len(collapsed) < len(self.members) else []
        for index in self.left_out:
            kind = self.members[index].settings.kind
            log.warning(f"Member {index} ({kind}) collapsed: it predicts one class for every row. It is left out.")

    def fit_member(self, index: int, train: pl.DataFrame, dev: pl.DataFrame | None, workspace: Workspace) -> None:
        self.members[index].fit(*self.portions[index].of(train, dev), workspace)

    def save(self, folder: Path) -> dict[str, Any]:
        states: list[dict[str, Any] | None] = [None] * len(self.members)
        for index, member in self.usable.items():
            (folder / str(index)).mkdir()
            states[index] = member.save(folder / str(index))
        return {"members": states}

    def load(self, folder: Path, state: dict[str, Any]) -> None:
        self.left_out = [index for index, own in enumerate(state["members"]) if own is None]
        for index, member in self.usable.items():
            member.load(folder / str(index), state["members"][index])

    def stream(self, chunks: Iterable[pl.DataFrame]) -> Iterator[tuple[pl.DataFrame, Scores]]:
        if not self.run_wide:
            yield from super().stream(chunks)
            return
        # A member's run-wide rule is reached through `score`, which must then be given the whole run's texts.
        with spooled(chunks) as again:
            read = (*self.task.fields, LANG)
            texts = [chunk.select(name for name in read if name in chunk.columns) for chunk in again()]
            scores, start = self.score(pl.concat(texts)), 0
            for chunk in again():
                yield chunk, scores.take(np.arange(start, start + len(chunk)))
                start += len(chunk)

    def for_each[T](self, values: Sequence[T]) -> list[T]:
        """A setting that has one value for all the members, or one for each."""
        return list(values) * (len(self.members) // len(values))

    def _keep_shared_targets(self) -> None:
        shared = [name for name in self.task.targets if all(name in member.task.targets for member in self.members)]
        if not shared:
            raise HustingsError("The ensemble's members share no target. Give them a common one in `targets`.")
        self.task = self.task.only(shared)
