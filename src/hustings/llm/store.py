"""The reply store: each reply under the digest of its request. It holds no prompt and no key."""

import sqlite3
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path

from hustings.core.errors import HustingsError
from hustings.core.files import cache_folder
from hustings.llm.replies import Outcome, Reply

FORMAT = 1
_APPLICATION = int.from_bytes(b"hust")
_SCHEMA = f"""
BEGIN IMMEDIATE;
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT};
CREATE TABLE IF NOT EXISTS replies (
    digest TEXT PRIMARY KEY, outcome TEXT, text TEXT, reasoning TEXT, model TEXT,
    input_tokens INTEGER, output_tokens INTEGER, cause TEXT, received TEXT DEFAULT CURRENT_TIMESTAMP
);
COMMIT;
"""
_COLUMNS = "outcome, text, reasoning, model, input_tokens, output_tokens, cause"


def default_store() -> Path:
    return cache_folder() / "replies.sqlite"


class Store:
    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            path.touch(mode=0o600)  # Replies quote the rows.
        self._database = sqlite3.connect(path, isolation_level=None, timeout=60)
        try:
            self._prepare(path)
        except BaseException:
            self.close()
            raise

    def _prepare(self, path: Path) -> None:
        tables, application, found = self._database.execute(
            "SELECT (SELECT count(*) FROM sqlite_master), * FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if not tables:
            self._database.executescript(_SCHEMA)
        elif application != _APPLICATION:
            raise sqlite3.DatabaseError("it is another program's database")
        elif found != FORMAT:
            raise HustingsError(
                f"The reply store {str(path)!r} has format {found}, but this version of hustings reads format "
                f"{FORMAT}. Upgrade hustings, or choose another file with --replies."
            )
        # Each reply is its own transaction, which outlives a kill without waiting for the disk.
        # The change of mode does not wait for another process that is making the store, and that one will make it.
        with suppress(sqlite3.OperationalError):
            self._database.executescript("PRAGMA synchronous = NORMAL; PRAGMA journal_mode = WAL;")

    def get(self, digest: str) -> Reply | None:
        row = self._database.execute(f"SELECT {_COLUMNS} FROM replies WHERE digest = ?", [digest]).fetchone()
        return row and Reply(Outcome[row[0]], *row[1:])

    def put(self, digest: str, reply: Reply) -> None:
        values = [digest, reply.outcome.name, *astuple(reply)[1:]]
        self._database.execute(f"REPLACE INTO replies (digest, {_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)", values)

    def close(self) -> None:
        self._database.close()
