import datetime
import gzip
import io
import json
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from hustings import HustingsError
from hustings.tables import source
from hustings.tables.paths import source_names
from hustings.tables.reading import read_table
from hustings.tables.source import ReadOptions
from hustings.tables.writing import plain

CLEAN = [{"id": "1", "text": "a, b; c"}, {"id": "2", "text": "Grüße"}]


def read(data, **options):
    return plain(read_table(data, ReadOptions(**options)).frame()).to_dicts()


def saved(tmp_path, name, content):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("clean.csv", 'id,text\n1,"a, b; c"\n2,Grüße\n'),
        ("bom.CSV", '\ufeffid,text\n1,"a, b; c"\n2,Grüße'),
        ("crlf.csv", 'id,text\r\n1,"a, b; c"\r\n2,Grüße\r\n'),
        ("cr.csv", 'id,text\r1,"a, b; c"\r2,Grüße\r'),
        ("semicolons.csv", 'id;text\n1;"a, b; c"\n2;Grüße\n'),
        ("hint.csv", 'sep=;\nid;text\n1;"a, b; c"\n2;Grüße\n'),
        ("tabs.csv", "id\ttext\n1\ta, b; c\n2\tGrüße\n"),
        ("tabs.tsv", "id\ttext\n1\ta, b; c\n2\tGrüße\n"),
        ("excel.txt", 'id\ttext\r\n1\t"a, b; c"\r\n2\tGrüße\r\n'),
        ("title.csv", 'Posts, May export\n,\n\nid,text\n1,"a, b; c"\n2,Grüße\n'),
        ("gaps.csv", '\nid,text\n\n1,"a, b; c"\n,\n2,Grüße\n , \n\n'),
        ("spaces.csv", ' id , text \n1,"a, b; c",\n2,Grüße,,\n'),
        ("trailing.csv", 'id,text,,\n1,"a, b; c",,\n2,Grüße,,\n'),
        ("lines.jsonl", "\ufeff" + "\r\n\r\n".join(map(json.dumps, CLEAN))),
        ("lines.json", "\n".join(map(json.dumps, CLEAN))),
        ("list.json", json.dumps(CLEAN, indent=2)),
        ("wrapped.json", json.dumps({"data": CLEAN, "count": 2})),
        ("columns.json", json.dumps({"id": ["1", "2"], "text": ["a, b; c", "Grüße"]})),
        ("pandas.json", pd.DataFrame(CLEAN).to_json()),
        ("split.json", pd.DataFrame(CLEAN).to_json(orient="split")),
        ("page.json", json.dumps({"data": CLEAN, "errors": []})),
        ("titled.txt", 'Posts\t\r\n\t\r\nid\ttext\r\n1\t"a, b; c"\r\n2\tGrüße\r\n'),
        ("packed.csv.gz", gzip.compress('\ufeffid;text\n1;"a, b; c"\n2;Grüße\n'.encode())),
        ("packed.jsonl.GZ", gzip.compress("\n".join(map(json.dumps, CLEAN)).encode())),
    ],
    ids=lambda value: value[:16] if isinstance(value, str) else "bytes",
)
def test_a_file_as_people_save_it_gives_the_clean_rows(tmp_path, name, content):
    assert read(saved(tmp_path, name, content)) == CLEAN


def test_another_encoding_needs_its_option(tmp_path):
    path = saved(tmp_path, "old.csv", "id,text\n2,Grüße\n".encode("cp1252"))
    with pytest.raises(HustingsError, match="--encoding"):
        read(path)
    assert read(path, encoding="cp1252") == CLEAN[1:]


def test_a_quote_in_a_raw_tsv_is_a_character(tmp_path):
    path = saved(tmp_path, "raw.tsv", 'id\ttext\n1\t"Never" she said\n2\t"open\n3\tlast\n')
    assert [row["text"] for row in read(path)] == ['"Never" she said', '"open', "last"]


def test_quotes_on_two_lines_of_a_raw_tsv_do_not_swallow_the_rows_between(tmp_path):
    path = saved(tmp_path, "raw.tsv", 'id\ttext\n1\t"open\n2\tmiddle\n3\tshut"\n')
    assert [row["text"] for row in read(path)] == ['"open', "middle", 'shut"']


def test_a_header_is_not_taken_from_a_later_row_that_holds_its_word(tmp_path):
    path = saved(tmp_path, "kinds.csv", "body,kind\nfirst,image\nsecond,text\nthird,text\n")
    assert [row["body"] for row in read(path)] == ["first", "second", "third"]


def test_a_text_a_line_keeps_line_numbers_and_does_not_split_at_other_separators(tmp_path):
    path = saved(tmp_path, "posts.txt", 'one, "two"\r\n\r\nthree\u2028four\x0cfive\r\n\r\n')
    assert [row["text"] for row in read(path)] == ['one, "two"', None, "three\u2028four\x0cfive"]


