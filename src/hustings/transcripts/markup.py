"""The lines of HTML, Markdown and Word documents, with bold and italic text marked."""

import re
from collections.abc import Iterator
from html.parser import HTMLParser
from itertools import groupby
from pathlib import Path
from typing import Any

from hustings.core.errors import HustingsError
from hustings.tables.source import check_archive
from hustings.transcripts.labels import BOLD
from hustings.transcripts.names import vocabulary

_HEADINGS = vocabulary("h1 h2 h3 h4 h5 h6 dt")
_EMPHASIS = vocabulary("b strong i em") | _HEADINGS
_BLOCKS = _HEADINGS | vocabulary("p div li dd tr td th pre blockquote section article main header table hr ul ol cite")
_NOT_CONTENT = vocabulary("script style title nav footer aside button select svg noscript template figcaption")
_UNSEEN_CLASSES = vocabulary("sr-only visually-hidden visuallyhidden screen-reader-text")
_FRONT_MATTER = re.compile(r"\A---\n.{0,20000}?\n---\n", re.DOTALL)


class _Text(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[tuple[str, bool]] = []
        self.emphasis = 0
        self.preformatted = False
        self.skipped: list[str] = []
        self.content_end = 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if self.skipped:
            self.skipped += [tag] * (tag == self.skipped[0])
        elif tag in _NOT_CONTENT or (tag in ("span", "div", "a") and _is_unseen(dict(attrs))):
            self.skipped = [tag]
        else:
            self._edge(tag, 1)

    def handle_endtag(self, tag: str) -> None:
        if self.skipped:
            if tag == self.skipped[0]:
                self.skipped.pop()
        elif tag != "br":
            self._edge(tag, -1)
            if tag == "main":
                self.content_end = len(self.pieces)

    def handle_data(self, data: str) -> None:
        if not self.skipped:
            self.pieces.append((data if self.preformatted else re.sub(r"[ \t\r\n]+", " ", data), self.emphasis > 0))

    def _edge(self, tag: str, step: int) -> None:
        if tag in _EMPHASIS:
            self.emphasis = max(0, self.emphasis + step)
        if tag == "pre":
            self.preformatted = step > 0
        if tag in _BLOCKS or tag == "br":
            self.pieces.append(("\n" if tag == "br" else "\n\n", False))


def html_text(html: str) -> str:
    parser = _Text()
    parser.feed(html)
    parser.close()
    return _marked(parser.pieces[: parser.content_end or None])


def markdown_text(markdown: str) -> str:
    from markdown_it import MarkdownIt

    return html_text(MarkdownIt("commonmark", {"breaks": True}).enable("table").render(_FRONT_MATTER.sub("", markdown)))


def docx_text(path: Path, name: str) -> str:
    """The body, with its tables and with tracked changes accepted. Headers, footers and comments are left out."""
    import docx
    from docx.opc.exceptions import OpcError

    check_archive(path)
    try:
        document = docx.Document(str(path))
    except (OpcError, KeyError, ValueError, SyntaxError):
        raise HustingsError(f"{name!r} is not a readable Word document. Save it again as docx.") from None
    return _marked([piece for paragraph in document.element.body.iter("{*}p") for piece in _runs(paragraph)])


def _runs(paragraph: Any) -> Iterator[tuple[str, bool]]:
    heading = (paragraph.style or "").startswith("Heading")
    for run in paragraph.iter("{*}r"):
        if hasattr(run, "rPr") and not run.getparent().tag.endswith(("}del", "}moveFrom")):
            marks = () if run.rPr is None else (run.rPr.b, run.rPr.i)
            yield (
                run.text,
                heading or run.style in ("Strong", "Emphasis") or any(m is not None and m.val for m in marks),
            )
    yield "\n", False


def _is_unseen(attributes: dict[str, str | None]) -> bool:
    classes = (attributes.get("class") or "").split()
    return not _UNSEEN_CLASSES.isdisjoint(classes) or attributes.get("role") in ("navigation", "contentinfo")


def _marked(pieces: list[tuple[str, bool]]) -> str:
    parts = []
    for emphasised, run in groupby(pieces, lambda piece: piece[1]):
        lines = "".join(text for text, _ in run).split("\n")
        parts.append("\n".join(f"{BOLD}{line}{BOLD}" if emphasised and line.strip() else line for line in lines))
    return "".join(parts).replace(f"{BOLD} {BOLD}", " ")
