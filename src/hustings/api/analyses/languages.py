"""Diagnostics of any model, language by language."""

from dataclasses import replace

import numpy as np
import polars as pl

from hustings.api.analyses.study import Study
from hustings.api.predictions import numbers_in
from hustings.classifiers.encoder.backbone import Backbone
from hustings.core.errors import HustingsError, listing
from hustings.core.task import LANG, UNKNOWN
from hustings.recipes.recipe import read_task
from hustings.tables.fields import find_column, open_for, task_chunks
from hustings.tables.languages import required_code
from hustings.tables.reading import read_table
from hustings.tables.records import as_text
from hustings.tables.source import ReadOptions

_COLLAPSED_BELOW = 0.5
_NEAR = 0.04


def fragmentation(study: Study) -> pl.DataFrame:
    """Subwords a word and a character, for each language and each --tokenizer, in any file of texts."""
    if not study.tokenizers:
        raise HustingsError("Name each model to compare, as in --tokenizer FacebookAI/xlm-roberta-base.")
    task = read_task(study.task or "polarization").model_copy(update={"multilingual": True})
    table = open_for(task, study.data, study.options)
    rows = pl.concat(chunk.rows.select(LANG, *task.inputs) for chunk in task_chunks(task, table, study.options))
    rows = rows.select(LANG, text=pl.concat_str(task.inputs, separator=" ", ignore_nulls=True))
    rows = rows.filter(pl.col("text").str.contains(r"\S"))
    if rows.is_empty():
        raise HustingsError("Expected texts to tokenize, but every row is empty.")
    counts = pl.concat(_subwords(rows, name) for name in dict.fromkeys(study.tokenizers))
    return counts.select(
        LANG,
        "tokenizer",
        per_word=pl.col("subwords") / pl.col("words"),
        per_character=pl.col("subwords") / pl.col("characters"),
        reduction=1 - pl.col("subwords") / pl.col("subwords").first().over(LANG),
        # A tokenizer that lacks a script makes one token of each word, which would look efficient.
        unknown=pl.col("unknown") / pl.col("subwords"),
    ).sort(LANG, maintain_order=True)


def _subwords(rows: pl.DataFrame, name: str) -> pl.DataFrame:
    tokenizer = Backbone.find(name).tokenizer
    counts = [
        (len(ids), ids.count(tokenizer.unk_token_id))
        for part in rows.iter_slices(1000)
        for ids in tokenizer(part["text"].to_list(), add_special_tokens=False)["input_ids"]
    ]
    counted = rows.hstack(pl.DataFrame(counts, schema=["subwords", "unknown"], orient="row"))
    return counted.group_by(LANG).agg(
        pl.sum("subwords", "unknown"),
        words=pl.col("text").str.count_matches(r"\S+").sum(),
        characters=pl.col("text").str.count_matches(r"\S").sum(),
        tokenizer=pl.lit(name),
    )


def collapse(study: Study) -> pl.DataFrame:
    """Each label's predicted and true share, by language, flagged if it is predicted under half as often."""
    labels, table = study.predictions.task.targets[study.target].labels, []
    gold, predicted = study.gold(study.target), study.predicted(study.target)
    for language, rows in study.languages.items():
        own = gold[rows]
        true = np.bincount(own[own != UNKNOWN], minlength=len(labels)) / (own != UNKNOWN).sum()
        for code, label in enumerate(labels):
            share = float((predicted[rows] == code).mean())
            shares = {"true_share": float(true[code]), "predicted_share": share}
            table.append(
                {LANG: language, "label": label, **shares, "collapsed": bool(share < _COLLAPSED_BELOW * true[code])}
            )
    return pl.DataFrame(table)


def baseline(study: Study) -> pl.DataFrame:
    """Macro-F1 by language, beside that of always predicting the language's commonest label."""
    labels, table = study.predictions.task.targets[study.target].labels, []
    gold = study.gold(study.target)
    for language, rows in study.languages.items():
        commonest = int(np.bincount(gold[rows][gold[rows] != UNKNOWN]).argmax())
        score = study.measures(np.full(len(gold), commonest), rows)["macro_f1"]
        table.append({LANG: language, "majority": labels[commonest], "baseline": score})
    return (
        _scores(study)
        .join(pl.DataFrame(table), on=LANG, maintain_order="left")
        .with_columns(gain=pl.col("macro_f1") - pl.col("baseline"))
    )


def shift(study: Study) -> pl.DataFrame:
    """The change in macro-F1 by language from the predictions in --against: dev to test, or without to with."""
    if study.against is None:
        raise HustingsError(
            "Give the earlier predictions too, as in: hustings analyze shift test.csv --against dev.csv."
        )
    options = replace(study.options, encoding="utf-8") if study.gold_data is not None else study.options
    earlier = replace(study, data=study.against, options=options, gold_data=None)
    if earlier.target != study.target:
        raise HustingsError(f"The files predict {study.target!r} and {earlier.target!r}. Give two of one task.")
    before = _scores(earlier).rename({"rows": "rows_before", "macro_f1": "before"})
    return _beside(study, before).with_columns(shift=pl.col("macro_f1") - pl.col("before"))


def leaderboard(study: Study) -> pl.DataFrame:
    """The distance in macro-F1 from each language's best score in the file --against."""
    if study.against is None:
        raise HustingsError("Give the leaderboard with --against FILE. It needs the columns lang and best_macro_f1.")
    table = read_table(study.against, ReadOptions(), expected=[LANG, "best_macro_f1"])
    board = table.frame()
    score = find_column(board.columns, "best_macro_f1", "macro_f1", "score")
    language = find_column(board.columns, LANG, "language")
    if score is None or (language is None and list(study.languages) != ["all"]):
        raise HustingsError(
            f"Expected the columns lang and best_macro_f1 in the leaderboard, but found {listing(board.columns)}."
        )
    subtasks = [name for name, targets in study.predictions.task.subtasks.items() if targets == (study.target,)]
    if subtasks and (subtask := find_column(board.columns, "subtask")):
        board = board.filter(as_text(board[subtask]).str.strip_chars().str.strip_suffix(".0").is_in(subtasks))
    codes = (
        [required_code(name, "in the leaderboard") for name in as_text(board[language]).fill_null("")]
        if language
        else ["all"] * len(board)
    )
    scores = pl.Series(numbers_in(board[score], table.sources[0]), nan_to_null=True)
    best = pl.DataFrame({LANG: pl.Series(codes, dtype=pl.String), "best": scores}).group_by(LANG).max()
    distance = pl.col("macro_f1") - pl.col("best")
    return _beside(study, best).with_columns(distance=distance, within_4_points=distance.round(9) >= -_NEAR)


def _scores(study: Study) -> pl.DataFrame:
    predicted = study.predicted(study.target)
    table = ({LANG: language, **study.measures(predicted, rows)} for language, rows in study.languages.items())
    return pl.DataFrame(table).drop("accuracy")


def _beside(study: Study, other: pl.DataFrame) -> pl.DataFrame:
    ours = _scores(study)
    if not set(ours[LANG]) & set(other[LANG]):
        raise HustingsError(
            f"The predictions have the languages {listing(ours[LANG])}, and --against has none of them. "
            "Give both a `lang` column."
        )
    return ours.join(other, on=LANG, how="left", maintain_order="left")
