"""Input past a limit is refused by a process that has little memory and little time."""

import gzip
import json
import subprocess
import sys
import zipfile

import polars as pl
import pytest
import xlsxwriter

pytest.importorskip("resource")

CAPPED = """
import json, pathlib, resource, sys
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
import hustings
from hustings.tables.reading import read_table

commands = {
    "table": lambda path: read_table(path).frame(),
    "training": lambda path: hustings.fit("lexical", path, task="polarization"),
    "talk": hustings.exchanges,
    "recipe": hustings.load,
    "submission": lambda path: hustings.evaluate(path, path),
}
messages = {}
for path in pathlib.Path(sys.argv[1]).iterdir():
    try:
        commands[path.name.partition("-")[0]](path)
    except hustings.HustingsError as error:
        messages[path.name] = str(error)
print(json.dumps(messages))
"""


def claiming(size):
    """An archive whose directory gives this size for its member."""

    def write(path):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("member", "")
            archive.infolist()[0].file_size = size

    return write


def sparse(size):
    def write(path):
        with path.open("wb") as file:
            file.write(b"[" + b" " * 300)
            file.truncate(size)

    return write


def stray_cell(path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["text", "a"])
        sheet.write("XFD1048576", "stray")


def repeating(path):
    """A small file with hundreds of megabytes of text in its cells."""
    text, rows = "word " * 6000, 12_000
    if path.suffix == ".parquet":
        pl.select(text=pl.repeat(text, 10 * rows), polarization=1).write_parquet(path)
    else:
        with xlsxwriter.Workbook(path) as book:
            book.add_worksheet().write_column("A1", ["text", *[text] * rows])


def manifest(content):
    def write(path):
        path.mkdir()
        save(path / "manifest.json", content)

    return write


def save(path, content):
    content(path) if callable(content) else path.write_bytes(content.encode() if isinstance(content, str) else content)


ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
EACH = "".join(f'[classifier{".each" * n}]\nkind = "vote"\nmembers = [{"{}, " * 9}]\n' for n in range(12))
PAST_A_LIMIT = {
    "table-cell.csv": ("text\n" + "x" * 5_000_001, "5,000,000 characters"),
    "table-cell.txt": ("x" * 5_000_001, "5,000,000 characters"),
    "table-cell.jsonl": (json.dumps({"text": "x" * 5_000_001}), "5,000,000 characters"),
    "table-line.txt": (sparse(2**33), "over 20,000,000 characters"),
    "table-columns.csv": ("text" + ",a" * 100_000, "16,384 columns"),
    "table-keys.jsonl": ("".join(f'{{"k{n}": 1}}\n' for n in range(50_000)), "16,384 columns"),
    "table-deep.json": ("[" * 1_000_000, "nested over 100 levels"),
    "table-deep.jsonl": ('{"text": ' + "[" * 900 + "]" * 900 + "}", "nested over 100 levels"),
    "table-large.json": (sparse(2**30 + 1), "over 1,073,741,824 bytes"),
    "table-packed.txt.gz": (gzip.compress((b"x" * 2**16 + b"\n") * 256) * 200, "500 times its size"),
    "table-packed.xlsx": (claiming(2**30 + 1), "unpacks to 1,073,741,825 bytes"),
    "table-stray.xlsx": (stray_cell, "reaches column XFD and row 1,048,576"),
    "table-repeats.xlsx": (repeating, "come to over 268,435,456 bytes"),
    "training-repeats.parquet": (repeating, "500 times its size"),
    "submission-packed.zip": (claiming(2**30 + 1), "unpacks to 1,073,741,825 bytes"),
    "talk-large.pdf": (sparse(100_000_001), "100,000,000 bytes"),
    "talk-long.txt": (sparse(20_000_001), "20,000,000 characters"),
    "talk-packed.docx": (claiming(100_000_001), "unpacks to 100,000,001 bytes"),
    "talk-entities.xml": (f'<!DOCTYPE a [<!ENTITY e0 "xxxxxxxx">{ENTITIES}]><a>&e10;</a>', "not readable XML"),
    "talk-deep.xml": ('<speech speakername="A">a' * 100_000 + "</speech>" * 100_000, "not readable XML"),
    "talk-accents.txt": ("Q: a" + "\u0301\u0323" * 200_000, "No exchanges"),
    "recipe-large.toml": (sparse(2**20 + 1), "over 1,048,576 bytes"),
    "recipe-deep.toml": ("a = " + "[" * 100_000, "nested over 20 levels"),
    "recipe-key.toml": ("a." * 400_000 + "a = 1", "nested over 20 levels"),
    "recipe-members.toml": (f'task = "clarity"\n{EACH}', "1,000 classifiers at most"),
    "recipe-deep-folder": (manifest("[" * 1_000_000), "nested over 100 levels"),
    "recipe-large-folder": (manifest(sparse(2**26 + 1)), "over 67,108,864 bytes"),
}


@pytest.fixture(scope="module")
def messages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    for name, (content, _) in PAST_A_LIMIT.items():
        save(folder / name, content)
    run = subprocess.run([sys.executable, "-c", CAPPED, folder], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout)


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_input_past_a_limit_is_refused(messages, name):
    assert PAST_A_LIMIT[name][1] in messages[name]
