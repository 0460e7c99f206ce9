"""Time every command but `fit` and `predict`, at a usual size and at ten times that.

    python benchmarks/commands.py [--scale 1] [COMMAND...]

Each run is a new process, file to file, on invented rows. Linear work gives a ratio of ten at most. `--scale 10` makes
the larger tables a million rows. Linux and macOS only.
"""

import argparse
import os
import sys
import tempfile
import textwrap
import time
from itertools import cycle, islice
from multiprocessing import get_context
from pathlib import Path

ROOT = Path(__file__).parent.parent
sys.path.insert(0, str(ROOT / "tests"))

# The usual size of each input, and what it counts.
USUAL = {"posts": (10_000, "posts"), "answers": (10_000, "answers"), "pages": (50, "pages"), "train": (1_000, "posts")}
# In this order, because `sample` draws the sheet that is then coded.
CASES = [
    ("pages", "exchanges transcript.txt -o out.csv"),
    ("pages", "exchanges transcript.pdf -o out.csv"),
    ("posts", "evaluate posts.csv --by lang"),
    ("posts", "sample posts.csv -n {audit} --by lang -o audit.csv"),
    ("posts", "estimate posts.csv --audit audit.csv --by lang"),
    ("posts", "report posts.csv -o out.html"),
    ("posts", "report posts.csv --audit audit.csv -o out.html"),
    ("answers", "evaluate answers.csv --by speaker"),
    ("answers", "sample answers.csv -n {audit} -o audit.csv"),
    ("answers", "estimate answers.csv --audit audit.csv --by date:month"),
    ("answers", "report answers.csv -o out.html"),
    ("answers", "report answers.csv --audit audit.csv -o out.html"),
    ("train", "search search.toml --train train.csv -o model"),
]
AUDITED_ROWS = 1000
CHUNK_ROWS = 50_000
LINES_ON_A_PAGE = 40
FILLER = "the council will say more about the budget for roads and schools in due course "
SEARCH = """
task = "polarization"
classifier = { kind = "lexical", targets = "coarse" }
search.stages = [{ name = "penalty", grid = { penalty = [0.3, 0.1, 1] } }]
search.thresholds = [0.3, 0.4, 0.5, 0.6, 0.7]
"""


