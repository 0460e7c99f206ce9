"""How the built-in models do on what the benchmarks do not check.

    python benchmarks/ordinary_text.py DATA [polarization] [clarity] [--test FILE...]

It measures false alarms on everyday posts, and whether `clarity` reads the question, gets plain cases right and ignores
typography. `--test` takes predictions that `training/build.py --predictions` saved, and gives their calibration.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import polars as pl

import hustings

TRAINING = Path(__file__).parent.parent / "training"
sys.path.insert(0, str(TRAINING))

BINS = 10


def calibration_error(confidence, right):
    """The mean gap between confidence and accuracy over ten bins, and what chance alone would give."""
    bins = np.minimum((confidence * BINS).astype(int), BINS - 1)

    def error(right):
        return np.abs(np.bincount(bins, right - confidence)).sum() / len(right)

    chance = np.random.default_rng(0).random((200, len(right))) < confidence
    by_chance = np.mean(list(map(error, chance)))
    return f"calibration error {error(right):.3f} on {len(right):,} rows (by chance {by_chance:.3f})"


def calibration(rows):
    if "score_polarization" in rows.columns:
        return calibration_error(rows["score_polarization"].to_numpy(), rows["polarization"].cast(int).to_numpy())
    labels = hustings.load("clarity").task.targets["clarity"].labels
    scores = rows.select(pl.col("^score_clarity_.*$")).to_numpy()
    return calibration_error(
        scores.max(axis=1), np.take(labels, scores.argmax(axis=1)) == rows["clarity_label"].to_numpy()
    )


def polarization(data):
    for name in ("polarization", "polarization-fast"):
        rows = hustings.predict(name, TRAINING / "everyday/check")
        language, worst = (
            rows.group_by("lang").agg(pl.mean("pred_polarization")).sort("pred_polarization", "lang").row(-1)
        )
        print(f"{name} flags {rows['pred_polarization'].mean():.1%} of {len(rows)}; at worst {worst:.1%} ({language})")


def clarity(data):
    from rows import fitting_rows

    model = hustings.load("clarity")
    plain = model.predict(TRAINING / "exchanges-check.csv")
    coarse = plain["evasion"].replace_strict(model.task.targets["evasion"].within)
    print(f"Plain cases: {(plain['pred_clarity'] == coarse).sum()} of {len(plain)} right", end="; ")
    print(f"the fine label too in {(plain['pred_evasion'] == plain['evasion']).sum()}")

    held = fitting_rows("clarity", data)[1].filter(clarity="Clear Reply").select("question", "answer", "group")
    replies = held.filter(model.predict(held)["pred_clarity"] == "Clear Reply")
    others = replies.sort("group").with_columns(pl.col("question", "group").shuffle(0).name.prefix("other_"))
    swapped = others.filter(pl.col("group") != pl.col("other_group")).select("answer", question="other_question")
    stopped = (model.predict(swapped)["pred_clarity"] != "Clear Reply").sum()
    print(f"With another interview's question, {stopped} of {len(swapped)} held-out Clear Replies stop being one")

    retyped = plain.select(
        question="Q: " + pl.col("question").str.replace_all("'", "’"),
        answer="THE PRESIDENT: " + pl.col("answer").str.replace_all("'", "’").str.replace(" ", " — "),
    )
    changed = (model.predict(retyped)["pred_clarity"] != plain["pred_clarity"]).sum()
    print(f"Speaker labels, a dash and curly quotes change {changed} of {len(plain)} labels")


def main():
    cases = {case.__name__: case for case in (polarization, clarity)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("cases", nargs="*", metavar="CASE", help="polarization or clarity; both by default")
    parser.add_argument("--test", type=Path, nargs="+", default=[])
    given = parser.parse_args()
    for name in given.cases or cases:
        cases[name](given.data)
    for path in given.test:
        print(f"{path.name}: {calibration(pl.read_parquet(path))}")


if __name__ == "__main__":
    main()
