"""From a trained model's logits to probabilities and decisions.

A model learns only what the text adds to the prior: how common each label is in the row's language is added to its
logits in training. That share reflects how the posts were collected, so only part of it is kept at prediction.
A fine target is learnt within its coarse label, so its probability never exceeds that label's.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
import polars as pl
from pydantic import Field

from hustings.analysis.blanks import with_implied_zeros
from hustings.analysis.logistic import softmax
from hustings.core.classifier import ClassifierSettings
from hustings.core.scores import Codes, Floats, Scores, decide
from hustings.core.task import LANG, UNKNOWN, Task

Share = Annotated[float, Field(ge=0, le=1)]

_EXCLUDED = -1e4
_ROWS_OF_SMOOTHING = 5


class DecisionSettings(ClassifierSettings):
    balance: Share = 0.5
    """How far decisions favour rare labels: 0 takes the likeliest label, and 1 treats all as equally common."""
    threshold: Annotated[float, Field(gt=0, lt=1)] | None = None
    """A 0/1 target with no parent is 1 from this probability up, whatever `balance` says."""


class FineSettings(DecisionSettings):
    fine_threshold: Annotated[float, Field(gt=0, lt=1)] | None = None
    """A fine 0/1 target is 1 from this times the root of its share within its parent, in the row's language."""


class ReadoutSettings(FineSettings):
    language_prior: Share = 0.4
    """How much of a language's own share of each coarse label is kept at prediction."""


def lessons(task: Task, rows: pl.DataFrame) -> dict[str, Codes]:
    """The gold codes to learn from: UNKNOWN also where the coarse label leaves a fine target nothing to decide."""
    gold = task.gold(rows)
    for name, target in task.targets.items():
        if target.parent:
            coarse = np.take(task.coarse_codes[name], gold[name]) if target.within else 1
            gold[name] = np.where(gold[target.parent] == coarse, gold[name], UNKNOWN)
    return gold


def outside_coarse(task: Task, name: str, gold: Codes) -> Floats:
    """Offsets that leave each row only the labels within its own coarse label."""
    coarse = np.array(task.coarse_codes.get(name, [0] * len(task.targets[name].labels)))
    return np.where(coarse[gold][:, None] == coarse, 0.0, _EXCLUDED)


def probabilities_from(task: Task, logits: Mapping[str, Floats]) -> dict[str, Floats]:
    """Each label's probability, from logits in which a fine target is conditional on its parent."""
    probabilities: dict[str, Floats] = {}
    for name, target in task.targets.items():
        if target.parent is None:
            probabilities[name] = softmax(logits[name])
        elif target.binary:
            one = softmax(logits[name])[:, 1] * probabilities[target.parent][:, 1]
            probabilities[name] = np.column_stack([1 - one, one])
        else:
            probabilities[name] = np.empty_like(logits[name])
            for code, coarse in enumerate(probabilities[target.parent].T):
                within = np.array(task.coarse_codes[name]) == code
                probabilities[name][:, within] = softmax(logits[name][:, within]) * coarse[:, None]
    return probabilities


def logits_from(task: Task, probabilities: Mapping[str, Floats]) -> dict[str, Floats]:
    """The inverse of `probabilities_from`, short of certainty."""
    logits = {}
    for name, target in task.targets.items():
        given = probabilities[name]
        if target.parent and target.binary:
            one = given[:, 1] / np.maximum(probabilities[target.parent][:, 1], 1e-12)
            given = np.column_stack([1 - one, one])
        elif target.parent:
            given = given / np.maximum(probabilities[target.parent][:, task.coarse_codes[name]], 1e-12)
        logits[name] = np.log(np.clip(given, 1e-6, 1))
    return logits


def label_shares(task: Task, rows: pl.DataFrame) -> dict[str, list[float]]:
    gold = task.gold(rows)
    for name, target in task.targets.items():
        if target.parent and target.binary:
            gold[name] = with_implied_zeros(gold[name], gold[target.parent], [np.arange(len(rows))])
    return {name: _shares(_count(task, name, codes)).tolist() for name, codes in gold.items()}


def decided(
    task: Task,
    probabilities: dict[str, Floats],
    shares: Mapping[str, list[float]],
    settings: DecisionSettings,
    thresholds: Mapping[str, Floats] | None = None,
) -> Scores:
    """`thresholds` has, for some 0/1 targets, the probability from which each row is 1."""
    support = {name: p / np.power(shares[name], settings.balance) for name, p in probabilities.items()}
    for name, target in task.targets.items():
        if settings.threshold and target.binary and target.parent is None:
            support[name] = probabilities[name] / [1 - settings.threshold, settings.threshold]
    for name, threshold in (thresholds or {}).items():
        support[name] = probabilities[name] / np.column_stack([1 - threshold, threshold])
    return Scores(probabilities, decide(task, support), [""] * len(next(iter(support.values()))))


