import random
import signal
import subprocess
import sys
import zipfile
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
import toy

import hustings
from hustings.api import resuming
from hustings.classifiers.lexical.classifier import Lexical
from hustings.core.scores import Scores
from hustings.tables.reading import read_table
from hustings.tables.writing import FORMATS

TASK = toy.STANCE | {"subtasks": {"1": ["stance"]}}
SECRET = "confidential"
ROWS_A_FILE = 20
# Each input file is a chunk. This process is killed as it starts on the third.
KILLED = """
import itertools, os, signal
from hustings.classifiers.lexical.classifier import Lexical
from hustings.cli import main
score, calls = Lexical._score, itertools.count()
Lexical._score = lambda self, rows: os.kill(os.getpid(), signal.SIGKILL) if next(calls) == 2 else score(self, rows)
main()
"""
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL or a limit on a file's size")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("resuming") / "model"
    hustings.fit("lexical", toy.stance_rows(), task=TASK, output=path)
    return path


@pytest.fixture
def posts(tmp_path):
    chance = random.Random(0)
    for folder in ("posts", "out"):
        (tmp_path / folder).mkdir()
    for number in range(3):
        texts = [f"{text} {SECRET} {number} {n}" for n, text in enumerate(toy.stance_rows(ROWS_A_FILE)["text"])]
        bulk = [chance.randbytes(4000).hex() for _ in texts]
        pl.DataFrame({"text": texts, "bulk": bulk}).write_csv(tmp_path / "posts" / f"{number}.csv")
    return tmp_path / "posts"


@pytest.fixture
def scoring(monkeypatch):
    """Counts the rows that are scored, and presses Ctrl-C once `stop_after` have been."""
    watch, score = SimpleNamespace(rows=0, stop_after=None), Lexical._score

    def watched(self, rows):
        if watch.stop_after is not None and watch.rows >= watch.stop_after:
            watch.rows, watch.stop_after = 0, None
            raise KeyboardInterrupt
        watch.rows += len(rows)
        return score(self, rows)

    monkeypatch.setattr(Lexical, "_score", watched)
    return watch


def interrupt(scoring, model, posts, output, *, after=2 * ROWS_A_FILE, **options):
    scoring.rows, scoring.stop_after = 0, after
    with pytest.raises(KeyboardInterrupt):
        hustings.predict(model, posts, output=output, **options)


def content(path):
    if path.suffix != ".zip":
        return read_table(path).frame().rows()
    with zipfile.ZipFile(path) as archive:
        return archive.read("prediction")


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def assert_finished(model, posts, output, cache):
    assert names(output.parent) == [output.name, f"{output.name}.run.json"]
    assert not list(cache.glob("predictions/*"))
    hustings.predict(model, posts, output=(whole := posts.parent / output.name))
    assert content(output) == content(whole)


@pytest.mark.parametrize("format", [*FORMATS, "zip"])
def test_after_ctrl_c_only_the_rest_is_scored(cli, model, posts, tmp_path, cache, scoring, format):
    output, scoring.stop_after = tmp_path / "out" / f"labelled.{format}", 2 * ROWS_A_FILE
    stopped = cli("predict", model, posts, "-o", output)
    assert (stopped.code, names(output.parent)) == (130, [])
    assert "again to resume" in stopped.err
    resumed = cli("predict", model, posts, "-o", output)
    assert (resumed.code, scoring.rows) == (0, ROWS_A_FILE)
    assert "Resuming" in resumed.err
    assert_finished(model, posts, output, cache)


@posix
@pytest.mark.parametrize("format", ["csv", "parquet", "xlsx"])
def test_a_killed_run_resumes_and_leaves_no_text_behind(model, posts, tmp_path, cache, scoring, monkeypatch, format):
    output, temporary = tmp_path / "out" / f"labelled.{format}", tmp_path / "tmp"
    temporary.mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    killed = subprocess.run([sys.executable, "-c", KILLED, "predict", model, posts, "-o", output], check=False)
    assert killed.returncode == -signal.SIGKILL
    [left] = names(output.parent)
    assert left.startswith(".unfinished-")
    hustings.predict(model, posts, output=output)
    assert (scoring.rows, names(temporary)) == (ROWS_A_FILE, [])
    assert_finished(model, posts, output, cache)


@posix
@pytest.mark.parametrize("format", ["csv", "parquet", "xlsx"])
def test_a_run_that_ran_out_of_room_resumes(cli, model, posts, tmp_path, cache, scoring, format):
    import resource

    output, limits = tmp_path / "out" / f"labelled.{format}", resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, limits[1]))
    try:
        full = cli("predict", model, posts, "-o", output)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (full.code, names(output.parent)) == (2, [])
    assert f"Could not write {str(output)!r}" in full.err and scoring.rows >= 2 * ROWS_A_FILE
    hustings.predict(model, posts, output=output)
    assert scoring.rows == 3 * ROWS_A_FILE
    assert_finished(model, posts, output, cache)