def test_a_file_with_no_header_has_numbered_columns(tmp_path):
    path = saved(tmp_path, "bare.csv", "A title\n1,x,y\n2,z,w\n")
    assert read(path, header=False) == [{"1": "1", "2": "x", "3": "y"}, {"1": "2", "2": "z", "3": "w"}]


def test_a_key_or_type_that_first_appears_late_is_kept(tmp_path):
    records = [{"text": "a", "n": 1}] * source.CHUNK_ROWS + [{"text": "b", "n": "x", "late": {"k": [1]}}]
    rows = read(saved(tmp_path, "late.jsonl", "\n".join(map(json.dumps, records))))
    assert (rows[0], rows[-1]) == ({"text": "a", "n": "1", "late": None}, {"text": "b", "n": "x", "late": '{"k": [1]}'})


def test_a_workbook_keeps_its_types_below_a_title(tmp_path):
    day = datetime.datetime(2024, 1, 31)
    rows = [[], ["Posts"], [], ["id", "text", "n", "day"], ["007", "NA", 1, day], [], [" "], [7, "null", 2, day]]
    path = workbook(tmp_path / "book.xlsx", Notes=[["Read this first"]], Posts=rows)
    assert read(path) == [
        {"id": "007", "text": "NA", "n": 1, "day": day},
        {"id": "7", "text": "null", "n": 2, "day": day},
    ]


def test_two_sheets_of_rows_need_a_choice(tmp_path):
    path = workbook(tmp_path / "book.xlsx", May=[["text"], ["a"]], June=[["text"], ["b"]])
    with pytest.raises(HustingsError, match=r"'May', 'June'.*--sheet"):
        read(path)
    assert read(path, sheet="June") == [{"text": "b"}]


def test_a_folder_is_its_data_files_with_their_columns_joined(tmp_path):
    saved(tmp_path, "a.csv", "id,text\n1,x\n")
    pl.DataFrame({"text": ["y"], "id": [2], "more": [0.5]}).write_parquet(tmp_path / "b [1].parquet")
    for other in ("README.txt", ".hidden.csv", "~$a.xlsx", "a.csv.run.json", "photo.png"):
        saved(tmp_path, other, "not rows")
    assert read(tmp_path) == [{"id": "1", "text": "x", "more": None}, {"id": "2", "text": "y", "more": 0.5}]


def test_rows_come_in_chunks(tmp_path):
    path = saved(tmp_path, "long.csv", "text\n" + "x\n" * (source.CHUNK_ROWS + 5))
    assert [len(chunk) for _, chunk in read_table(path).chunks()] == [source.CHUNK_ROWS, 5]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("empty.csv", "", "is empty"),
        ("commas.csv", "text\nfine\nwell, no\n", "Line 3 .* has 2 cells"),
        ("open.csv", 'id,text\n1,fine\n2,"never shut\n3,lost\n', "from line 3"),
        ("bad.jsonl", '{"text": "a"}\n{"text": \n', "Line 2"),
        ("deep.json", "[" * 101 + "]" * 101, "nested over 100"),
        ("pattern.csv", "^a$,text\n1,b\n", "reads as a pattern"),
        ("rows.csv", '"id","text"\n"1","7","a"\n', "row.names = FALSE"),
        ("cut.csv.gz", gzip.compress(b"text\na\n", mtime=0)[:-9], "Check that it is whole"),
        ("fake.xlsx", "id,text", "Could not read"),
        ("fake.parquet", "id,text", "Could not read"),
        ("data.sav", "id,text", "--input-format"),
    ],
    ids=lambda value: value[:12],
)
def test_bad_input_gets_a_message_that_names_the_cause(tmp_path, name, content, message):
    with pytest.raises(HustingsError, match=message):
        read(saved(tmp_path, name, content))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_excel_s_unicode_text_needs_its_option_and_is_never_read_as_other_text(tmp_path, encoding, mark):
    text = mark * (encoding != "utf-16") + "id\ttext\r\n1\ta, b; c\r\n2\tGr\r\n"
    path = saved(tmp_path, "unicode.txt", text.encode(encoding))
    with pytest.raises(HustingsError, match="--encoding utf-16"):
        read(path)
    assert read(path, encoding=encoding) == [CLEAN[0], {"id": "2", "text": "Gr"}]


def test_a_codec_that_is_no_text_encoding_is_refused(tmp_path):
    with pytest.raises(HustingsError, match="no encoding 'hex'"):
        read(saved(tmp_path, "a.csv", "text\na\n"), encoding="hex")


def test_records_by_key_are_rows(tmp_path):
    path = saved(tmp_path, "index.json", pd.DataFrame(CLEAN).to_json(orient="index"))
    assert read(path) == [{"key": str(key), **row} for key, row in enumerate(CLEAN)]


def test_a_record_with_a_list_of_records_in_it_is_one_row(tmp_path):
    path = saved(tmp_path, "post.json", json.dumps({"text": "a", "links": [{"url": "b"}, {"url": "c"}]}))
    assert [row["text"] for row in read(path)] == ["a"]


