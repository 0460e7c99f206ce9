"""A fresh process that predicts for a forked worker, in which Polars would wait for ever for its lost threads."""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any

import polars as pl

from hustings.api.model import Model
from hustings.api.parcel import Parcel
from hustings.core.errors import HustingsError


def predict_elsewhere(model: Any, data: Any, options: dict[str, Any]) -> Any:
    data = iter(list(data)) if isinstance(data, Iterator) else data
    return _stand_in(os.getpid()).predict(model, data, options)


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

    def predict(self, model: Any, data: Any, options: dict[str, Any]) -> Any:
        with self._turn:
            if isinstance(model, Model):
                if model is not self._model:
                    self._ask("load", model.origin or Parcel.of(model.stored), model.stored.digest)
                self._model, model = model, None
            return self._ask("predict", model, _Columns.of(data), options)

    def _ask(self, *request: Any) -> Any:
        try:
            self._line.send((Path.cwd(), *request))
            answer = self._line.recv()
        except BaseException as error:
            # Its answer, if one still came, would be taken for the next request's.
            self._process.kill()
            _stand_in.cache_clear()
            if isinstance(error, EOFError | ConnectionError):
                raise HustingsError("The process that predicts for this forked worker died. Try again.") from None
            raise
        if isinstance(answer, Exception):
            raise answer
        return _Columns.undo(answer)


@cache
def _stand_in(worker: int) -> _StandIn:
    return _StandIn()


class _Columns(list[tuple[str, list[Any], pl.DataType]]):
    """A Polars frame as Python values, since pickling one uses Polars' threads too."""

    @classmethod
    def of(cls, value: Any) -> Any:
        if not isinstance(value, pl.DataFrame):
            return value
        return cls((column.name, column.to_list(), column.dtype) for column in value.get_columns())

    @classmethod
    def undo(cls, value: Any) -> Any:
        return pl.DataFrame([pl.Series(*column) for column in value]) if isinstance(value, cls) else value


def serve(descriptor: int) -> None:
    from hustings.api.predict import predict

    line = Connection(descriptor)
    loaded: Any = None
    with suppress(EOFError, ConnectionError, KeyboardInterrupt):
        while True:
            folder, job, model, *rest = line.recv()
            try:
                os.chdir(folder)
                if job == "load":
                    loaded, answer = _reopened(model, *rest), None
                else:
                    answer = _Columns.of(predict(model or loaded, _Columns.undo(rest[0]), **rest[1]))
            except Exception as error:
                answer = error
            line.send(answer)


def _reopened(origin: Any, digest: str | None) -> Model:
    if isinstance(origin, Parcel):
        return Model(origin.open())
    model: Model = origin()
    if digest is not None and model.stored.digest not in (None, digest):
        raise HustingsError(f"{model.stored.name!r} has changed on disk since it was loaded. Load it again.")
    return model
