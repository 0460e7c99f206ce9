"""`predict polarization-fast` against scikit-learn's character TF-IDF with logistic regression, and on a million rows.

    python benchmarks/posts.py [speed] [memory] [--rows 50000] [--most 1000000]

Both sides go from a CSV file to a CSV file. The command line is a new process. Python is this one, with imports done
and its model loaded. Caches are warm, compiled bytecode included. The peer predicts one label, and hustings twelve.
The memory runs go two at a time, so their times are CPU seconds. It needs a POSIX system.
"""

import argparse
import json
import os
import pickle
import platform
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

import hustings

EVERYDAY = Path(__file__).parent.parent / "training" / "everyday"
MODEL = "polarization-fast"
PEER = """
import pickle, sys
import pandas as pd

def label(model, source, output):
    rows = pd.read_csv(source, dtype=str, keep_default_na=False)
    scores = model.predict_proba(rows["text"])[:, 1]
    rows.assign(pred=(scores >= 0.5).astype(int), score=scores.round(6)).to_csv(output, index=False)

if __name__ == "__main__":
    with open(sys.argv[1], "rb") as file:
        label(pickle.load(file), *sys.argv[2:])
"""
# A process inherits its parent's peak memory, so a small one starts it.
METER = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
megabytes = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print([time.perf_counter() - began, used.ru_utime + used.ru_stime, megabytes])
"""


def posts(count, *, languages="*"):
    """Distinct posts of one or two everyday sentences, in all 22 languages, with a label that a model can learn."""
    chance, paths = np.random.default_rng(0), sorted(EVERYDAY.glob(f"check/{languages}.csv"))
    each = [pl.read_csv(path, infer_schema=False).select("text", language=pl.lit(path.stem)) for path in paths]
    sizes, sentences = np.array(list(map(len, each))), pl.concat(each)
    language = chance.integers(len(each), size=count)
    first, second = (sentences[sizes.cumsum()[language] - 1 - chance.integers(sizes[language])] for _ in range(2))
    more = pl.when(pl.lit(pl.Series(chance.random(count) < 0.5))).then(pl.lit(second["text"]))
    number = pl.int_range(pl.len())
    ending = number.cast(pl.String) + pl.when(number % 2 == 1).then(pl.lit("!")).otherwise(pl.lit(""))
    return first.with_columns(
        text=pl.concat_str("text", more, ending, separator=" ", ignore_nulls=True), polarization=number % 2
    )


def in_process(work, *arguments, **options):
    """Wall and CPU seconds."""
    wall, cpu = time.perf_counter(), time.process_time()
    work(*arguments, **options)
    return time.perf_counter() - wall, time.process_time() - cpu


def new_process(*arguments):
    """Wall seconds, CPU seconds and peak megabytes."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    command = [sys.executable, "-c", METER, sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    return sys.exit(done.stderr) if done.returncode else json.loads(done.stdout)


def command(source, output):
    return new_process("-m", "hustings", "predict", MODEL, source, "-o", output)


def fitted_peer(folder, count):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    rows = posts(count)
    peer = make_pipeline(TfidfVectorizer(analyzer="char", ngram_range=(1, 5), sublinear_tf=True), LogisticRegression())
    peer.fit(rows["text"].to_list(), rows["polarization"].to_list())
    (folder / "peer.pickle").write_bytes(pickle.dumps(peer))
    return peer


def speed(given, folder):
    peer, model, program = fitted_peer(folder, min(given.rows, 5000)), hustings.load(MODEL), {"__name__": "peer"}
    exec(PEER, program)
    named, bare, output = folder / "named.csv", folder / "bare.csv", folder / "out.csv"
    ways = {
        "CLI": (
            lambda: new_process("-c", PEER, folder / "peer.pickle", named, output),
            lambda source: command(source, output),
        ),
        "Python": (
            lambda: in_process(program["label"], peer, named, output),
            lambda source: in_process(model.predict, source, output=output),
        ),
    }
    print("| Rows | From | Language | Seconds | Rows a second | Peer's seconds | Ratio | Ratio of CPU time |")
    print("|---" * 8 + "|")
    for count in (1, given.rows):
        rows = posts(count).drop("polarization")
        rows.write_csv(named)
        rows.drop("language").write_csv(bare)
        for how, (theirs, ours) in ways.items():
            if count == 1:
                theirs(), ours(bare)
            peer_wall, peer_cpu, *_ = theirs()
            for language, source in (("given", named), ("detected", bare)):
                wall, cpu, *_ = ours(source)
                figures = f"{wall:.3f} | {count / wall:,.0f} | {peer_wall:.3f} | {peer_wall / wall:.1f}"
                print(f"| {count:,} | {how} | {language} | {figures} | {peer_cpu / cpu:.1f} |", flush=True)
    print()


def memory(given, folder):
    writers = {"jsonl": pl.DataFrame.write_ndjson, "csv": pl.DataFrame.write_csv, "parquet": pl.DataFrame.write_parquet}
    sizes, rows = (given.most, given.most // 10), posts(given.most).drop("polarization")
    paths = {(format, count): folder / f"{count}.{format}" for count in sizes for format in writers}
    for (format, count), path in paths.items():
        writers[format](rows.head(count), path)
    with ThreadPoolExecutor(2) as pool:
        runs = pool.map(lambda path: command(path, path.with_stem(f"labelled-{path.stem}")), paths.values())
        used = dict(zip(paths, runs, strict=True))
    less, more = (f"{count:,} rows" for count in reversed(sizes))
    print(f"| In and out | Peak MB, {less} | {more} | Ratio | CPU seconds, {less} | {more} | Ratio |")
    print("|---" * 7 + "|")
    for format in writers:
        (_, long, large), (_, short, small) = (used[format, count] for count in sizes)
        times = f"{short:.1f} | {long:.1f} | {long / short:.1f}"
        print(f"| {format} | {small:.0f} | {large:.0f} | {large / small:.2f} | {times} |")


def main():
    cases = {"speed": speed, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help="speed or memory; both by default")
    parser.add_argument("--rows", type=int, default=50_000, help="the large input for speed")
    parser.add_argument("--most", type=int, default=1_000_000, help="the large input for memory")
    given = parser.parse_args()
    print(f"{platform.platform()}, {os.cpu_count()} cores\n")
    with tempfile.TemporaryDirectory() as folder:
        for name in given.cases or cases:
            cases[name](given, Path(folder))


if __name__ == "__main__":
    main()
