"""What an analysis is given. Each part is read when it is first wanted, and no call is ever made."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from hustings.analysis.evaluation import gold_columns, predicted_column
from hustings.analysis.metrics import macro_f1, outcomes
from hustings.api.gold import paired
from hustings.api.judges import LlmOptions, check_prompts, connect, give_examples
from hustings.api.predictions import Predictions, open_predictions
from hustings.classifiers.judge.classifier import Judge, judges_in
from hustings.classifiers.judge.samples import Sample
from hustings.classifiers.settled import Flags
from hustings.core.classifier import Classifier
from hustings.core.errors import HustingsError
from hustings.core.scores import Codes, Scores
from hustings.core.task import LANG, UNKNOWN
from hustings.llm.replies import Outcome
from hustings.recipes.model import StoredModel
from hustings.recipes.recipe import Overrides, RecipeSource, TaskSource
from hustings.tables.fields import task_chunks
from hustings.tables.reading import Data
from hustings.tables.source import ReadOptions
from hustings.tables.writing import guard_formulas

_ROWS_WITH_THEIR_REPLIES = 256
NOT_STORED = "Give the --train and --replies of the run, and its output with the texts unchanged."


@dataclass(frozen=True)
class Study:
    data: Data
    options: ReadOptions
    gold_data: Data = None
    task: TaskSource | None = None
    values: Sequence[float] = ()
    """For a sweep, instead of its usual ones."""
    recipe: RecipeSource | None = None
    overrides: Overrides = ()
    llm: str | Sequence[str] = ()
    train: Data = None
    replies: str | os.PathLike[str] | None = None
    against: Data = None
    """Other predictions or a leaderboard, to compare with."""
    tokenizers: Sequence[str] = ()

    @cached_property
    def predictions(self) -> Predictions:
        task = self.task or (self.recipe and StoredModel.open(self.recipe, overrides=self.overrides).recipe.task)
        return open_predictions(self.data, self.options, task=task or None, gold=self.gold_data, coded=self.train)

    @property
    def target(self) -> str:
        """The coarse target that the analyses score."""
        return self.predictions.task.coarse_targets[0]

    @cached_property
    def _paired(self) -> pl.DataFrame:
        return paired(self.predictions, self.gold_data, ())

    def predicted(self, name: str) -> Codes:
        if name not in self.predictions.targets:
            raise HustingsError(f"This analysis needs predictions of {name!r}, and the file has none.")
        return self._paired[predicted_column(name)].to_numpy().astype(np.int64)

    def gold(self, name: str) -> Codes:
        """A column for each annotator."""
        return self._paired.select(gold_columns(self.predictions.task, name)).to_numpy().astype(np.int64)

    @cached_property
    def has_gold(self) -> Flags:
        return np.any(self.gold(self.target) != UNKNOWN, axis=1)

    @cached_property
    def languages(self) -> dict[str, Flags]:
        """Each language's rows that have a gold label. If the languages are not known, there is one: `all`."""
        codes = self._paired[LANG].to_numpy() if LANG in self._paired.columns else np.full(len(self._paired), "all")
        return {str(code): (codes == code) & self.has_gold for code in np.unique(codes[self.has_gold])}

    def right(self, codes: Codes, name: str | None = None) -> Flags:
        return (self.gold(name or self.target) == codes[:, None]).any(axis=1) & (codes != UNKNOWN)

    def measures(self, codes: Codes, rows: Flags | None = None) -> dict[str, Any]:
        """Over those of `rows` that have a gold label. An abstention is a miss."""
        rows = self.has_gold if rows is None else rows & self.has_gold
        labels = len(self.predictions.task.targets[self.target].labels)
        counts = outcomes(self.gold(self.target)[rows], codes[rows], labels).sum(axis=0)
        f1 = float(macro_f1(counts)) if rows.any() else None
        return {"rows": int(rows.sum()), "accuracy": share(self.right(codes), rows), "macro_f1": f1}

    def changes(self, before: Codes, after: Codes) -> dict[str, int]:
        was, now = self.right(before), self.right(after)
        fixes, degradations = int((now & ~was).sum()), int((was & ~now).sum())
        flips = int(((before != after) & self.has_gold).sum())
        return {"flips": flips, "fixes": fixes, "degradations": degradations, "net": fixes - degradations}

    @cached_property
    def _record(self) -> dict[str, Any]:
        if len(self.predictions.table.sources) > 1:
            raise HustingsError("A gate's threshold belongs to one run, so analyze one file of predictions at a time.")
        return next(iter(self.predictions.records), {})

    @cached_property
    def _reading(self) -> ReadOptions:
        """The output has the input's columns, so the run's --column options still hold."""
        return replace(
            self.options, columns={**self._record.get("reading", {}).get("columns", {}), **self.options.columns}
        )

    @cached_property
    def classifier(self) -> Classifier[Any]:
        """The run's classifier, unfitted, with judges that answer from the store alone."""
        llm = self.llm or self._record.get("judges", {}).get("llm")
        if not llm or not (self.recipe or self._record):
            raise HustingsError(
                "This analysis needs the output of `predict -o FILE` with judges, and the run record beside it. "
                "Without the record, give the run's --recipe and --llm."
            )
        stored = StoredModel.open(self.recipe or self._record["recipe"], task=self.task, overrides=self.overrides)
        connect(stored, LlmOptions(llm, replies=self.replies and Path(self.replies)), "stored")
        give_examples(stored, self.train, self._reading)
        check_prompts(stored, self.predictions.table, self._reading)
        return stored.classifier

    @property
    def judges(self) -> list[Judge]:
        return judges_in(self.classifier)

    @cached_property
    def rows(self) -> pl.DataFrame:
        """As the judges read them."""
        task = self.classifier.task
        rows = pl.concat(chunk.rows for chunk in task_chunks(task, self.predictions.table, self._reading))
        return rows.with_columns(_unguarded(rows[field]) for field in task.fields).with_row_index("_row")

    @cached_property
    def samples(self) -> list[list[list[Sample]]]:
        """By judge and row."""
        found = [judge.samples(self.rows) for judge in self.judges]
        if not any(asked(samples).any() for samples in found):
            raise HustingsError(f"The reply store has no reply to any of these rows. {NOT_STORED}")
        return found

    def scores(self, *, samples: int | None = None) -> list[Scores]:
        """Each judge's scores, from its first `samples`. They must be whole, or a comparison would be biased."""
        has_text = self.rows.select(Classifier.empty_note(self.classifier.task)).to_series().is_null().to_numpy()
        for judge, rows in zip(self.judges, self.samples, strict=True):
            if missing := int((has_text & ~asked(rows)).sum()):
                raise HustingsError(
                    f"This analysis needs every judge's replies to every row, but {judge.name} lacks {missing:,} rows. "
                    f"If the run skipped them, run it again with --set skip=false. {NOT_STORED}"
                )
        return [
            j.scores_from([row[:samples] for row in rows]) for j, rows in zip(self.judges, self.samples, strict=True)
        ]

    def slices(self) -> Iterator[pl.DataFrame]:
        """Few enough rows at a time to hold their replies' text."""
        return self.rows.iter_slices(_ROWS_WITH_THEIR_REPLIES)


def asked(rows: Sequence[Sequence[Sample]]) -> Flags:
    return np.array([all(sample.outcome != Outcome.UNSENT for sample in row) for row in rows], dtype=bool)


def share(flags: Flags, among: Flags) -> float | None:
    return float(flags[among].mean()) if among.any() else None


def who(judge: Judge) -> dict[str, str]:
    return {"judge": judge.name, "model": judge.service.model if judge.service else ""}


def _unguarded(texts: pl.Series) -> pl.Series:
    """Without the apostrophe that writing a CSV put before a formula."""
    bare = texts.str.strip_prefix("'")
    return bare.zip_with((guard_formulas(bare)[0] == texts).fill_null(False), texts)
