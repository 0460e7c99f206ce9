"""From a file of any format to its turns, within the limits on size."""

import logging
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO

import polars as pl

from hustings.core.errors import HustingsError, listing
from hustings.tables import paths as tables
from hustings.tables.archives import check_archive
from hustings.tables.reading import explained
from hustings.tables.source import ReadOptions, open_text
from hustings.tables.spool import File
from hustings.transcripts.asides import without_directions
from hustings.transcripts.captions import caption_turns
from hustings.transcripts.labels import STAR, with_stars_hidden
from hustings.transcripts.layout import turns_in
from hustings.transcripts.markup import docx_text, html_text, markdown_text
from hustings.transcripts.pages import PAGE_BREAK, unprinted
from hustings.transcripts.structured import has_tabbed_header, open_speaker_table, table_turns, xml_turns
from hustings.transcripts.turns import Turn

MAX_FILE_BYTES = 100_000_000
MAX_CHARACTERS = 20_000_000
MAX_PAGES = 5_000

DOCUMENTS = ("txt", "md", "pdf", "docx", "html", "vtt", "srt", "xml")
_OTHER_EXTENSIONS = {"markdown": "md", "htm": "html", "xhtml": "html", "text": "txt"}
EXTENSIONS = tuple(dict.fromkeys((*DOCUMENTS, *_OTHER_EXTENSIONS, *tables.EXTENSIONS)))
_INVISIBLE = re.compile("[\u200b\ufeff\x00]")
_LINE_END = re.compile("\r\n|[\r\v\x85\u2028\u2029]")
_SPACE = re.compile("[\xa0\u2000-\u200a\u202f]")
_LIGATURE = re.compile("[\ufb00-\ufb06]")


def format_of(path: Path, options: ReadOptions) -> str:
    table, extension = tables.format_of(tables.unpacked_name(path)), tables.extension_of(path)
    return options.input_format or table or _OTHER_EXTENSIONS.get(extension, extension or "txt")


def read_turns(path: File, name: str, kind: str, options: ReadOptions) -> list[Turn]:
    with explained(name, options):
        _check(path.stat().st_size, MAX_FILE_BYTES, "bytes", name)
        if kind == "xml":
            return spoken(xml_turns(path, name), name)
        if kind not in tables.FORMATS or (kind == "txt" and not options.columns):
            text = _text(path, name, kind, options)
            if kind != "txt" or not has_tabbed_header(text):
                return text_turns(text, name, kind)
        source = open_speaker_table(path, name, replace(options, input_format=kind))
        return spoken(table_turns(source, options.columns), name)


def text_turns(text: str, name: str, kind: str = "txt") -> list[Turn]:
    _check(len(text), MAX_CHARACTERS, "characters", name)
    text = _tidy(text if kind == "docx" else with_stars_hidden(text))
    if kind in ("vtt", "srt") or text.lstrip().startswith("WEBVTT"):
        return spoken(caption_turns(text, name, "srt" if kind == "srt" else "vtt"), name)
    if re.match(r"\s*1\n\d\d:\d\d:\d\d,\d+ --> ", text):
        return spoken(caption_turns(text, name, "srt"), name)
    if kind in ("html", "md"):
        text = _tidy(html_text(text) if kind == "html" else markdown_text(text))
    return spoken(turns_in(unprinted(text)), name)


def spoken(turns: Iterable[Turn], name: str) -> list[Turn]:
    """The turns that hold speech, without their stage directions."""
    kept, size = [], 0
    for turn in turns:
        size += len(turn.text)
        _check(size, MAX_CHARACTERS, "characters", name)
        if text := without_directions(_tidy(turn.text).replace("\xad", "").replace(STAR, "*").strip()):
            kept.append(replace(turn, text=text))
    return kept


def _text(path: File, name: str, kind: str, options: ReadOptions) -> str:
    if kind == "pdf":
        with path.open("rb") as packed:
            return _pdf_text(packed, name)
    if kind == "docx":
        check_archive(path, name, limit=MAX_FILE_BYTES)
        with path.open("rb") as packed:
            return docx_text(packed, name)
    if kind not in DOCUMENTS:
        known = listing(dict.fromkeys((*DOCUMENTS, *tables.FORMATS)), most=20)
        raise HustingsError(
            f"Cannot tell how to read {name!r}: expected one of {known}, but "
            f"found {kind!r}. Save it as one of those, or give --input-format."
        )
    with open_text(path, options.encoding) as file:
        return file.read(MAX_CHARACTERS + 1)


def _pdf_text(file: IO[bytes], name: str) -> str:
    import pypdf

    # Its remarks on a file's inner structure are nothing that a user can act on.
    logging.getLogger("pypdf").setLevel(logging.ERROR)

    def pages() -> Iterator[str]:
        reader, size = pypdf.PdfReader(file), 0
        _check(len(reader.pages), MAX_PAGES, "pages", name)
        for page in reader.pages:
            text = page.extract_text()
            size += len(text)
            _check(size, MAX_CHARACTERS, "characters", name)
            yield text

    try:
        text = PAGE_BREAK.join(pages())
    except pypdf.errors.FileNotDecryptedError, pypdf.errors.DependencyError:
        raise HustingsError(f"{name!r} is an encrypted PDF. Save a copy without the protection.") from None
    except HustingsError, OSError:
        raise
    except Exception as error:  # Over a damaged file, pypdf raises whatever its parsing met.
        raise HustingsError(f"{name!r} is not a readable PDF: {str(error)[:120]}. Download it again.") from None
    if not text.strip():
        raise HustingsError(
            f"Expected text in {name!r}, but its pages have none. If it is a scan, run OCR on it first."
        )
    return text


def _tidy(text: str) -> str:
    text = _SPACE.sub(" ", _INVISIBLE.sub("", _LINE_END.sub("\n", text)))
    text = _LIGATURE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    # A font's faulty map can give half of a surrogate pair, which no output format can hold.
    text = text.encode(errors="replace").decode()
    # The standard library takes quadratic time to compose a long run of accents.
    return text if unicodedata.is_normalized("NFC", text) else pl.Series([text]).str.normalize("NFC").item()


def _check(size: int, limit: int, unit: str, name: str) -> None:
    if size > limit:
        raise HustingsError(f"{name!r} is over the limit of {limit:,} {unit} for one transcript. Split it into parts.")
