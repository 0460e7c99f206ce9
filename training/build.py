"""Rebuild a built-in model from its recipe, and measure it for its card.

    python training/build.py NAME DATA

DATA holds polar/{train,dev,test}/<lang>.csv and qevasion/{train,dev}.parquet. docs/models.md says where to get them.
This scores the reporting set, so it is for a model that has been chosen. Choose with `hustings fit` or `search`.
"""

import argparse
import logging
from pathlib import Path

from rows import HERE, fitting_rows

import hustings
from hustings.classifiers.kinds import build

MODELS = HERE.parent / "src" / "hustings" / "recipes" / "models"
REPORTING = {"clarity": ("QEvasion dev", "qevasion/dev.parquet"), "polarization": ("POLAR test", "polar/test")}


def fit(name, data):
    model = hustings.fit(name, *fitting_rows(name, data), keep_cache=True)
    if name == "polarization":
        # Its lexical member has been weighed on the dev rows. `polarization-fast` is the same with those rows learnt
        # too, and takes its place, so that the weights ship once.
        model.stored.classifier.members[0] = build(model.task, {"kind": "model", "model": "polarization-fast"})
    return model


def score(data, target, metric, found, key="macro_f1"):
    figures = {"value": found[key], "low": found[f"{key}_low"], "high": found[f"{key}_high"]}
    return {"data": data, "target": target, "metric": metric} | {name: round(x, 4) for name, x in figures.items()}


def measured(predictions, data):
    """The subtasks' metrics, then each language and each label."""
    result = hustings.evaluate(predictions)
    subtasks = result["subtasks"]
    for name, found in subtasks.items():
        over = ", mean of languages" if "languages" in found else ""
        yield score(data, f"Subtask {name} ({', '.join(found['targets'])})", f"macro-F1{over}", found)
    for language, found in subtasks["1"].get("languages", {}).items():
        yield score(f"{data}, {language}", "polarization", "macro-F1", found)
    for target, report in result["targets"].items():
        binary = list(report["labels"]) == ["0", "1"]
        for label in ["1"] if binary else report["labels"]:
            yield score(data, target if binary else f"{target}: {label}", "F1", report["labels"][label], "f1")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", choices=["clarity", "polarization", "polarization-fast"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--predictions", type=Path, help="also save the predictions that were scored, as Parquet")
    given = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("hustings").setLevel(logging.INFO)

    model = fit(given.name, given.data)
    title, rows = REPORTING[model.task.name]
    predictions = model.predict(given.data / rows)
    model.stored.fitting.measured = list(measured(predictions, title))
    model.save(MODELS / given.name)
    if given.predictions:
        predictions.write_parquet(given.predictions)
    print(model.stored.fitting.measured[0])


if __name__ == "__main__":
    main()
