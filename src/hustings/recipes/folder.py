"""A model folder on disk: its manifest, the digests of its files, and where one may be saved."""

import json
import os
import re
from pathlib import Path
from typing import Any

from hustings.core.errors import HustingsError, listing
from hustings.core.files import file_digest, restore
from hustings.core.nesting import is_nested_over

FORMAT = 1
MANIFEST = "manifest.json"
CARD = "README.md"
MAX_MANIFEST_BYTES = 2**26
MAX_MANIFEST_DEPTH = 100
_LITTER = re.compile(r"\.DS_Store|\._.*|Thumbs\.db|desktop\.ini|\.directory", re.IGNORECASE)
_MODEL_SUFFIXES = (".safetensors", ".onnx")


def read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    _check_inside(folder, [path])
    if not path.is_file():
        raise HustingsError(
            f"{str(folder)!r} has no {MANIFEST}, so it is not a model folder. `hustings fit` makes one."
        )
    if path.stat().st_size > MAX_MANIFEST_BYTES:
        raise damaged(folder, f"its {MANIFEST} is over {MAX_MANIFEST_BYTES:,} bytes")
    try:
        manifest = json.loads(path.read_bytes())
        if is_nested_over(manifest, MAX_MANIFEST_DEPTH):
            raise RecursionError
        found = manifest["format"]
    except RecursionError:
        raise damaged(folder, f"its {MANIFEST} is nested over {MAX_MANIFEST_DEPTH} levels deep") from None
    except ValueError, KeyError, TypeError:
        raise damaged(folder, f"its {MANIFEST} is not a model's manifest") from None
    if found != FORMAT:
        raise HustingsError(
            f"The model in {str(folder)!r} has format {found!r:.40}, but this version of hustings reads format "
            f"{FORMAT}. Upgrade hustings."
        )
    # A text in place of the recipe would be taken for the path of one.
    if lacking := [key for key in ("recipe", "files", "state") if not isinstance(manifest.get(key), dict)]:
        raise damaged(folder, f"its manifest lacks {listing(lacking)}")
    return manifest


def digests(folder: Path) -> dict[str, str]:
    """Of all that the classifiers have written."""
    return {name: file_digest(folder / name) for name in _files(folder) if name not in (MANIFEST, CARD)}


def check_files(folder: Path, saved: dict[str, str]) -> None:
    """A file that was added since is passed over, such as a licence, unless a classifier could take it for its own."""
    _check_inside(folder, list(folder.rglob("*")))
    found = _files(folder)
    if missing := sorted(saved.keys() - found):
        raise damaged(folder, f"it lacks {listing(missing, most=3)}")
    if added := [name for name in found if name not in saved and name.lower().endswith(_MODEL_SUFFIXES)]:
        raise damaged(folder, f"its manifest does not list {listing(added, most=3)}")
    if changed := [name for name, digest in saved.items() if file_digest(folder / name) != digest]:
        raise damaged(folder, f"{listing(changed, most=3)} changed after it was saved")


def check_destination(folder: Path) -> None:
    """A save replaces the whole folder, so it must hold nothing but an earlier model."""
    restore(folder)
    whole = folder.resolve()
    parent = next(path for path in (*whole.parents, whole) if path.exists())
    if not (parent.is_dir() and os.access(parent, os.W_OK)):
        raise HustingsError(f"Cannot save a model in {str(parent)!r}, which is no folder that you may write to.")
    if not folder.exists():
        return
    if not folder.is_dir():
        raise HustingsError(f"{str(folder)!r} is a file, and a model is a folder. Choose another name.")
    found = set(_files(folder))
    own = {MANIFEST, CARD, *read_manifest(folder)["files"]} if MANIFEST in found else set()
    if others := sorted(found - own):
        raise HustingsError(
            f"{str(folder)!r} holds {listing(others, most=3)}, which saving a model there would delete. "
            "Choose a new or empty folder."
        )
    if os.path.ismount(whole) or Path.cwd().is_relative_to(whole):
        raise HustingsError(
            f"A save replaces its folder, and {str(folder)!r} is the current one or a disk of its own. Choose a new "
            f"one inside it, such as {str(folder / 'model')!r}."
        )


def damaged(folder: Path, how: str) -> HustingsError:
    return HustingsError(f"The model folder {str(folder)!r} is damaged: {how}. Copy it again, or fit it again.")


def _files(folder: Path) -> list[str]:
    paths = [path for path in sorted(folder.rglob("*")) if not (path.is_dir() or _LITTER.fullmatch(path.name))]
    return [path.relative_to(folder).as_posix() for path in paths]


def _check_inside(folder: Path, paths: list[Path]) -> None:
    """Folders too: the weights in a linked folder are no links themselves. A pipe or a device is outside as well."""
    inside = os.path.realpath(folder)
    for path in paths:
        ordinary = Path(os.path.realpath(path)).is_relative_to(inside) and (path.is_file() or path.is_dir())
        if not ordinary and os.path.lexists(path):
            raise damaged(folder, f"{path.relative_to(folder).as_posix()!r} links to something outside it")
