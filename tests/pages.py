"""The manual's pages, as the blocks of code and the commands in them."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_BLOCK = re.compile(r"^(<!-- not run: .+? -->\n)?```(\w*)\n((?s:.*?))^```$", re.MULTILINE)


@dataclass(frozen=True)
class Block:
    language: str
    text: str
    runs: bool

    def commands(self):
        """Each shell command's words, with the lines of output that the page shows after it."""
        if self.language not in ("sh", "console"):
            return []
        prompted, found, pending = self.text.startswith("$ "), [], ""
        for line in self.text.replace("\\\n", " ").splitlines():
            if prompted and not pending and not line.startswith("$ "):
                found[-1][1].append(line.strip())
                continue
            try:
                lines = [shlex.split(one, comments=True) for one in (pending + line.removeprefix("$ ")).split(" && ")]
            except ValueError:  # A quotation goes on in the next line.
                pending += line.removeprefix("$ ") + "\n"
                continue
            found, pending = [*found, *((words, []) for words in lines if words)], ""
        assert not pending, f"A quotation is never closed: {pending}"
        return found


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks_of(page):
    found = _BLOCK.findall(page.read_text(encoding="utf-8"))
    return [Block(language, text, runs=not marked) for marked, language, text in found]


def prose_of(page):
    return _BLOCK.sub("", page.read_text(encoding="utf-8"))
