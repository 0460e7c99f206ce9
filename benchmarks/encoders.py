"""Time prediction with encoders against OpenVINO, ONNX Runtime and the transformers pipeline.

    python benchmarks/encoders.py DATA [polarization] [cold] [clarity] [fitted] [gpu] [--scale 1] [--peers FOLDER]

DATA holds polar/ and qevasion/. The posts are a sample of POLAR test and the exchanges are QEvasion's blind set, so
nothing was tuned to them. The command line is a new process, file to file, with warm caches.
Everything else runs in this process, loaded and warmed up, from texts to scores. `--peers` keeps the peers' exported
models, which take minutes to make. It needs the `benchmarks` extra.
"""

import argparse
import os
import platform
import tempfile
from pathlib import Path

import peers
import polars as pl
from posts import in_process, new_process
from sklearn.metrics import f1_score

import hustings
from hustings.classifiers.encoder import running
from hustings.classifiers.encoder.classifier import Encoder
from hustings.classifiers.encoder.device import Device
from hustings.classifiers.encoder.exits import columns
from hustings.classifiers.kinds import build

FITTED = {"kind": "encoder", "backbone": "sentence-transformers/all-MiniLM-L6-v2", "epochs": 2, "targets": "coarse"}
TEXT = "The other side has never cared about people like us."
PIPELINE = "import sys, transformers; print(transformers.pipeline('text-classification', sys.argv[1])(sys.argv[2]))"


def posts(data, split, count, languages="*"):
    files = sorted((data / "polar" / split).glob(f"{languages}.csv"))
    rows = pl.concat(pl.read_csv(file).select("text", "polarization", lang=pl.lit(file.stem)) for file in files)
    return rows.sample(min(count, len(rows)), shuffle=True, seed=0)


def exchanges(rows):
    return rows.select("question", answer="interview_answer")


def rate(work, rows):
    work(rows.tail(16))
    return len(rows) / in_process(work, rows)[0]


def cli_rate(name, rows):
    with tempfile.TemporaryDirectory() as folder:
        rows.write_csv(source := Path(folder, "rows.csv"))
        return len(rows) / new_process("-m", "hustings", "predict", name, source, "-o", Path(folder, "out.csv"))[0]


def show(case, runner, rows, speed, ours, changed="", f1=""):
    print(f"| {case} | {runner} | {len(rows):,} | {speed:,.1f} | {ours / speed:.2f} | {changed} | {f1} |", flush=True)


def encoder_in(model):
    return next(part for part in model.stored.classifier.walk() if isinstance(part, Encoder))


