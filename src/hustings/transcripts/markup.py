"""The lines of HTML, Markdown and Word documents, with bold and italic text marked."""

import re
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import IO, Any

from hustings.core.errors import HustingsError
from hustings.transcripts.labels import BOLD, with_stars_hidden
from hustings.transcripts.names import vocabulary

_HEADINGS = vocabulary("h1 h2 h3 h4 h5 h6 dt")
_EMPHASIS = vocabulary("b strong i em") | _HEADINGS
_BLOCKS = _HEADINGS | vocabulary("p div li dd tr td th pre blockquote section article main header table hr ul ol cite")
_NOT_CONTENT = vocabulary("script style title nav footer aside button select svg noscript template figcaption")
_UNSEEN_CLASSES = vocabulary("sr-only visually-hidden visuallyhidden screen-reader-text")
_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_FRONT_MATTER = re.compile(r"\A---\n.{0,20000}?\n---\n", re.DOTALL)


class _Text:
    """Receives lxml's events. The standard library's parser takes quadratic time over tags that never close."""

    def __init__(self) -> None:
        self._pieces: list[tuple[str, bool]] = []
        self._emphasis = self._skipped = self._content_end = 0
        self._preformatted = False

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        if self._skipped or tag in _NOT_CONTENT or _is_unseen(attributes):
            self._skipped += 1
        else:
            self._edge(tag, 1)

    def end(self, tag: str) -> None:
        if self._skipped:
            self._skipped -= 1
        elif tag != "br":
            self._edge(tag, -1)
            if tag == "main":
                self._content_end = len(self._pieces)

    def data(self, text: str) -> None:
        if not self._skipped:
            self._pieces.append((text if self._preformatted else re.sub(r"[ \t\r\n]+", " ", text), self._emphasis > 0))

    def close(self) -> str:
        return _marked(self._pieces[: self._content_end or None])

    def _edge(self, tag: str, step: int) -> None:
        if tag in _EMPHASIS:
            self._emphasis += step
        if tag == "pre":
            self._preformatted = step > 0
        if tag in _BLOCKS or tag == "br":
            self._pieces.append(("\n" if tag == "br" else "\n\n", False))


def html_text(html: str) -> str:
    from lxml import etree

    parser = etree.HTMLParser(target=_Text(), huge_tree=True, no_network=True)
    parser.feed(html or " ")
    return parser.close()


def markdown_text(markdown: str) -> str:
    from markdown_it import MarkdownIt

    return html_text(MarkdownIt("commonmark", {"breaks": True}).enable("table").render(_FRONT_MATTER.sub("", markdown)))


def docx_text(file: IO[bytes], name: str) -> str:
    """The body, with its tables and with tracked changes accepted. Headers, footers and comments are left out."""
    import docx
    from docx.exceptions import PythonDocxError
    from docx.opc.exceptions import OpcError
    from lxml import etree

    try:
        body = docx.Document(file).element.body
        # A text box is stored twice, the second time for older versions of Word.
        etree.strip_elements(body, "{*}Fallback", f"{_WORD}del", f"{_WORD}moveFrom")
        return _marked([piece for paragraph in body.iter(f"{_WORD}p") for piece in _runs(paragraph)])
    except OpcError, PythonDocxError, AttributeError, KeyError, ValueError, TypeError, SyntaxError:
        raise HustingsError(f"{name!r} is not a readable Word document. Save it again as docx.") from None


def _runs(paragraph: Any) -> Iterator[tuple[str, bool]]:
    heading = (paragraph.style or "").startswith("Heading")
    for run in paragraph.iter(f"{_WORD}r"):
        if next(run.iterancestors(f"{_WORD}p")) is paragraph:  # A text box has paragraphs of its own.
            marks = () if run.rPr is None else (run.rPr.b, run.rPr.i)
            yield (
                with_stars_hidden(run.text),
                heading or run.style in ("Strong", "Emphasis") or any(m is not None and m.val for m in marks),
            )
    yield "\n", False


def _is_unseen(attributes: Mapping[str, str]) -> bool:
    classes = attributes.get("class", "").split()
    return not _UNSEEN_CLASSES.isdisjoint(classes) or attributes.get("role") in ("navigation", "contentinfo")


def _marked(pieces: list[tuple[str, bool]]) -> str:
    parts = []
    for emphasised, run in groupby(pieces, lambda piece: piece[1]):
        lines = "".join(text for text, _ in run).split("\n")
        parts.append("\n".join(f"{BOLD}{line}{BOLD}" if emphasised and line.strip() else line for line in lines))
    return "".join(parts).replace(f"{BOLD} {BOLD}", " ")
