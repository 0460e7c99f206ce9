"""`exchanges`: from transcripts to a row for each sub-question and its answer."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from hustings.api.command import command
from hustings.core.errors import HustingsError
from hustings.core.progress import log
from hustings.llm.client import Client
from hustings.llm.services import Service
from hustings.llm.store import default_store
from hustings.tables.frames import as_frame
from hustings.tables.reading import Data, is_pandas
from hustings.tables.source import ReadOptions
from hustings.tables.writing import check_output, output_format, write_table
from hustings.transcripts.collection import exchange_frames, open_transcripts
from hustings.transcripts.llm_split import split_with_llm
from hustings.transcripts.speakers import NameMap, Speakers
from hustings.transcripts.transcript import Transcript
from hustings.transcripts.turns import Role


@command
def exchanges(
    data: Data,
    *,
    output: str | os.PathLike[str] | None = None,
    format: str | None = None,
    asker: str | Sequence[str] = (),
    answerer: str | Sequence[str] = (),
    moderator: str | Sequence[str] = (),
    names: NameMap | None = None,
    turns: bool = False,
    llm: str | None = None,
    concurrency: int = 8,
    rpm: float | None = None,
    replies: str | os.PathLike[str] | None = None,
    columns: Mapping[str, str] | None = None,
    **reading: Any,
) -> Any:
    """Find the questions and their answers in files, folders, the text of a transcript, or a frame of turns.

    The result is a frame, pandas for pandas and otherwise Polars. With `output`, a file or `-` for standard output,
    the rows go there instead. `asker`, `answerer` and `moderator` name speakers, in place of the guess. `names` is
    `{label: name}`, `{source: {label: name}}` or a table's path. `turns` gives the turns instead, to check them.
    `llm` splits the question turns, within `concurrency` and `rpm`, and its replies are kept in the file `replies`.
    `columns` says where a table's `speaker` and `text` are; `reading` is as for `predict`.
    """
    path = None if output is None or output == "-" else Path(output).expanduser()
    if output is not None:
        output_format(path, format)
    service = Service.parse(llm) if llm else None
    options = ReadOptions(columns or {}, **reading)
    roles = {Role.ASKS: asker, Role.ANSWERS: answerer, Role.NEITHER: moderator}
    transcripts = open_transcripts(data, options, Speakers.of(names, roles, encoding=options.encoding))
    store = Path(replies).expanduser() if replies else default_store()
    name_map = [] if names is None or isinstance(names, Mapping) else [Path(names).expanduser()]
    check_output(path, filter(Path.exists, [store, *name_map, *(one.path for one in transcripts if one.path)]))

    if service and not turns:
        with Client(concurrency=concurrency, rpm=rpm, replies=store) as client:
            transcripts = split_with_llm(transcripts, service, client)
    frames = _turns(transcripts) if turns else exchange_frames(transcripts)
    if len(frames) > 1:
        frames = [rows.with_columns(source=pl.lit(one.name)) for rows, one in zip(frames, transcripts, strict=True)]
    if output is None:
        # These rows do not extend the given ones, so only the kind of frame carries over.
        return as_frame(pl.concat(frames), like=data.iloc[:0] if is_pandas(data) else None)
    write_table(frames, path, format=format)
    return None


def _turns(transcripts: list[Transcript]) -> list[pl.DataFrame]:
    if not any(transcript.turns for transcript in transcripts):
        raise HustingsError(transcripts[0].why_empty())
    for transcript in transcripts:
        log.info(transcript.summary() if transcript.turns else transcript.why_empty())
    return [transcript.turn_rows() for transcript in transcripts]
