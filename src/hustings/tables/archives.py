"""Opening packed files, which may unpack to far more than anyone meant to send."""

import gzip
import zipfile
from pathlib import Path

from hustings.core.errors import HustingsError
from hustings.tables.spool import File

MAX_UNPACKED_BYTES = 2**30
MAX_GZIP_RATIO = 500
"""Real text packs by under 30 to 1, and the format allows 1,032."""
MAX_REPEATED_BYTES = 2**28
"""Parquet and xlsx store a repeated text once, but each cell of it takes memory."""
_ALWAYS_UNPACKED = 2**22


def check_archive(path: File, name: str, *, limit: int = MAX_UNPACKED_BYTES) -> None:
    with path.open("rb") as file, zipfile.ZipFile(file) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > limit:
        raise HustingsError(f"{name!r} unpacks to {size:,} bytes, over the limit of {limit:,}. Save it in parts.")


class Gzip(gzip.GzipFile):
    """It is streamed, so its limit is on the ratio and not on the size."""

    def read(self, size: int | None = -1) -> bytes:
        return self._checked(super().read(size))

    def read1(self, size: int = -1) -> bytes:
        return self._checked(super().read1(size))

    def _checked(self, block: bytes) -> bytes:
        if self.tell() > max(_ALWAYS_UNPACKED, MAX_GZIP_RATIO * self.fileobj.tell()):  # type: ignore[union-attr]
            raise HustingsError(
                f"{Path(self.name).name!r} unpacks to over {MAX_GZIP_RATIO} times its size. If that is right, unpack "
                "it yourself."
            )
        return block
