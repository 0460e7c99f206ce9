"""Notices and progress, on standard error."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

log = logging.getLogger("hustings")
"""Warnings are notices that every user sees. Summaries are `info`, which the CLI shows."""

_SECONDS_BETWEEN_LINES = 30


@contextmanager
def progress(title: str, total: int | None = None, *, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a bar in a terminal or notebook. A log file gets a line now and then."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    if console.is_terminal or console.is_jupyter:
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
