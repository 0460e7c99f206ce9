"""`predict`: a row out for each row in."""

import os
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from hustings.api.command import command
from hustings.api.destination import Destination
from hustings.api.model import Model
from hustings.api.record import drop_record, record_path, run_record, save_record
from hustings.api.resuming import Checkpoints, resumable
from hustings.core.classifier import Classifier
from hustings.core.errors import HustingsError, listing
from hustings.core.names import slug
from hustings.core.progress import log, progress
from hustings.core.scores import Scores
from hustings.core.task import LANG, Task
from hustings.recipes.model import StoredModel
from hustings.recipes.recipe import Overrides, RecipeSource, TaskSource
from hustings.tables.fields import DETECTED, Chunk, expected_languages, open_for, task_chunks
from hustings.tables.frames import as_frame
from hustings.tables.languages import UNDETERMINED, detect
from hustings.tables.paths import paths_in
from hustings.tables.reading import Data, Table
from hustings.tables.source import ReadOptions
from hustings.tables.writing import check_output

SOURCE = "source"
_GIVEN = "_given"
# Fewer characters than this say little about a text's language.
_ENOUGH_TO_DETECT = 40

Stream = Callable[[Iterable[pl.DataFrame]], Iterator[tuple[pl.DataFrame, Scores]]]


@command
def predict(
    model: Model | RecipeSource,
    data: Data = None,
    *,
    output: str | os.PathLike[str] | None = None,
    format: str | None = None,
    subtask: str | int | None = None,
    text: str | None = None,
    question: str | None = None,
    answer: str | None = None,
    task: TaskSource | None = None,
    set: Overrides = (),
    train: Data = None,
    dry_run: bool = False,
    ray: str | None = None,
    columns: Mapping[str, str] | None = None,
    **reading: Any,
) -> Any:
    """Label `data`, or the one item in `text` or in `question` and `answer`.

    The result is a frame, pandas for pandas and otherwise Polars. With `output`, a file or `-` for standard output,
    the rows stream there instead and nothing is returned; a `.zip` is a submission for `subtask`. `columns` says
    where a field is, as in `{"text": "body"}`. `reading` takes `lang`, `encoding`, `input_format`, `sheet` and
    `header`.

    A run to a file resumes where an unfinished one stopped. `ray` is a Ray cluster's address, `auto` or `local`: its
    workers do the scoring, and `output` is then a folder of Parquet parts unless it names another format.

    Judges need `llm`, and take `price`, `max_cost`, `concurrency`, `rpm`, `timeout` and `replies`; `train` holds their
    few-shot examples. `dry_run` makes no call and no output, and returns the first prompt, calls, tokens and cost.
    """
    if isinstance(model, Model) and (task or set):
        raise HustingsError("A loaded model keeps its task and settings. Give `task` or `set` to `hustings.load`.")
    stored = model.stored if isinstance(model, Model) else StoredModel.open(model, task=task, overrides=set)
    if ray is not None:
        from hustings.api import cluster

        cluster.check_cluster(stored, ray, output)
    client, examples = None, list[Path]()
    if stored.classifier.makes_calls or dry_run or train is not None or _has_llm_options(reading):
        from hustings.api import judges

        client = judges.connect(stored, judges.LlmOptions.take(reading), "dry" if dry_run else "live")
    options = ReadOptions(columns or {}, **{name: value for name, value in reading.items() if value is not None})
    table = _open(stored, data, [part for part in (text, question, answer) if part is not None], options)
    path = None if output is None or output == "-" else Path(output).expanduser()
    destination = Destination(path, format, subtask, on_cluster=ray is not None)
    if output is not None:
        destination.check(stored.classifier.task, table)
        check_output(path, stored.files)
    _check_folders(data, table)
    if client:
        examples = judges.give_examples(stored, train, options)
        check_output(path, filter(Path.exists, [*examples, client.replies]))
        judges.check_prompts(stored, table, options)
        if dry_run:
            rows = (chunk.rows for chunk in task_chunks(stored.classifier.task, table, options))
            deque(stored.ready().stream(rows), maxlen=0)
            return judges.plan(client)

    given = task_chunks(stored.classifier.task, table, options)
    stream: Stream = stored.ready().stream
    with ExitStack() as stack:
        # Not from a pipe, which could wait for ever, nor from an iterator, which may belong to this thread.
        if all(source.path for source in table.sources):
            given = _read_ahead(given, stack.enter_context(ThreadPoolExecutor(1)))
        if client:
            stack.enter_context(client)
        kept = Checkpoints(stored.classifier, None)
        if path:
            kept = stack.enter_context(resumable(stored, table.paths or [path]))
        if ray is not None:
            stream = partial(cluster.stream_on_cluster, stored, address=ray, checkpoints=kept)
        chunks = stack.enter_context(closing(_labelled(stored, table, given, stream)))
        if output is None:
            return as_frame(pl.concat(chunks), like=data)
        destination.write(chunks, stored.classifier.task, table, options)
        if path:
            drop_record(path)
            save_record(path, run_record(stored, table, options, client, examples))
    return None


