"""No `ok` against the evidence: features that are far narrower than a sample's spacing."""

import math

import numpy as np
import pytest
import torch

import minwidth as mw
from minwidth.paper.theory.exact import exact_error
from minwidth.problem.survey import _features, survey
from support import relative_error, script

SCRIPT = script("features")


def bump(x, width):
    return np.exp(-(((x - 0.61) / width) ** 2).sum(axis=1))


@pytest.mark.parametrize(("kind", "d_in"), SCRIPT["KINDS"])
def test_errors_agree_with_their_closed_forms(kind, d_in):
    for width in (1e-1, 1e-2, 1e-3) if (kind, d_in) == ("bump", 2) else (1e-1, 1e-3, 1e-5):
        row = SCRIPT["measured"](kind, d_in, width, seed=100)
        assert row["error"] == pytest.approx(row["truth"], abs=3 * row["error_se"] + 0.01), width


def test_a_strip_is_kept_when_its_highest_spike_has_the_wrong_sign():
    row = SCRIPT["measured"]("step", 2, 1e-4, seed=1)
    assert row["error"] == pytest.approx(row["truth"], rel=0.05)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_feature_is_climbed_whatever_the_sign_of_its_misfit(sign):
    target = mw.Target("bump", lambda x: x[:, 0] + sign * bump(x, 1e-5), 1, 1)
    flank = np.array([[0.61 + 5e-6]])
    for misfit in (0.7, -0.7):
        (feature,), _ = _features(target, flank, np.array([[misfit]]), spans=np.ones(1))
        assert feature.centre == pytest.approx(0.61, abs=1e-7) and feature.radii < 2e-5


def test_a_steep_front_is_not_a_narrow_feature():
    assert survey(mw.Target("front", lambda x: np.tanh((x - 0.61) / 1e-4), 1, 1)).features == ()


@pytest.mark.parametrize("seed", [103, 108])
def test_boxes_on_a_slanting_ridge_do_not_hide_the_rest_of_it(seed):
    row = SCRIPT["measured"]("slanting ridge", 2, 1e-5, seed)
    assert row["error"] == pytest.approx(row["truth"], rel=0.15)
    assert abs(row["error"] - row["truth"]) < 2 * row["error_se"] < 0.3 * row["truth"]


def test_a_construction_plans_for_a_bump_that_only_the_survey_sees():
    target = mw.Target("bump", lambda x: bump(x, 1e-5), 1, 1)
    net, x = mw.construct(target, "relu", 0.05), 0.61 + np.linspace(-1e-4, 1e-4, 4001)[:, None]
    assert net(x).max() == pytest.approx(1, abs=0.1)
    assert mw.measure(net, target).error == pytest.approx(exact_error(net, target), rel=0.02)
    assert exact_error(net, target) <= 0.05


def test_a_miss_says_where_the_feature_is():
    dot = mw.Target("dot", lambda x: x[:, 0] + 300 * bump(x, 1e-3), 2, 1)
    blind = mw.Method("blind", lambda case: SCRIPT["FirstInput"]())
    row, energy = mw.run("relu", dot, methods=blind).iloc[0], 300**2 * math.pi / 2 * 1e-6
    assert row["error"] == pytest.approx(math.sqrt(energy / (energy + 1 / 12)), rel=0.02)
    assert row["status"] == "missed" and "narrow feature at x = [0.6" in row["reason"]
    assert row["unseen"] == pytest.approx(-math.log(0.01) / 2**20)


def test_a_spike_of_the_network_that_the_search_finds_is_counted():
    class Spiky(torch.nn.Module):
        def forward(self, x):
            return x + 100 / (1 + ((x - 0.61) / 1e-6) ** 2)

    found = mw.measure(Spiky(), mw.Target("line", lambda x: x, 1, 1))
    assert found.error == pytest.approx(100 * math.sqrt(12 * 1e-6 * math.pi / 2), rel=0.03)


def test_nan_on_a_small_region_fails_the_row_with_the_point():
    hole = mw.Target("hole", lambda x: np.where(abs(x - 0.61) < 5e-6, np.nan, x), 1, 1)
    rows = mw.run(
        "relu",
        hole,
        methods=["constructed", "fitted", "trained"],
        training={"depths": 1, "steps": 5},
    )
    assert set(rows["status"]) == {"failed"} and rows["reason"].str.contains(r"x = \[0.6[01]").all()


@pytest.mark.parametrize("name", ["genz_continuous", "genz_discontinuous", "running_max", "runge"])
def test_kinks_and_jumps_are_not_narrow_features(name):
    assert survey(mw.targets()[name]).features == ()


@pytest.mark.parametrize(("name", "p"), [("relu", 2), ("hardtanh", 1), ("prelu", 3)])
def test_following_a_network_exactly_agrees_with_a_fine_grid_and_the_estimate(name, p):
    target = mw.targets()["figure_eight"]
    net, x = mw.construct(target, name, 0.2, p), (np.arange(2**20)[:, None] + 0.5) / 2**20
    exact, found = exact_error(net, target, p), mw.measure(net, target)
    assert exact == pytest.approx(relative_error(net(x).numpy(), target(x), p), rel=1e-3)
    assert found.error == pytest.approx(exact, abs=3 * found.error_se + 1e-4)