@pytest.mark.parametrize(
    ("piped", "texts"),
    [
        ("sep=;\nid;text\n1;a\n", ["a"]),
        ("May\n\nid,text\n1,a\n", ["a"]),
        ("a\ncall, text, go\n", ["a", "call, text, go"]),
    ],
)
def test_a_piped_table_may_have_a_title_and_prose_is_no_header(monkeypatch, piped, texts):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(piped.encode())))
    assert [row["text"] for row in read("-")] == texts


def test_a_folder_says_which_tables_it_cannot_read(tmp_path, caplog):
    saved(tmp_path, "licence-plates.csv.gz", gzip.compress(b"text\na\n"))
    for other in ("june.xls", "LICENCE.txt", ".DS_Store", ".~lock.a.csv#", "._a.csv", "Thumbs.db"):
        saved(tmp_path, other, "not rows")
    assert read(tmp_path) == [{"text": "a"}]
    assert caplog.messages == [f"Left out of the folder {str(tmp_path)!r} for their format: 'june.xls'."]


def test_a_file_s_name_is_composed_and_inert():
    files = [Path("de\u0301bat.csv"), Path("a\x1b[2J\udcff.csv")]
    assert list(source_names(files).values()) == ["d\u00e9bat.csv", "a\\x1b[2J\\udcff.csv"]


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical, pl.List(pl.String)])
def test_a_text_that_parquet_stores_once_comes_in_chunks_of_few_rows(tmp_path, kind):
    text = pl.repeat("x" * 2**20, 40)
    rows = pl.select(id=pl.int_range(40), text=pl.concat_list(text) if kind == pl.List else text.cast(kind))
    rows.write_parquet(tmp_path / "a.parquet")
    chunks = [chunk for _, chunk in read_table(tmp_path / "a.parquet").chunks()]
    assert max(map(len, chunks)) <= 16 and pl.concat(chunks).equals(rows)


def test_a_pattern_that_no_shell_expanded_names_its_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("b.csv", "a.csv", "~$a.csv", "[a].csv"):
        saved(tmp_path, name, f"text\n{name}\n")
    assert read_table(["*.csv"]).frame()["text"].to_list() == ["[a].csv", "a.csv", "b.csv"]
    assert [read_table(name).frame().item() for name in ("[a]*", "~$a.csv")] == ["[a].csv", "~$a.csv"]


def test_a_column_that_files_spell_differently_is_one_column(tmp_path, caplog):
    saved(tmp_path, "a.csv", "id,Text\n1,a\n")
    saved(tmp_path, "b.csv", "text,ID\nb,2\n")
    (tmp_path / "2023").mkdir()
    assert read(tmp_path) == [{"id": "1", "Text": "a"}, {"id": "2", "Text": "b"}]
    assert "Left out the folders inside" in caplog.text and "'2023'" in caplog.text


def test_files_joined_end_to_end_have_one_header(tmp_path):
    path = saved(tmp_path, "all.csv", "\ufeffid,text\n1,a\n\ufeffid,text\n2,text\nid,text\n3,c\n")
    assert [row["text"] for row in read(path)] == ["a", "text", "c"]


def test_the_further_header_rows_of_a_qualtrics_export_are_not_answers(tmp_path):
    ids = '"{""ImportId"":""_recordId""}","{""ImportId"":""QID1_TEXT""}"'
    path = saved(tmp_path, "survey.csv", f'ResponseId,text\nResponse ID,"Why?\nSay it, briefly"\n{ids}\nR_1,Taxes\n')
    assert read(path) == [{"ResponseId": "R_1", "text": "Taxes"}]


def test_a_line_with_too_few_cells_is_named_once(tmp_path, caplog):
    assert len(read(saved(tmp_path, "a.csv", "id,text,party\n1,one\ntwo,Green\n"))) == 2
    assert caplog.text.count("fewer cells") == 1 and "Line 2 " in caplog.text


def test_a_file_that_is_marked_as_utf_8_is_read_so_beside_others(tmp_path):
    saved(tmp_path, "a.csv", "text\nGrüße\n".encode("utf-8-sig"))
    saved(tmp_path, "b.csv", "text\nGrüße\n".encode("cp1252"))
    assert read(tmp_path, encoding="cp1252") == [{"text": "Grüße"}] * 2


def test_a_workbook_with_an_error_cell_and_an_unread_sheet_is_read_with_notices(tmp_path, caplog):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["id", 1, 2])
        sheet.write_column("B1", ["text", "a"])
        sheet.write_formula("B3", "=-never", None, "#NAME?")
        book.add_worksheet("More").write_column("A1", ["text", "c"])
    assert read_table(tmp_path / "a.xlsx", expected=["id"]).frame().rows() == [("1", "a"), ("2", None)]
    assert "show an error" in caplog.text and "and not 'More'" in caplog.text
