"""Measure political talk: did the speaker answer the question, and is this post polarizing?"""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from hustings.core import forks as _forks  # noqa: F401 (it must be watching before any fork)
from hustings.core.errors import HustingsError

if TYPE_CHECKING:
    from hustings.api.analyze import analyze
    from hustings.api.augment import augment
    from hustings.api.estimate import estimate
    from hustings.api.evaluate import evaluate
    from hustings.api.exchanges import exchanges
    from hustings.api.fit import fit
    from hustings.api.model import Model, load
    from hustings.api.predict import predict
    from hustings.api.sample import sample

# Each name is imported on first use, from the module of `api` that it is named after.
_ELSEWHERE = {"Model": "model", "load": "model"}
__all__ = [
    "HustingsError",
    "Model",
    "analyze",
    "augment",
    "estimate",
    "evaluate",
    "exchanges",
    "fit",
    "load",
    "predict",
    "recipes",
    "report",
    "sample",
    "search",
]


class _Package(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'hustings' has no attribute {name!r}")
        return getattr(import_module(f"hustings.api.{_ELSEWHERE.get(name, name)}"), name)

    def __setattr__(self, name: str, value: Any) -> None:
        # Importing the subpackage `hustings.recipes` must not hide the function `hustings.recipes`.
        if not (name in __all__ and isinstance(value, ModuleType)):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return __all__


sys.modules[__name__].__class__ = _Package
