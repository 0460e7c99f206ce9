"""Notices and progress, on standard error."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

from hustings.core.terminal import printable

if TYPE_CHECKING:
    from rich.console import Console

log = logging.getLogger("hustings")
"""Warnings are notices that every user sees. Summaries are `info`, which the CLI shows."""

_SECONDS_BETWEEN_LINES = 30


def _make_printable(record: logging.LogRecord) -> bool:
    """Notices quote users' text, and reach a terminal from Python as well as from the command line."""
    record.msg, record.args = printable(record.getMessage(), keep="\n"), None
    return True


log.addFilter(_make_printable)


def _live_console() -> Console | None:
    # Importing Rich would add to the start of every piped run.
    if not (sys.stderr and sys.stderr.isatty()) and "IPython" not in sys.modules:
        return None
    from rich.console import Console

    console = Console(stderr=True)
    return console if console.is_terminal or console.is_jupyter else None


@contextmanager
def progress(title: str, total: int | None = None, *, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a bar in a terminal or notebook. A log file gets a line now and then."""
    if console := _live_console():
        from rich.progress import MofNCompleteColumn, Progress

        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
            job = bar.add_task(title, total=total, completed=done)
            yield lambda amount: bar.advance(job, amount)
        return

    began = shown = time.monotonic()
    count = done

    def advance(amount: int) -> None:
        nonlocal count, shown
        count += amount
        now = time.monotonic()
        if now - shown < _SECONDS_BETWEEN_LINES or count == done:
            return
        shown = now
        line = f"{title}: {count:,}"
        if total:
            left = timedelta(seconds=round((now - began) * (total - count) / (count - done)))
            line += f" of {total:,}, about {left} left"
        log.info(line)

    yield advance
