"""Scoring on Ray Data. Only this process reads the input and writes the output; workers get the model from it."""

import logging
import os
import pickle
import socket
import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext, redirect_stdout
from functools import lru_cache
from typing import Any
from unittest import mock

import polars as pl

from hustings.api.parcel import Parcel
from hustings.api.record import installed_versions
from hustings.api.resuming import Checkpoints, is_slow, joined, pieces
from hustings.classifiers.ensembles.spool import spooled
from hustings.core.classifier import Classifier
from hustings.core.errors import HustingsError
from hustings.core.extras import require
from hustings.core.scores import Scores
from hustings.core.task import LANG
from hustings.recipes.model import StoredModel

_SECONDS_TO_CONNECT = 10


def check_cluster(stored: StoredModel, address: str, output: object) -> None:
    """Refuse, before the work starts, what a cluster cannot do."""
    if stored.classifier.makes_calls:
        raise HustingsError(
            f"{stored.name!r} asks an LLM, and its limits on cost and rate and its stored replies belong to one "
            "process. Leave out --ray, and raise --concurrency instead."
        )
    if stored.classifier.run_wide:
        raise HustingsError(
            f"{stored.name!r} ranks all the run's rows to choose some, and a Ray worker sees only its own. "
            "Leave out --ray, or run one of its members alone."
        )
    if output == "-":
        raise HustingsError("--ray does not write to standard output. Give -o FOLDER.")
    require("ray", "--ray")
    host, _, port = address.rpartition(":")
    if address not in ("auto", "local") and not (host and "/" not in host and port.isdecimal() and int(port) < 2**16):
        raise HustingsError(
            f"Expected --ray as HOST:PORT of the cluster's head, auto or local, but found {address!r}. "
            "Run this on one of the cluster's machines, or through `ray job submit` with --ray auto."
        )


def stream_on_cluster(
    stored: StoredModel, chunks: Iterable[pl.DataFrame], *, address: str, checkpoints: Checkpoints
) -> Iterator[tuple[pl.DataFrame, Scores]]:
    """As `Classifier.stream`. Workers are sent the task's fields alone."""
    classifier = stored.ready()

    def split(chunk: pl.DataFrame) -> tuple[list[pl.DataFrame], list[Any]]:
        rows = chunk.select(name for name in (*classifier.task.fields, LANG) if name in chunk.columns)
        positions = pieces(classifier, rows)
        return [rows[piece] for piece in positions], positions

    sent: list[bool] = []

    def unscored() -> Iterator[pl.DataFrame]:
        for piece in (piece for chunk in again() for piece in split(chunk)[0]):
            sent.append(checkpoints.find(checkpoints.path(classifier, piece)) is None)
            if sent[-1]:
                yield piece

    with (
        redirect_stdout(sys.stderr),  # Ray prints its news of a lost machine.
        _connected(address),
        spooled(chunks) as again,
        closing(_scored(stored, _put(unscored()))) as results,
    ):
        was_sent = iter(sent)
        for chunk in again():
            parts, positions = split(chunk)
            scores = []
            for piece in parts:
                path = checkpoints.path(classifier, piece)
                if next(was_sent):
                    checkpoints.keep(path, found := next(results))
                else:
                    # Another run of the same job may have finished meanwhile, and deleted the file.
                    found = checkpoints.find(path) or classifier.score(piece)
                scores.append(found)
            yield chunk, joined(scores, positions)


@contextmanager
def _connected(address: str) -> Iterator[None]:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address == "local":
        # Whatever its name, on every system this keeps Ray to the loopback address.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    import ray.data

    ours = not ray.is_initialized()
    if ours:
        _connect(address)
    elif address not in ("auto", "local", current := ray.get_runtime_context().gcs_address):
        raise HustingsError(f"This process is already on the Ray cluster at {current}. Give ray='auto' to use it.")
    # Ray Data tells of every plan and retry, and has a log file for that.
    chatter = logging.getLogger("ray.data")
    level = chatter.level
    chatter.setLevel(logging.CRITICAL)
    try:
        yield
    except (ray.exceptions.RayError, ray.data.exceptions.ExecutionTimeoutError) as error:
        cause = str(error).strip().rpartition("\n")[2]
        raise HustingsError(
            f"The Ray cluster could not finish: {cause} Each machine needs the same hustings, and memory for a model "
            "on each core. Run the same command again to resume."
        ) from None
    finally:
        chatter.setLevel(level)
        if ours:
            ray.shutdown()


def _connect(address: str) -> None:
    import ray

    # Even with the dashboard and the statistics off, a new cluster's API server asks three cloud metadata services
    # where it is running. Nothing here needs that server, and no option leaves it out.
    quiet = mock.patch("ray._private.node.Node.start_api_server") if address == "local" else nullcontext()
    host, _, port = address.rpartition(":")
    try:
        if host:  # Ray itself retries a wrong address for minutes.
            socket.create_connection((host.strip("[]"), int(port)), _SECONDS_TO_CONNECT).close()
        with quiet:
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, RuntimeError, ray.exceptions.RayError) as error:
        raise HustingsError(
            f"Could not join a Ray cluster at {address!r}: {str(error).partition(chr(10))[0]}. Start one with "
            "`ray start`, and run this on one of its machines."
        ) from None


def _put(parts: Iterable[pl.DataFrame]) -> list[Any]:
    """A piece travels as one cell, so that Ray neither splits it nor changes a type."""
    import pyarrow as pa
    import ray

    return [ray.put(pa.table({"rows": pa.array([pickle.dumps(piece)], pa.large_binary())})) for piece in parts]


def _scored(stored: StoredModel, blocks: list[Any]) -> Generator[Scores]:
    import ray.data

    parcel, version = ray.put(Parcel.of(stored)), installed_versions()["hustings"]
    dataset: Any = ray.data.from_arrow_refs(blocks)
    dataset.context.execution_options.preserve_order = True
    dataset.context.enable_progress_bars = False
    # Tasks, not a pool of actors: a dead actor's work waits for room to restart it, which may never come.
    dataset = dataset.map_batches(
        lambda block: _score_block(block, parcel, version),
        batch_size=None,
        batch_format="pyarrow",
        num_gpus=1 if is_slow(stored.classifier) and ray.cluster_resources().get("GPU") else 0,
        max_calls=0,
    )
    for block in dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
        for result in block.to_pylist():
            if "error" in result:
                raise HustingsError(f"On a Ray worker: {result['error']}")
            yield Scores.from_bytes(result["scores"])


def _score_block(block: Any, parcel: Any, version: str) -> Any:
    import pyarrow as pa

    try:
        classifier = _loaded(parcel, version)
        scores = [classifier.score(pickle.loads(rows)).to_bytes() for rows in block["rows"].to_pylist()]
    except HustingsError as error:
        return pa.table({"error": [str(error)]})
    return pa.table({"scores": scores})


@lru_cache(maxsize=1)
def _loaded(parcel: Any, version: str) -> Classifier[Any]:
    """Once for each worker process."""
    import ray

    if (found := installed_versions()["hustings"]) != version:
        raise HustingsError(f"hustings is at version {found}, not {version}. Install the same one on every machine.")
    return ray.get(parcel).open().ready()
