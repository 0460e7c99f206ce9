"""Which rows an encoder trains on, and the texts that it reads from a row."""

import numpy as np
import polars as pl

from hustings.analysis.folds import at_most, groups
from hustings.classifiers.encoder.settings import EncoderSettings
from hustings.core.errors import HustingsError, listing
from hustings.core.task import LANG, Task

# "Yes, I will." answers any question, so only longer texts can be unrelated to one.
_WORDS_TO_HAVE_A_SUBJECT = 25


def order(task: Task, settings: EncoderSettings) -> list[str]:
    """The field on each side of the encoder's input. On any task, a role stands for its field, if there is one."""
    roles = {
        "context": task.context,
        "question": task.inputs[0] if task.inputs[1:] else None,
        "answer": task.inputs[-1],
    }
    known = roles | {field: field for field in task.fields}
    if strays := [name for name in settings.order if name not in known]:
        raise HustingsError(f"`order` names {listing(strays)}, but expected any of {listing(known)}.")
    return [field for name in settings.order or task.inputs if (field := known[name])]


def reads_context(task: Task, settings: EncoderSettings) -> bool:
    return task.context is not None and (settings.input != "atomic" or task.context in order(task, settings))


def texts(task: Task, rows: pl.DataFrame, settings: EncoderSettings) -> list[list[str]]:
    """One list of texts for each side of the encoder's input."""

    def text(field: str) -> pl.Expr:
        return task.text(field) if settings.tidy else pl.col(field).fill_null("")

    sides = [text(field) for field in order(task, settings)]
    if settings.input != "atomic" and task.context:
        context = text(task.context).replace("", None).fill_null(sides[0])
        sides[0] = pl.lit(f"Target {task.inputs[0]}: ") + sides[0] + pl.lit("\nIn context: ") + context
    return [rows.select(side).to_series().to_list() for side in sides]


def check_task(task: Task, settings: EncoderSettings) -> None:
    if settings.input == "enriched" and not task.context:
        raise HustingsError('input = "enriched" needs a task with a `context` field. Add one, or use "atomic".')
    if settings.order and settings.input != "atomic":
        raise HustingsError('`order` places the context itself, so it needs input = "atomic".')
    sides = order(task, settings)
    if sides.count(task.inputs[-1]) != 1 or task.inputs[0] not in sides:
        raise HustingsError(
            f"`order` must have each of {listing(task.inputs)}, and the last only once, but it has {listing(sides)}."
        )
    if not settings.unrelated:
        return
    labels = task.targets[_first_target(task)].labels
    if len(task.inputs) < 2 or not any(target.unrelated for target in task.targets.values()):
        raise HustingsError("`unrelated` needs a task of two inputs, with a target that names its `unrelated` label.")
    if strays := set(settings.unrelated) - set(labels):
        raise HustingsError(f"`unrelated` names {listing(strays)}, but the labels are {listing(labels)}.")


def training_rows(task: Task, rows: pl.DataFrame, settings: EncoderSettings) -> pl.DataFrame:
    if reads_context(task, settings) and not rows.select((task.text(str(task.context)) != "").any()).item():
        raise HustingsError(
            f"This encoder reads {task.context!r}, which is empty in every training row. Name its column with "
            f'--column {task.context}=NAME, or use input = "atomic" and an `order` without it.'
        )
    if settings.max_per_label:
        within = [_first_target(task), *([LANG] if task.multilingual else [])]
        rows = at_most(rows, settings.max_per_label, within=within, text=task.inputs[-1], seed=settings.seed)
    made = [_unrelated(task, rows, label, share, settings.seed) for label, share in settings.unrelated.items()]
    return pl.concat([rows, *made])


def _unrelated(task: Task, rows: pl.DataFrame, label: str, share: float, seed: int) -> pl.DataFrame:
    """Rows of this label again, each with the first input of another group, so that a model must read both."""
    random = np.random.default_rng(seed)
    wordy = pl.col(task.inputs[1]).str.count_matches(r"\S+") >= _WORDS_TO_HAVE_A_SUBJECT
    eligible = rows.select((pl.col(_first_target(task)) == label) & wordy).to_series().arg_true().to_numpy()
    chosen = random.permutation(eligible)[: round(share * len(eligible))]
    donors = random.integers(len(rows), size=len(chosen))
    group = groups(task, rows)
    made = rows[chosen].with_columns(
        *(rows[field][donors] for field in (task.inputs[0], task.context) if field),
        *(pl.lit(target.unrelated, pl.String).alias(name) for name, target in task.targets.items()),
    )
    return made.filter(group[chosen] != group[donors])


def _first_target(task: Task) -> str:
    return next(iter(task.targets))
