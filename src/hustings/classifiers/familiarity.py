"""Which scripts and languages a model was trained on, so that other text is noted."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import polars as pl

from hustings.core.task import LANG, Task
from hustings.tables.languages import UNDETERMINED

_SCRIPTS = (
    "Arabic Armenian Bengali Cherokee Cyrillic Devanagari Ethiopic Georgian Greek Gujarati Gurmukhi Han Hangul Hebrew "
    "Hiragana Kannada Katakana Khmer Lao Latin Malayalam Mongolian Myanmar Nko Ol_Chiki Oriya Sinhala Syriac Tamil "
    "Telugu Thaana Thai Tibetan Tifinagh Canadian_Aboriginal Yi"
)
# A stray quotation in the training data does not teach a script.
_LEAST_SHARE_OF_ROWS = 0.002


@dataclass(frozen=True)
class Familiarity:
    scripts: list[str]
    languages: list[str]

    @classmethod
    def of(cls, task: Task, train: pl.DataFrame) -> Self:
        text = train.select(pl.concat_str(task.inputs, separator=" ")).to_series()
        least = _LEAST_SHARE_OF_ROWS * len(train)
        scripts = [script for script in _SCRIPTS.split() if text.str.contains(rf"\p{{{script}}}").sum() >= least]
        languages = sorted(set(train[LANG]) - {UNDETERMINED}) if task.multilingual else []
        return cls(scripts, languages)

    def notes(self, task: Task, rows: pl.DataFrame) -> Iterator[pl.Series]:
        text = rows.select(pl.concat_str(task.inputs, separator=" ")).to_series()
        seen = "".join(rf"\p{{{script}}}" for script in [*self.scripts, "Common"])
        unseen = text.str.count_matches(rf"[\p{{L}}--[{seen}]]").fill_null(0)
        if (unseen > 0).any():
            # Counting every row's letters is slow, and few rows need it.
            letters = text.set(unseen == 0, None).str.count_matches(r"\p{L}")
            yield pl.select(pl.when(2 * unseen >= letters).then(pl.lit("unseen script"))).to_series()
        if self.languages:
            other = ~pl.col(LANG).is_in([*self.languages, UNDETERMINED])
            yield rows.select(pl.when(other).then("not trained on language " + pl.col(LANG))).to_series()
