"""Naive, corrected and true shares side by side, from predictions that hold their gold labels.

    hustings predict polarization polar/test -o test.csv
    python benchmarks/estimate_against_gold.py test.csv -n 880 --by lang

The gold labels of a random sample stand in for a coded audit. The table shows the audit with seed 0, and how often
the interval held the true share over `--audits` seeds. The truth is that of these very rows, hence `finite`.
"""

import argparse
import logging
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import numpy as np
import polars as pl

import hustings
from hustings.api.population import read_population, texts_of
from hustings.api.predictions import open_predictions
from hustings.api.sheets import KEY, spell_keys
from hustings.core.progress import log
from hustings.core.task import UNKNOWN
from hustings.tables.source import ReadOptions


def gold_labels(path: Path, by: list[str], targets: list[str]) -> tuple[pl.DataFrame, dict[tuple, float]]:
    """Each row's key and gold labels, and the true share of each target, label and group. By default, one target."""
    opened = open_predictions(path, ReadOptions())
    population = read_population(opened, by)
    given = pl.concat(texts_of(part, list(opened.task.targets)) for part in opened.parts())[population.positions]
    gold = {name: codes for name, codes in opened.task.gold(given).items() if name in (targets or opened.targets[:1])}
    group, values = population.groups(by)
    members = {None: group >= 0} | {" / ".join(own): group == number for number, own in enumerate(values) if by}
    truth = {
        (name, label, shown): float(np.mean(codes[known] == code))
        for name, codes in gold.items()
        for shown, inside in members.items()
        if (known := inside & (codes != UNKNOWN)).any()
        for code, label in enumerate(opened.task.targets[name].labels)
    }
    columns = [opened.task.targets[name].spell(codes).alias(name) for name, codes in gold.items()]
    return pl.DataFrame([spell_keys(population.keys), *columns]), truth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("predictions", type=Path)
    parser.add_argument("-n", type=int, default=400, help="The audit's rows.")
    parser.add_argument("--by", action="append", default=[], help="The strata, and the groups to show.")
    parser.add_argument("--target", action="append", default=[], help="A target to show, other than the first.")
    parser.add_argument("--audits", type=int, default=200)
    arguments = parser.parse_args()
    log.setLevel(logging.ERROR)
    gold, truth = gold_labels(arguments.predictions, arguments.by, arguments.target)
    if not truth:
        parser.error("The predictions have no gold labels for these targets.")

    found = defaultdict(list)
    for seed in range(arguments.audits):
        sheet = hustings.sample(arguments.predictions, arguments.n, by=arguments.by, seed=seed)
        coded = sheet.drop(gold.columns[1:]).join(gold, on=KEY)
        for record in hustings.estimate(arguments.predictions, coded, by=arguments.by, finite=True):
            key = record["target"], record["label"], record["group"]
            if "versus" not in record and record["estimate"] is not None and key in truth:
                found[key].append(record)

    print("| Label | Group | Naive, % | Corrected, % (95% interval) | True, % | Audits that hold it, % |")
    print("|---|---|---|---|---|---|")
    held = {key: fmean(r["low"] <= truth[key] <= r["high"] for r in records) for key, records in found.items()}
    for key, (first, *_) in found.items():
        naive, corrected, low, high = (f"{100 * first[name]:.1f}" for name in ("naive", "estimate", "low", "high"))
        cells = [f"{key[0]} = {key[1]}", key[2] or "all rows", naive, f"{corrected} ({low} to {high})"]
        print(f"| {' | '.join(cells)} | {100 * truth[key]:.1f} | {100 * held[key]:.1f} |")
    naive, corrected = (
        100 * fmean(abs(record[name] - truth[key]) for key, records in found.items() for record in records)
        for name in ("naive", "estimate")
    )
    print(
        f"\nOver {arguments.audits} audits of {arguments.n:,} rows, the mean absolute error is {naive:.1f} points "
        f"naive and {corrected:.1f} corrected, and {fmean(held.values()):.1%} of the intervals hold the true share."
    )


if __name__ == "__main__":
    main()
