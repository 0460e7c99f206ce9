"""Several transcripts as one table of exchanges."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from hustings.core.errors import listing
from hustings.core.progress import log
from hustings.tables.paths import STANDARD_INPUT, files_in, paths_in, source_names
from hustings.tables.reading import Data, open_values
from hustings.tables.source import ReadOptions
from hustings.tables.spool import Spool
from hustings.transcripts.names import ANSWERING_NAMES, TITLES, name_words
from hustings.transcripts.reading import EXTENSIONS, format_of, read_turns, spoken, text_turns
from hustings.transcripts.speakers import Speakers
from hustings.transcripts.structured import COLUMNS, table_turns
from hustings.transcripts.transcript import Transcript
from hustings.transcripts.turns import NoExchanges, Turn

GIVEN = "the given text"


def named_files(paths: Iterable[Path]) -> dict[str, Path]:
    files = [file for path in paths for file in files_in(path, EXTENSIONS)]
    return {name: file for file, name in source_names(files).items()}


def open_transcripts(data: Data, options: ReadOptions, speakers: Speakers) -> list[Transcript]:
    """Files, folders, standard input, the text of a transcript, or a frame of turns."""
    if isinstance(data, str) and "\n" in data:
        transcripts = [_transcript(GIVEN, None, text_turns(data, GIVEN, options.input_format or "txt"), speakers)]
    elif (paths := paths_in(data)) is None:
        source = open_values(data, inputs=list(COLUMNS))
        transcripts = [
            _transcript(source.name, None, spoken(table_turns(source, options.columns), source.name), speakers)
        ]
    else:
        files = named_files(paths)
        transcripts = [open_file(path, name, options, speakers, alone=len(files) == 1) for name, path in files.items()]
    speakers.check(transcripts)
    return transcripts


def open_file(path: Path, name: str, options: ReadOptions, speakers: Speakers, *, alone: bool) -> Transcript:
    """Among several files, one that is no transcript is kept as an empty one that says why."""
    kind = format_of(path, options)
    if str(path) == STANDARD_INPUT or not path.is_file():
        name = "standard input" if str(path) == STANDARD_INPUT else name
        return _transcript(name, None, read_turns(Spool(path), name, kind, options), speakers)
    try:
        return _transcript(name, path, read_turns(path, name, kind, options), speakers)
    except NoExchanges as error:
        if alone:
            raise
        return replace(_transcript(name, path, [], speakers), fault=str(error))


def exchange_frames(transcripts: Sequence[Transcript], *, required: bool = True) -> list[pl.DataFrame]:
    """Each transcript's rows, numbered on from the one before, with a summary of each in the log."""
    if required and not any(len(transcript.rows) for transcript in transcripts):
        raise NoExchanges("\n".join(transcript.why_empty() for transcript in transcripts[:20]))
    for transcript in transcripts:
        if len(transcript.rows):
            log.info(transcript.summary())
        else:
            log.warning(transcript.why_empty())
    _warn_of_shared_titles(transcripts)
    return list(_numbered(transcripts))


def _numbered(transcripts: Sequence[Transcript]) -> Iterator[pl.DataFrame]:
    before = 0
    for transcript in transcripts:
        rows = transcript.rows
        yield rows.with_columns(rows["exchange"] + before)
        before += rows["exchange"].n_unique()


def _transcript(name: str, path: Path | None, turns: Sequence[Turn], speakers: Speakers) -> Transcript:
    return Transcript.of(name, path, turns, names=speakers.names_in(name), roles=speakers.roles)


def _warn_of_shared_titles(transcripts: Sequence[Transcript]) -> None:
    sources = Counter(
        " ".join(name_words(speaker))
        for one in transcripts
        for speaker in one.rows["speaker"].drop_nulls().unique().sort()
    )
    titles = TITLES | ANSWERING_NAMES
    if shared := [
        one
        for one, count in sources.items()
        if count > 1 and all(word in titles or word.isdigit() for word in one.split())
    ]:
        log.warning(
            f"These titles answer in several files, and may be different people: {listing(shared)}. To tell them "
            "apart, group by source, or use `hustings exchanges --name 'FILE:LABEL=NAME'`."
        )
