"""The folders outside itself that a saved model names: a local backbone, or another fitted model.

A model folder may come from anyone, so it may read only what the user has named: in a model that they saved on this
machine, or now, with `--set`.
"""

import hashlib
import os
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from platformdirs import user_data_path

from hustings.core.errors import HustingsError
from hustings.core.progress import log
from hustings.recipes.recipe import built_in_recipes, parts_of

_HUB_ID = re.compile(r"\w[\w.-]*(?:/\w[\w.-]*)?", re.ASCII)
_REVISION = re.compile(r"\w[\w.-]*(?:/\w[\w.-]*)*", re.ASCII)


def remember_outside_paths(settings: Mapping[str, Any], state: Any) -> None:
    """For a model that is being saved, whose paths are therefore the user's own."""
    for _, path in outside_paths(settings, state):
        try:
            _note(path).parent.mkdir(parents=True, exist_ok=True)
            _note(path).write_bytes(os.fsencode(path))
        except OSError as error:
            log.warning(f"Could not note that {path!r} is yours ({error}), so loading the model will need --set.")


def check_outside_paths(model: str, settings: Mapping[str, Any], state: Any, *, named: Collection[str]) -> None:
    """`named` are the values that the user has set. A backbone among them replaces the saved one in `state`."""
    for where, own, saved in _parts_with_state(settings, state):
        if "backbone" in saved and own.get("backbone") in named:
            saved["backbone"] = own["backbone"]
        # The hub's cache makes a revision part of a path.
        for revision in filter(None, (own.get("revision"), saved.get("revision"))):
            if not _REVISION.fullmatch(str(revision)):
                raise HustingsError(f"{model!r} has {revision!r:.80} at {where}.revision, which is no revision.")
    for setting, path in outside_paths(settings, state):
        if path not in named and not _note(path).is_file():
            raise HustingsError(
                f"{model!r} would read {path!r:.200}, which is outside it, and which no model that you saved on this "
                f"machine names. If you trust that folder, or have a copy, name it yourself: --set {setting}=FOLDER."
            )


def outside_paths(settings: Mapping[str, Any], state: Any) -> Iterator[tuple[str, str]]:
    """Each path, after the setting that names it."""
    for where, own, saved in _parts_with_state(settings, state):
        for name in (saved.get("backbone"), own.get("backbone")):
            # Only a plain name is looked for on disk: on Windows, looking for a share's path would log in to it.
            if isinstance(name, str) and (not _HUB_ID.fullmatch(name) or os.path.lexists(name)):
                yield f"{where}.backbone", name
        if isinstance(name := own.get("model"), str) and name and name not in built_in_recipes():
            yield f"{where}.model", name


def _parts_with_state(
    settings: Mapping[str, Any], state: Any
) -> Iterator[tuple[str, Mapping[str, Any], dict[str, Any]]]:
    for positions, own in parts_of(settings):
        saved = state
        for position in positions:
            members = saved.get("members") if isinstance(saved, dict) else None
            saved = members[position] if isinstance(members, list) and position < len(members) else None
        where = "classifier" + "".join(f".members.{position}" for position in positions)
        yield where, own, saved if isinstance(saved, dict) else {}


def _note(path: str) -> Path:
    """A file for each path, so that processes never write to the same list. A cache could be cleared, so not there."""
    absolute = os.path.normcase(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111
    return user_data_path("hustings") / "own-paths" / hashlib.sha256(absolute.encode(errors="replace")).hexdigest()
