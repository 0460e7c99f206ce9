"""Transcripts that already come as turns: tables with a speaker column, and TheyWorkForYou's XML."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from hustings.core.errors import HustingsError, listing
from hustings.tables.fields import find_column, named_column
from hustings.tables.reading import open_source
from hustings.tables.records import as_text
from hustings.tables.source import HEADER_SEARCH_ROWS, ReadOptions, Source, names_expected
from hustings.tables.spool import File
from hustings.transcripts.turns import NoExchanges, Role, Turn

COLUMNS = {
    "speaker": (
        "speaker",
        "speaker_name",
        "speakername",
        "name",
        "person",
        "who",
        "member",
        "speaker_label",
        "speaker_id",
    ),
    "text": (
        "text",
        "speech",
        "sentence",
        "utterance",
        "transcript",
        "content",
        "statement",
        "dialogue",
        "body",
        "words",
    ),
}
_SPEECHES = ("speech", "ques", "reply")


def open_speaker_table(path: File, name: str, options: ReadOptions) -> Source:
    if unknown := options.columns.keys() - COLUMNS.keys():
        raise HustingsError(f"--column names {listing(sorted(unknown))}, but a transcript has {listing(COLUMNS)}.")
    if len(options.columns) == len(COLUMNS) and all(map(str.isdecimal, options.columns.values())):
        # Positions need no header, and taking one for granted would lose the first turn.
        options = replace(options, header=False)
    expected = [column for names in COLUMNS.values() for column in names]
    return open_source(path, name, options, expected=expected, inputs=list(COLUMNS))


def has_tabbed_header(text: str) -> bool:
    """Whether a text is a table of turns, as Excel's "tab-delimited text" is."""
    rows = (line.split("\t") for line in text.split("\n", HEADER_SEARCH_ROWS)[:HEADER_SEARCH_ROWS])
    return any(all(names_expected(row, names) for names in COLUMNS.values()) for row in rows)


def speaker_columns(source: Source, given: Mapping[str, str]) -> list[str]:
    """The columns of the speaker and of the speech, as far as they are there."""
    found = (
        named_column(source.schema, given[field], where=source.name)
        if field in given
        else find_column(source.schema, *names)
        for field, names in COLUMNS.items()
    )
    return [column for column in found if column]


def table_turns(source: Source, given: Mapping[str, str]) -> Iterator[Turn]:
    """A row with no speaker carries on the row before."""
    columns = speaker_columns(source, given)
    if len(columns) < len(COLUMNS):
        raise NoExchanges(
            f"Expected a header row in {source.name!r} with a 'speaker' and a 'text' column, but found "
            f"{listing(name[:30] for name in source.schema)}. Name the two with --column speaker=NAME --column "
            "text=NAME. If there is no header row, give their positions, as in --column speaker=1 --column text=2."
        )
    speaker = None
    headers = [{name.replace("_", " ") for name in names} for names in COLUMNS.values()]
    for chunk in source.chunks():
        for name, text in zip(*(as_text(chunk[column]).fill_null("") for column in columns), strict=True):
            if not (speaker is None and name.lower() in headers[0] and text.lower() in headers[1]):
                speaker = " ".join(name.split()).rstrip(":") or speaker
                yield Turn(speaker, text)


def xml_turns(path: File, name: str) -> list[Turn]:
    from lxml import etree

    # These files declare entities for accents. libxml2 limits both their growth and the depth of the elements.
    parser = etree.XMLParser(resolve_entities="internal", no_network=True, remove_comments=True, remove_pis=True)
    try:
        with path.open("rb") as file:
            root = etree.fromstring(file.read(), parser)
    except etree.LxmlError as error:
        raise HustingsError(f"{name!r} is not readable XML: {str(error)[:120]}. Download it again.") from None
    turns = [
        Turn(
            speaker,
            " ".join("".join(part.itertext()) for part in speech if part.get("class") != "italic") or speech.text or "",
            _role(speech.tag, speech.get("type", "")),
        )
        for speech in root.iter(*_SPEECHES)
        if (speaker := speech.get("speakername")) and next(speech.iterancestors(*_SPEECHES), None) is None
    ]
    if not turns:
        raise NoExchanges(
            f"Expected TheyWorkForYou's XML in {name!r}, with <speech speakername=...> elements, but found none. "
            "Save other XML as text, or as a table with 'speaker' and 'text' columns."
        )
    return turns


def _role(tag: str, kind: str) -> Role | None:
    if tag == "ques" or kind.endswith("Question"):
        return Role.ASKS
    return Role.ANSWERS if tag == "reply" or kind.endswith("Answer") else None
