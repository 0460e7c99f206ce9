"""Writing files whole or not at all, and the cache folder."""

import errno
import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hustings.core.progress import log

_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("HUSTINGS_CACHE") or user_cache_path("hustings"))


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden sibling of `path` to make, as a file or a folder. It takes `path`'s place on success only."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    # Cut, because `path` may already have the longest name that a disk allows.
    partial = path.with_name(f".{path.name[:50]}.{secrets.token_hex(4)}.partial")
    try:
        yield partial
        if path.exists():
            with suppress(OSError):  # A memory stick or a network share may have no modes.
                shutil.copymode(path, partial)
        if partial.is_dir() and path.is_dir():
            _swap_folders(partial, path)
        else:
            partial.replace(path)
    except Exception as error:
        if explained := _write_error(error, path):
            raise explained from None
        raise
    finally:
        if partial.is_dir():
            shutil.rmtree(partial, ignore_errors=True)
        else:
            with suppress(OSError):  # Windows keeps a file that is read-only or open.
                partial.unlink()


def _write_error(error: BaseException | None, path: Path) -> OSError | None:
    """With the output's name and what to do. Torch and XlsxWriter raise errors of their own over a full disk's.

    It is no HustingsError, which `search` would hold against the candidate that it was trying.
    """
    if isinstance(error, PermissionError) and (".partial" in str(error) or ".replaced" in str(error)):
        advice = "Close it if another program has it open, or choose a folder that you may write to."
        return OSError(error.errno, f"Could not write {str(path)!r}: {error.strerror}. {advice}")
    while error:
        # Polars gives the system's words, and not always its number.
        if code := next((code for code in _FULL if os.strerror(code) in str(error)), None):
            advice = "Free some space there and in the temporary folder, and run it again."
            return OSError(code, f"Could not write {str(path)!r}: {os.strerror(code)}. {advice}")
        error = error.__context__
    return None


def _swap_folders(new: Path, path: Path) -> None:
    # No system call replaces a folder that has files in it, so the old one steps aside first.
    old = new.with_suffix(_replaced_ending(path))
    try:
        path.replace(old)
        new.replace(path)
    finally:
        if not path.exists():
            old.replace(path)
        with suppress(OSError):
            old.replace(new)  # To be deleted under that name, so that `restore` never finds half of it.
        shutil.rmtree(old, ignore_errors=True)


def restore(path: Path) -> None:
    """Put back a folder that had stepped aside for a new one when a kill came."""
    if os.path.exists(path):  # noqa: PTH110
        return
    path = Path(os.path.realpath(path))
    with suppress(OSError):
        if old := next(path.parent.glob(f".*{_replaced_ending(path)}"), None):
            old.replace(path)
            log.warning(f"A run was killed as it replaced {str(path)!r}, so the earlier folder has been put back.")


def _replaced_ending(path: Path) -> str:
    return f".{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:8]}.replaced"
