"""A whole search: one contest, or one in each language."""

from collections.abc import Sequence

import polars as pl

from hustings.classifiers.ensembles.by_language import only_language
from hustings.classifiers.kinds import build
from hustings.core.errors import HustingsError, listing
from hustings.core.task import LANG, Task
from hustings.search.contest import Contest
from hustings.search.findings import Findings
from hustings.search.setups import Setup
from hustings.search.splits import Split, apart_from, originals, splits_of
from hustings.search.trials import Trials
from hustings.tables.languages import UNDETERMINED


def find_best(
    trials: Trials, candidates: Sequence[Setup], train: pl.DataFrame, dev: pl.DataFrame | None, findings: Findings
) -> Setup:
    """Everything that can be checked is checked before the first trial."""
    task, search = trials.task, trials.search
    candidates = [setup.seeded(task, search.seeds[0] if search.seeds else None) for setup in candidates]
    if search.held_out == "dev" and dev is None:
        findings.notice(f"With no --dev, the choices are made on {search.holdout:.0%} of the rows, in whole groups.")
    if dev is not None and not search.merge:
        train = _without_dev(task, train, originals(dev), findings)
    routed = search.per_language and task.multilingual
    if routed:
        contests = _in_each_language(trials, candidates, train, dev, findings)
    else:
        splits = _splits(trials, candidates, train, dev)
        contests = [Contest(trials, _for(only_language(task), candidates), splits, findings, None)]
    if not (contests := [contest for contest in contests if contest.candidates]):
        raise HustingsError("No candidate has rows to be tried on. Add rows, or a candidate with no `languages`.")
    trials.check([setups for contest in contests for setups in contest.setups()])

    winners = {contest.language: winner for contest in contests if (winner := contest.winner())}
    if not winners:
        reasons = dict.fromkeys(row["note"] for row in findings.options)
        raise HustingsError(
            f"No candidate learnt the task, so no model was made. Add rows, or try other settings. The trials: "
            f"{'; '.join(reasons)}"
        )
    if not routed:
        return winners[None]
    if lost := [contest.language for contest in contests if contest.language not in winners]:
        findings.notice(f"No candidate learnt {listing(lost, most=40)}, so that has no model of its own.")
    sound = {row["candidate"] for row in findings.options if row["stage"] == "candidates" and not row["note"]}
    generalist = [setup for setup in candidates if not setup.languages and setup.name in sound][:1]
    languages = [[code] for code in winners] + [[] for _ in generalist]
    return Setup.ensemble("by language", [*winners.values(), *generalist], kind="by_language", languages=languages)


def _without_dev(task: Task, train: pl.DataFrame, dev: pl.DataFrame, findings: Findings) -> pl.DataFrame:
    """The winner is scored on dev, so a dev row that is also a training row must not be in any fold."""
    kept = apart_from(task, train, dev)
    if originals(kept).is_empty() and len(originals(train)):
        raise HustingsError("Every training row is also a dev row. Give other rows with --dev, or leave it out.")
    if len(kept) < len(train):
        findings.notice(f"Training rows left out as copies of dev rows, or made from them: {len(train) - len(kept):,}.")
    return kept


def _for(language: str, candidates: Sequence[Setup]) -> list[Setup]:
    return [setup for setup in candidates if not setup.languages or language in setup.languages]


def _in_each_language(
    trials: Trials, candidates: Sequence[Setup], train: pl.DataFrame, dev: pl.DataFrame | None, findings: Findings
) -> list[Contest]:
    contests = []
    for code in sorted(set(originals(train)[LANG]) - {UNDETERMINED}):
        own = pl.col(LANG) == code
        own_dev = None if dev is None else dev.filter(own)
        if trials.search.held_out == "dev" and own_dev is not None and originals(own_dev).is_empty():
            findings.notice(f"No dev row is in {code}, so its choices are made on rows held out of its training rows.")
        try:
            splits = _splits(trials, candidates, train.filter(own), own_dev)
        except HustingsError as error:
            findings.notice(f"{code} gets no model of its own. {error}")
            continue
        contests.append(Contest(trials, _for(code, candidates), splits, findings, code))
    return contests


def _splits(trials: Trials, candidates: Sequence[Setup], train: pl.DataFrame, dev: pl.DataFrame | None) -> list[Split]:
    if originals(train).is_empty():
        raise HustingsError("Every training row is a paraphrase or a translation. Give the original rows too.")
    splits = splits_of(trials.task, train, dev, trials.search)
    for name in build(trials.task, candidates[0].settings).task.coarse_targets:
        held = pl.concat([split.held for split in splits])
        for role, rows in (("held-out", held), *(("training", originals(split.train)) for split in splits)):
            if rows[name].drop_nulls().n_unique() < 2:
                raise HustingsError(
                    f"Expected two or more labels of {name!r} in the {role} rows of each trial, but found "
                    f"{listing(rows[name].drop_nulls().unique())}. Add rows with the others, in several groups."
                )
    return splits
