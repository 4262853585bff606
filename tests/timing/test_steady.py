"""The steady measure, on a simulated machine."""

import math
import signal
from types import SimpleNamespace

import pytest
import torch

from minwidth.timing.benchmarks import steady


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """In the busy part of each second, the reference takes 1.6 times as long and the work 1.2."""
    machine = SimpleNamespace(wall=0.0, processor=0.0, busy=0.8, share=1.0)

    def spend(seconds, slowed):
        seconds *= slowed if machine.wall % 1 < machine.busy else 1
        machine.wall += seconds / machine.share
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
    monkeypatch.setattr(steady, "_PATIENCE_S", 5)
    monkeypatch.setattr(steady.gc, "freeze", lambda: None)
    monkeypatch.setattr(steady.signal, "setitimer", lambda *_: None)
    return machine


def test_a_ratio_is_that_of_a_quiet_core(machine):
    assert steady.steady_ratios(machine.work) == pytest.approx([50] * 5)


@pytest.mark.parametrize("trouble", [{"busy": math.inf}, {"share": 0.5}])
def test_a_core_that_stays_busy_or_shared_gives_no_ratio_and_soon(machine, trouble):
    steady.steady_ratios(machine.work)
    vars(machine).update(trouble)
    start = machine.wall
    assert steady.steady_ratios(machine.work) == [] and machine.wall - start < 11


def test_work_that_watches_torchs_calls_does_not_slow_the_reference():
    """A slowed reference looks like a busy core, and the measure would wait for it in vain."""
    seen = []

    class Watch(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            seen.append(function)
            return function(*args, **kwargs or {})

    def work():
        with Watch():
            signal.raise_signal(signal.SIGALRM)

    call = steady._alternated(work, math.inf, 0)
    assert len(call.references) >= 2 and torch.addmm not in seen
