"""The user's word on who the speakers are: a name map, for all sources or for one, and roles."""

import os
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hustings.core.errors import HustingsError, listing, suggest
from hustings.tables.fields import find_column
from hustings.tables.reading import read_table
from hustings.tables.records import as_text
from hustings.tables.source import ReadOptions
from hustings.transcripts.transcript import Transcript
from hustings.transcripts.turns import Role

NameMap = Mapping[str, str | Mapping[str, str]] | str | os.PathLike[str]
"""`{label: name}`, `{source: {label: name}}` or a mix of the two; or a table of `label`, `name` and `source`."""


@dataclass(frozen=True)
class Speakers:
    names: Sequence[tuple[str | None, str, str]] = ()
    """The source, or None for every source; a label; and its speaker's name."""
    roles: Mapping[str, Role] = field(default_factory=dict)

    @classmethod
    def of(cls, names: NameMap | None, roles: Mapping[Role, str | Sequence[str]], *, encoding: str) -> Speakers:
        pairs = [(one, role) for role, given in roles.items() for one in ([given] if isinstance(given, str) else given)]
        if twice := sorted({one for one, role in pairs if dict(pairs)[one] != role}):
            raise HustingsError(f"Expected one role for each speaker, but {listing(twice)} was given two.")
        entries = (
            _entries(names) if isinstance(names, Mapping) else _table_entries(Path(names), encoding) if names else []
        )
        if nameless := [label for _, label, name in entries if not name.strip()]:
            raise HustingsError(
                f"The name map gives no name for {listing(nameless)}. Give one, or leave the label out."
            )
        return cls([(source, label, name.strip()) for source, label, name in entries], dict(pairs))

    def names_in(self, source: str) -> dict[str, str]:
        """A source's own entry wins over one for every source."""
        general = {label: name for where, label, name in self.names if where is None}
        return general | {label: name for where, label, name in self.names if where and _is_source(where, source)}

    def check(self, transcripts: Sequence[Transcript]) -> None:
        """A misspelt name must not pass for a correction."""
        for where, label in [*((where, label) for where, label, _ in self.names), *((None, one) for one in self.roles)]:
            meant = [one for one in transcripts if where is None or _is_source(where, one.name)]
            if not meant:
                sources = [one.name for one in transcripts]
                raise HustingsError(f"The name map has the source {where!r}, but the sources are {listing(sources)}.")
            if not any(transcript.knows(label) for transcript in meant):
                known = list(dict.fromkeys(name for transcript in meant for name in transcript.labels.values()))
                raise HustingsError(
                    f"There is no speaker {label!r} in {listing(one.name for one in meant)}.{suggest(label, known)} "
                    f"The speakers are {listing(known, most=40)}."
                )


def _is_source(given: str, source: str) -> bool:
    """A source's name holds its folder only where two files share a name."""
    given = unicodedata.normalize("NFC", given)
    shorter, longer = sorted((Path(given).parts, Path(source).parts), key=len)
    return longer[len(longer) - len(shorter) :] == shorter or given == Path(source).stem


def _entries(names: Mapping[str, str | Mapping[str, str]]) -> list[tuple[str | None, str, str]]:
    entries: list[tuple[str | None, str, str]] = []
    for key, value in names.items():
        entries += [(None, key, value)] if isinstance(value, str) else [(key, *pair) for pair in value.items()]
    return entries


def _table_entries(path: Path, encoding: str) -> list[tuple[str | None, str, str]]:
    rows = read_table(path, ReadOptions(encoding=encoding), expected=["source"], inputs=["label", "name"]).frame()
    source, label, name = (find_column(rows.columns, column) for column in ("source", "label", "name"))
    if not label or not name:
        raise HustingsError(
            f"Expected the columns 'label', 'name' and perhaps 'source' in the name map {path.name!r}, but found "
            f"{listing(rows.columns)}."
        )
    sources = as_text(rows[source]).str.strip_chars() if source else [None] * len(rows)
    entries = zip(sources, as_text(rows[label]).fill_null(""), as_text(rows[name]).fill_null(""), strict=True)
    return [(where or None, written, meant) for where, written, meant in entries]
