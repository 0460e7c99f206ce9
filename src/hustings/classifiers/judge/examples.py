"""Drawing a few-shot prompt's examples from labelled rows."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from hustings.analysis.folds import at_most, shuffle_key
from hustings.classifiers.judge.prompts import Prompt
from hustings.core.classifier import Classifier
from hustings.core.errors import HustingsError
from hustings.core.progress import log

_TEXT = "_text"


def draw_examples(prompt: Prompt, train: pl.DataFrame) -> tuple[Mapping[str, Any], ...]:
    """As many of each label as the others, shuffled. The draw does not depend on the order of the rows."""
    task, settings, name = prompt.task, prompt.settings, prompt.asked[0]
    rows = train.filter(Classifier.empty_note(task).is_null(), pl.col(name).is_not_null())
    if rows.is_empty():
        raise HustingsError(f"Expected --train rows with a label for {name!r} to take examples from, but found none.")
    rows = rows.with_columns(pl.concat_str(task.inputs, separator="\n").alias(_TEXT))
    rows = rows.sort(_TEXT, *prompt.asked).unique(_TEXT, keep="first", maintain_order=True)
    labels = len(task.targets[name].labels)
    each = max(settings.examples // labels, 1)
    drawn = at_most(rows, each, within=[name], text=_TEXT, seed=settings.seed)
    if len(drawn) < each * labels:
        log.warning(f"Some labels have under {each} training rows, so the prompt has {len(drawn)} examples.")
    return tuple(drawn.sort(shuffle_key(drawn[_TEXT].str.reverse(), settings.seed)).iter_rows(named=True))