@dataclass(frozen=True)
class Readout:
    task: Task
    counts: dict[str, dict[str, list[int]]]
    """For each target and language, how often each label was learnt from."""
    shares: dict[str, list[float]]

    @classmethod
    def fit(cls, task: Task, rows: pl.DataFrame) -> Self:
        languages = languages_of(task, rows)
        counts = {
            name: {str(lang): _count(task, name, codes[languages == lang]).tolist() for lang in np.unique(languages)}
            for name, codes in lessons(task, rows).items()
        }
        return cls(task, counts, label_shares(task, rows))

    @classmethod
    def even(cls, task: Task) -> Self:
        """For a model trained with class weights, which have made all labels equally common."""
        return cls.fit(task, pl.DataFrame(schema={LANG: pl.String}))

    def state(self) -> dict[str, Any]:
        return {"counts": self.counts, "shares": self.shares}

    def training_offsets(self, rows: pl.DataFrame) -> dict[str, Floats]:
        languages = languages_of(self.task, rows)
        return {
            name: self._log_prior(name, languages, kept=None) + outside_coarse(self.task, name, codes)
            for name, codes in lessons(self.task, rows).items()
        }

    def scores(self, logits: Mapping[str, Floats], rows: pl.DataFrame, settings: ReadoutSettings) -> Scores:
        languages, of_row = _distinct_languages(self.task, rows)
        with_prior = {
            name: logits[name]
            + self._log_prior(name, languages, kept=1.0 if target.parent else settings.language_prior)[of_row]
            for name, target in self.task.targets.items()
        }
        return self.decided(probabilities_from(self.task, with_prior), rows, settings)

    def decided(self, probabilities: dict[str, Floats], rows: pl.DataFrame, settings: FineSettings) -> Scores:
        """F1 is highest at a threshold of half its own value, which grows about as the root of the label's share."""
        languages, of_row = _distinct_languages(self.task, rows)
        thresholds = {
            name: settings.fine_threshold * np.exp(self._log_prior(name, languages, kept=1.0)[of_row, 1] / 2)
            for name, target in self.task.targets.items()
            if settings.fine_threshold and target.parent and target.binary
        }
        return decided(self.task, probabilities, self.shares, settings, thresholds)

    def _log_prior(self, name: str, languages: np.ndarray, *, kept: float | None) -> Floats:
        """`kept` is how much of each language's own prior to use at prediction; None in training."""
        names, pooled, shifts, all_seen = self._priors[name]
        # A label that a whole language lacks was not coded there, which is no reason never to predict it.
        used = shifts if kept is None else shifts * all_seen * kept
        return pooled + (languages[:, None] == names) @ used

    @cached_property
    def _priors(self) -> dict[str, tuple[np.ndarray, Floats, Floats, Any]]:
        """For each target: the languages, the pooled log-shares, how each moves them, and if it has every label."""
        priors = {}
        for name, counts in self.counts.items():
            own = np.reshape(list(counts.values()), (len(counts), len(self.shares[name])))
            pooled = _shares(own.sum(axis=0))
            shares = (own + _ROWS_OF_SMOOTHING * pooled) / (own.sum(axis=1, keepdims=True) + _ROWS_OF_SMOOTHING)
            names = np.array(list(counts), str)
            priors[name] = names, np.log(pooled), np.log(shares / pooled), own.all(axis=1, keepdims=True)
        return priors


def languages_of(task: Task, rows: pl.DataFrame) -> np.ndarray:
    return rows[LANG].to_numpy().astype(str) if task.multilingual else np.full(len(rows), "")


def _distinct_languages(task: Task, rows: pl.DataFrame) -> tuple[np.ndarray, Codes]:
    """The languages, and each row's place among them."""
    column = rows[LANG] if task.multilingual else pl.repeat("", len(rows), eager=True)
    return column.unique().sort().to_numpy().astype(str), column.rank("dense").to_numpy().astype(np.int64) - 1


def _count(task: Task, name: str, codes: Codes) -> Codes:
    return np.bincount(codes[codes != UNKNOWN], minlength=len(task.targets[name].labels))


def _shares(counts: Codes) -> Floats:
    return (counts + 0.5) / (counts + 0.5).sum()
