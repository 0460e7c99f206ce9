"""Time `exchanges` on transcripts of 50 and of 500 pages. Linear parsing gives a ratio of about ten.

    python benchmarks/transcripts.py [--pages 50 500] [--repeats 3]

The pages are the example press conference over and over, wrapped, with a header and a page number on each.
"""

import argparse
import sys
import tempfile
import textwrap
import time
from itertools import cycle, islice
from pathlib import Path

import hustings

ROOT = Path(__file__).parent.parent
sys.path.insert(0, str(ROOT / "tests"))
from printing import write_pdf  # noqa: E402

LINES_ON_A_PAGE = 40


def pages_of(count: int) -> list[list[str]]:
    turns = (ROOT / "examples" / "transcript.txt").read_text(encoding="utf-8").split("\n\n")[1:]
    lines = cycle([line for turn in turns for line in textwrap.wrap(turn, 90)])
    return [
        ["Press conference on the Eastern Railway", *islice(lines, LINES_ON_A_PAGE), f"Page {number} of {count}"]
        for number in range(1, count + 1)
    ]


def write(path: Path, pages: list[list[str]]) -> None:
    if path.suffix == ".pdf":
        write_pdf(path, pages)
    else:
        path.write_text("\n".join(line for page in pages for line in page), encoding="utf-8")


def timed(path: Path, repeats: int) -> tuple[float, int]:
    """The best of several runs, in seconds of CPU, and the number of rows."""
    seconds = []
    for _ in range(repeats):
        began = time.process_time()
        rows = hustings.exchanges(path)
        seconds.append(time.process_time() - began)
    return min(seconds), len(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pages", type=int, nargs=2, default=[50, 500])
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for suffix in ("txt", "pdf"):
            path, seconds = Path(folder) / f"transcript.{suffix}", []
            write(path, pages_of(2))
            hustings.exchanges(path)  # Imports are not what is measured.
            for count in arguments.pages:
                write(path, pages_of(count))
                best, rows = timed(path, arguments.repeats)
                seconds.append(best)
                print(f"{suffix}  {count:4} pages  {rows:6,} rows  {best:7.3f} s")
            print(f"{suffix}  ratio {seconds[1] / seconds[0]:.1f}")


if __name__ == "__main__":
    main()
