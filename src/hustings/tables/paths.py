"""Which files a user means, and what their names say of them."""

import glob
import os
import re
import unicodedata
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from hustings.core.errors import HustingsError, listing
from hustings.core.files import restore
from hustings.core.progress import log
from hustings.core.terminal import printable

FORMATS = ("csv", "tsv", "jsonl", "json", "parquet", "xlsx", "txt")
RUN_RECORD_SUFFIX = ".run.json"
STANDARD_INPUT = "-"
_OTHER_EXTENSIONS = {"ndjson": "jsonl", "tab": "tsv", "pq": "parquet"}
EXTENSIONS = (*FORMATS, *_OTHER_EXTENSIONS)
_BINARY = (".parquet", ".pq", ".xlsx", ".pdf", ".docx", ".xml")
_UNREAD_EXTENSIONS = ("xls", "xlsm", "xlsb", "ods", "numbers", "sav", "dta", "rds", "doc", "odt", "rtf", "pages", "zip")
_NOT_DATA = re.compile(
    rf"[.~]|(readme|licen[cs]e)\b(?!.*\.(csv|tsv|jsonl?|parquet|xlsx))|.*{re.escape(RUN_RECORD_SUFFIX)}$", re.IGNORECASE
)


def paths_in(data: Any) -> list[Path] | None:
    """The paths that `data` names, or None if it holds rows. Strings in a list are paths if each looks like one."""
    if isinstance(data, str | os.PathLike):
        return _expanded(data)
    if not isinstance(data, list | tuple) or not data:
        return None

    def is_path(item: Any) -> bool:
        if not isinstance(item, str):
            return isinstance(item, os.PathLike)
        return os.path.exists(item) or (extension_of(Path(item)) in EXTENSIONS and " " not in item)  # noqa: PTH110

    return [path for item in data for path in _expanded(item)] if all(map(is_path, data)) else None


def _expanded(given: str | os.PathLike[str]) -> list[Path]:
    """`~` and `*`, which neither Python nor a Windows shell expands. Pathlib raises over Excel's `~$` files."""
    path = os.path.expanduser(given)  # noqa: PTH111
    found = [] if os.path.exists(path) else sorted(glob.glob(path.replace("[", "[[]")))  # noqa: PTH110, PTH207
    return [Path(one) for one in found if not _NOT_DATA.match(Path(one).name)] or [Path(path)]


def source_names(files: Sequence[Path]) -> dict[Path, str]:
    """What `source` calls each file: its name or, if two share one, its path."""
    # macOS may decompose the accents of a name, and Linux allows bytes that are no text.
    short = {file: printable(unicodedata.normalize("NFC", file.name)) for file in files}
    return short if len(set(short.values())) == len(short) else {file: printable(file.as_posix()) for file in files}


def files_in(path: Path, extensions: Collection[str] = EXTENSIONS) -> list[Path]:
    """The file itself, or a folder's own files with these extensions."""
    restore(path)
    if str(path) != STANDARD_INPUT and not path.exists():
        raise HustingsError(f"There is no file or folder {str(path)!r}. Check the path.")
    if not path.is_dir():
        return [path]
    # By name, because Windows orders paths without regard to case.
    entries = sorted((one for one in path.iterdir() if not _NOT_DATA.match(one.name)), key=lambda one: one.name)
    files = [one for one in entries if one.is_file()]
    if folders := [one.name for one in entries if one.is_dir()]:
        log.warning(f"Left out the folders inside {str(path)!r}: {listing(folders, most=3)}. Name them to read them.")
    if unread := [file.name for file in files if extension_of(file) in _UNREAD_EXTENSIONS]:
        log.warning(f"Left out of the folder {str(path)!r} for their format: {listing(unread, most=3)}.")
    if found := [file for file in files if extension_of(file) in extensions]:
        return found
    raise HustingsError(f"The folder {str(path)!r} has no file that ends in {listing(extensions)}. Name the files.")


def format_of(path: Path) -> str | None:
    extension = path.suffix[1:].lower()
    return extension if extension in FORMATS else _OTHER_EXTENSIONS.get(extension)


def is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def unpacked_name(path: Path) -> Path:
    """`posts.csv` for `posts.csv.gz`. Only text is read from gzip."""
    return path.with_suffix("") if is_gzip(path) and not path.stem.lower().endswith(_BINARY) else path


def extension_of(path: Path) -> str:
    return unpacked_name(path).suffix[1:].lower()