def polarization(given):
    """The peers run all 12 layers of the same backbone, at the same length, under an untrained head."""
    from transformers import pipeline

    model, rows = hustings.load("polarization"), posts(given.data, "test", 6000 * given.scale)
    own = encoder_in(model)
    whole = build(own.task, {"kind": "encoder", "backbone": own.backbone.name, "max_length": own.max_length})
    calibration, folder = posts(given.data, "train", 32), given.peers / "polarization"
    peer = peers.prepare(whole, whole.new_network(), calibration, folder, runtimes=[peers.openvino])["OpenVINO int8"]
    usual = pipeline(
        "text-classification", own.backbone.name, batch_size=32, truncation=True, max_length=own.max_length
    )
    ours, fewer, few = rate(model.predict, rows), rows.head(len(rows) // 8), rows.head(len(rows) // 30)
    show("polarization", f"hustings, Python ({own.runtime})", rows, ours, ours)
    show("polarization", "hustings, CLI", rows, cli_rate("polarization", rows), ours)
    show("polarization", "hustings, Python", few, rate(model.predict, few), ours)
    show("polarization", "OpenVINO int8", fewer, rate(peer, fewer), ours)
    show("polarization", "transformers pipeline", few, rate(lambda rows: usual(rows["text"].to_list()), few), ours)


def cold(given):
    """The least of two runs, after one that warms the caches."""
    for name, item in (("polarization", ["--text", TEXT]), ("clarity", ["--question", "Why?", "--answer", TEXT])):
        backbone = encoder_in(hustings.load(name)).backbone.folder
        commands = {
            "hustings, CLI": ("-m", "hustings", "predict", name, *item),
            "pipeline": ("-c", PIPELINE, backbone, TEXT),
        }
        seconds = {who: min([new_process(*command)[0] for _ in range(3)][1:]) for who, command in commands.items()}
        for who, taken in seconds.items():
            show(f"{name}, cold", f"{who} ({taken:.2f} s)", [TEXT], 1 / taken, 1 / seconds["hustings, CLI"])


def same_weights(case, model, rows, calibration, given):
    """The last columns compare the encoder's likeliest label with torch's in fp32, and with the gold one if any."""
    encoder = encoder_in(model)
    coarse = columns(encoder.task)[encoder.task.coarse_targets[0]]
    runtimes = [peers.openvino, peers.onnx_runtime]
    others = peers.prepare(encoder, encoder.network, calibration, given.peers / case, runtimes=runtimes)
    runners = {
        f"hustings ({encoder.runtime})": encoder.runner,
        "torch fp32": encoder.torch_runner(Device.for_training("fp32")),
    }
    runs = {name: lambda rows, run=run: running.collect(run, encoder.tokens(rows)) for name, run in runners.items()}
    speeds, labels = {}, {}
    for name, run in (runs | others).items():
        run(rows.tail(4))
        seconds = in_process(lambda: labels.update({name: run(rows)[:, coarse].argmax(axis=1)}))[0]  # noqa: B023
        speeds[name] = len(rows) / seconds
    ours = rate(model.predict, rows)
    show(case, "hustings, Python, the whole model", rows, ours, ours)
    for name, speed in speeds.items():
        f1 = f"{f1_score(rows['polarization'], labels[name], average='macro'):.4f}" if "polarization" in rows else ""
        show(case, name, rows, speed, ours, f"{(labels[name] != labels['torch fp32']).mean():.1%}", f1)


def clarity(given):
    rows = exchanges(pl.read_csv(given.data / "qevasion/evaluation.csv")).head(60 * given.scale)
    calibration = exchanges(pl.read_parquet(given.data / "qevasion/train.parquet")).sample(8, seed=0)
    same_weights("clarity", hustings.load("clarity"), rows, calibration, given)


def fitted(given):
    if not (folder := given.peers / "model").exists():
        hustings.fit({"task": "polarization", "classifier": FITTED}, given.data / "polar/train/eng.csv", output=folder)
    rows, calibration = (posts(given.data, *part, "eng") for part in (("test", 1400 * given.scale), ("train", 200)))
    same_weights("fitted", hustings.load(folder), rows, calibration, given)


def gpu(given):
    """A fitted encoder of `--backbone`, against the pipeline as people use it and as one would tune it."""
    from transformers import pipeline

    settings = {"kind": "encoder", "backbone": given.backbone, "epochs": 1, "max_length": 128, "quantize": False}
    model = hustings.fit({"task": "polarization", "classifier": settings}, given.data / "polar/train/eng.csv")
    rows = posts(given.data, "test", 30_000 * given.scale)
    ours = max(rate(model.predict, rows) for _ in range(2))
    show("gpu", f"hustings, Python ({encoder_in(model).runtime})", rows, ours, ours)
    show("gpu", "hustings, Python", rows.head(200), rate(model.predict, rows.head(200)), ours)
    for dtype, size, order in (("float32", 32, pl.row_index()), ("float16", 256, pl.col("text").str.len_bytes())):
        peer = pipeline("text-classification", given.backbone, dtype=dtype, batch_size=size, truncation=True)
        work = lambda rows: peer(rows.sort(order)["text"].to_list(), max_length=128)  # noqa: B023, E731
        show("gpu", f"pipeline, {dtype}, batches of {size}", rows, max(rate(work, rows) for _ in range(2)), ours)


def main():
    cases = {case.__name__: case for case in (polarization, cold, clarity, fitted, gpu)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(cases)}; all but gpu by default")
    parser.add_argument("--scale", type=int, default=1, help="multiplies the rows")
    parser.add_argument("--peers", type=Path)
    parser.add_argument("--backbone", default="FacebookAI/xlm-roberta-base", help="for gpu")
    given = parser.parse_args()
    print(f"{platform.platform()}, {os.cpu_count()} cores\n")
    print(
        "| Case | Run by | Rows | Rows a second | Ours is faster by | Labels changed | Macro-F1 |\n" + "|---" * 7 + "|"
    )
    with tempfile.TemporaryDirectory() as folder:
        given.peers = given.peers or Path(folder)
        for name in given.cases or list(cases)[:-1]:
            cases[name](given)


if __name__ == "__main__":
    main()
