"""The steady measure, on a simulated machine."""

import importlib
import math
from types import SimpleNamespace

import pytest

from support import ROOT


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """In the busy part of each second, the reference takes 1.6 times as long and the work 1.2."""
    monkeypatch.syspath_prepend(ROOT / "suite")
    steady = importlib.import_module("benchmarks.steady")
    machine = SimpleNamespace(wall=0.0, processor=0.0, busy=0.8, ratio=steady.steady_ratio)

    def spend(seconds, slowed):
        seconds *= slowed if machine.wall % 1 < machine.busy else 1
        machine.wall += seconds
        machine.processor += seconds
        return seconds

    def sleep(seconds):
        machine.wall += seconds

    machine.work = lambda: spend(0.05, 1.2)
    clock = {"process_time": lambda: machine.processor, "monotonic": lambda: machine.wall}
    monkeypatch.setattr(steady, "time", SimpleNamespace(**clock, sleep=sleep))
    monkeypatch.setattr(steady, "reference", lambda: spend(0.001, 1.6))
    monkeypatch.setattr(steady, "_USUAL", tmp_path / "best.json")
    monkeypatch.setattr(steady, "_CORES", [None])
    monkeypatch.setattr(steady.signal, "setitimer", lambda *_: None)
    return machine


def test_a_ratio_is_that_of_a_quiet_core(machine):
    assert machine.ratio(machine.work) == pytest.approx(50)


def test_a_core_that_is_never_quiet_again_gives_no_ratio(machine):
    machine.ratio(machine.work)
    machine.busy = math.inf
    with pytest.raises(TimeoutError, match="no core was quiet"):
        machine.ratio(machine.work)
