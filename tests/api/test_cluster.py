import os
import shutil
import signal
import socket
import sys
import time
from importlib.util import find_spec
from unittest import mock

import polars as pl
import pytest
import toy

import hustings
from hustings.api import cluster
from hustings.api.parcel import Parcel

FILES, ROWS_A_FILE = 12, 30
needs_ray = pytest.mark.skipif(not find_spec("ray") or sys.platform == "win32", reason="needs Ray and SIGKILL")


@pytest.fixture
def model(tmp_path):
    """A model folder that refers to another."""
    hustings.fit("lexical", toy.stance_rows(), task=toy.STANCE, output=tmp_path / "models" / "member")
    members = [{"kind": "model", "model": str(tmp_path / "models" / "member")}, {"kind": "lexical", "longest": 3}]
    recipe = {"task": toy.STANCE, "classifier": {"kind": "vote", "members": members}}
    hustings.fit(recipe, toy.stance_rows(), output=tmp_path / "models" / "vote")
    return tmp_path / "models" / "vote"


@pytest.fixture
def loopback(monkeypatch):
    """Without this, Ray finds its own address by opening a socket toward the internet."""
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    from ray._private import ray_constants

    assert not ray_constants.ENABLE_RAY_CLUSTER


@pytest.fixture
def two_machines(loopback, tmp_path, monkeypatch):
    """Two Ray nodes of one core, with no folder of the user's."""
    from ray.cluster_utils import Cluster

    nodes = Cluster(shutdown_at_exit=False, enable_token_auth=False)
    quick = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500, "health_check_failure_threshold": 3}
    try:
        # The API server would call cloud metadata services, and report that statistics are off.
        with monkeypatch.context() as patch, mock.patch("ray._private.node.Node.start_api_server"):
            for name in ("HUSTINGS_CACHE", "XDG_DATA_HOME"):
                patch.setenv(name, str(tmp_path / "elsewhere"))
            with mock.patch("ray._private.utils.write_ray_address"):
                nodes.add_node(no_monitor=True, include_log_monitor=False, _system_config=quick)
            second = nodes.add_node()
        yield nodes.address, second
    finally:
        nodes.shutdown()


@needs_ray
@pytest.mark.filterwarnings("ignore::DeprecationWarning:ray")
def test_a_cluster_that_loses_a_worker_gives_what_one_process_gives(cli, model, two_machines, tmp_path, monkeypatch):
    address, doomed = two_machines
    posts, output, seen, died = (tmp_path / name for name in ("posts", "labelled", "seen.csv", "died"))
    posts.mkdir()
    rows = toy.stance_rows(FILES * ROWS_A_FILE, seed=1).with_row_index("id")
    for number, part in enumerate(rows.iter_slices(ROWS_A_FILE)):
        part.write_csv(posts / f"{number:02}.csv")
    (posts / "05a.csv").write_text("id,text,stance\n")
    hustings.predict(model, posts, output=tmp_path / "alone.parquet")
    score, pack = cluster._score_block, Parcel.of
    doomed_id, raylet = doomed.node_id, doomed.all_processes["raylet"][0].process.pid

    def packed_and_gone(stored):
        parcel = pack(stored)
        shutil.rmtree(model.parent)
        return parcel

    def watched(*arguments):
        import ray

        node = ray.get_runtime_context().get_node_id()
        result = score(*arguments)
        with seen.open("a") as file:
            print(node, os.getpid(), cluster._loaded.cache_info().misses, output.exists(), sep=",", file=file)
        if node == doomed_id and seen.read_text().count(node) == 2:
            died.touch()
            os.kill(raylet, signal.SIGKILL)
            os.kill(os.getpid(), signal.SIGKILL)
        # The other worker waits, so that most of the work is still to do when this happens.
        deadline = time.monotonic() + 180
        while node != doomed_id and not died.exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        return result

    monkeypatch.setattr(Parcel, "of", packed_and_gone)
    monkeypatch.setattr(cluster, "_score_block", watched)
    result = cli("predict", model, posts, "--ray", address, "-o", output)

    assert (result.code, result.out) == (0, "") and f"Rows: {len(rows)}.\n" in result.err
    assert pl.read_parquet(output).equals(pl.read_parquet(tmp_path / "alone.parquet"))
    assert pl.read_parquet(output)["id"].cast(int).to_list() == list(range(len(rows)))
    calls = pl.read_csv(seen, has_header=False, new_columns=["node", "process", "loads", "looked_finished"])
    assert died.exists() and calls["node"].n_unique() == 2
    assert (calls["loads"] == 1).all() and not calls["looked_finished"].any()
    assert cli("evaluate", output, "--json").out == cli("evaluate", tmp_path / "alone.parquet", "--json").out != ""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["judge", "--task", "polarization", "--ray", "auto"], "asks an LLM"),
        (["CASCADE", "--ray", "auto"], "ranks all the run's rows"),
        (["MODEL", "--ray", "auto"], "Give -o FOLDER"),
        pytest.param(["MODEL", "--ray", "ray://127.0.0.1:10001", "-o", "out"], "HOST:PORT", marks=needs_ray),
        pytest.param(["MODEL", "--ray", "auto", "-o", "models"], "which writing parts there would", marks=needs_ray),
    ],
)
def test_what_a_cluster_cannot_do_is_refused(cli, model, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cluster, "_connected", None)
    member = f'{{ kind = "model", model = "{model.as_posix()}" }}'
    task = 'task.targets.stance = ["neutral", "favour", "against"]'
    (tmp_path / "c.toml").write_text(f'{task}\n[classifier]\nkind = "cascade"\nmembers = [{member}, {member}]')
    result = cli("predict", *({"MODEL": model, "CASCADE": "c.toml"}.get(a, a) for a in arguments), "--text", "a")
    assert result.code == 2 and message in result.err


def test_a_missing_extra_gives_the_install_line(cli, model, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    result = cli("predict", model, "--text", "a", "--ray", "auto", "-o", model.parent / "out")
    assert result.code == 2 and 'pip install ".[ray]"' in result.err


@needs_ray
def test_a_wrong_address_is_refused_and_leaves_nothing(cli, model, loopback, tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "1")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        result = cli("predict", model, "--text", "a", "--ray", address, "-o", tmp_path / "out")
    assert result.code == 2 and "Could not join a Ray cluster" in result.err
    assert [path.name for path in tmp_path.iterdir()] == ["models"]
    assert os.environ["RAY_USAGE_STATS_ENABLED"] == "0"
