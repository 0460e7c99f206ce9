"""The rows that each built-in model is fitted on."""

from pathlib import Path

import polars as pl

from hustings.analysis.folds import hold_out
from hustings.recipes.recipe import read_recipe
from hustings.tables.fields import labelled_rows
from hustings.tables.source import ReadOptions

HERE = Path(__file__).parent


def fitting_rows(name, data):
    """The rows to train on, and those that weigh an ensemble's members."""
    if name == "polarization-fast":
        return [data / "polar/train", data / "polar/dev", HERE / "everyday/train"], None
    if name == "polarization":
        return [data / "polar/train", HERE / "everyday/train"], data / "polar/dev"
    # QEvasion's dev rows are only ever reported on, so interviews are held out of train. None is model-written.
    task = read_recipe(name).task
    train, held = hold_out(task, labelled_rows(task, data / "qevasion/train.parquet", ReadOptions()), 0.13, seed=42)
    return pl.concat([train, labelled_rows(task, HERE / "exchanges", ReadOptions())]), held
