"""An ensemble's members kept on disk, so that only a few are in memory at once."""

import os
import shutil
import tempfile
import weakref
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from hustings.classifiers.encoder.classifier import Encoder
from hustings.core.classifier import Classifier
from hustings.core.errors import HustingsError
from hustings.core.files import cache_folder


@dataclass(frozen=True)
class _Saved:
    folder: Path
    state: dict[str, Any]
    stamps: set[tuple[Path, int, int]]

    @classmethod
    def of(cls, folder: Path, state: dict[str, Any]) -> Self:
        files = folder.resolve().rglob("*.safetensors")
        return cls(folder.resolve(), state, {(path, path.stat().st_size, path.stat().st_mtime_ns) for path in files})

    def unchanged(self) -> Path:
        if self != self.of(self.folder, self.state):
            raise HustingsError(f"The weights in {str(self.folder)!r} changed while in use. Load the model again.")
        return self.folder


class Shelf:
    """Each member's saved form, by position, which is read when a row needs it."""

    def __init__(self, members: list[Classifier[Any]], *, in_memory: int) -> None:
        self._members, self._in_memory = members, in_memory
        self._saved: dict[int, _Saved] = {}
        self.loaded: list[int] = []
        """The least recently used comes first."""

    def __len__(self) -> int:
        return len(self._saved)

    def refer(self, index: int, folder: Path, state: dict[str, Any]) -> None:
        self._saved[index] = _Saved.of(folder, state)

    def keep(self, index: int, folder: Path, state: dict[str, Any]) -> None:
        """As `refer`, for a folder that is about to be deleted."""
        self.refer(index, shutil.copytree(folder, self._own_folder / str(index), copy_function=_link), state)

    def copy(self, index: int, folder: Path) -> dict[str, Any]:
        """Do what the member's `save` would, without loading it."""
        shutil.copytree(self._saved[index].unchanged(), folder)
        return self._saved[index].state

    def ready(self, index: int) -> Classifier[Any]:
        member = self._members[index]
        if index in self.loaded:
            self.loaded.remove(index)
        elif index in self._saved:
            heavy = [other for other in self.loaded if encoders_in(self._members[other])]
            if encoders_in(member) and len(heavy) >= self._in_memory:
                self.loaded.remove(heavy[0])
                release(self._members[heavy[0]])
            member.load(self._saved[index].unchanged(), self._saved[index].state)
        self.loaded.append(index)
        return member

    @cached_property
    def _own_folder(self) -> Path:
        """Not in a workspace, which is cleared while the model lives on; nor in /tmp, which may be memory."""
        cache_folder().mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix="members-", dir=cache_folder()))
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return folder


def encoders_in(member: Classifier[Any]) -> list[Encoder]:
    """Not by `walk`, which also enters a `model` member, whose weights `load` would not bring back."""
    return [member] if isinstance(member, Encoder) else [one for part in member.members for one in encoders_in(part)]


def release(member: Classifier[Any]) -> None:
    for encoder in encoders_in(member):
        encoder.release()


def _link(source: str, destination: str) -> None:
    """A second name takes no room on the disk. Some file systems have none."""
    try:
        os.link(source, destination)
    except OSError:
        shutil.copy2(source, destination)
