"""Peak memory and time of `hustings sample` and `hustings estimate` on invented predictions.

    python benchmarks/estimate.py [--rows 1000000] [--audit 2000]

It exits 1 if a run takes 1 GB or more. Linux and macOS only.
"""

import argparse
import os
import sys
import tempfile
import time
from multiprocessing import get_context
from pathlib import Path

from report import MOST_BYTES, write_predictions

# The strata of the sample, and the groups of the estimate.
GROUPS = {"polarization": ("lang", ["lang", "date:month"]), "clarity": ("pred_clarity", ["speaker"])}


def code(name: str, predictions: Path, sheet: Path) -> None:
    """Fill in the sheet with the gold labels."""
    import polars as pl

    from hustings.recipes.recipe import read_task

    targets = list(read_task(name).targets)
    rows = pl.read_csv(sheet, infer_schema=False).drop(targets)
    gold = pl.scan_csv(predictions, infer_schema=False).select("id", *targets)
    rows.lazy().join(gold, on="id").collect(engine="streaming").write_csv(sheet)


def measure(*arguments: object) -> tuple[int, float]:
    """The command's peak resident bytes, and its seconds."""
    began = time.perf_counter()
    command = [sys.executable, "-m", "hustings", *map(str, arguments)]
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, os.environ, file_actions=quiet), 0)
    if status:
        sys.exit(f"`hustings {arguments[0]}` failed.")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure `hustings sample` and `hustings estimate` on many rows.")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--audit", type=int, default=2000)
    arguments = parser.parse_args()
    lines, peaks = ["| Task | Command | Rows | Peak memory | Time |", "|---|---|---|---|---|"], []
    for name, (strata, by) in GROUPS.items():
        # The pool keeps this process small, because a child's peak memory starts from its parent's.
        with tempfile.TemporaryDirectory() as folder, get_context("spawn").Pool(1) as pool:
            predictions, sheet = Path(folder, "predictions.csv"), Path(folder, "audit.csv")
            pool.apply(write_predictions, (name, arguments.rows, predictions))
            runs = {
                f"sample --by {strata}": measure(
                    "sample", predictions, "-n", arguments.audit, "--by", strata, "-o", sheet
                )
            }
            pool.apply(code, (name, predictions, sheet))
            groups = [word for spec in by for word in ("--by", spec)]
            runs[f"estimate {' '.join(groups)}"] = measure("estimate", predictions, "--audit", sheet, "--json", *groups)
        for command, (peak, seconds) in runs.items():
            lines.append(f"| {name} | `{command}` | {arguments.rows:,} | {peak / 1e6:,.0f} MB | {seconds:.0f} s |")
            peaks.append(peak)
    print("\n".join(lines))
    sys.exit(max(peaks) >= MOST_BYTES)


if __name__ == "__main__":
    main()
