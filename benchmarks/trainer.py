"""Time `fit` and `search` against the Hugging Face Trainer.

    python benchmarks/trainer.py DATA [fit] [search] [--backbone ID] [--rows 500] [--length 64] [--languages eng]

DATA holds polar/train. Both sides tune the top quarter of the layers on the same posts, and score the same
posts held out of them. `fit` is five epochs. `search` is three learning rates by two dropouts, four epochs each, which
the Trainer runs one by one. Both run in this process, after their imports and downloads. The Trainer gets rows
tokenized once, batches grouped by length and padded only as needed, fused AdamW, bf16 where the hardware has it, and no
logs or checkpoints. Our times include the export for fast prediction and the saved model, and for a search its ledger
and intervals.
"""

import argparse
import itertools
import os
import platform
import tempfile
from pathlib import Path

import polars as pl
import torch
import transformers
from posts import in_process
from sklearn.metrics import f1_score

import hustings
from hustings.classifiers.encoder.device import Device
from hustings.classifiers.encoder.settings import EncoderSettings
from hustings.classifiers.encoder.stages import layers_of

TASK = {"inputs": ["text"], "targets": {"polarization": [0, 1]}}
BATCH, TOP, WARMUP = 16, 0.25, 0.06
CASES = {
    "fit": (5, {"learning_rate": [2e-4], "dropout": [0.1]}),
    "search": (4, {"learning_rate": [5e-5, 1e-4, 3e-4], "dropout": [0.1, 0.3]}),
}


def ours(given, case, train, dev, folder):
    epochs, grid = CASES[case]
    classifier = {"kind": "encoder", "backbone": given.backbone, "tuning": "top", "top": TOP, "head": "cls"}
    classifier |= {"max_length": given.length, "truncation": "standard", "epochs": epochs, "batch_size": BATCH}
    recipe = {"task": TASK, "classifier": classifier | {"balance": 0, "warmup": WARMUP}}
    if case == "fit":
        model = hustings.fit(recipe, train, output=folder / case, set={name: one for name, (one,) in grid.items()})
        return f1_score(dev["polarization"], model.predict(dev)["pred_polarization"], average="macro")
    recipe["search"] = {"held_out": "dev", "rule": "best", "stages": [{"name": "grid", "grid": grid}]}
    return hustings.search(recipe, train, dev, output=folder / case).table["macro_f1"].max()


def trainers(given, case, train, dev, folder):
    epochs, grid = CASES[case]
    tokenizer = transformers.AutoTokenizer.from_pretrained(given.backbone)
    train_rows, dev_rows = (
        [{**tokenizer(text, truncation=True, max_length=given.length), "labels": gold} for text, gold in rows.rows()]
        for rows in (train, dev)
    )
    device, scores = Device.for_training("auto"), []
    for learning_rate, dropout in itertools.product(*grid.values()):
        arguments = transformers.TrainingArguments(
            folder / "trainer",
            learning_rate=learning_rate,
            warmup_steps=WARMUP,
            num_train_epochs=epochs,
            per_device_train_batch_size=BATCH,
            per_device_eval_batch_size=32,
            train_sampling_strategy="group_by_length",
            optim="adamw_torch_fused",
            weight_decay=0.01,
            bf16=device.dtype == torch.bfloat16,
            use_cpu=device.name == "cpu",
            dataloader_pin_memory=device.name == "cuda",
            save_strategy="no",
            logging_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        model = partly_frozen(given, dropout)
        trainer = transformers.Trainer(model, arguments, train_dataset=train_rows, processing_class=tokenizer)
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()
        result = trainer.predict(dev_rows)
        scores.append(f1_score(result.label_ids, result.predictions.argmax(axis=1), average="macro"))
    return max(scores)


def partly_frozen(given, dropout):
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        given.backbone, num_labels=2, hidden_dropout_prob=dropout, attention_probs_dropout_prob=dropout
    )
    _, layers = layers_of(model.base_model)
    first = EncoderSettings(kind="encoder", tuning="top", top=TOP).first_trained_layer(len(layers))
    for part in (model.base_model.embeddings, *layers[:first]):
        part.requires_grad_(False)
    return model


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("cases", nargs="*", metavar="CASE", help="fit or search; both by default")
    parser.add_argument("--backbone", default="sentence-transformers/all-MiniLM-L12-v2")
    parser.add_argument("--rows", type=int, default=500)
    parser.add_argument("--length", type=int, default=64)
    parser.add_argument("--languages", default="eng", help="a pattern, such as * for all")
    given = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    files = sorted((given.data / "polar/train").glob(f"{given.languages}.csv"))
    rows = pl.concat(pl.read_csv(file, columns=["text", "polarization"]) for file in files)
    rows = rows.sample(given.rows + given.rows // 3, shuffle=True, seed=0)
    train, dev = rows.head(given.rows), rows.slice(given.rows)
    # Downloads and lazy imports, before either clock starts.
    transformers.AutoTokenizer.from_pretrained(given.backbone)
    _ = transformers.Trainer, partly_frozen(given, 0.1), hustings.search

    print(f"{platform.platform()}, {os.cpu_count()} cores, {Device.for_training('auto')}, {vars(given)}\n")
    print("| Case | Seconds | Trainer's | Ratio | Held-out macro-F1 | Trainer's |\n" + "|---" * 6 + "|")
    for case in given.cases or CASES:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["HUSTINGS_CACHE"] = str(Path(folder) / "cache")
            best, arguments = [], (given, case, train, dev, Path(folder))
            mine, theirs = (in_process(lambda: best.append(run(*arguments)))[0] for run in (ours, trainers))  # noqa: B023
        print(
            f"| {case} | {mine:.1f} | {theirs:.1f} | {theirs / mine:.2f} | {best[0]:.3f} | {best[1]:.3f} |", flush=True
        )


if __name__ == "__main__":
    main()
