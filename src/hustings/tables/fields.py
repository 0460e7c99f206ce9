"""From a user's columns to a task's fields."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import polars as pl

from hustings.core.errors import HustingsError, listing, suggest
from hustings.core.names import slug
from hustings.core.progress import log
from hustings.core.task import GROUP, LANG, Task
from hustings.tables.languages import UNDETERMINED, detect, language_code, language_of_file, required_code
from hustings.tables.parquet import check_repeats
from hustings.tables.reading import Data, Table, read_table
from hustings.tables.records import as_prose, as_text
from hustings.tables.source import ReadOptions, Source

ID = "id"
DETECTED = "_detected"
"""True in a row whose language was detected."""

_USUAL_NAMES = {LANG: ("language",), GROUP: ("fold_group",)}


@dataclass(frozen=True)
class Chunk:
    source: Source
    given: pl.DataFrame
    """The user's columns, untouched."""
    rows: pl.DataFrame
    """The same rows as a classifier reads them."""


def names_of(task: Task, field: str) -> tuple[str, ...]:
    """The column names under which a field, a target, `lang`, `id` or `group` is found, best first."""
    # A column called "group" is far more often a party or a treatment than a unit for folds.
    own = () if field == GROUP else (field,)
    return (*own, *task.columns.get(field, ()), *_USUAL_NAMES.get(field, ()))


def find_column(columns: Collection[str], *names: str) -> str | None:
    """The column with the first of these names that is there, whatever its case and punctuation."""
    for name in names:
        # The reader numbers a repeated header.
        found = [column for column in columns if slug(re.sub(r" \(\d+\)$", "", column)) == slug(name)]
        if name in found and not any(column.startswith(f"{name} (") for column in found):
            return name
        if len(found) > 1:
            raise HustingsError(f"Several columns are called {name!r}: {listing(found)}. Rename all but one.")
        if found:
            return found[0]
    return None


def named_column(columns: Collection[str], name: str, *, where: str) -> str:
    """The column that the user asked for, by its name or its position counted from 1."""
    if found := find_column(columns, name):
        return found
    if name.isdecimal() and 1 <= int(name) <= len(columns):
        return list(columns)[int(name) - 1]
    raise HustingsError(f"{where!r} has no column {name!r}.{suggest(name, columns)} It has {listing(columns)}.")


def plain_ids(column: pl.Series) -> pl.Series:
    """Without what saving a file may add to an id: a formula's apostrophe, decomposed accents, or a float's `.0`."""
    ids = as_text(column).str.normalize("NFC").str.strip_chars()
    return ids.str.replace(r"^'([-+=@])", "${1}").str.replace(r"^(\d+)\.0$", "${1}")


def field_columns(task: Task, source: Source, given: Mapping[str, str], *, optional: bool = False) -> dict[str, str]:
    """For each field, target, `lang`, `id` and `group` that the source has, its column.

    `given` is the user's word. It is `optional` where it may be meant for another of the command's files.
    """
    known = [*task.fields, *task.targets, LANG, ID, GROUP]
    chosen = {}
    for field, name in given.items():
        if (meant := find_column(known, field)) is None:
            raise HustingsError(f"--column names the field {field!r}, but the task has {listing(known, most=30)}.")
        if optional and not (name.isdecimal() or find_column(source.schema, name)):
            continue
        chosen[meant] = named_column(source.schema, name, where=source.name)
    free = [column for column in source.schema if column not in chosen.values()]
    found = {field: chosen.get(field) or find_column(free, *names_of(task, field)) for field in known}
    return {field: column for field, column in found.items() if column}


def open_for(task: Task, data: Data, options: ReadOptions, *, expected: Collection[str] = ()) -> Table:
    names = [name for field in (*task.fields, *task.targets, LANG, ID) for name in names_of(task, field)]
    return read_table(data, options, expected=[*names, *expected], inputs=task.inputs)


