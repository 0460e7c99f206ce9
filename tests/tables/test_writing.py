import json
import os
import sys
import zipfile

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hustings import HustingsError
from hustings.tables.reading import read_table
from hustings.tables.writing import FORMATS, guard_formulas, write_table

RUN = [
    "=1+1",
    ' =HYPERLINK("x")',
    "\t=A1",
    "@SUM(A1:A2)",
    "-2+cmd|' /C calc'!A0",
    "+SUM (1)",
    "-2+3",
    "+A1",
    "-1+'file:///x'#$a.A1",
]
STAY = ["@ana hello", "- item", "-5", "-1e-5", "+1", "a=b", "=", "@ana hello (really)", "@ana good | love it!", "-- me"]


@pytest.mark.parametrize("format", FORMATS)
@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=12), min_size=1, max_size=5))
def test_any_text_comes_back_as_it_was_written(tmp_path_factory, format, texts):
    path = tmp_path_factory.getbasetemp() / f"round.{format}"
    rows = pl.DataFrame({"id": [f"n{index}" for index in range(len(texts))], "text": [f"x{text}x" for text in texts]})
    write_table(rows.iter_slices(2), path)
    assert read_table(path).frame().to_dicts() == rows.to_dicts()


def test_only_cells_that_a_spreadsheet_would_run_are_guarded():
    cells, count = guard_formulas(pl.Series([*RUN, *STAY, None]))
    assert cells.to_list() == [*(f"'{cell}" for cell in RUN), *STAY, None]
    assert count == len(RUN)


def test_csv_guards_cells_and_headers_and_counts_them(tmp_path, caplog):
    write_table([pl.DataFrame({"=name": ["=1+1", "fine"], "n": [-1, -2]})], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "'=name,n\n'=1+1,-1\nfine,-2\n"
    assert "apostrophe: 1." in caplog.text


def test_xlsx_types_text_as_text_and_keeps_long_numbers_whole(tmp_path):
    rows = pl.DataFrame({"text": ["=1+1", "http://example.org", "007"], "id": [1234567890123456789, 1, 2]})
    write_table([rows], tmp_path / "out.xlsx")
    sheet = zipfile.ZipFile(tmp_path / "out.xlsx").read("xl/worksheets/sheet1.xml")
    assert b"<f>" not in sheet and b"hyperlink" not in sheet
    assert read_table(tmp_path / "out.xlsx").frame().to_dicts() == rows.cast(pl.String).to_dicts()


def test_a_cell_too_long_for_xlsx_is_refused_and_not_cut(tmp_path):
    with pytest.raises(HustingsError, match="32,767"):
        write_table([pl.DataFrame({"text": ["x" * 40_000]})], tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())


def test_json_values_keep_their_types(tmp_path):
    records = [
        {"id": 2**70, "mixed": 1, "nested": {"a": [1, "b"]}, "x": 0.1},
        {"id": "007", "mixed": 1.5, "nested": None, "x": 1e-9},
    ]
    (tmp_path / "in.json").write_text(json.dumps(records))
    write_table([read_table(tmp_path / "in.json").frame()], tmp_path / "out.json")
    assert json.dumps(json.loads((tmp_path / "out.json").read_text())) == json.dumps(records)


@pytest.mark.parametrize("format", FORMATS)
def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path, format):
    def chunks():
        yield pl.DataFrame({"text": ["new"]})
        raise KeyboardInterrupt

    path = tmp_path / f"out.{format}"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(chunks(), path)
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {path.name: "old"}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
@pytest.mark.parametrize("name", [b"caf\xe9.parquet", b"caf\xe9/a.parquet", b"caf\xe9/a.xlsx"])
def test_a_name_that_is_not_utf_8_can_be_written_and_read(tmp_path, name):
    path, rows = tmp_path / os.fsdecode(name), pl.DataFrame({"text": ["a", "b"]})
    write_table([rows], path)
    assert read_table(path).frame().equals(rows)
