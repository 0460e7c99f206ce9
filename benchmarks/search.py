"""Time a search against the same trials, run one by one with the Hugging Face Trainer.

    python benchmarks/search.py [--backbone ID] [--rows 400] [--length 96] [--epochs 4] [--top 0.25]

Both sides tune the same top layers on the same rows, at three learning rates and two dropouts, and score the same
held-out rows. Both run in this process, after their imports and downloads. The Trainer gets rows tokenized once,
batches grouped by length and padded only as needed, fused AdamW, our precision, and no logs or checkpoints.
The search's time includes its ledger, its intervals and the fit of its winner, which the Trainer is spared.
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
from fit_and_predict import exchanges, seconds
from sklearn.metrics import f1_score

import hustings
from hustings.classifiers.encoder.device import Device
from hustings.classifiers.encoder.settings import EncoderSettings
from hustings.classifiers.encoder.stages import layers_of

GRID = {"learning_rate": [1e-4, 3e-4, 1e-3], "dropout": [0.1, 0.3]}
TASK = {"inputs": ["question", "answer"], "targets": {"agrees": [0, 1]}}
BATCH = 16


def labelled(count):
    """Exchanges in which the answer's first word gives the label."""
    agrees = pl.int_range(count) % 2
    opening = pl.when(agrees == 1).then(pl.lit("certainly . ")).otherwise(pl.lit("never . "))
    return exchanges(count).with_columns(answer=opening + pl.col("answer"), agrees=agrees)


def ours(given, train, dev, folder):
    classifier = {"kind": "encoder", "backbone": given.backbone, "tuning": "top", "top": given.top, "head": "cls"}
    classifier |= {"max_length": given.length, "truncation": "standard", "epochs": given.epochs, "batch_size": BATCH}
    search = {"held_out": "dev", "rule": "best", "stages": [{"name": "grid", "grid": GRID}]}
    found = hustings.search({"task": TASK, "classifier": classifier, "search": search}, train, dev, output=folder / "m")
    return found.table["macro_f1"].max()


def trainers(given, train, dev, folder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(given.backbone)
    train_rows, dev_rows = (
        [
            {**tokenizer(question, answer, truncation=True, max_length=given.length), "labels": agrees}
            for question, answer, agrees in rows.iter_rows()
        ]
        for rows in (train, dev)
    )
    device, scores = Device.for_training("auto"), []
    for learning_rate, dropout in itertools.product(*GRID.values()):
        arguments = transformers.TrainingArguments(
            folder / "trainer",
            learning_rate=learning_rate,
            num_train_epochs=given.epochs,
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
    first = EncoderSettings(kind="encoder", tuning="top", top=given.top).first_trained_layer(len(layers))
    for part in (model.base_model.embeddings, *layers[:first]):
        part.requires_grad_(False)
    return model


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--backbone", default="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2")
    parser.add_argument("--top", type=float, default=0.25, help="the share of layers tuned; CLaC's commonest winner")
    for name, usual in (("rows", 400), ("length", 96), ("epochs", 4)):
        parser.add_argument(f"--{name}", type=int, default=usual)
    given = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    rows = labelled(given.rows + given.rows // 5)
    train, dev = rows.head(given.rows), rows.slice(given.rows)
    # Downloads and lazy imports, before either clock starts.
    transformers.AutoTokenizer.from_pretrained(given.backbone)
    _ = transformers.Trainer, partly_frozen(given, 0.1), hustings.search

    print(f"{platform.platform()}, {os.cpu_count()} cores, {Device.for_training('auto')}, {vars(given)}\n")
    print("| Run | Seconds | Best held-out macro-F1 |\n|---|---|---|")
    taken, best = [], []
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HUSTINGS_CACHE"] = str(Path(folder) / "cache")
        for name, run in (("`hustings search`", ours), ("Trainer, one trial after another", trainers)):
            taken.append(seconds(lambda run=run: best.append(run(given, train, dev, Path(folder)))))
            print(f"| {name} | {taken[-1]:.1f} | {best[-1]:.3f} |", flush=True)
    print(f"\nThe search took {taken[0] / taken[1]:.2f} of the Trainer's time.")


if __name__ == "__main__":
    main()