def task_chunks(task: Task, table: Table, options: ReadOptions, *, labelled: bool = False) -> Iterator[Chunk]:
    """The table's rows, as the task reads them. Every source's columns are checked before the first row is read."""
    columns = {source.name: field_columns(task, source, options.columns) for source in table.sources}
    for source in table.sources:
        for field in task.inputs:
            if field not in columns[source.name]:
                raise HustingsError(
                    f"{source.name!r} has no column {field!r}; it has {listing(source.schema)}."
                    f"{suggest(field, source.schema)} Name the right one with --column {field}=NAME."
                )
    wanted = [*task.fields, *((*task.targets, GROUP) if labelled else ()), *([LANG] if task.multilingual else ())]

    def chunks() -> Iterator[Chunk]:
        file_languages: dict[str, str | None] = {}
        for source, given in table.chunks():
            found = columns[source.name]
            blank = pl.Series(dtype=pl.String).clear(len(given))
            cells = {
                field: (as_prose if field in task.inputs else as_text)(given[found[field]])
                for field in wanted
                if field in found
            }
            rows = pl.DataFrame(dict.fromkeys(wanted, blank) | cells)
            if task.multilingual:
                if source.name not in file_languages:
                    file_languages[source.name] = _language_of(task, source, rows, options)
                    _name_unknown_languages(source, rows)
                rows = _with_languages(task, rows, default=file_languages[source.name])
            yield Chunk(source, given, rows)

    return chunks()


def labelled_rows(task: Task, data: Data, options: ReadOptions) -> pl.DataFrame:
    """All rows with their labels in the task's own spelling, null where unknown."""
    table = open_for(task, data, options)
    parts = []
    for source in table.sources:
        if not field_columns(task, source, options.columns).keys() & task.targets.keys():
            first = next(iter(task.targets))
            raise HustingsError(
                f"{source.name!r} has no column of labels: expected {listing(task.targets)}, but found "
                f"{listing(source.schema)}. Name the right one with --column {first}=NAME."
            )
        check_repeats(source)
        alone = Table.of([source])
        rows = pl.concat(chunk.rows for chunk in task_chunks(task, alone, options, labelled=True))
        with source.named_in_errors():
            gold = task.gold(rows)
        parts.append(rows.with_columns(task.targets[n].spell(c).cast(pl.String).alias(n) for n, c in gold.items()))
    return pl.concat(parts).drop(DETECTED, strict=False)


def expected_languages(task: Task) -> set[str]:
    return {required_code(code, "in the task's `languages`") for code in task.languages}


def _language_of(task: Task, source: Source, rows: pl.DataFrame, options: ReadOptions) -> str | None:
    if options.lang:
        return required_code(options.lang, "for --lang")
    if source.path is None or (len(rows) and not rows[LANG].has_nulls()):
        return None
    texts = rows[task.inputs[-1]].drop_nulls().head(100).to_list()
    code = language_of_file(source.path, texts, expected=expected_languages(task))
    if code and "_" in slug(source.path.stem):
        log.info(f"Taking the language {code} from the name {source.name!r}; --lang overrides that.")
    return code


def _name_unknown_languages(source: Source, rows: pl.DataFrame) -> None:
    if unknown := [name for name in rows[LANG].drop_nulls().unique(maintain_order=True) if not language_code(name)]:
        log.warning(f"In {source.name!r}, what is no language code counts as blank: {listing(unknown, most=3)}.")


def _with_languages(task: Task, rows: pl.DataFrame, *, default: str | None) -> pl.DataFrame:
    codes = {spelling: language_code(spelling) or UNDETERMINED for spelling in rows[LANG].drop_nulls().unique()}
    languages = rows[LANG].replace(codes).replace(UNDETERMINED, None)
    if default:
        languages = languages.fill_null(default)
    missing = languages.is_null()
    if missing.any():
        texts = rows[task.inputs[-1]].filter(missing).fill_null("").to_list()
        languages = languages.scatter(missing.arg_true(), detect(texts, expected=expected_languages(task)))
    return rows.with_columns(languages.alias(LANG), missing.alias(DETECTED))
