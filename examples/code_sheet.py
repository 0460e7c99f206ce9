"""Fill in an audit sheet of the examples from examples/labelled, so that a study can be tried with no coders.

    python examples/code_sheet.py audit.xlsx

Those labels are a model's. A real audit is coded by people.
"""

import sys
from pathlib import Path

import polars as pl

path, labelled = Path(sys.argv[1]), Path(__file__).parent / "labelled"
sheet = pl.read_excel(path, infer_schema_length=0)
if "question" in sheet.columns:
    key, target, rows = "question", "clarity", pl.read_csv(labelled / "exchanges.csv")
else:
    key, target, rows = "text", "polarization", pl.read_csv([labelled / "train.csv", labelled / "dev.csv"])
sheet.with_columns(pl.col(key).replace_strict(rows[key], rows[target]).alias(target)).write_excel(path)
