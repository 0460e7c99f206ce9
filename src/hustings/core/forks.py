"""Knowing that this process was forked from one that had Polars, whose threads do not survive a fork."""

import os
import sys

_forks_with_polars: list[bool] = []


def polars_would_hang() -> bool:
    return any(_forks_with_polars)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _forks_with_polars.append("polars" in sys.modules))
