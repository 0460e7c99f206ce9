"""Where a fit keeps what lets it resume."""

import hashlib
import secrets
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from hustings.core.files import cache_folder

if TYPE_CHECKING:
    from filelock import BaseFileLock


class Workspace:
    """Folders in the user's cache, named by what they were computed from. They outlive a kill, until `clear`.

    Fits that run at once may share a folder. Each holds a lock of its own beside it, and the last to finish deletes it.
    """

    def __init__(self) -> None:
        self._claims: dict[Path, BaseFileLock] = {}

    def folder(self, purpose: str, *made_from: object) -> Path:
        path = cache_folder() / purpose / hashlib.sha256(repr(made_from).encode()).hexdigest()[:24]
        if path not in self._claims:
            with _doorway():
                path.mkdir(parents=True, exist_ok=True)
                self._claims[path] = _lock(path.with_suffix(f".{secrets.token_hex(8)}.lock"))
                self._claims[path].acquire()
        return path

    def clear(self) -> None:
        while self._claims:
            path, claim = self._claims.popitem()
            with _doorway():
                claim.release()
                claims = list(path.parent.glob(f"{path.name}.*.lock"))
                if not any(map(_is_held, claims)):
                    shutil.rmtree(path, ignore_errors=True)
                    for stale in claims:
                        stale.unlink(missing_ok=True)


def _lock(path: Path) -> BaseFileLock:
    from filelock import FileLock

    return FileLock(path, thread_local=False)


def _doorway() -> BaseFileLock:
    """Held while a folder is claimed or deleted, so that neither happens in the middle of the other."""
    return _lock(cache_folder() / "workspaces.lock")


def _is_held(path: Path) -> bool:
    try:
        with _lock(path).acquire(timeout=0):
            return False
    except TimeoutError:
        return True
