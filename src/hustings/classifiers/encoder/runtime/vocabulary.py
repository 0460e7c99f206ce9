"""A tokenizer that needs no transformers: the backbone's own vocabulary, with the rules that `fit` used."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer, models

from hustings.classifiers.encoder.backbone import Backbone

_FILE = "tokenizer.json"
_RULES = ("normalizer", "pre_tokenizer", "post_processor")


def describe(backbone: Backbone) -> dict[str, Any]:
    """Transformers rebuilds a tokenizer's rules as it loads it. The vocabulary is left out if the backbone has it."""
    used, file = backbone.tokenizer.backend_tokenizer, backbone.folder / _FILE
    if file.is_file() and _vocabulary(Tokenizer.from_file(str(file))) == _vocabulary(used):
        return {"rules": _with_rules(Tokenizer(models.WordLevel()), used).to_str()}
    return {"whole": used.to_str()}


def restore(backbone: Backbone, described: dict[str, Any]) -> Tokenizer:
    if "whole" in described:
        return Tokenizer.from_str(described["whole"])
    return backbone.read(_FILE, lambda path: _read(path, Path(path).stat().st_mtime_ns, described["rules"]))


@lru_cache(maxsize=1)
def _read(path: str, changed: int, rules: str) -> Tokenizer:
    """A large vocabulary takes a second to read and free, which is more than all the rest of a short run."""
    return _with_rules(Tokenizer.from_file(path), Tokenizer.from_str(rules))


def _with_rules(tokenizer: Tokenizer, other: Tokenizer) -> Tokenizer:
    for rule in _RULES:
        setattr(tokenizer, rule, getattr(other, rule))
    return tokenizer


def _vocabulary(tokenizer: Tokenizer) -> object:
    """Special tokens are never matched in a text, so they do not count. Nor do the last digits of a piece's score,
    an fp32 that the library does not read back exactly.
    """
    whole = json.loads(tokenizer.to_str(), parse_float=np.float32)
    return whole["model"], [token for token in whole["added_tokens"] if not token["special"]]
