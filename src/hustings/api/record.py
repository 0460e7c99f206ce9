"""The run record: what made an output file, saved beside it."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hustings.core.files import atomic, file_digest
from hustings.core.terminal import printable
from hustings.recipes.model import StoredModel, versions
from hustings.tables.paths import RUN_RECORD_SUFFIX
from hustings.tables.reading import Table
from hustings.tables.source import ReadOptions
from hustings.tables.writing import PART

if TYPE_CHECKING:
    from hustings.llm.client import Client

installed_versions = cache(versions)


def record_path(output: Path) -> Path:
    """Parts share the record beside their folder, since other tools read a folder only if it is all Parquet."""
    if PART.fullmatch(output.name) and not _beside(output).exists():
        output = output.resolve().parent
    return _beside(output)


def _beside(output: Path) -> Path:
    return output.with_name(output.name + RUN_RECORD_SUFFIX)


def run_record(
    stored: StoredModel, table: Table, options: ReadOptions, client: Client | None = None, train: Sequence[Path] = ()
) -> dict[str, Any]:
    return {
        "format": 1,
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": installed_versions(),
        "model": {
            "name": printable(stored.name),
            "digest": stored.digest,
            "runtimes": stored.classifier.runtimes,
            "measured": stored.fitting.measured if stored.fitting else [],
        },
        "inputs": [
            {"name": source.name, "digest": source.path and file_digest(source.path)} for source in table.sources
        ],
        "reading": {name: value for name, value in asdict(options).items() if name != "predictions_encoding"},
        "recipe": stored.recipe.model_dump(mode="json", exclude_defaults=True),
        **({"judges": _judges(stored, client, train)} if client and stored.classifier.makes_calls else {}),
    }


def _judges(stored: StoredModel, client: Client, train: Sequence[Path]) -> dict[str, Any]:
    from hustings.api.judges import llm_names

    return {
        "llm": llm_names(stored),
        "usage": [usage.record() for usage in client.usage.values()],
        "examples": [{"name": printable(path.name), "digest": file_digest(path)} for path in train],
    }


def drop_record(output: Path) -> None:
    """For an output that has just been replaced, and that the old record no longer describes."""
    _beside(output).unlink(missing_ok=True)


def save_record(output: Path, record: dict[str, Any]) -> None:
    with atomic(_beside(output)) as partial:
        partial.write_text(json.dumps(record, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")
