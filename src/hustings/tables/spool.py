"""Keeping what a pipe gave, since a pipe can be read only once and the readers look before they read."""

import io
import os
import shutil
import sys
import tempfile
import weakref
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any, Literal

from hustings.tables.paths import STANDARD_INPUT


class Spool:
    """A file with no name, which not even a kill leaves behind. It has as much of `Path` as the readers use."""

    def __init__(self, pipe: Path) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        with nullcontext(sys.stdin.buffer) if str(pipe) == STANDARD_INPUT else pipe.open("rb") as given:
            shutil.copyfileobj(given, self._file)
        self._file.flush()

    def stat(self) -> os.stat_result:
        return os.fstat(self._file.fileno())

    def open(self, mode: Literal["rb"]) -> io.BufferedReader:
        return io.BufferedReader(_Cursor(self._file))


File = Path | Spool


class _Cursor(io.RawIOBase):
    """Each reader has its own place in the one open file."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._place = file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._file.seek(self._place)
        self._place = self._file.seek(offset, whence)
        return self._place

    def readinto(self, buffer: Any) -> int:
        self._file.seek(self._place)
        block = self._file.read(len(buffer))
        buffer[: len(block)] = block
        self._place += len(block)
        return len(block)
