"""What every command's function does first."""

from collections.abc import Callable
from functools import wraps

from hustings.core.forks import polars_would_hang


def command[**P, Result](function: Callable[P, Result]) -> Callable[P, Result]:
    """In a forked worker, another process runs it."""

    @wraps(function)
    def run(*arguments: P.args, **options: P.kwargs) -> Result:
        if not polars_would_hang():
            return function(*arguments, **options)
        from hustings.api.stand_in import run_elsewhere

        return run_elsewhere(run, arguments, options)

    return run
