"""The ledger: a line for each trial, and its held-out scores in a file beside it."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from hustings.core.errors import HustingsError
from hustings.core.files import atomic
from hustings.core.scores import Scores

FORMAT = 1
LINES = "ledger.jsonl"


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.folder, self._path = folder, folder / LINES
        if folder.exists() and not self._path.is_file() and (folder.is_file() or any(folder.iterdir())):
            raise HustingsError(
                f"A search keeps its ledger in {str(folder)!r}, but something else is there. Move that, or choose "
                "another output."
            )
        self._done = {line["key"] for line in self._read() if line["error"] is None}

    def scores(self, key: str) -> Scores | None:
        """None unless this trial has finished and its file is whole."""
        if key not in self._done:
            return None
        try:
            arrays = load(self._file(key).read_bytes())
        except OSError, SafetensorError:
            return None
        names = [name.removeprefix("decisions/") for name in arrays if name.startswith("decisions/")]
        decisions = {name: arrays[f"decisions/{name}"] for name in names}
        probabilities = {name: arrays[f"probabilities/{name}"] for name in names}
        return Scores(probabilities, decisions, [""] * len(decisions[names[0]]))

    def add(self, key: str, facts: dict[str, Any], scores: Scores | None, *, error: str | None = None) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._path.open("ab") as file:
            if scores is not None:
                arrays: dict[str, np.ndarray] = {f"probabilities/{n}": p for n, p in scores.probabilities.items()}
                arrays |= {f"decisions/{name}": array for name, array in scores.decisions.items()}
                with atomic(self._file(key)) as partial:
                    partial.write_bytes(save({name: np.ascontiguousarray(array) for name, array in arrays.items()}))
                self._done.add(key)
            line = {"format": FORMAT, "key": key, **facts, "error": error}
            file.write(json.dumps(line, default=str).encode() + b"\n")

    def _file(self, key: str) -> Path:
        return self.folder / "scores" / f"{key}.safetensors"

    def _read(self) -> list[dict[str, Any]]:
        text = self._path.read_bytes() if self._path.exists() else b""
        whole = text[: text.rfind(b"\n") + 1]
        lines = [self._parse(line, number) for number, line in enumerate(whole.splitlines(), 1) if line.strip()]
        if whole != text:  # A kill cut the last line short, and the next must not run on from it.
            os.truncate(self._path, len(whole))
        return lines

    def _parse(self, text: bytes, number: int) -> dict[str, Any]:
        try:
            line = json.loads(text)
            if line["format"] != FORMAT:
                raise HustingsError(
                    f"The ledger {str(self._path)!r} has format {line['format']!r}, but this version of hustings "
                    f"reads format {FORMAT}. Upgrade hustings, or choose another output."
                )
            return {"key": str(line["key"]), "error": line["error"]}
        except ValueError, KeyError, TypeError, RecursionError:
            raise HustingsError(
                f"Line {number:,} of {str(self._path)!r} is not a trial. Delete that line, and its trial runs again."
            ) from None
