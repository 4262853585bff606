"""Sizes that cannot fit in memory are refused before anything is allocated."""

import numpy as np
import pytest

import minwidth as mw
from minwidth.methods.fitted.prepared import workspace, workspace_bytes
from minwidth.methods.fitted.runs import Points, Shape
from minwidth.plugins import method


@pytest.fixture
def one_gigabyte(monkeypatch):
    monkeypatch.setattr(method, "installed_bytes", lambda: 10**9)


def test_a_fit_that_cannot_fit_in_memory_names_its_sizes(one_gigabyte):
    fan = mw.Target("fan", lambda x: x * np.arange(900), 1, 900, survey=0)
    with pytest.raises(mw.Unsupported, match=r"width 1, depth 1,000, .* machine has 1 GB"):
        mw.fit(fan, width=1, depth=1000)
    with pytest.raises(mw.Unsupported, match="budget 100,000,000"):
        mw.fit("runge", width=1000, depth=1, budget=10**8)
    row = mw.run("gelu", fan, methods="shallow", seeds=0).iloc[0]
    assert row["status"] == "unsupported" and "d_out 900 would need" in row["reason"]


@pytest.mark.parametrize("shape", [Shape(2, 3, 20, 1), Shape(30, 4, 2, 9)])
def test_the_estimate_is_what_the_workspace_takes(shape):
    points = Points(np.zeros((shape.d_in, 256)), np.zeros((shape.d_out, 256)), np.ones(256))
    states, slopes, work, *rest = workspace(shape, points)
    taken = sum(array.nbytes for array in (states, slopes, *work, *rest))
    assert workspace_bytes(shape, 256) == pytest.approx(taken, rel=0.1)
