"""Score the sub-question splitter against QEvasion's own sub-questions.

    python benchmarks/splitter.py QEVASION/train.parquet [--half tuning]

The training split's interviews are halved by a hash of their url. The rules were tuned on one half, and the other is
the one to report. Most of QEvasion's sub-questions are paraphrases, so a match is a matter of shared words.
"""

import argparse
import hashlib
import re
from collections.abc import Callable

import numpy as np
import polars as pl
from scipy.optimize import linear_sum_assignment

from hustings.transcripts.questions import sentences, sub_questions

MATCH = 0.3
FUNCTION_WORDS = (
    "a an the and or but if of to in on at for with about as by from that this it is are was were be been do does did "
    "you your i me my we us our he his they their there have has had will would can could should what so mr president"
)
STOP = set(FUNCTION_WORDS.split())
SPLITTERS: dict[str, Callable[[str], list[str]]] = {
    "the whole turn": lambda turn: [turn],
    "each sentence with a ?": lambda turn: [one for one in sentences(turn) if "?" in one] or [turn],
    "hustings": lambda turn: sub_questions(turn) or [turn],
}


def stems(text: str) -> set[str]:
    return {word[:5] for word in re.findall(r"[a-z0-9]+", text.lower()) if word not in STOP and len(word) > 1}


def matches(found: list[str], gold: list[str]) -> int:
    """The most one-to-one pairs whose Dice overlap of stems is at least MATCH."""
    close = np.array(
        [[2 * len(a & b) >= MATCH * max(1, len(a) + len(b)) for b in map(stems, gold)] for a in map(stems, found)]
    )
    return int(close[linear_sum_assignment(close, maximize=True)].sum())


def turns_of(path: str, half: str) -> pl.DataFrame:
    rows = pl.read_parquet(path, columns=["url", "interview_question", "question"])
    tuning = [url for url in rows["url"].unique() if hashlib.sha256(url.encode()).digest()[0] % 2 == 0]
    rows = rows.filter(pl.col("url").is_in(tuning) == (half == "tuning"))
    turn = pl.col("interview_question").str.replace(r"^\s*Q\.\s*", "").alias("turn")
    return rows.group_by("url", turn, maintain_order=True).agg(pl.col("question").unique(maintain_order=True))


def score(turns: pl.DataFrame, split: Callable[[str], list[str]]) -> str:
    counts = [
        (url, matches(found := split(turn), gold), len(found), len(gold)) for url, turn, gold in turns.iter_rows()
    ]
    each = pl.DataFrame(counts, schema=["url", "matched", "found", "gold"], orient="row")
    interviews = each.group_by("url", maintain_order=True).sum().drop("url").to_numpy()
    matched, found, gold = interviews.sum(axis=0)
    draws = interviews[np.random.default_rng(0).integers(len(interviews), size=(2000, len(interviews)))].sum(axis=1)
    low, high = np.quantile(2 * draws[:, 0] / (draws[:, 1] + draws[:, 2]), [0.025, 0.975])
    return (
        f"precision {matched / found:.3f}  recall {matched / gold:.3f}  F1 {2 * matched / (found + gold):.3f} "
        f"({low:.3f} to {high:.3f})  right number {(each['found'] == each['gold']).mean():.1%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("train", help="QEvasion's training split, as Parquet")
    parser.add_argument("--half", choices=["held-out", "tuning"], default="held-out")
    arguments = parser.parse_args()
    turns = turns_of(arguments.train, arguments.half)
    total = turns["question"].list.len().sum()
    print(f"{arguments.half}: {turns['url'].n_unique()} interviews, {len(turns):,} turns, {total:,} sub-questions")
    for name, split in SPLITTERS.items():
        print(f"{name:24}{score(turns, split)}")


if __name__ == "__main__":
    main()
