"""A model as bytes, for a process that does not share this one's disk."""

import hashlib
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from hustings.core.files import atomic, cache_folder
from hustings.recipes.folder import read_manifest
from hustings.recipes.model import StoredModel
from hustings.recipes.outside import outside_paths


@dataclass(frozen=True)
class Parcel:
    name: str
    files: dict[str, bytes]
    places: dict[str, str]
    """For each setting that names a folder, of a member or a backbone, where that is among the files."""

    @classmethod
    def of(cls, stored: StoredModel) -> Self:
        with tempfile.TemporaryDirectory() as scratch:
            stored.ready()
            replace(stored).save(folder := Path(scratch) / "model")
            files, manifest = _files(folder, "model", "**/*"), read_manifest(folder)
        places: dict[str, str] = {}
        numbers: dict[Path, str] = {}
        for setting, name in outside_paths(manifest["recipe"]["classifier"], manifest["state"]):
            folder = Path(name).expanduser().resolve()
            if setting in places or not folder.is_dir():
                continue
            if folder not in numbers:
                numbers[folder] = str(len(numbers))
                # A backbone's subfolders are checkpoints and exports, which are large and never read.
                files |= _files(folder, numbers[folder], "*" if setting.endswith("backbone") else "**/*")
            places[setting] = numbers[folder]
        return cls(stored.name, files, places)

    def open(self) -> StoredModel:
        """It is unpacked into the cache, once for all the processes of a machine."""
        from filelock import FileLock

        digest = hashlib.sha256()
        for name, content in self.files.items():
            digest.update(name.encode() + hashlib.sha256(content).digest())
        folder = cache_folder().resolve() / "received-models" / digest.hexdigest()[:24]
        with FileLock(folder.with_suffix(".lock")):
            if not folder.is_dir():
                with atomic(folder) as partial:
                    for name, content in self.files.items():
                        (partial / name).parent.mkdir(parents=True, exist_ok=True)
                        (partial / name).write_bytes(content)
        overrides = {setting: str(folder / place) for setting, place in self.places.items()}
        return replace(StoredModel.open(folder / "model", overrides=overrides), name=self.name)


def _files(folder: Path, name: str, pattern: str) -> dict[str, bytes]:
    found = filter(Path.is_file, sorted(folder.glob(pattern)))
    return {f"{name}/{path.relative_to(folder).as_posix()}": path.read_bytes() for path in found}
