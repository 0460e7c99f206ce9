"""The run record: what made an output file, saved beside it."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from hustings.api.judges import llm_names
from hustings.core.files import atomic, file_digest
from hustings.llm.client import Client
from hustings.recipes.model import StoredModel, versions
from hustings.tables.reading import RUN_RECORD_SUFFIX, Table
from hustings.tables.source import ReadOptions


def record_path(output: Path) -> Path:
    return output.with_name(output.name + RUN_RECORD_SUFFIX)


def run_record(
    stored: StoredModel, table: Table, options: ReadOptions, client: Client | None = None, train: Sequence[Path] = ()
) -> dict[str, Any]:
    judges = client and {
        "llm": llm_names(stored),
        "usage": [usage.record() for usage in client.usage.values()],
        "examples": [{"name": path.name, "digest": file_digest(path)} for path in train],
    }
    return {
        "format": 1,
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": versions(),
        "model": {
            "name": stored.name,
            "digest": stored.digest,
            "measured": stored.fitting.measured if stored.fitting else [],
        },
        "inputs": [
            {"name": source.name, "digest": source.path and file_digest(source.path)} for source in table.sources
        ],
        "reading": asdict(options),
        "recipe": stored.recipe.model_dump(mode="json", exclude_defaults=True),
        **({"judges": judges} if stored.classifier.makes_calls else {}),
    }


def save_record(output: Path, record: dict[str, Any]) -> None:
    with atomic(record_path(output)) as partial:
        partial.write_text(json.dumps(record, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")
