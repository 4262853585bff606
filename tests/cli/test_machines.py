"""Other people's machines."""

import errno
import io
import os
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor

import numba
import pytest
import torch

import minwidth as mw
from minwidth.cli import main
from minwidth.network.engines.compiling import compiled
from minwidth.plugins.method import require_device
from minwidth.runner import store
from support import ROOT, multiply_out

SAMPLE = ROOT / "tests/frozen/runge-1.safetensors"


def twice(x):
    return 2 * x


def test_a_damaged_or_unwritable_cache_is_compiled_afresh(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert compiled(twice)(1) == 2
    for pattern in ("*.nbc", "*.nbi"):
        (file,) = tmp_path.rglob(pattern)
        file.write_bytes(file.read_bytes()[:40])
        assert compiled(twice)(2) == compiled(twice)(2) == 4

    (file,) = tmp_path.rglob("*.nbc")  # zeros in the machine code, which still unpickles
    start, damaged = file.read_bytes().index(b"\x7fELF") + 64, bytearray(file.read_bytes())
    damaged[start : start + 256] = bytes(256)
    file.write_bytes(damaged)
    assert compiled(twice)(2) == 4 and file.read_bytes() != damaged

    def read_only(*_):
        raise OSError(errno.EROFS, "read-only")

    monkeypatch.setattr(numba.core.caching._CacheLocator, "ensure_cache_path", read_only)
    assert compiled(twice)(3) == 6


def test_a_kernel_that_one_cpu_cached_is_not_loaded_on_another(tmp_path, write):
    script = write(
        "cached.py",
        "from minwidth.network.engines.compiling import compiled\n"
        "def one():\n    return 1\ncompiled(one)()\n",
    )
    logs = [
        subprocess.check_output(
            [sys.executable, script], env={**os.environ, "NUMBA_DEBUG_CACHE": "1", **cpu}, text=True
        )
        for cpu in ({}, {"NUMBA_CPU_NAME": "generic"}, {})
    ]
    assert ["data loaded" in log for log in logs] == [False, False, True]


def test_without_the_compiler_torch_does_the_work(monkeypatch):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", 1)
    net, x = mw.fit("runge", "gelu", depth=2, width=7, budget=20), [[0.3]]
    assert net(x).item() == pytest.approx(multiply_out(net, x, torch.nn.GELU()).item())
    with pytest.raises(mw.Unsupported, match="NUMBA_DISABLE_JIT"):
        net(x, "fused")


def test_output_in_cp1252(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "cp1252"))
    assert main(["list", "targets"]) == 0
    assert b"ishigami" in written.getvalue() and b"\\u" in written.getvalue()


def test_a_lock_that_a_killed_run_left_is_not_waited_for(tmp_path, write, monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOSYS, "function not implemented")

    write("cases/.lock", "")
    monkeypatch.setattr("fcntl.flock", no_locks)
    mw.run("relu", "runge", 0.2, out=tmp_path)
    assert len(mw.load_results(tmp_path / "results.parquet")) == 1


def test_a_run_that_ends_while_the_table_is_written_is_in_it(tmp_path, monkeypatch):
    others, to_parquet = ["gelu"], store.to_parquet

    def slow(table):
        if others:
            mw.run(others.pop(), "runge", 0.2, out=tmp_path)
        return to_parquet(table)

    monkeypatch.setattr(store, "to_parquet", slow)
    mw.run("relu", "runge", 0.2, out=tmp_path)
    assert len(mw.load_results(tmp_path / "results.parquet")) == 2


def test_a_device_without_float64_is_refused(monkeypatch):
    def zeros(*size, dtype, device):
        if dtype == torch.float64:
            raise TypeError("the MPS framework doesn't support float64")
        return torch.ones(size)

    monkeypatch.setattr(torch, "zeros", zeros)
    require_device("mps", "float32")
    with pytest.raises(mw.InputError, match="'mps' for work in float64"):
        mw.fit("runge", device="mps")


def test_a_default_device_and_autocast_change_no_result():
    def results():
        own = mw.Activation("own", torch.nn.PReLU(device="cpu"))
        nets = (
            mw.fit("runge", own, depth=2, budget=20),
            mw.construct("runge", own, 0.2, 2, "float32"),
        )
        board = mw.score(own, setting="wide", problems=2, budget=20)
        run = mw.run(own, "runge", 0.2)
        errors = [mw.measure(net, "runge").error for net in nets]
        return [*errors, *board["digits"], *run["error"], bool(mw.check(own))]

    with torch.device("meta"), torch.autocast("cpu"):
        found = results()
    assert found == results()


def test_a_case_that_was_lost_with_another_is_tried_alone():
    class LosesTheFirst(ThreadPoolExecutor):
        lost = None

        def submit(self, *arguments):
            if self.lost:
                return super().submit(*arguments)
            self.lost = Future()
            self.lost.set_exception(RuntimeError("the worker died"))
            return self.lost

    with LosesTheFirst(1) as executor:
        assert set(mw.run(["relu", "gelu"], "runge", 0.2, executor=executor)["status"]) == {"ok"}


def test_a_timeout_that_cannot_be_enforced_is_refused(write):
    suite = write("slow.toml", 'targets = "runge"\ntimeout = 5')
    for options in ({"suite": suite}, {"timeout": 5}):
        with pytest.raises(mw.InputError, match="cannot be enforced"):
            mw.run(**options, scheduler="tcp://127.0.0.1:1")


def test_a_narrowing_cast_warns():
    with pytest.warns(mw.MinwidthWarning, match="float16 can ruin it"):
        mw.load_network(SAMPLE).to(torch.float16)


def test_progress_does_not_flood_a_log(cli):
    seeds = (f"--seed={seed}" for seed in range(6))
    log = cli("run", "--target=runge", "--activation=relu", "--tolerance=0.2", *seeds)[2]
    assert log.count("/6") == 2
