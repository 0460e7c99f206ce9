"""The `judge` kind."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from hustings.classifiers.judge.examples import draw_examples
from hustings.classifiers.judge.labels import read_labels
from hustings.classifiers.judge.prompts import Prompt
from hustings.classifiers.judge.samples import CONSISTENCY, Sample, counted, sample_scores
from hustings.classifiers.judge.settings import JudgeSettings
from hustings.classifiers.settled import settled
from hustings.core.classifier import Classifier
from hustings.core.errors import HustingsError
from hustings.core.scores import Scores, decide
from hustings.core.task import Task
from hustings.core.workspace import Workspace
from hustings.llm.client import Ask, Client
from hustings.llm.replies import Outcome
from hustings.llm.requests import Request
from hustings.llm.services import Service


class Judge(Classifier[JudgeSettings]):
    """Its service and its examples are given for each run, and are never saved."""

    settings_type = JudgeSettings

    def __init__(self, task: Task, settings: JudgeSettings) -> None:
        super().__init__(task, settings)
        if settings.level == "coarse":
            self.task = self.task.only(self.task.coarse_targets)
        self.prompt = Prompt(self.task, task, settings)
        self.name = "the judge"
        self.service: Service | None = None
        self.client = Client()
        self.seat = 0
        """How many earlier judges have the same service. Each gets replies of its own."""

    @property
    def needs_fitting(self) -> bool:
        return False

    @property
    def makes_calls(self) -> bool:
        return True

    @property
    def lacks_examples(self) -> bool:
        return bool(self.settings.examples and not self.prompt.examples)

    def fit(self, train: pl.DataFrame, dev: pl.DataFrame | None, workspace: Workspace) -> None:
        if self.settings.examples:
            self.prompt = replace(self.prompt, examples=draw_examples(self.prompt, train))

    def save(self, folder: Path) -> dict[str, Any]:
        return {}

    def load(self, folder: Path, state: dict[str, Any]) -> None:
        pass

    def _score(self, rows: pl.DataFrame) -> Scores:
        scores = self.scores_from(self.samples(rows))
        shown = {self.prompt.user(example) for example in self.prompt.examples}
        if shown:
            note = "this row is one of the prompt's examples"
            scores = scores.noting(note * (self.prompt.user(row) in shown) for row in rows.iter_rows(named=True))
        if self.settings.samples > 1:
            scores.signals["consistency"] = scores.signals[CONSISTENCY]
        return scores

    def scores_from(self, samples: Sequence[Sequence[Sample]]) -> Scores:
        return sample_scores(self.task, samples, judge=self.name, planned=self.settings.samples)

    def samples(self, rows: pl.DataFrame, *, keep_replies: bool = False) -> list[list[Sample]]:
        async def of_row(ask: Ask, row: dict[str, Any]) -> list[Sample]:
            user, count = self.prompt.user(row), self.settings.samples
            # Fewer than half the samples can settle nothing.
            samples = await self.draw(ask, user, range((count + 1) // 2 if self.settings.skip else count))
            while len(samples) < count and not self._is_settled(samples):
                samples += await self.draw(ask, user, [len(samples)])
            return samples if keep_replies else [replace(sample, reply=None) for sample in samples]

        return self.client.map(of_row, rows.to_dicts())

    async def draw(
        self,
        ask: Ask,
        user: str,
        numbers: Iterable[int],
        *,
        temperatures: Sequence[float] | None = None,
        turn: tuple[int, ...] = (),
    ) -> list[Sample]:
        """The samples with these numbers. `turn` tells apart a debate's agents and rounds."""
        if self.service is None:
            raise HustingsError("This recipe has a judge. Name its model with --llm PROVIDER/MODEL or MODEL@BASE_URL.")
        heats = (self.settings.temperatures if temperatures is None else temperatures) or (None,)
        request = Request(
            self.service,
            self.prompt.system,
            user,
            generation=self.settings,
            expected_tokens=self.prompt.expected_tokens,
        )
        requests = [
            replace(request, temperature=heats[min(number, len(heats) - 1)], sample=(self.seat, number, *turn))
            for number in numbers
        ]
        return await asyncio.gather(*(self._sample(ask, request) for request in requests))

    async def _sample(self, ask: Ask, request: Request) -> Sample:
        reply = await ask(request)
        codes = read_labels(reply.text, self.prompt) if reply.outcome == Outcome.DONE else None
        if reply.outcome == Outcome.DONE and codes is None:
            self.client.usage_of(request.service).failures["unreadable reply"] += 1
        return Sample(reply.outcome, codes, len(reply.text), reply)

    def _is_settled(self, samples: list[Sample]) -> bool:
        left = dict.fromkeys(self.task.targets, float(self.settings.samples - len(samples)))
        return bool(settled(partial(decide, self.task), counted(self.task, [samples]), left)[0])


def judges_in(classifier: Classifier[Any]) -> list[Judge]:
    """In the order in which `--llm` names them."""
    return [part for part in classifier.walk() if isinstance(part, Judge)]
