"""Peak memory, page size and time of `hustings report` on invented predictions with gold labels.

    python benchmarks/report.py [--rows 1000000]

It exits 1 if a run takes 1 GB or more. Linux and macOS only.
"""

import argparse
import os
import sys
import tempfile
import time
from multiprocessing import get_context
from pathlib import Path

CHUNK_ROWS = 50_000
MOST_BYTES = 10**9
FILLER = "the council will say more about the budget for roads and schools in due course "


def write_predictions(name: str, count: int, path: Path) -> None:
    import numpy as np
    import polars as pl

    from hustings.core.scores import Scores, decide
    from hustings.recipes.recipe import read_task

    task, random = read_task(name), np.random.default_rng(0)
    row = pl.col("id")
    posts = {
        "text": pl.format("Post {}: " + FILLER * 2, row),
        "lang": pl.lit(pl.Series(task.languages)).gather(row % len(task.languages)),
        "group": pl.format("Party {}", row % 7),
        "date": pl.date(2023, 1, 1) + pl.duration(days=row % 730),
    }
    exchanges = {
        "exchange": row // 2 % 50,
        "speaker": pl.format("MINISTER {}", row // 100 % 60),
        "context": pl.format("Turn {}: " + FILLER * 2, row // 2),
        "question": pl.format("Will you answer question {}?", row),
        "answer": pl.format("Answer {}: " + FILLER * 8, row // 2),
        "source": pl.format("briefing-{}.txt", row // 100),
    }
    with path.open("wb") as file:
        for start in range(0, count, CHUNK_ROWS):
            ids = pl.DataFrame({"id": range(start, min(start + CHUNK_ROWS, count))})
            rows = ids.with_columns(**(posts if task.multilingual else exchanges))
            predicted, gold = (
                {key: random.dirichlet([1] * len(target.labels), len(rows)) for key, target in task.targets.items()}
                for _ in range(2)
            )
            decisions = decide(task, predicted)
            # The gold is the prediction in four rows of five, and drawn afresh in the fifth.
            same = random.random(len(rows)) < 0.8
            truth = {key: np.where(same, decisions[key], codes) for key, codes in decide(task, gold).items()}
            rows = rows.with_columns(task.targets[key].spell(codes).alias(key) for key, codes in truth.items())
            notes = ["cut to fit" if index % 10 == 0 else "" for index in range(len(rows))]
            rows.hstack(Scores(predicted, decisions, notes).columns(task)).write_csv(file, include_header=start == 0)


def measure(predictions: Path, page: Path) -> tuple[int, float]:
    """The command's peak resident bytes, and its seconds."""
    began = time.perf_counter()
    command = [sys.executable, "-m", "hustings", "report", str(predictions), "-o", str(page)]
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, os.environ), 0)
    if status:
        sys.exit("The report failed.")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure `hustings report` on many rows.")
    parser.add_argument("--rows", type=int, default=1_000_000)
    count = parser.parse_args().rows
    print("| Task | Rows | CSV | Peak memory | Page | Time |\n|---|---|---|---|---|---|")
    peaks = []
    for name in ("polarization", "clarity"):
        with tempfile.TemporaryDirectory() as folder:
            predictions, page = Path(folder, "predictions.csv"), Path(folder, "report.html")
            # In a process of its own, because a child's peak memory starts from its parent's.
            with get_context("spawn").Pool(1) as pool:
                pool.apply(write_predictions, (name, count, predictions))
            peak, seconds = measure(predictions, page)
            sizes = " | ".join(
                f"{size / 1e6:,.1f} MB" for size in (predictions.stat().st_size, peak, page.stat().st_size)
            )
            print(f"| {name} | {count:,} | {sizes} | {seconds:.0f} s |", flush=True)
            peaks.append(peak)
    sys.exit(max(peaks) >= MOST_BYTES)


if __name__ == "__main__":
    main()
