import io
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import pytest
import toy
from hypothesis import settings

from hustings.cli import main

# The test models are tiny, so more threads only wait for each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# The suite expects the processor's runtimes. `make test-gpu` names a device.
os.environ.setdefault("CUDA_VISIBLE_DEVICES", "")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _never_the_users_cache(tmp_path_factory):
    os.environ["HUSTINGS_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["XDG_DATA_HOME"] = str(tmp_path_factory.mktemp("data"))


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """Each test has an empty cache folder."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("HUSTINGS_CACHE", str(folder))
    return folder


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets, which are not part of the project."""
    if not os.environ.get("HUSTINGS_DATA"):
        pytest.skip("HUSTINGS_DATA does not name a folder of the real data sets")
    return Path(os.environ["HUSTINGS_DATA"]).resolve()


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    return toy.make_backbone(tmp_path_factory.mktemp("bert"))


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.code == 0, self.err
        return pl.read_csv(self.out.encode(), infer_schema=False)


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run the command line in this process."""

    def run(*arguments, stdin=""):
        capsys.readouterr()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode()), encoding="utf-8"))
        with pytest.raises(SystemExit) as stopped:
            main(list(map(str, arguments)))
        return Result(stopped.value.code, *capsys.readouterr())

    return run
