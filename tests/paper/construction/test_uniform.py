"""Width d_in + d_out in the uniform norm."""

import itertools
import math
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minwidth as mw
from minwidth.paper.construction.planning.uniform import planes_on_cells
from support import BUNDLED, multiply_out, run_block, uniform


def sup_error(net, target, sigma=BUNDLED["relu"].frozen, count=20_000):
    """Relative, in plain torch, on points of which many lie on the faces."""
    unit = np.random.default_rng(1).uniform(-0.05, 1.05, (count, target.d_in))
    x, plain = target.locate(unit.clip(0, 1)), target(uniform(target, count))
    spread = np.abs(np.vstack([plain, target(x)]) - plain.mean(axis=0)).max()
    return np.abs(multiply_out(net, x, sigma) - target(x)).max() / spread


@given(st.lists(st.integers(1, 4), min_size=1, max_size=3), st.integers(1, 3), st.integers(0, 999))
def test_the_block_is_its_formula(counts, d_out, seed):
    rng, d_in = np.random.default_rng(seed), len(counts)
    edges = [np.array([0, *np.sort(rng.random(count - 1)), 1]) for count in counts]
    planes, steepness = rng.normal(size=(math.prod(counts), d_out, d_in + 1)), 9 * rng.random(d_in)
    x, candidates = rng.random((300, d_in)), []
    for plane, cell in zip(planes, itertools.product(*map(range, counts)), strict=True):
        fall = np.zeros(len(x))
        for t, knots, k, bend in zip(x.T, edges, cell, steepness, strict=True):
            fall += bend * sum(np.maximum(edge - t, 0) for edge in knots[1 : k + 1])
            fall += bend * sum(np.maximum(t - edge, 0) for edge in knots[k + 1 : -1])
        candidates.append(x @ plane[:, :-1].T + plane[:, -1] - fall[:, None])
    block = planes_on_cells(edges, planes, steepness)
    assert block.weights.shape[1] == d_in + d_out
    assert block.depth == math.prod(counts) + sum(count for count in counts if count > 1)
    found = run_block(block, x)[:, :d_out]
    np.testing.assert_allclose(found, np.max(candidates, axis=0), atol=1e-9)


@settings(max_examples=6)
@given(
    st.integers(2, 3),
    st.integers(1, 2),
    st.integers(0, 10**6),
    st.sampled_from(["gelu", "hardtanh", "leaky_relu", "elu"]),
)
def test_width_and_error_on_any_box_with_kinks(d_in, d_out, seed, name):
    rng = np.random.default_rng(seed)
    low, side = rng.uniform(-20, 20, d_in), 10 ** rng.uniform(-1, 2, d_in)
    mix, size = rng.normal(size=(d_in, d_out)), 10 ** rng.uniform(-4, 4)

    def f(x):
        unit = (x - low) / side
        return size * (np.sin(unit @ mix) + abs(unit[:, :1] - 0.37) + 300)

    target = mw.Target("random", f, d_in, d_out, low=low, high=low + side, survey=0)
    net = mw.construct(target, name, 0.1, math.inf)
    assert {len(bias) for _, bias in net.layers()[:-1]} == {d_in + d_out}
    assert sup_error(net, target, BUNDLED[name].frozen) < 0.1


@pytest.mark.parametrize(
    ("name", "tolerance", "most"), [("franke", 0.01, 450), ("ishigami", 0.05, 950)]
)
def test_depth(name, tolerance, most):
    target = mw.targets()[name]
    net = mw.construct(target, tolerance=tolerance, p=math.inf)
    assert (net.width, net.depth <= most) == (target.d_in + 1, True)
    assert sup_error(net, target) < tolerance


def test_a_steep_rise_is_followed_and_is_no_jump():
    cliff = mw.Target("cliff", lambda x: np.tanh(1e6 * (x[:, 0] - 0.3)) + x[:, 1], 2, 1)
    x = np.c_[0.3 + np.linspace(-1e-5, 1e-5, 2001), np.linspace(0, 1, 2001)]
    net = mw.construct(cliff, tolerance=0.05, p=math.inf)
    assert np.abs(net(x).numpy() - cliff(x)).max() < 0.05 * 1.9


@pytest.mark.parametrize(
    ("f", "d_in", "words"),
    [
        (lambda x: 3.0 * (x > 0.3), 1, r"jumps by 1.43 of its spread at x = \[0.3\]"),
        (lambda x: np.sin(9 * x[:, 0]) + 0.1 * ((x**2).sum(axis=1) < 0.5), 2, "by 0.0799 of its"),
    ],
)
def test_a_jump_is_a_miss_that_says_where(f, d_in, words):
    target = mw.Target("step", f, d_in, 1, survey=0)
    (row,) = mw.run("relu", target, 0.02, p=math.inf).to_dict("records")
    assert row["status"] == "missed" and re.search(words, row["reason"])


def test_a_task_too_deep_is_refused_with_a_tolerance_that_fits():
    with pytest.raises(mw.ToleranceMissed, match=r"about [\d,]+ layers") as refusal:
        mw.construct("franke", tolerance=1e-5, p=math.inf, max_depth=300)
    advice = float(re.search(r"(\S+) would fit", str(refusal.value))[1])
    assert mw.construct("franke", tolerance=advice, p=math.inf, max_depth=300).width == 3


def test_ridges_serve_only_where_the_planes_are_out_of_reach_and_the_row_says_so():
    """The crease runs along no axis, so a grid must be fine on all three."""
    crease = mw.Target("crease", lambda x: abs(x.sum(axis=1) - 1.5), 3, 1, survey=0)
    rows = mw.run("relu", [crease, "franke"], 0.2, p=math.inf, max_depth=100)
    assert rows[["status", "layout", "width"]].to_numpy().tolist() == [
        ["ok", "ridges", 5],
        ["ok", "planes", 3],
    ]
    with pytest.warns(mw.MinwidthWarning, match=r"ridges, at width 5.*over the limit of 100"):
        assert sup_error(mw.construct(crease, "relu", 0.2, math.inf, max_depth=100), crease) < 0.2
    assert mw.construct(crease, "relu", 0.2, math.inf).width == 4
