import gc
import multiprocessing
import os
import sys
from functools import partial
from multiprocessing import forkserver
from pathlib import Path

import pytest
from hypothesis import settings

import minwidth as mw
from minwidth.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")
# The tests run in two processes, which fill two cores. torch and numpy are not imported yet.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
gc.set_threshold(50_000)  # the default would search for garbage after every 700 new objects


def pytest_collection_modifyitems(items):
    """The tests that fork go first, so that they fall to one process and share its fork server."""
    items.sort(key=lambda item: "forks" not in item.fixturenames)


def pytest_collection_finish():
    gc.freeze()  # otherwise each full collection walks through all of torch and pandas


@pytest.fixture(scope="session", autouse=True)
def _one_timing():
    """A speed is the best of many runs. No test depends on a speed, so one run will do."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("minwidth.network.measurement.modules._MOST_RUNS", 1)
        patch.setattr("minwidth.scoring.cost._TIMING_S", 0)
        yield


@pytest.fixture(autouse=True)
def _own_import_path(monkeypatch):
    """Loading a plugin file adds its folder to the path, and no later test should see that."""
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture(scope="session")
def forks():
    """A multiprocessing context whose processes start from tests/preloaded.py."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["preloaded"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
        forkserver.ensure_running()
    return context


@pytest.fixture
def quick_workers(forks, monkeypatch):
    """Workers are still processes of their own, but start from the fork server."""
    import loky

    pool = partial(loky.ProcessPoolExecutor, context=forks)
    monkeypatch.setattr(loky, "ProcessPoolExecutor", pool)


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run a command in an empty folder: its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (main(list(map(str, arguments))), *capsys.readouterr())


@pytest.fixture(scope="session")
def _small_table():
    names = ["relu", "hardtanh", "gelu", "elu", "leaky_relu", "leaky_relu_0.2", "tanh"]
    return mw.run(names, ["runge", "forrester"], 1e-2)


@pytest.fixture
def table(_small_table):
    return _small_table.copy()
