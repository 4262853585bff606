"""The steady measure, on a simulated clock."""

import importlib
import itertools
from types import SimpleNamespace

import pytest

from support import ROOT


@pytest.mark.parametrize("quiet_calls", [40, 0])
def test_a_ratio_is_that_of_the_quiet_calls(monkeypatch, tmp_path, quiet_calls):
    """A busy core slows the reference by 1.6 and the work by 1.2, which no ratio would cancel."""
    monkeypatch.syspath_prepend(ROOT / "suite")
    steady = importlib.import_module("benchmarks.steady")
    machine = SimpleNamespace(now=0.0, busy=False)
    loads = itertools.cycle([True] * 60 + [False] * quiet_calls)

    def spend(seconds, slowed):
        seconds *= slowed if machine.busy else 1
        machine.now += seconds
        return seconds

    def work():
        machine.busy = next(loads)
        spend(0.05, 1.2)

    clock = SimpleNamespace(process_time=lambda: machine.now, monotonic=lambda: machine.now)
    monkeypatch.setattr(steady, "time", clock)
    monkeypatch.setattr(steady, "reference", lambda: spend(0.001, 1.6))
    monkeypatch.setattr(steady, "_BEST", tmp_path / "best.json")
    monkeypatch.setattr(steady, "_EVERY_S", 0)
    ratio = steady.steady_ratio(work)
    if quiet_calls:
        assert ratio == pytest.approx(50)
    else:  # it gives up waiting, and takes what it has
        assert ratio == pytest.approx(50 * 1.2 / 1.6)
