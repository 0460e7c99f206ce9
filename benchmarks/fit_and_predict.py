"""Time `fit` and `predict`, from the command line and from Python, on the least input and on a large one.

    python benchmarks/fit_and_predict.py [--rows 10000] [CASE...]

The command line is timed as a new process, file to file. Python is timed in this process with its imports done and,
for `predict`, the model loaded. Downloads are made before any clock starts. A peer, where a case has one, is timed on
the same rows in the same run.
"""

import argparse
import os
import platform
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

import hustings

EVERYDAY = Path(__file__).parent.parent / "training" / "everyday"
SMALL_BACKBONE = "sentence-transformers/all-MiniLM-L6-v2"
PEER_ROWS = 300


def posts(count, *, languages="*"):
    """Distinct posts of one or two everyday sentences, in all 22 languages, with a label that a model can learn."""
    chance = random.Random(0)
    texts = {path.stem: pl.read_csv(path)["text"].to_list() for path in sorted(EVERYDAY.glob(f"check/{languages}.csv"))}
    rows = []
    for index in range(count):
        language = chance.choice(list(texts))
        text = " ".join(chance.sample(texts[language], chance.randint(1, 2))) + f" {index}" + "!" * (index % 2)
        rows.append({"text": text, "language": language, "polarization": index % 2})
    return pl.DataFrame(rows)


def exchanges(count):
    """Answers of 1 to 24 sentences, which is about the spread of a press conference."""
    chance = random.Random(0)
    sentences = pl.read_csv(EVERYDAY / "train/eng.csv")["text"].to_list()
    answers = [" ".join(chance.sample(sentences, chance.randint(1, 24))) for _ in range(count)]
    return pl.DataFrame({"question": [f"Will you act on item {index}?" for index in range(count)], "answer": answers})


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def command(*arguments):
    subprocess.run([sys.executable, "-m", "hustings", *map(str, arguments)], check=True, capture_output=True)


def show(case, rows, how, taken):
    print(f"| {case} | {rows:,} | {how} | {taken:.3f} | {rows / taken:,.1f} |", flush=True)


def time_predict(name, make, sizes, folder, *, title=""):
    model = hustings.load(name)
    model.predict(make(3).tail(1))
    for size in sizes:
        rows, path = make(size), folder / "rows.csv"
        rows.write_csv(path)
        case = f"predict {name}{title}"
        show(case, size, "CLI", seconds(lambda path=path: command("predict", name, path, "-o", folder / "out.csv")))
        show(case, size, "Python", seconds(lambda rows=rows: model.predict(rows)))


def time_fit(name, settings, make, size, folder):
    hustings.fit(name, make(2), set=settings)
    options = [word for setting in settings for word in ("--set", setting)]
    # One row has one label, and nothing can be fitted on that.
    for count in (2, size):
        rows, path = make(count), folder / "train.csv"
        rows.write_csv(path)
        arguments = ("fit", name, "--train", path, "-o", folder / "model", *options)
        show(f"fit {name}", count, "CLI", seconds(lambda arguments=arguments: command(*arguments)))
        show(f"fit {name}", count, "Python", seconds(lambda rows=rows: hustings.fit(name, rows, set=settings)))


def fast(size, folder):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    time_predict("polarization-fast", posts, (1, size), folder)
    time_predict(
        "polarization-fast", lambda count: posts(count).drop("language"), (1, size), folder, title=", no language"
    )
    time_fit("lexical", [], posts, size, folder)
    rows = posts(size)
    texts, labels = rows["text"].to_list(), rows["polarization"].to_list()
    peer = make_pipeline(TfidfVectorizer(analyzer="char", ngram_range=(1, 5), sublinear_tf=True), LogisticRegression())
    show("peer: scikit-learn TF-IDF, fit", size, "Python", seconds(lambda: peer.fit(texts, labels)))
    show("peer: scikit-learn TF-IDF, predict", size, "Python", seconds(lambda: peer.predict_proba(texts)))


def polarization(size, folder):
    from transformers import pipeline

    time_predict("polarization", posts, (1, size), folder)
    peer = pipeline("text-classification", "sentence-transformers/LaBSE", batch_size=32, truncation=True, max_length=64)
    texts = posts(min(size, PEER_ROWS))["text"].to_list()
    peer(texts[:2])
    show("peer: transformers pipeline, LaBSE", len(texts), "Python", seconds(lambda: peer(texts)))


def clarity(size, folder):
    time_predict("clarity", exchanges, (1, size), folder)


def encoder(size, folder):
    settings = [f"backbone={SMALL_BACKBONE}", "epochs=1"]
    time_fit("encoder", settings, lambda count: posts(count, languages="eng"), size, folder)


def main():
    cases = {case.__name__: case for case in (fast, polarization, clarity, encoder)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(cases)}; all by default")
    parser.add_argument("--rows", type=int, default=10_000)
    given = parser.parse_args()
    print(f"{platform.platform()}, {os.cpu_count()} cores\n")
    print("| Case | Rows | From | Seconds | Rows a second |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name in given.cases or cases:
            cases[name](given.rows, Path(folder))


if __name__ == "__main__":
    main()
