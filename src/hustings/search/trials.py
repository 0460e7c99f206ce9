"""Running trials, or finding them in the ledger."""

import hashlib
import json
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl

from hustings.analysis.metrics import coarse_macro_f1
from hustings.classifiers.encoder.backbone import Backbone
from hustings.classifiers.encoder.classifier import Encoder
from hustings.classifiers.ensembles.ensemble import Ensemble
from hustings.classifiers.judge.classifier import Judge
from hustings.classifiers.kinds import build
from hustings.core.classifier import Classifier
from hustings.core.errors import HustingsError
from hustings.core.progress import log
from hustings.core.scores import Scores
from hustings.core.task import UNKNOWN, Task
from hustings.core.workspace import Workspace
from hustings.llm.client import Client
from hustings.recipes.member import Fitted
from hustings.search.ledger import Ledger
from hustings.search.settings import SearchSettings
from hustings.search.setups import Setup
from hustings.search.splits import Split


class TrialWorkspace(Workspace):
    """A trial's checkpoint is its own, and goes once the trial is in the ledger. The frozen layers' output stays."""

    def __init__(self, shared: Workspace) -> None:
        super().__init__()
        self._shared = shared

    def folder(self, purpose: str, *made_from: object) -> Path:
        return self._shared.folder(purpose, *made_from) if purpose == "frozen" else super().folder(purpose, *made_from)


@dataclass(frozen=True)
class Failure:
    reason: str