def _read_ahead(chunks: Iterator[Chunk], reader: ThreadPoolExecutor) -> Iterator[Chunk]:
    """The next chunk is read, and its languages found, while this one is scored."""
    coming = reader.submit(next, chunks, None)
    while (chunk := coming.result()) is not None:
        coming = reader.submit(next, chunks, None)
        yield chunk


def _has_llm_options(given: Mapping[str, Any]) -> bool:
    """Without loading what judges need, which takes as long as loading a small model."""
    return any(value is not None for name, value in given.items() if name not in {f.name for f in fields(ReadOptions)})


def _open(stored: StoredModel, data: Data, item: list[str], options: ReadOptions) -> Table:
    task = stored.classifier.task
    if item or data is None:
        return open_for(task, _one_item(stored, item, data), options)
    if len(task.inputs) == 1:
        return open_for(task, data, options)
    from hustings.api.inputs import open_input

    return open_input(task, data, options)


def _check_folders(data: Data, table: Table) -> None:
    outputs = [path for path in table.paths if record_path(path).is_file()]
    if outputs and len(outputs) < len(table.paths) and outputs[0] not in (paths_in(data) or ()):
        raise HustingsError(
            f"{str(outputs[0])!r} is the output of an earlier run, so its rows could count twice. Move it out of "
            "that folder, or name the files to read."
        )


def _labelled(stored: StoredModel, table: Table, chunks: Iterable[Chunk], stream: Stream) -> Generator[pl.DataFrame]:
    """The output rows, in chunks."""
    task = stored.classifier.task
    packed = (
        chunk.rows.with_columns(chunk.given.to_struct(_GIVEN), pl.lit(chunk.source.name).alias("_source"))
        for chunk in chunks
    )
    renames: dict[str, str] | None = None
    count, notes = 0, Counter[str]()
    with progress("Labelling (rows)") as advance:
        for rows, scores in stream(packed):
            ours = _with_notes(stored, rows, scores).columns(task)
            if task.multilingual:
                ours = ours.insert_column(0, rows[LANG])
            if len(table.sources) > 1:
                ours = ours.insert_column(0, rows["_source"].alias(SOURCE))
            if renames is None:
                renames = _renames(list(table.schema), ours.columns)
            yield rows[_GIVEN].struct.unnest().rename(renames).hstack(ours)
            count += len(rows)
            for note, rows_noted in ours["note"].drop_nulls().value_counts().iter_rows():
                notes.update(dict.fromkeys(note.split("; "), rows_noted))
            advance(len(rows))
    noted = "".join(f" {note[0].upper()}{note[1:]}: {number:,}." for note, number in notes.most_common(8))
    log.info(f"Rows: {count:,}.{noted}")


def _one_item(stored: StoredModel, item: list[str], data: Data) -> Data:
    inputs = stored.classifier.task.inputs
    if data is not None or len(item) != len(inputs):
        options = "--text" if len(inputs) == 1 else "--question and --answer"
        raise HustingsError(f"{stored.name!r} reads {' and '.join(inputs)}. Give either files or {options}.")
    return [dict(zip(inputs, item, strict=True))]


def _with_notes(stored: StoredModel, rows: pl.DataFrame, scores: Scores) -> Scores:
    task, fitting = stored.classifier.task, stored.fitting
    inputs = pl.col(task.inputs)
    checks = {
        "no words": pl.any_horizontal(~inputs.str.contains(r"[\p{L}\p{N}]")),
        "damaged characters": pl.any_horizontal(inputs.str.contains("\ufffd")),
        "language detected": pl.col(DETECTED) if task.multilingual else pl.lit(False),
    }
    has_text = Classifier.empty_note(task).is_null()
    notes = [rows.select(pl.when(has_text & check).then(pl.lit(note))).to_series() for note, check in checks.items()]
    if fitting:
        notes += [*fitting.familiarity.notes(task, rows), *_other_languages(task, rows)]
    for note in notes:
        if note.null_count() < len(note):
            scores = scores.noting(note)
    return scores


def _other_languages(task: Task, rows: pl.DataFrame) -> Iterator[pl.Series]:
    """A task in one language has no `lang` column, but text in another still needs its note."""
    if task.languages and not task.multilingual:
        expected = expected_languages(task)
        texts = rows.select(pl.concat_str(task.inputs, separator=" ").fill_null("")).to_series()
        texts = texts.set(texts.str.len_chars() < _ENOUGH_TO_DETECT, "")
        found = pl.Series(detect(texts, expected=expected), dtype=pl.String)
        other = ~found.is_in([*expected, UNDETERMINED])
        yield pl.select(pl.when(other).then("not trained on language " + pl.lit(found))).to_series()


def _renames(given: list[str], ours: list[str]) -> dict[str, str]:
    taken = {*map(slug, given), *map(slug, ours)}
    renames = {}
    for name in (name for name in given if slug(name) in map(slug, ours)):
        renames[name] = name
        while slug(renames[name]) in taken:
            renames[name] += "_input"
        taken.add(slug(renames[name]))
    if renames:
        log.warning(f"The output has its own {listing(renames)}, so the input's became {listing(renames.values())}.")
    return renames
