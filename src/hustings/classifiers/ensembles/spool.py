"""A whole run kept on disk, for a rule that must see every row before it decides any."""

import os
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager


@contextmanager
def spooled[T](items: Iterable[T]) -> Iterator[Callable[[], Iterator[T]]]:
    """Yield a function that goes through the items again. Several passes may be under way at once."""
    # The file has no name, so only this process can write what it unpickles, and a kill leaves nothing behind.
    with tempfile.TemporaryFile() as file:
        starts = []
        for item in items:
            starts.append(file.seek(0, os.SEEK_END))
            pickle.dump(item, file, pickle.HIGHEST_PROTOCOL)

        def again() -> Iterator[T]:
            for start in starts:
                file.seek(start)
                yield pickle.load(file)

        yield again
