import os
import signal
import time
from contextlib import suppress

import numpy as np
import pandas as pd
import psutil
import pytest

import minwidth as mw
from support import as_a_command, plugin_text


def test_a_rerun_does_only_what_is_missing_unless_forced(tmp_path):
    first = mw.run(["relu", "gelu"], "runge", 0.1, out=tmp_path)
    second = mw.run(["elu", "gelu", "relu"], "runge", 0.1, out=tmp_path)
    assert second["time"].tolist()[:0:-1] == first["time"].tolist()
    forced = mw.run("gelu", "runge", 0.1, out=tmp_path, force=True)
    assert forced["time"].item() > second["time"].max()
    assert len(mw.load_results(tmp_path)) == 3


@pytest.mark.parametrize(
    "edit", [("[0.1]", "[0.4]"), ("z * SLOPES", "0.5 * z * SLOPES"), ("z: f(z))", "z: f(z), None)")]
)
def test_editing_a_global_a_helper_or_a_declaration_redoes_the_case(write, tmp_path, edit):
    text = plugin_text(mine="f(z)") + "SLOPES = [0.1]\nf = lambda z: z.maximum(z * SLOPES[0])\n"
    rows = [
        mw.run("mine", "runge", plugins=write("mine.py", version), out=tmp_path).iloc[0]
        for version in (text, "# a remark\n" + text, text.replace(*edit))
    ]
    assert rows[0]["time"] == rows[1]["time"] < rows[2]["time"]
    assert mw.load_results(tmp_path)["time"].tolist() == [rows[2]["time"]]


def test_editing_a_target_redoes_the_case(tmp_path):
    pace = [3]
    target = mw.Target("mine", lambda x: np.sin(pace[0] * x), 1, 1)
    slow = mw.run("relu", target, out=tmp_path)
    pace[0] = 30
    assert mw.run("relu", target, out=tmp_path)["depth"].item() > 3 * slow["depth"].item()


def test_a_full_disk_loses_only_the_case_in_flight(tmp_path, monkeypatch):
    def filling(descriptor):
        if list(tmp_path.glob("cases/*.json")):
            raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", filling)
    with pytest.raises(mw.InputError, match="No space"):
        mw.run(["relu", "gelu"], "runge", 0.1, out=tmp_path)
    assert mw.load_results(tmp_path)["activation"].tolist() == ["relu"]


@pytest.fixture
def launch(forks, tmp_path):
    """Start a run in a process of its own. Its errors go to the file `log`, beside its rows."""

    def launch(*arguments, forked=True):
        words = ["run", "--target=runge", "--tolerance=0.1", f"--out={tmp_path}", *arguments]
        run = forks.Process(target=as_a_command, args=(words, tmp_path / "log", forked))
        run.start()
        return run

    return launch


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_stopped_run_keeps_its_rows_and_leaves_no_worker(launch, write, tmp_path, stop, status):
    """The worker that gets Ctrl-C is started as a user's is, from a new Python."""
    plugin = write("slow.py", plugin_text(slow="time.sleep(600)"))
    words = "--activation=relu", "--activation=slow", f"--plugin={plugin}", "--workers=1"
    run = launch(*words, forked=stop != signal.SIGINT)
    while not list(tmp_path.glob("cases/*.json")):
        assert run.is_alive()
        time.sleep(0.1)
    workers = psutil.Process(run.pid).children(recursive=True)
    (os.killpg if stop == signal.SIGINT else os.kill)(run.pid, stop)
    run.join(60)
    assert run.exitcode == status
    deadline = time.monotonic() + 30
    while any(map(is_working, workers)):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    assert workers and "Traceback" not in (tmp_path / "log").read_text()
    assert mw.load_results(tmp_path)["activation"].tolist() == ["relu"]


def is_working(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_two_runs_share_a_folder(launch, tmp_path):
    runs = [launch("--activation=gelu", f"--activation={own}") for own in ("relu", "elu")]
    for run in runs:
        run.join()
    assert [run.exitcode for run in runs] == [0, 0], (tmp_path / "log").read_text()
    stored = pd.read_parquet(tmp_path / "results.parquet")
    assert sorted(stored["activation"]) == ["elu", "gelu", "relu"]
