import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from unittest.mock import Mock

import dask
import pandas as pd
import pytest
import torch
from distributed import LocalCluster

import minwidth as mw
from minwidth.runner import sending, workers
from support import UNSTABLE, plugin_text


def assert_same(first, second):
    pd.testing.assert_frame_equal(first.drop(columns=UNSTABLE), second.drop(columns=UNSTABLE))


@pytest.mark.usefixtures("quick_workers")
def test_workers_and_executors_give_the_serial_rows():
    arguments = ["relu", mw.Activation("mine", lambda z: z * torch.sigmoid(z))], "figure_eight", 0.1
    options = {
        "methods": ["constructed", "trained"],
        "training": {"steps": 20, "depths": 2, "widths": 2},
        "seeds": 0,
    }
    serial, parallel = mw.run(*arguments, **options), mw.run(*arguments, **options, workers=2)
    assert_same(parallel, serial)
    assert (set(serial["workers"]), set(parallel["workers"])) == ({1}, {2})
    with ThreadPoolExecutor(2) as executor:
        assert_same(mw.run(*arguments, **options, executor=executor), serial)


@pytest.mark.usefixtures("quick_workers")
def test_a_plugin_that_raises_hangs_or_dies_costs_its_own_rows(write, tmp_path, monkeypatch):
    """The wait ends once the plugin hangs, so the test need not last as long as the limit."""
    hanging = tmp_path / "hanging"
    hangs = f"open({str(hanging)!r}, 'wb', 0).write(b'%d' % os.getpid()) and time.sleep(600)"
    plugin = write("bad.py", plugin_text(hangs=hangs, raises="1 / 0", dies="os._exit(1)"))

    def wait_unless_it_hangs(futures, _):
        while not (found := wait(futures, 0.05)).done:
            if hanging.exists() and int(hanging.read_text() or 0) in futures[0].pids():
                break
        return found

    def submit(pool, *arguments):
        future = sending.submit(pool, *arguments)
        future.pids = lambda: list(pool._processes)
        return future

    monkeypatch.setattr(workers, "submit", submit)
    monkeypatch.setattr(workers, "wait", wait_unless_it_hangs)
    names = ["hangs", "raises", "dies", "relu"]
    table = mw.run(names, "runge", 0.1, plugins=plugin, workers=2, timeout=500)
    assert table["status"].tolist() == ["timeout", "failed", "failed", "ok"]
    assert "ZeroDivisionError" in table["reason"][1] and "died" in table["reason"][2]


@pytest.mark.usefixtures("forks")
def test_every_row_arrives_once_from_a_cluster_that_loses_a_worker(write, tmp_path):
    """The plugin kills the first worker that calls it. Its file is gone before any does."""
    fuse = write("fuse", "")
    text = plugin_text(mine="once(z)") + (
        "os.remove(__file__)\n"
        "def once(z):\n"
        f"    if os.path.exists({str(fuse)!r}):\n"
        f"        os.remove({str(fuse)!r})\n"
        "        os.kill(os.getpid(), 9)\n"
        "    return z.relu()\n"
    )
    arguments = ["relu", "mine", "gelu"], ["runge", "forrester"], 0.1
    with (
        dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"}),
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as local,
    ):
        options = {"scheduler": local.scheduler_address, "out": tmp_path / "out"}
        table = mw.run(*arguments, plugins=write("mine.py", text), **options)
    assert not fuse.exists()
    assert sorted(mw.load_results(tmp_path / "out")["case_id"]) == sorted(table["case_id"])
    assert_same(table, mw.run(*arguments, plugins=write("mine.py", text)))


@pytest.mark.usefixtures("quick_workers")
def test_reuse_takes_no_time_and_a_forced_timeout_replaces_nothing(tmp_path):
    first = mw.score("relu", problems=4, out=tmp_path)
    stored = mw.load_results(tmp_path)
    pd.testing.assert_frame_equal(mw.score("relu", problems=4, out=tmp_path, timeout=1e-4), first)
    with pytest.warns(mw.MinwidthWarning, match="'gelu' was not redone .*time limit"):
        mw.score("gelu", problems=4, out=tmp_path, timeout=1e-4, force=True)
    pd.testing.assert_frame_equal(mw.load_results(tmp_path), stored)


def test_a_dead_worker_is_reported_and_replaces_nothing(tmp_path):
    class Dead(ThreadPoolExecutor):
        def submit(self, *_):
            raise RuntimeError("the worker died")

    stored = mw.run("relu", "runge", 0.2, out=tmp_path / "a")
    with pytest.warns(mw.MinwidthWarning, match="keeps its earlier rows"):
        again = mw.run("relu", "runge", 0.2, out=tmp_path / "a", executor=Dead(), force=True)
    mw.run("relu", "runge", 0.2, out=tmp_path / "b", executor=Dead())
    assert again["status"].item() == "failed"
    for folder in (tmp_path / "a", tmp_path / "a/results.parquet", tmp_path):
        pd.testing.assert_frame_equal(mw.load_results(folder), stored)


def test_a_worker_that_loky_replaces_keeps_its_guards(monkeypatch):
    given = {}
    monkeypatch.setattr(
        workers.loky, "ProcessPoolExecutor", lambda **own: given.update(own) or ThreadPoolExecutor()
    )
    workers._Worker("cpu", 1, None)._started().shutdown()
    assert given["initializer"] is workers._settle_in


@pytest.mark.parametrize("reaped", [True, False])
def test_a_dead_parent_is_noticed_though_getppid_goes_on_naming_it(monkeypatch, reaped):
    """That is how Windows behaves."""
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as parent:
        monkeypatch.setattr("os.getppid", lambda: parent.pid)
        monkeypatch.setattr(workers, "_WATCH_EVERY_S", 0.01)
        watcher = threading.Thread(target=workers._wait_for_end, args=[parent.pid], daemon=True)
        watcher.start()
        watcher.join(0.1)
        assert watcher.is_alive()
        parent.kill()
        if reaped:
            parent.wait()
        watcher.join(30)
        assert not watcher.is_alive()


def test_a_queue_of_jobs_is_waited_for(monkeypatch):
    monkeypatch.setattr(sending, "GRACE_S", -1)
    client = Mock(**{"nthreads.side_effect": [{"worker": 1}, {}, {}]})
    client.get_metadata.return_value = {"type": "dask_jobqueue.slurm.SLURMCluster"}
    check = sending.watchdog(client)
    with pytest.warns(mw.MinwidthWarning, match="wait for its next job") as said:
        check(), check()
    assert len(said) == 1


def test_a_cluster_that_loses_its_only_worker_ends_with_an_error(monkeypatch):
    monkeypatch.setattr(sending, "GRACE_S", 0.5)
    options = {
        "processes": False,
        "protocol": "tcp://",
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(n_workers=1, **options) as local:

        def watch_then_lose(client, watchdog=sending.watchdog):
            check = watchdog(client)
            local.sync(local.workers[0].close)
            return check

        monkeypatch.setattr(sending, "watchdog", watch_then_lose)
        with pytest.raises(mw.MinwidthError, match="has had no worker"):
            mw.run("relu", "runge", 0.2, scheduler=local.scheduler_address)
