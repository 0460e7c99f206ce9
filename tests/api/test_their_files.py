"""Each command gives the clean file's result for a file as people really save it."""

import csv
import gzip
import io
import json
import re
import unicodedata

import polars as pl
import pytest
import toy

import hustings
from hustings import HustingsError
from hustings.tables.reading import read_table
from hustings.tables.writing import write_table

TASK = {"targets": {"hostile": [0, 1], "tone": ["amical", "fâché"]}}
LABELS = ("hostile", "tone", "pred_hostile", "pred_tone")


def delimited(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def respelled(rows, spell):
    return [rows[0], *([spell(name, cell) for name, cell in zip(rows[0], row, strict=True)] for row in rows[1:])]


def as_excel_does(name, cell):
    if name == "date":
        return ".".join(reversed(cell.split("-")))
    if name in LABELS:
        return {"0": "FALSCH", "1": "WAHR"}.get(cell, cell)
    return cell.replace(".", ",") if name.startswith(("score", "inclusion")) else cell


def by_hand(name, cell):
    typed = {"0": "No", "1": " yes "}.get(cell, cell and f"{cell.title()} ") if name in LABELS else cell
    return unicodedata.normalize("NFD", typed)


def from_excel(rows):
    gap = [""] * (len(rows[0]) + 2)
    table = [["Export", *gap[1:]], gap, *([*row, "", ""] for row in respelled(rows, as_excel_does)), gap]
    return ".csv", ("sep=;\r\n" + delimited(table, delimiter=";")).encode("utf-8-sig")


def typed_by_hand(rows):
    header = [f" {name.replace('_', ' ').upper()} " for name in rows[0]]
    body = respelled(rows, by_hand)[1:]
    return ".txt", delimited([["Rows"], header, body[0], [], *body[1:]], delimiter="\t").encode()


def from_r(rows):
    def spell(name, cell):
        return cell or ("NA" if name in (*LABELS, "date") else "")

    named = [[str(number or ""), *row] for number, row in enumerate(respelled(rows, spell))]
    return ".csv.gz", gzip.compress(delimited(named, quoting=csv.QUOTE_ALL, lineterminator="\n").encode())


def from_spss(rows):
    def spell(name, cell):
        if name == "id":
            return f"{cell}.0"
        if name == "date" and cell:
            return "{1}/{2}/{0} 0:00:00".format(*cell.split("-"))
        return {"0": ".00", "1": "1.00", "": "."}.get(cell, cell) if name in LABELS else re.sub(r"^0\.", ".", cell)

    return ".csv", delimited(respelled(rows, spell)).encode("utf-8-sig")


WAYS = [from_excel, typed_by_hand, from_r, from_spss]


def saved(path, way, folder):
    with path.open(encoding="utf-8", newline="") as file:
        extension, content = way(list(csv.reader(file)))
    (folder / f"{path.stem}{extension}").write_bytes(content)
    return folder / f"{path.stem}{extension}"


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    rows = toy.heat_rows(48).with_row_index("id")
    rows = rows.select(
        "id",
        pl.col("text").str.replace(" ", ',\n"é"; '),
        date=pl.when(pl.col("id") != 7).then(pl.format("2024-0{}-1{}", pl.col("id") % 2 + 1, pl.col("id") % 9)),
        hostile=pl.when(pl.col("id") != 5).then(pl.col("hostile") ^ (pl.col("id") % 11 == 0).cast(pl.Int64)),
        tone=pl.when(pl.col("insult") == 1).then(pl.lit("fâché")).otherwise(pl.lit("amical")),
    )
    write_table([rows], folder / "rows.csv")
    hustings.fit("lexical", folder / "rows.csv", task=TASK, output=folder / "model")
    hustings.predict(folder / "model", folder / "rows.csv", output=folder / "out.csv")
    sheet = hustings.sample(folder / "out.csv", 30).drop("hostile", "tone")
    write_table([sheet.join(rows.select(pl.col("id").cast(str), "hostile", "tone"), on="id")], folder / "sheet.csv")
    turns = {"speaker": ["REPORTER", "THE MINISTER"], "text": ["Will the café, too, reopen?", 'No;\n"never".']}
    write_table([pl.DataFrame(turns)], folder / "turns.csv")
    return folder


def scores(frame):
    return frame.select("^(pred|score)_.*$").rows()


def searched(rows):
    recipe = {"classifier": {"kind": "lexical"}, "search": {"folds": 2}}
    return hustings.search(recipe, rows, task=TASK).table.rows()


def page(out, sheet):
    html = hustings.report(out, audit=sheet, task=TASK, title="Report")
    return re.findall(r"\d+(?:\.\d+)?%", html.partition("<body")[2])


COMMANDS = {
    "predict": lambda own, at: scores(hustings.predict(at / "model", own("rows"))),
    "fit": lambda own, at: scores(hustings.fit("lexical", own("rows"), task=TASK).predict(at / "rows.csv")),
    "search": lambda own, at: searched(own("rows")),
    "evaluate": lambda own, at: hustings.evaluate(own("out"), own("rows"), task=TASK, by="date:month"),
    "analyze": lambda own, at: hustings.analyze("collapse", own("out"), task=TASK).rows(),
    "exchanges": lambda own, at: hustings.exchanges(own("turns")).rows(),
    "sample": lambda own, at: hustings.sample(own("out"), 9, task=TASK, review=True).drop("id", "text").rows(),
    "estimate": lambda own, at: list(hustings.estimate(own("out"), own("sheet"), task=TASK, by="date:month")),
    "report": lambda own, at: page(own("out"), own("sheet")),
}


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_gives_the_clean_file_s_result(clean, tmp_path, command):
    expected = COMMANDS[command](lambda name: clean / f"{name}.csv", clean)
    assert expected
    for way in WAYS:
        found = COMMANDS[command](lambda name, way=way: saved(clean / f"{name}.csv", way, tmp_path), clean)
        assert found == expected, way.__name__


def test_an_encoding_is_that_of_the_gold_or_the_audit_and_not_of_our_predictions(clean, tmp_path):
    for name in ("rows.csv", "sheet.csv", "out.csv"):
        (tmp_path / name).write_bytes((clean / name).read_bytes().decode().encode("cp1252"))
    for command, name in ((hustings.evaluate, "rows.csv"), (hustings.estimate, "sheet.csv")):
        expected, theirs = command(clean / "out.csv", clean / name), {"encoding": "cp1252", "task": TASK}
        assert command(clean / "out.csv", tmp_path / name, **theirs) == expected
        with pytest.raises(hustings.HustingsError, match="--predictions-encoding cp1252"):
            command(tmp_path / "out.csv", tmp_path / name, **theirs)
        assert command(tmp_path / "out.csv", clean / name, predictions_encoding="cp1252", task=TASK) == expected
    assert hustings.evaluate(tmp_path / "out.csv", **theirs) == hustings.evaluate(clean / "out.csv")


def test_a_mistyped_column_is_never_replaced_by_the_usual_one(clean):
    for gold in (None, clean / "rows.csv"):
        with pytest.raises(hustings.HustingsError, match="has no column 'tone_final'"):
            hustings.evaluate(clean / "out.csv", gold, columns={"tone": "tone_final"})


def test_texts_under_a_name_that_the_output_takes_still_reach_the_audit_sheet(clean, tmp_path):
    hustings.predict(clean / "model", [{"note": "fools"}], columns={"text": "note"}, output=tmp_path / "out.csv")
    assert hustings.sample(tmp_path / "out.csv", 1)["text"].to_list() == ["fools"]


def test_an_earlier_output_in_the_folder_is_not_labelled_as_more_rows(clean, tmp_path):
    (tmp_path / "posts.csv").write_text("text\nfools\n")
    hustings.predict(clean / "model", tmp_path, output=tmp_path / "out.csv")
    with pytest.raises(hustings.HustingsError, match="output of an earlier run"):
        hustings.predict(clean / "model", tmp_path)
    assert len(hustings.predict(clean / "model", [tmp_path / "posts.csv", tmp_path / "out.csv"])) == 2


def test_augment_gives_the_clean_file_s_plan(clean, tmp_path):
    def plan(rows):
        found = hustings.augment("clac-paraphrase", rows, task=TASK, dry_run=True)
        return {name: found[name] for name in ("prompt", "calls", "input_tokens")}

    expected = plan(clean / "rows.csv")
    assert expected["calls"]
    assert [plan(saved(clean / "rows.csv", way, tmp_path)) for way in WAYS] == [expected] * len(WAYS)


@pytest.mark.parametrize("name", ["sheet.xlsx", "out.xlsx"])
def test_markup_in_a_text_stays_text_in_a_workbook(clean, tmp_path, name):
    text = "<r><t>a</t></r></is></c><c><f>1+1</f></c><c><is><r><t>b</t></r>"
    rows = hustings.predict(clean / "model", [text] * 2)
    write_table([rows], tmp_path / "out.xlsx")
    hustings.sample(rows, 2, task=TASK, output=tmp_path / "sheet.xlsx")
    assert read_table(tmp_path / name).frame()["text"].to_list() == [text] * 2


def test_a_text_in_parts_is_read_as_the_text_that_they_make(tmp_path):
    parts = [["Those ", {"type": "bold", "text": "people"}, " lie."], ["Good", "morning."], "[plain]", 12, [], None]
    export = {"name": "A channel", "messages": [{"id": at, "text": text} for at, text in enumerate(parts)]}
    (tmp_path / "result.json").write_text(json.dumps(export))
    found = hustings.predict("polarization-fast", tmp_path / "result.json", lang="eng")
    whole = ["Those people lie.", "Good morning.", "[plain]", "12", "", ""]
    expected = hustings.predict("polarization-fast", pl.DataFrame({"text": whole}), lang="eng")
    assert found["score_polarization"].to_list() == expected["score_polarization"].to_list()


def test_objects_in_place_of_text_are_refused():
    with pytest.raises(HustingsError, match=r"Expected text in the column 'text'.*rendered"):
        hustings.predict("polarization-fast", pl.DataFrame({"text": [{"rendered": "Good morning."}]}))
