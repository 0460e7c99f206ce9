"""A fresh process that works for a forked worker, in which Polars would wait for ever for its lost threads."""

import io
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any

import polars as pl

from hustings.api.model import Model
from hustings.api.parcel import Parcel
from hustings.core.errors import HustingsError

_MAKE_A_MODEL = ("fit", "search")


def run_elsewhere(function: Callable[..., Any], arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    if function.__name__ in _MAKE_A_MODEL:
        raise HustingsError(
            f"`{function.__name__}` would hang in this worker, which was forked after Polars was loaded. Start the "
            'workers with multiprocessing.get_context("spawn").'
        )
    return _stand_in(os.getpid()).run(function, arguments, options)


class _StandIn:
    """It keeps the last model that it was given, and ends when the worker does."""

    def __init__(self) -> None:
        self._line, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {__name__} import serve; serve({theirs.fileno()})"],
                pass_fds=[theirs.fileno()],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            )
        self._turn = threading.Lock()
        self._model: Model | None = None

    def run(self, function: Callable[..., Any], arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        with self._turn:
            for model in (*arguments, *options.values()):
                if isinstance(model, Model) and model is not self._model:
                    self._ask(_load, (model.origin or Parcel.of(model.stored), model.stored.digest), {})
                    self._model = model
            return self._ask(function, arguments, options)

    def _ask(self, *request: Any) -> Any:
        packed = _packed((Path.cwd(), *request))
        try:
            self._line.send_bytes(packed)
            answer = self._line.recv()
        except BaseException as error:
            # Its answer, if one still came, would be taken for the next request's.
            self._process.kill()
            _stand_in.cache_clear()
            if isinstance(error, EOFError | ConnectionError):
                raise HustingsError("The process that stands in for this forked worker died. Try again.") from None
            raise
        if isinstance(answer, Exception):
            raise answer
        return answer


@cache
def _stand_in(worker: int) -> _StandIn:
    return _StandIn()


class _Packer(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # Pickling a Polars frame uses its threads too, so it goes as Python values.
        if isinstance(value, pl.DataFrame):
            return pl.DataFrame, (value.get_columns(),)
        if isinstance(value, pl.Series):
            return pl.Series, (value.name, value.to_list(), value.dtype)
        if isinstance(value, Iterator):
            return iter, (list(value),)
        return (_loaded, ()) if isinstance(value, Model) else NotImplemented


def _packed(value: Any) -> bytes:
    _Packer(packed := io.BytesIO()).dump(value)
    return packed.getvalue()


def serve(descriptor: int) -> None:
    line = Connection(descriptor)
    with suppress(EOFError, ConnectionError, KeyboardInterrupt):
        while True:
            request = line.recv_bytes()
            try:
                folder, function, arguments, options = pickle.loads(request)
                os.chdir(folder)
                answer = function(*arguments, **options)
            except Exception as error:
                answer = error
            line.send_bytes(_packed(answer))


_last_model: list[Model] = []


def _loaded() -> Model:
    return _last_model[0]


def _load(origin: Any, digest: str | None) -> None:
    model = Model(origin.open()) if isinstance(origin, Parcel) else origin()
    if digest is not None and not isinstance(origin, Parcel) and model.stored.digest not in (None, digest):
        raise HustingsError(f"{model.stored.name!r} has changed on disk since it was loaded. Load it again.")
    _last_model[:] = [model]
