"""Choosing one setup for one set of rows: the stages, then the candidates, their votes and a threshold."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hustings.classifiers.kinds import build
from hustings.core.progress import log
from hustings.search.comparison import HeldOut, choose
from hustings.search.findings import Findings
from hustings.search.settings import Stage, Table, described
from hustings.search.setups import Setup
from hustings.search.splits import Split
from hustings.search.trials import Failure, Trials
from hustings.search.votes import NUDGE, Entry, at_thresholds, hard_vote, nudged, soft_vote, soft_votes

LEARNT_NOTHING = "learnt nothing: no better than one label for every row"


class Contest:
    def __init__(
        self, trials: Trials, candidates: Sequence[Setup], splits: list[Split], findings: Findings, language: str | None
    ) -> None:
        self.language = language
        self._trials, self._task, self._search = trials, trials.task, trials.search
        self._splits, self._findings = splits, findings
        self.candidates = [setup for setup in candidates if self._can_run(setup, f"candidate {setup.name!r}")]

    def setups(self) -> Iterator[list[Setup]]:
        """For each candidate, itself and each option on its own. A mistake in an option is raised here."""
        for candidate in self.candidates:
            found = [candidate]
            for number, stage in enumerate(self._search.stages if candidate.staged else ()):
                where = f"search.stages.{number}"
                for _, setup in self._options(candidate, stage, where=where):
                    build(self._task, setup.settings, where=where)
                    found.append(setup)
            yield found

    def winner(self) -> Setup | None:
        """None if every candidate failed or learnt nothing."""
        self._held = HeldOut(
            build(self._task, self.candidates[0].settings).task, [split.held for split in self._splits]
        )
        singles = [self._entry(self._through_stages(setup), "candidates", "") for setup in self.candidates]
        votes = self._votes([entry for entry in singles if not entry.note])
        if self._search.rule == "interval":
            # A vote costs several models, so it has to beat the chosen one, not only the baseline.
            chosen = self._compare("candidates", singles)
            chosen = self._compare("votes", [chosen, *votes]) if chosen and votes else chosen
        else:
            chosen = self._compare("candidates", [*singles, *votes])
        if chosen and (others := list(at_thresholds(self._task, chosen, self._search.thresholds))):
            chosen = self._compare("threshold", [chosen, *map(self._vetted, others)])
        return chosen.setup if chosen else None

    def _through_stages(self, setup: Setup) -> Setup:
        tried = False
        for stage in self._search.stages if setup.staged else ():
            options, now = self._options(setup, stage), setup.identity(self._task)
            unchanged = [option.identity(self._task) == now for _, option in options]
            if all(unchanged):
                continue
            entries = [self._entry(option, stage.name, stage.title(change)) for change, option in options]
            self._record_effects(stage, [change for change, _ in options], entries)
            if tried and not any(unchanged) and self._search.rule != "best":
                entries, unchanged = [self._entry(setup, stage.name, described({})), *entries], [True]
            chosen = self._compare(stage.name, entries, unchanged.index(True) if any(unchanged) else 0)
            setup, tried = (chosen.setup, True) if chosen else (setup, tried)
        return setup

    def _options(self, setup: Setup, stage: Stage, *, where: str = "search") -> list[tuple[Table, Setup]]:
        options = [(change, setup.changed(change, where=where)) for change in stage.changes]
        return [(change, one) for change, one in options if self._can_run(one, f"part of the stage {stage.name!r}")]

    def _can_run(self, setup: Setup, what: str) -> bool:
        if lack := setup.lacks(self._task, self._splits):
            self._findings.notice(f"Skipping {what}: {lack}.")
        return not lack

    def _entry(self, setup: Setup, stage: str, option: str) -> Entry:
        place = {"language": self.language, "candidate": setup.name, "stage": stage, "option": option or None}
        outcome = self._trials.run(setup, self._splits, place)
        if isinstance(outcome, Failure):
            entry = Entry(setup, option, note=outcome.reason)
        else:
            entry = self._vetted(Entry(setup, option, outcome))
        if entry.note:
            log.warning(f"{' '.join(filter(None, (self.language, setup.name, option)))}: {entry.note}")
        return entry

    def _vetted(self, entry: Entry) -> Entry:
        return replace(entry, note=LEARNT_NOTHING) if any(map(self._held.learnt_nothing, entry.runs)) else entry

    def _votes(self, singles: list[Entry]) -> list[Entry]:
        best, panel = sorted(singles, key=lambda entry: -self._held.score(entry.runs)), self._search.panel
        votes = soft_votes(self._task, best, self._search.weights, self._splits)
        self._record_sensitivity(votes)
        if panel and len(best) > 1:
            votes.append(hard_vote(self._task, best[: panel.size], panel.ties))
        return list(map(self._vetted, votes))

    def _compare(self, stage: str, entries: Sequence[Entry], reference: int = 0) -> Entry | None:
        """The entry that goes on. If the reference is barred, the first that is not takes its place."""
        usable = [index for index, entry in enumerate(entries) if not entry.note]
        standings, chosen = {}, None
        if usable:
            first = usable.index(reference) if reference in usable else 0
            found = self._held.standings([entries[index].runs for index in usable], first)
            standings, reference = dict(zip(usable, found, strict=True)), usable[first]
            chosen = usable[choose(found, first, self._search)]
        for index, entry in enumerate(entries):
            row = {
                "language": self.language,
                "stage": stage,
                "candidate": entry.setup.name,
                "option": entry.option or None,
                "macro_f1": self._held.score(entry.runs) if entry.runs else None,
                "chosen": index == chosen,
                "note": entry.note,
            }
            if standing := standings.get(index):
                row["sd"] = standing.spread
                row |= {} if index == reference else {"gain": standing.gain, "low": standing.low, "high": standing.high}
            self._findings.options.append(row)
        return None if chosen is None else entries[chosen]

    def _record_effects(self, stage: Stage, changes: list[Table], entries: list[Entry]) -> None:
        """Each value of a grid, over the other settings. An option that learnt nothing counts; a failed one cannot."""
        for setting, values in stage.grid.items() if len(stage.grid) > 1 else ():
            for value in values:
                own = (entry for change, entry in zip(changes, entries, strict=True) if change[setting] == value)
                if scores := [self._held.score(entry.runs) for entry in own if entry.runs]:
                    self._findings.effects.append(
                        {
                            "language": self.language,
                            "stage": stage.name,
                            "candidate": entries[0].setup.name,
                            "choice": described({setting: value}),
                            "options": len(scores),
                            "mean": float(np.mean(scores)),
                            "sd": float(np.std(scores, ddof=1)) if len(scores) > 1 else None,
                        }
                    )

    def _record_sensitivity(self, votes: list[Entry]) -> None:
        for name in dict.fromkeys(vote.setup.name for vote in votes):
            vote = max((one for one in votes if one.setup.name == name), key=lambda one: self._held.score(one.runs))
            weights = vote.setup.settings["weights"]
            # In a pair, the second member's figures are the first's, reversed.
            for index, member in enumerate(vote.members[: 1 if len(weights) == 2 else None]):
                lower, higher = (
                    soft_vote(self._task, vote.members, nudged(weights, index, change), self._splits)
                    for change in (-NUDGE, NUDGE)
                )
                self._findings.sensitivity.append(
                    {
                        "language": self.language,
                        "vote": name,
                        "member": member.setup.name,
                        "weight": weights[index],
                        "macro_f1": self._held.score(vote.runs),
                        "with_less": self._held.score(lower.runs),
                        "with_more": self._held.score(higher.runs),
                    }
                )