class Trials:
    def __init__(
        self, task: Task, search: SearchSettings, ledger: Ledger, *, client: Client, keep_cache: bool = False
    ) -> None:
        self.task, self.search, self.workspace = task, search, Workspace()
        self._ledger, self._client, self._keep_cache = ledger, client, keep_cache
        # A tokenizer takes seconds to load and can take hundreds of megabytes, so the last few are kept.
        self._backbone = lru_cache(maxsize=2)(Backbone.find)
        self._scope = [version("hustings"), task.model_dump(mode="json")]
        self._cached_for: list[str] = []
        self._tried: dict[str, Scores | Failure] = {}

    def classifier(self, setup: Setup) -> Classifier[Any]:
        classifier = build(self.task, setup.settings)
        for part in classifier.walk():
            if isinstance(part, Encoder):
                part.backbone = self._backbone(part.settings.backbone, part.settings.revision)
        self._equip(classifier, setup)
        return classifier

    def fit_as_tried(
        self, classifier: Classifier[Any], setup: Setup, train: pl.DataFrame, dev: pl.DataFrame | None
    ) -> None:
        """Fit `classifier`, which was built from `setup`."""
        self._equip(classifier, setup)
        classifier.fit(*setup.portion.of(train, dev), self.workspace)

    def _equip(self, classifier: Classifier[Any], setup: Setup) -> None:
        """Give it what a recipe cannot say: each judge's LLM, and the kind of rows that each member won with."""
        if isinstance(classifier, Judge):
            classifier.service, classifier.client = setup.service, self._client
        if isinstance(classifier, Ensemble) and setup.members:
            classifier.portions = [member.portion for member in setup.members]
            for member, own in zip(classifier.members, setup.members, strict=True):
                self._equip(member, own)

    def check(self, candidates: Iterable[Sequence[Setup]]) -> None:
        """Given each candidate's setups, name at once all the candidates that cannot run."""
        problems: dict[str, None] = {}
        for setups in candidates:
            try:
                for setup in setups:
                    for part in self.classifier(setup).walk():
                        part.check()
            except HustingsError as error:
                problems[str(error)] = None
        if problems:
            raise HustingsError("\n".join([*problems, "No trial was run. Correct or remove these candidates."]))

    def run(self, setup: Setup, splits: Sequence[Split], place: dict[str, Any]) -> list[Scores] | Failure:
        """The held-out scores for each seed, with the folds end to end. `place` goes into the ledger."""
        runs = []
        for seed in self.search.seeds or (None,):
            seeded, folds = setup.seeded(self.task, seed), []
            for number, split in enumerate(splits, start=1):
                outcome = self._trial(seeded, split, place | {"fold": number})
                if isinstance(outcome, Failure):
                    return outcome
                folds.append(outcome)
            runs.append(Scores.concat(folds))
        return runs

    def finish(self) -> None:
        if not self._keep_cache:
            self.workspace.clear()

    def _trial(self, setup: Setup, split: Split, place: dict[str, Any]) -> Scores | Failure:
        classifier = self.classifier(setup)
        revisions = [part.backbone.revision for part in classifier.walk() if isinstance(part, Encoder)]
        stops = self.search.held_out == "dev" and bool(setup.settings.get("patience"))
        made_from = [self._scope, setup.identity(self.task), revisions, split.digest, stops]
        key = hashlib.sha256(json.dumps(made_from).encode()).hexdigest()[:24]
        if key not in self._tried:
            scores = self._ledger.scores(key)
            if scores is not None and _still_holds(classifier, scores):
                self._tried[key] = scores
            else:
                self._make_room_for(revisions)
                self._tried[key] = self._attempt(key, classifier, setup, split, place, stops=stops)
        return self._tried[key]

    def _make_room_for(self, revisions: list[str]) -> None:
        """A search finishes with one backbone before the next, so one backbone's cache is all that it needs."""
        if revisions and revisions != self._cached_for:
            self.finish()
            self._cached_for = revisions

    def _attempt(
        self, key: str, classifier: Classifier[Any], setup: Setup, split: Split, place: dict[str, Any], *, stops: bool
    ) -> Scores | Failure:
        title = ", ".join(f"{name} {value}" for name, value in place.items() if value is not None)
        facts = place | {
            "settings": setup.settings,
            "data": "augmented" if setup.augmented else "original",
            "seed": getattr(classifier.settings, "seed", None),
            "rows": len(setup.rows(split.train)),
            "held_out_rows": len(split.held),
        }
        workspace, began = TrialWorkspace(self.workspace), time.monotonic()
        try:
            classifier.fit(*setup.portion.of(split.train, split.held if stops else None), workspace)
            scores = _bare(classifier.score_held_out(split.held, workspace))
        except (HustingsError, RuntimeError, MemoryError) as error:  # Torch reports a full device as a RuntimeError.
            if classifier.makes_calls:
                raise  # A spent budget or a refused key says nothing about the prompt.
            reason = str(error).strip().partition("\n")[0] or type(error).__name__
            self._ledger.add(key, facts | {"macro_f1": None, "seconds": _since(began)}, None, error=reason)
            workspace.clear()
            return Failure(f"failed: {reason}")
        score = _macro_f1(classifier.task, split.held, scores)
        self._ledger.add(key, facts | {"macro_f1": score, "seconds": _since(began)}, scores)
        workspace.clear()
        log.info(f"Trial ({title}): " + ("no label to score." if score is None else f"macro-F1 {score:.4f}."))
        return scores


def _macro_f1(task: Task, rows: pl.DataFrame, scores: Scores) -> float | None:
    labelled = any(rows[name].is_not_null().any() for name in task.coarse_targets)
    return coarse_macro_f1(task, rows, scores) if labelled else None


def _bare(scores: Scores) -> Scores:
    """As the ledger keeps them, so that a resumed search is the same search."""
    return Scores(scores.probabilities, scores.decisions, [""] * len(scores))


def _still_holds(classifier: Classifier[Any], scores: Scores) -> bool:
    """A fitted model's folder may have changed. A judge's failed calls are sent again; its other replies are stored."""
    abstains = any((codes == UNKNOWN).any() for codes in scores.decisions.values())
    return not any(isinstance(part, Fitted) or (part.makes_calls and abstains) for part in classifier.walk())


def _since(began: float) -> float:
    return round(time.monotonic() - began, 3)
