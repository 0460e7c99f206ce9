"""A kill, Ctrl-C or a full disk loses nothing that was finished, and leaves nothing that looks finished."""

import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
import toy

import hustings
from hustings.core.files import atomic
from hustings.llm.replies import Outcome, Reply
from hustings.llm.store import Store

pytest.importorskip("resource")

SEARCH = """
[task]
targets.stance = ["neutral", "favour", "against"]
[classifier]
kind = "lexical"
[search]
folds = 3
"""
FIT = ["fit", "lexical", "--task", "search.toml", "--train", "more.csv", "-o", "model"]
# The signal comes as the named file or folder is about to take its place.
SIGNALLED = """
import os, signal, sys
from hustings.cli import main

signal.signal(signal.SIGINT, signal.default_int_handler)
number, ending, count = int(sys.argv[1]), sys.argv[2], [int(sys.argv[3])]

def signalling(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith(ending):
        count[0] -= 1
        if count[0] == 0:
            os.kill(os.getpid(), number)

sys.addaudithook(signalling)
main(sys.argv[4:])
"""
ON_A_FULL_DISK = """
import resource, sys
from hustings.cli import main

resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
for command in sys.argv[1:]:
    try:
        main(command.split())
    except SystemExit as stopped:
        print(stopped.code)
"""
SHARING = """
import sys
from contextlib import closing
from pathlib import Path
from hustings.core.workspace import Workspace
from hustings.llm.replies import Outcome, Reply
from hustings.llm.store import Store

print("ready", flush=True)
for name in sys.stdin:
    with closing(Store(Path(name.strip()))) as store:
        store.put(sys.argv[1], Reply(Outcome.DONE, sys.argv[1]))
    workspace = Workspace()
    (workspace.folder("frozen", name) / sys.argv[1]).touch()
    workspace.clear()
    print("done", flush=True)
"""


def run(script, *arguments):
    return subprocess.run([sys.executable, "-B", "-c", script, *map(str, arguments)], capture_output=True, text=True)


def visible(folder="."):
    paths = [path for path in Path(folder).rglob("*") if not any(part[0] == "." for part in path.parts)]
    return {str(path): path.read_bytes() for path in paths if path.is_file()}


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("search.toml").write_text(SEARCH)
    toy.stance_rows(300, seed=1).write_csv("more.csv")
    hustings.fit("lexical", toy.stance_rows(), task=toy.STANCE, output="model")


def test_a_full_disk_is_named_and_leaves_the_old_outputs_and_nothing_else():
    outputs = [f"out.{format}" for format in ("csv", "xlsx", "parquet")]
    for name in outputs:
        Path(name).write_text("old")
    before = visible()
    result = run(ON_A_FULL_DISK, " ".join(FIT), *(f"predict model more.csv -o {name}" for name in outputs))
    assert result.stdout.split() == ["2"] * 4, result.stderr
    for name in ("model", *outputs):
        assert f"Could not write {str(Path(name).resolve())!r}: File too large. Free some space" in result.stderr
    assert "Traceback" not in result.stderr
    assert visible() == before and not list(Path().glob(".*"))


@pytest.mark.parametrize(("number", "ending"), [(signal.SIGINT, "model"), (signal.SIGKILL, ".replaced")])
def test_a_signal_in_a_save_leaves_the_old_model(number, ending):
    before = visible()
    result = run(SIGNALLED, int(number), ending, 1, *FIT)
    assert result.returncode in (130, -signal.SIGKILL) and "Traceback" not in result.stderr
    assert visible() == before


def test_the_next_use_finds_a_model_that_had_stepped_aside_when_a_kill_came():
    before = visible()
    assert run(SIGNALLED, int(signal.SIGKILL), "model", 1, *FIT).returncode == -signal.SIGKILL
    assert not Path("model").exists()
    assert hustings.load("model").predict("great")["pred_stance"].item() == "favour"
    assert visible() == before


def test_a_kill_leaves_no_copy_of_standard_input():
    Path("temporary").mkdir()
    command = [sys.executable, "-c", "from hustings.tables.reading import read_table; read_table('-')"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=os.environ | {"TMPDIR": "temporary"}) as reader:
        reader.stdin.write(b"a post\n" * 2**18)  # More than a pipe holds, so the copy has begun when this returns.
        reader.stdin.flush()
        reader.kill()
    assert not list(Path("temporary").iterdir())


def test_a_killed_search_keeps_its_trials_and_ends_as_an_unbroken_one(caplog):
    killed = run(SIGNALLED, int(signal.SIGKILL), ".safetensors", 3, "search", "search.toml", *FIT[4:6], "-o", "found")
    assert killed.returncode == -signal.SIGKILL and not Path("found").exists()
    with caplog.at_level("INFO", "hustings"):
        resumed = hustings.search("search.toml", "more.csv", output="found")
    assert caplog.text.count("Trial (") == 1
    assert resumed.table.equals(hustings.search("search.toml", "more.csv").table)


def test_a_file_that_another_program_holds_is_named(monkeypatch):
    def held(source, target):
        raise PermissionError(13, "Access is denied", str(source), None, str(target))

    monkeypatch.setattr(os, "replace", held)
    with pytest.raises(PermissionError, match=r"out.csv': Access is denied. Close it"), atomic(Path("out.csv")) as new:
        new.touch()


def test_the_longest_name_that_a_disk_allows_can_be_written():
    hustings.sample(hustings.predict("model", "more.csv"), 5, output="a" * 251 + ".csv")
    assert len(pl.read_csv("a" * 251 + ".csv")) == 5


def test_two_processes_share_a_new_reply_store_and_a_workspace():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with (
        subprocess.Popen([sys.executable, "-c", SHARING, "a"], **pipes) as first,
        subprocess.Popen([sys.executable, "-c", SHARING, "b"], **pipes) as second,
    ):
        assert [one.stdout.readline() for one in (first, second)] == ["ready\n"] * 2
        for name in (f"{number}.sqlite" for number in range(20)):
            for one in (first, second):
                print(name, file=one.stdin)
            assert [one.stdout.readline() for one in (first, second)] == ["done\n"] * 2
            store = Store(Path(name))
            assert [store.get(digest).text for digest in "ab"] == ["a", "b"]
            store.close()


def test_a_reply_store_opens_while_another_process_is_making_it():
    Store(Path("replies")).close()
    with closing(sqlite3.connect("replies", isolation_level=None)) as other:
        other.executescript("PRAGMA journal_mode = DELETE; BEGIN IMMEDIATE;")
        store = Store(Path("replies"))
    with closing(store):
        store.put("digest", Reply(Outcome.DONE, "kept"))
        assert store.get("digest").text == "kept"


@pytest.mark.parametrize(
    ("given", "output"),
    [
        ("x.csv.run.json", "x.csv"),
        ("more.csv", "x.csv.run.json"),
        ("more.csv", "model/manifest.json"),
        ("-", "more.csv"),
    ],
)
def test_an_output_replaces_no_run_record_model_or_piped_file(given, output, monkeypatch):
    Path("x.csv.run.json").write_text('[{"text": "great"}]')
    before = visible()
    with Path("more.csv").open() as piped, pytest.raises(hustings.HustingsError, match="Choose another"):
        monkeypatch.setattr(sys, "stdin", piped)
        hustings.predict("model", given, output=output)
    assert visible() == before