def test_scores_are_reused_only_for_the_same_rows_settings_and_model(model, posts, tmp_path, cache, scoring):
    output, own = tmp_path / "out" / "labelled.csv", tmp_path / "model"
    hustings.load(model).save(own)
    interrupt(scoring, own, posts, output)
    first, second = cache.glob("predictions/*/*")
    assert pl.read_ipc(first).select(pl.col(pl.String)).to_dict(as_series=False) == {"notes": [""] * ROWS_A_FILE}

    hustings.predict(own, posts, output=output, set=["balance=1"])
    assert scoring.rows == 3 * ROWS_A_FILE
    hustings.fit("lexical", toy.stance_rows(seed=1), task=TASK, output=own)
    scoring.rows = 0
    hustings.predict(own, posts, output=output)
    assert scoring.rows == 3 * ROWS_A_FILE and second.exists()

    interrupt(scoring, own, posts, output)
    (posts / "0.csv").write_bytes((posts / "0.csv").read_bytes().replace(b"great", b"awful"))
    hustings.predict(own, posts, output=output)
    assert scoring.rows == 2 * ROWS_A_FILE
    assert "favour" not in pl.read_csv(output)["pred_stance"][:ROWS_A_FILE]


def test_a_damaged_checkpoint_is_scored_again(model, posts, tmp_path, cache, scoring):
    interrupt(scoring, model, posts, output := tmp_path / "out" / "labelled.csv")
    damaged = next(cache.glob("predictions/*/*"))
    damaged.write_bytes(damaged.read_bytes()[:100])
    hustings.predict(model, posts, output=output)
    assert scoring.rows == 2 * ROWS_A_FILE
    assert_finished(model, posts, output, cache)


def test_a_cache_that_cannot_be_written_does_not_stop_the_run(model, posts, tmp_path, cache, caplog):
    (cache / "predictions").touch()
    hustings.predict(model, posts, output=tmp_path / "out.csv")
    assert len(content(tmp_path / "out.csv")) == 3 * ROWS_A_FILE
    assert caplog.text.count("Could not write to the cache") == 1


def test_a_cascade_resumes_and_still_ranks_the_whole_run(posts, tmp_path, cache, scoring):
    members = [{"kind": "lexical", "longest": 2}, {"kind": "lexical"}]
    cascade = hustings.fit(
        {"task": TASK, "classifier": {"kind": "cascade", "budget": 7, "members": members}}, toy.stance_rows()
    )
    interrupt(scoring, cascade, posts, output := tmp_path / "out" / "labelled.csv")
    hustings.predict(cascade, posts, output=output)
    assert scoring.rows == ROWS_A_FILE + 7
    assert_finished(cascade, posts, output, cache)


def test_a_slow_model_is_kept_in_pieces_within_a_chunk(model, tmp_path, scoring, monkeypatch):
    texts = [f"{text} {number}" for number, text in enumerate(toy.stance_rows(1200)["text"])]
    rows = pl.DataFrame({"text": [*texts, None, *texts[:50]]})
    expected = hustings.predict(model, rows)
    monkeypatch.setattr(resuming, "is_slow", lambda _: True)
    interrupt(scoring, model, rows, tmp_path / "out.parquet", after=1000)
    hustings.predict(model, rows, output=tmp_path / "out.parquet")
    assert scoring.rows == 200
    assert pl.read_parquet(tmp_path / "out.parquet").equals(expected)


def test_a_piece_of_long_texts_is_thirty_rows(model, monkeypatch):
    monkeypatch.setattr(resuming, "is_slow", lambda _: True)
    rows = pl.DataFrame({"text": ["x" * 9000] * 70})
    assert list(map(len, resuming.pieces(hustings.load(model).stored.classifier, rows))) == [30, 30, 10]


def test_scores_come_back_from_bytes_exactly():
    probabilities, codes = np.array([[1 / 3, 2 / 3], [np.nan, np.nan]]), np.array([1, -1])
    scores = Scores({"a b": probabilities}, {"a b": codes}, ["", "cut"], {"_length": pl.Series([2.5, None])})
    back = Scores.from_bytes(scores.to_bytes())
    np.testing.assert_equal((back.probabilities, back.decisions), ({"a b": probabilities}, {"a b": codes}))
    assert (back.notes, back.signals["_length"].to_list()) == (["", "cut"], [2.5, None])
