"""One transcript: its speakers with their names and roles, and its exchanges."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import polars as pl

from hustings.core.errors import listing
from hustings.transcripts.names import name_key, one_name_each
from hustings.transcripts.pairing import Exchange, pair
from hustings.transcripts.remarks import Remark
from hustings.transcripts.roles import roles_of
from hustings.transcripts.turns import Role, Turn, merged

_TEXTS = ("asker", "speaker", "context", "question", "answer")
EXCHANGE_SCHEMA = pl.Schema({"exchange": pl.Int64(), **dict.fromkeys(_TEXTS, pl.String())})
TURN_SCHEMA = pl.Schema({"turn": pl.Int64(), **dict.fromkeys(("speaker", "role", "text"), pl.String())})


@dataclass(frozen=True)
class Transcript:
    name: str
    path: Path | None
    turns: list[Turn]
    """Each with its speaker's final name and role."""
    exchanges: list[Exchange]
    unanswered: int
    labels: dict[str, str]
    """For each label as it was written, the speaker's name."""
    answerers: set[str]
    """If the user names any, only their answers are given."""
    fault: str | None = None
    """Why the file could not be taken for a transcript."""

    @classmethod
    def of(
        cls, name: str, path: Path | None, turns: Sequence[Turn], *, names: Mapping[str, str], roles: Mapping[str, Role]
    ) -> Transcript:
        """`names` and `roles` are the user's word, under any label or name that a speaker has."""
        found = one_name_each(turn.speaker for turn in turns if turn.speaker)
        renamed = {name_key(label): new for label, new in names.items()}
        labels = {
            label: renamed.get(name_key(label)) or renamed.get(name_key(own), own) for label, own in found.items()
        }
        wanted = {name_key(speaker): role for speaker, role in roles.items()}
        given = {
            own: wanted[key] for label, own in labels.items() for key in map(name_key, (label, own)) if key in wanted
        }
        remarks = [Remark(turn) for turn in merged(replace(t, speaker=labels.get(t.speaker or "")) for t in turns)]
        cast = roles_of(remarks, given)
        exchanges, unanswered = pair(remarks, cast)
        final = [replace(remark.turn, role=role) for remark, role in zip(remarks, cast, strict=True)]
        askers, answerers = ({one for one in given if given[one] == role} for role in (Role.ASKS, Role.ANSWERS))
        exchanges = [exchange for exchange in exchanges if not askers or exchange.asker in askers]
        return cls(name, path, final, exchanges, unanswered, labels, answerers)

    def knows(self, speaker: str) -> bool:
        return name_key(speaker) in map(name_key, (*self.labels, *self.labels.values()))

    @cached_property
    def rows(self) -> pl.DataFrame:
        """A row for each sub-question."""
        rows = [
            (number, one.asker, speaker, one.context, question, one.answers[speaker])
            for number, one in enumerate(self.exchanges)
            for question in one.questions
            if (speaker := one.respondent(question)) in self.answerers or not self.answerers
        ]
        numbered = pl.col("exchange").rank("dense").cast(pl.Int64)
        return pl.DataFrame(rows, schema=EXCHANGE_SCHEMA, orient="row").with_columns(numbered)

    def turn_rows(self) -> pl.DataFrame:
        rows = [(number, turn.speaker, str(turn.role), turn.text) for number, turn in enumerate(self.turns, start=1)]
        return pl.DataFrame(rows, schema=TURN_SCHEMA, orient="row")

    def summary(self) -> str:
        exchanges, questions = self.rows["exchange"].n_unique(), len(self.rows)
        counts = f"Turns: {len(self.turns):,}. Exchanges: {exchanges:,}. Sub-questions: {questions:,}."
        unanswered = f" Left out because nobody answered: {self.unanswered:,}." if self.unanswered else ""
        return f"{self.name}: {counts}{unanswered}{self.speakers()}"

    def speakers(self) -> str:
        """A line for each role, with each speaker's number of turns."""
        turns = Counter((turn.role, turn.speaker) for turn in self.turns if turn.speaker)
        lines = []
        for role in Role:
            own = [f"{speaker[:80]} ({count:,})" for (of, speaker), count in turns.most_common() if of == role]
            more = f" and {len(own) - 40:,} more" if len(own) > 40 else ""
            lines += [f"{role.capitalize()}: {', '.join(own[:40])}{more}"] * bool(own)
        if unnamed := sum(turn.speaker is None for turn in self.turns):
            lines.append(f"Speakers are unnamed in {unnamed:,} turns, so a question is paired with the turn after it.")
        if same := sorted(
            {f"{label} = {own}" for label, own in self.labels.items() if name_key(own) != name_key(label)}
        ):
            lines.append(f"Read as one speaker: {listing(same)}")
        return "".join(f"\n  {line}" for line in lines)

    def why_empty(self) -> str:
        if self.fault:
            return self.fault
        if not self.turns:
            return (
                f"No exchanges in {self.name!r}: found no speakers. Looked for lines that start with a label such as "
                "'Q', 'NAME:', 'Mr. NAME.', a name in bold, a name with a time or on a line of its own, and for '>>' "
                "and voice tags in captions. Add labels, or give a table with 'speaker' and 'text' columns."
            )
        alone = len(self.turns) == 1
        found = "a monologue" if alone else f"{len(self.turns):,} turns, but no such pair"
        advice = (
            ""
            if alone
            else " See the turns with `hustings exchanges --turns`, and set roles with --asker and --answerer."
        )
        return (
            f"No exchanges in {self.name!r}: looked for a question by one speaker followed by an answer from another, "
            f"and found {found}.{advice}{self.speakers()}"
        )