def write_predictions(name: str, count: int, path: Path) -> None:
    """With gold labels, which are the predictions in four rows of five."""
    import numpy as np
    import polars as pl

    from hustings.core.scores import Scores, decide
    from hustings.recipes.recipe import read_task

    task, random, row = read_task(name), np.random.default_rng(0), pl.col("id")
    posts = {
        "text": pl.format("Post {}: " + FILLER * 2, row),
        "lang": pl.lit(pl.Series(task.languages)).gather(row % len(task.languages)),
        "group": pl.format("Party {}", row % 7),
        "date": pl.date(2023, 1, 1) + pl.duration(days=row % 730),
    }
    answers = {
        "exchange": row // 2 % 50,
        "speaker": pl.format("MINISTER {}", row // 100 % 20),
        "context": pl.format("Turn {}: " + FILLER * 2, row // 2),
        "question": pl.format("Will you answer question {}?", row),
        "answer": pl.format("Answer {}: " + FILLER * 8, row // 2),
        "source": pl.format("briefing-{}.txt", row // 100),
        "date": pl.date(2020, 1, 1) + pl.duration(days=row // 100 * 37 % 1460),
    }
    with path.open("wb") as file:
        for start in range(0, count, CHUNK_ROWS):
            ids = pl.DataFrame({"id": range(start, min(start + CHUNK_ROWS, count))})
            rows = ids.with_columns(**(posts if task.multilingual else answers))
            predicted, gold = (
                {key: random.dirichlet([1] * len(target.labels), len(rows)) for key, target in task.targets.items()}
                for _ in range(2)
            )
            decisions, same = decide(task, predicted), random.random(len(rows)) < 0.8
            truth = {key: np.where(same, decisions[key], codes) for key, codes in decide(task, gold).items()}
            rows = rows.with_columns(task.targets[key].spell(codes).alias(key) for key, codes in truth.items())
            notes = ["cut to fit" if index % 10 == 0 else "" for index in range(len(rows))]
            rows.hstack(Scores(predicted, decisions, notes).columns(task)).write_csv(file, include_header=start == 0)


def write_transcripts(count: int, folder: Path) -> None:
    """The example press conference over and over, wrapped, with a header and a number on each page."""
    from printing import write_pdf

    turns = (ROOT / "examples" / "transcript.txt").read_text(encoding="utf-8").split("\n\n")[1:]
    lines = cycle([line for turn in turns for line in textwrap.wrap(turn, 90)])
    pages = [
        ["Press conference on the Eastern Railway", *islice(lines, LINES_ON_A_PAGE), f"Page {number} of {count}"]
        for number in range(1, count + 1)
    ]
    write_pdf(folder / "transcript.pdf", pages)
    (folder / "transcript.txt").write_text("\n".join(line for page in pages for line in page), encoding="utf-8")


def write_inputs(kind: str, count: int, folder: Path) -> None:
    if kind == "pages":
        write_transcripts(count, folder)
    elif kind == "train":
        from posts import posts

        posts(count).write_csv(folder / "train.csv")
        (folder / "search.toml").write_text(SEARCH, encoding="utf-8")
    else:
        write_predictions("polarization" if kind == "posts" else "clarity", count, folder / f"{kind}.csv")


def code(predictions: Path, sheet: Path) -> None:
    """Fill in the sheet with the gold labels."""
    import polars as pl

    rows = pl.read_csv(sheet, infer_schema=False)
    empty = [column.name for column in rows if column.is_null().all()]
    gold = pl.scan_csv(predictions, infer_schema=False).select("id", *empty)
    rows.drop(empty).lazy().join(gold, on="id").collect(engine="streaming").write_csv(sheet)


def measure(command: str) -> tuple[float, float, float]:
    """Seconds on the clock, seconds of CPU, and peak memory in MB."""
    quiet = [(os.POSIX_SPAWN_OPEN, 1, "log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), (os.POSIX_SPAWN_DUP2, 1, 2)]
    arguments, began = [sys.executable, "-m", "hustings", *command.split()], time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, arguments, os.environ, file_actions=quiet), 0)
    if status:
        sys.exit(f"`hustings {command}` failed:\n{Path('log').read_text(encoding='utf-8')}")
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, peak


def run(kind: str, count: int, commands: list[str], pool) -> list[tuple[float, float, float]]:
    with tempfile.TemporaryDirectory() as name:
        folder, found = Path(name), []
        os.chdir(folder)
        os.environ["HUSTINGS_CACHE"] = str(folder / "cache")
        pool.apply(write_inputs, (kind, count, folder))
        for command in commands:
            found.append(measure(command.format(audit=min(AUDITED_ROWS, count // 2))))
            if command.startswith("sample"):
                pool.apply(code, (folder / f"{kind}.csv", folder / "audit.csv"))
        os.chdir(ROOT)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("commands", nargs="*", metavar="COMMAND", help="Only these, such as: report estimate")
    parser.add_argument("--scale", type=float, default=1, help="Multiply every size by this.")
    arguments = parser.parse_args()
    wanted = {*arguments.commands} or {command.split()[0] for _, command in CASES}
    wanted |= {"sample"} if wanted & {"estimate", "report"} else set()
    print("| Command | Usual size | Seconds | At ten times | Ratio of CPU time | Peak memory at ten times, MB |")
    print("|---|---|---|---|---|---|")
    # Inputs are made in another process, because a child's peak memory starts from its parent's.
    with get_context("spawn").Pool(1) as pool:
        for kind, (usual, unit) in USUAL.items():
            count = max(round(usual * arguments.scale), 1)
            commands = [command for own, command in CASES if own == kind and command.split()[0] in wanted]
            runs = [run(kind, size, commands, pool) for size in (count, 10 * count)] if commands else [[], []]
            for command, small, large in zip(commands, *runs, strict=True):
                shown = command.format(audit="N").partition(" -o ")[0]
                figures = f"{small[0]:.1f} | {large[0]:.1f} | {large[1] / small[1]:.1f} | {large[2]:,.0f}"
                print(f"| `{shown}` | {count:,} {unit} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
