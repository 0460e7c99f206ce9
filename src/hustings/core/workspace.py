"""Where a fit keeps what lets it resume."""

import hashlib
import shutil
from pathlib import Path

from hustings.core.files import cache_folder


class Workspace:
    """Folders in the user's cache, named by what they were computed from. They outlive a kill, until `clear`."""

    def __init__(self) -> None:
        self._used: set[Path] = set()

    def folder(self, purpose: str, *made_from: object) -> Path:
        path = cache_folder() / purpose / hashlib.sha256(repr(made_from).encode()).hexdigest()[:24]
        path.mkdir(parents=True, exist_ok=True)
        self._used.add(path)
        return path

    def clear(self) -> None:
        while self._used:
            shutil.rmtree(self._used.pop(), ignore_errors=True)
