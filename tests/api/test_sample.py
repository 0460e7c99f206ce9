import re
import zipfile

import numpy as np
import polars as pl
import pytest
from audited import answers, coded, posts, record

import hustings
from hustings import HustingsError

ROWS = posts()


@pytest.fixture
def predictions(tmp_path):
    ROWS.write_csv(tmp_path / "predictions.csv")
    return tmp_path / "predictions.csv"


def test_a_sheet_has_the_inputs_and_empty_targets_and_no_label(cli, predictions):
    sheet = cli("sample", predictions, "-n", 100).rows
    assert sheet.columns == [
        *("row_key", "id", "lang", "text", "polarization", "political", "inclusion_probability", "audit_design")
    ]
    assert sheet["polarization"].is_null().all() and sheet["political"].is_null().all()
    assert sheet["row_key"].n_unique() == 100 and sheet["row_key"].str.contains("^k[0-9a-f]{16}$").all()
    assert set(sheet["inclusion_probability"]) == {"0.05"}
    assert all(text == f"post number {int(id)}" for id, text in sheet.select("id", "text").rows())


def test_the_seed_alone_decides_the_rows():
    first = hustings.sample(ROWS, 50)
    assert first.equals(hustings.sample(ROWS.reverse(), 50))
    assert len(set(first["id"]) & set(hustings.sample(ROWS, 50, seed=1)["id"])) < 10


@pytest.mark.parametrize(("proportional", "german"), [(False, 100), (True, 50)])
def test_strata_are_equal_or_proportional_and_keep_their_chances(proportional, german):
    sheet = hustings.sample(ROWS, 200, by="lang", proportional=proportional)
    found = sheet.group_by("lang", "inclusion_probability").len().sort("lang").rows()
    assert found == [("deu", german / 500, german), ("eng", pytest.approx((200 - german) / 1500), 200 - german)]


@pytest.mark.parametrize("by", ["pred_polarization", "polarization"])
def test_strata_of_labels_show_in_no_column_and_not_in_the_order(by):
    rows = posts(share=0.05, alarms=0.02).sort(by)
    sheet = hustings.sample(rows, 160, by=by)
    assert set(sheet["inclusion_probability"]) == {"hidden"} and sheet["audit_design"].n_unique() == 1
    flagged = coded(sheet, rows, by)[by].to_numpy()
    assert flagged.sum() == 80
    for order in (np.arange(160), sheet["row_key"].rank().to_numpy()):
        assert abs(np.corrcoef(order, flagged)[0, 1]) < 0.2


def test_coders_get_a_file_each_with_the_overlap_in_all(cli, predictions, tmp_path):
    assert cli("sample", predictions, "-n", 100, "--coders", "A,B", "-o", tmp_path / "audit.csv").code == 0
    first, second = (pl.read_csv(tmp_path / f"audit-{name}.csv") for name in "ab")
    assert (len(first), len(second), set(first["coder"])) == (60, 60, {"A"})
    assert len(set(first["row_key"]) & set(second["row_key"])) == 20


def test_a_top_up_adds_new_rows_and_equals_one_larger_sample():
    first = hustings.sample(ROWS, 60, by="lang")
    more = hustings.sample(ROWS, 40, top_up=first)
    assert sorted([*first["id"], *more["id"]]) == sorted(hustings.sample(ROWS, 100, by="lang")["id"])
    assert set(more.filter(lang="deu")["inclusion_probability"]) == {50 / 500}


def test_the_review_queue_is_the_least_certain_rows_and_is_no_audit():
    queue = hustings.sample(ROWS, 30, review=True)
    assert queue["id"].to_list() == ROWS.sort((pl.col("score_polarization") - 0.5).abs())["id"].head(30).to_list()
    with pytest.raises(HustingsError, match="not a random sample"):
        hustings.estimate(ROWS, coded(queue, ROWS, "polarization"))


def test_the_width_to_expect_is_near_the_one_found(cli, tmp_path):
    rows = posts(hits=0.9, alarms=0.1)
    rows.write_csv(tmp_path / "p.csv")
    result = cli("sample", tmp_path / "p.csv", "-n", 400, "--dry-run")
    found = record(hustings.estimate(rows, coded(hustings.sample(rows, 400), rows, "polarization")), "polarization")
    assert result.out == ""
    assert float(re.search(r"all rows: ±([\d.]+)", result.err)[1]) == pytest.approx(
        50 * (found["high"] - found["low"]), rel=0.2
    )


def test_a_workbook_has_drop_downs_and_definitions_and_no_formula(tmp_path):
    rows = answers(2).with_columns(answer=pl.lit("=1+1"))
    hustings.sample(rows, 20, output=tmp_path / "audit.xlsx")
    definitions = pl.read_excel(tmp_path / "audit.xlsx", sheet_name="Definitions")
    with zipfile.ZipFile(tmp_path / "audit.xlsx") as archive:
        page = archive.read("xl/worksheets/sheet1.xml").decode()
    (first, last), _ = re.findall(r"<formula1>Definitions!\$B\$(\d+):\$B\$(\d+)", page)
    offered = definitions[int(first) - 2 : int(last) - 1]
    assert offered["label"].to_list() == ["Ambivalent", "Clear Non-Reply", "Clear Reply", "not a question"]
    assert "refusing" in offered["meaning"][1] and 'sqref="E2:E21"' in page and "<f>" not in page
    assert pl.read_excel(tmp_path / "audit.xlsx").columns[4] == "clarity"


def test_a_text_too_long_for_a_cell_is_cut_with_a_notice(tmp_path, caplog):
    hustings.sample(ROWS.head(3).with_columns(text=pl.lit("word " * 8000)), 3, output=tmp_path / "audit.xlsx")
    assert pl.read_excel(tmp_path / "audit.xlsx")["text"].str.ends_with("[…]").all() and "cut short" in caplog.text


def test_drawing_again_keeps_a_coded_sheet_and_replaces_a_blank_one(tmp_path):
    path = tmp_path / "audit.csv"
    hustings.sample(ROWS, 20, output=path)
    coded(hustings.sample(ROWS, 20, output=path), ROWS, "polarization").write_csv(path)
    work = path.read_bytes()
    hustings.sample(ROWS, 20, output=path)
    assert [kept.read_bytes() for kept in tmp_path.glob("*.bak")] == [work]


def test_empty_rows_are_not_drawn_and_pandas_gets_pandas():
    rows = pl.DataFrame({"text": ["a", " ", None, "a"], "pred_polarization": [1, None, None, 0]}).to_pandas()
    sheet = hustings.sample(rows, 10)
    assert sheet["text"].tolist() == ["a", "a"] and sheet["row_key"].nunique() == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-n", 0], "1 or more"),
        (["-n", 10, "--by", "date:month"], "Raise -n to 24"),
        (["-n", 10, "--by", "party"], "no column"),
        (["-n", 10, "--overlap", 20], "share from 0 to 1"),
        (["-n", 10, "--coders", "A,a"], "different name"),
        (["-n", 10, "--review", "--by", "lang"], "not a random sample"),
        (["-n", 10, "-o", "audit.docx"], "output format"),
    ],
)
def test_mistakes_get_a_message(cli, predictions, arguments, message):
    result = cli("sample", predictions, *arguments)
    assert result.code == 2 and message in result.err


def test_the_predictions_are_never_replaced(cli, predictions):
    assert "also an input" in cli("sample", predictions, "-n", 5, "-o", predictions).err
