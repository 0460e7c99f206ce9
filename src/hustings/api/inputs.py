"""Opening what `predict` is given: tables or, for a task of questions and answers, transcripts too."""

from dataclasses import replace
from pathlib import Path

from hustings.core.errors import HustingsError
from hustings.core.task import Task
from hustings.tables.fields import find_column, names_of, open_for
from hustings.tables.paths import FORMATS, paths_in
from hustings.tables.reading import Data, Table
from hustings.tables.source import ReadOptions, Source
from hustings.transcripts.collection import exchange_frames, named_files, open_file, open_transcripts
from hustings.transcripts.reading import DOCUMENTS, format_of
from hustings.transcripts.speakers import Speakers
from hustings.transcripts.structured import COLUMNS, speaker_columns
from hustings.transcripts.transcript import Transcript

_PAIR = {"question", "answer"}


def open_input(task: Task, data: Data, options: ReadOptions) -> Table:
    if set(task.inputs) != _PAIR:
        return open_for(task, data, options)
    if "text" in options.columns and "text" not in task.fields:
        raise HustingsError(
            "--column text=... is for a table of turns, but the model reads questions and answers. Run "
            "`hustings exchanges` on it with the same options, and give that output to `predict`."
        )
    paths = paths_in(data)
    if paths is None:
        table = open_for(task, data, options)
        if not _holds_turns(task, table.sources[0], options):
            return table
        return Table.of(_sources(open_transcripts(table.frame(), options, Speakers()), required=True))

    files = named_files(paths)
    tables = {name: source for name, path in files.items() if (source := _as_table(task, path, name, options))}
    # The user's --column options are meant for the tables.
    plain = replace(options, columns={})
    documents = [(name, path) for name, path in files.items() if name not in tables]
    transcripts = [open_file(path, name, plain, Speakers(), alone=len(files) == 1) for name, path in documents]
    order = {name: position for position, name in enumerate(files)}
    sources = [*tables.values(), *_sources(transcripts, required=not tables)]
    return Table.of(sorted(sources, key=lambda source: order.get(source.name, 0)))


def _as_table(task: Task, path: Path, name: str, options: ReadOptions) -> Source | None:
    """None for a transcript."""
    kind = format_of(path, options)
    if kind in DOCUMENTS and kind not in FORMATS:
        return None
    if not path.is_file():
        # A pipe can be read only once, so it is taken for the table that it most often is.
        return open_for(task, path, options).sources[0]
    may_be_text = kind == "txt" and not options.columns and bool(path.suffix or options.input_format)
    try:
        source = replace(open_for(task, path, options).sources[0], name=name)
    except HustingsError:
        if may_be_text:
            return None
        raise
    is_transcript = _holds_turns(task, source, options) or (may_be_text and not _holds_pairs(task, source))
    return None if is_transcript else source


def _holds_pairs(task: Task, source: Source) -> bool:
    return all(find_column(source.schema, *names_of(task, field)) for field in task.inputs)


def _holds_turns(task: Task, source: Source, options: ReadOptions) -> bool:
    return not (options.columns or _holds_pairs(task, source)) and len(speaker_columns(source, {})) == len(COLUMNS)


def _sources(transcripts: list[Transcript], *, required: bool) -> list[Source]:
    """Beside tables, a document with no exchanges is a stray file, and is no source."""
    return [
        replace(Source.of(transcript.name, rows), path=transcript.path)
        for transcript, rows in zip(transcripts, exchange_frames(transcripts, required=required), strict=True)
        if required or len(rows)
    ]
