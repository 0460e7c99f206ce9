"""The command line: argument parsing and printing only. Nothing heavy is imported until a command runs."""

import atexit
import gc
import io
import logging
import sys
from importlib import import_module

import typer

from hustings.cli.options import Command
from hustings.core.errors import HustingsError
from hustings.core.progress import log
from hustings.core.terminal import printable

# Each is a function in the module of its name.
COMMANDS = (
    "predict",
    "exchanges",
    "report",
    "sample",
    "estimate",
    "evaluate",
    "fit",
    "search",
    "analyze",
    "augment",
    "recipes",
)


def _app(arguments: list[str]) -> typer.Typer:
    """Building every command takes a tenth of a second, so a run builds only its own."""
    app = typer.Typer(
        help="Measure political talk: did the speaker answer the question, and is this post polarizing?",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    for name in arguments[:1] if arguments and arguments[0] in COMMANDS else COMMANDS:
        app.command(cls=Command)(getattr(import_module(f"hustings.cli.{name}"), name))
    return app


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"hustings {version('hustings')}")
        raise typer.Exit


def _root(version: bool = typer.Option(False, "--version", callback=_show_version, help="Show the version.")) -> None:
    pass


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(printable(record.getMessage(), keep="\n"), file=sys.stderr, flush=True)


def _leave_memory_to_the_system() -> None:
    """Freeing a large tokenizer takes a third of a second. What a cycle holds is not freed, once it is frozen."""
    if "torch" in sys.modules:  # It loads Triton, which prints a list of whatever was not freed.
        return
    everything = gc.get_objects()
    everything.append(everything)
    gc.freeze()


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:
        arguments = sys.argv[1:]
        # This process is ours. Imports and rows make many objects and few cycles.
        gc.set_threshold(200_000)
        atexit.register(_leave_memory_to_the_system)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
        if not sys.stdout.isatty():
            # Piped data is UTF-8 with its own line ends, whatever the system's locale.
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    notices, level = _Notices(), log.level
    log.addHandler(notices)
    log.setLevel(logging.INFO)
    try:
        _app(arguments)(arguments, prog_name="hustings")
    except (HustingsError, OSError) as error:
        log.error(f"Error: {error}")
        sys.exit(2)
    finally:
        log.removeHandler(notices)
        log.setLevel(level)
