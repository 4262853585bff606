"""Every output counts, however small it is beside the others."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch

import minwidth as mw
from minwidth.network.measurement.error import Estimate, Measurement
from minwidth.network.measurement.meters import QuickMeter
from minwidth.problem.arrays import Stream

X = np.random.default_rng(0).random((200, 1))
Y = pd.DataFrame({"pressure": 1e5 * X[:, 0], "angle": np.sin(9 * X[:, 0])})
TABLE = mw.Target.from_data("rig", X, Y)


def line(slopes, offsets):
    module = torch.nn.Linear(1, len(slopes)).double().requires_grad_(False)
    module.weight[:, 0], module.bias[:] = torch.tensor(np.array([slopes, offsets], float))
    return module


def test_a_small_output_beside_a_large_one_is_fitted_too():
    net = mw.fit(TABLE, "gelu", 0.01, width=4, depth=2, budget=300)
    assert ((net(X).numpy() - Y).pow(2).mean() ** 0.5 < 0.01 * Y.std()).all()
    row = mw.run("gelu", TABLE, 0.01, methods="shallow", seeds=0).iloc[0]
    assert row["status"] == "ok" and row["sup_error"] < 0.05 * 1e5 and row["width"] > 4


@pytest.mark.parametrize("p", [1, 2, math.inf])
def test_each_output_of_a_table_is_measured_against_its_own_spread(p):
    rows = TABLE.rows(Stream.REPORT, 0)
    y, found = Y.iloc[rows], X[rows] * [1.001e5, 0]
    wanted = np.linalg.norm(found - y, p, axis=0) / np.linalg.norm(y - y.mean(), p, axis=0)
    measured = mw.measure(line([1.001e5, 0], [0, 0]), TABLE, p)
    assert measured.output_errors == pytest.approx(dict(zip(Y, wanted, strict=True)))
    assert measured.error == pytest.approx(wanted[1]) and not measured.meets(0.5)
    assert "pressure 0.00" in measured.against(0.5)


def test_ok_needs_room_on_every_output():
    worst, unsure = Estimate(0.009, 0.0001), Estimate(0.008, 0.002)
    assert Measurement(0.009, 0.0001, 1, X[0], parts=(worst, worst)).meets(0.01)
    assert not Measurement(0.009, 0.0001, 1, X[0], parts=(worst, unsure)).meets(0.01)


@pytest.mark.parametrize(("p", "spread"), [(1, 1 / 4), (2, 12**-0.5), (math.inf, 1 / 2)])
def test_each_output_of_a_function_is_measured_against_its_own_spread(p, spread):
    target = mw.Target("two", lambda x: x * [1000, 1], 1, 2, survey=0)
    measured = mw.measure(line([1000, 1], [3, 0.1]), target, p)
    wanted = {"y0": 0.003 / spread, "y1": 0.1 / spread}
    assert measured.output_errors == pytest.approx(wanted, rel=2e-3)
    assert measured.error == measured.output_errors["y1"] and not measured.meets(0.1)
    assert measured.sup_error == pytest.approx(3)
    slopes = mw.measure(line([1000, 1.25], [0, 0]), target, p, derivative=1)
    assert slopes.output_errors == pytest.approx({"y0": 0, "y1": 0.25}, abs=1e-6)


BOTH = mw.Target("both", lambda x: np.c_[1e3 * x[:, 0], np.sin(9 * x[:, -1])], 1, 2, survey=0)


@pytest.mark.parametrize(
    ("make", "d_in", "p"),
    [
        (partial(mw.construct, activation="gelu"), 1, 2),
        (mw.construct, 1, math.inf),
        (mw.construct, 2, math.inf),
        (mw.construct_unbounded, 1, 2),
        (partial(mw.fit, width=4, depth=2, budget=200), 1, 2),
    ],
)
def test_every_way_to_a_network_holds_each_output_to_the_tolerance(make, d_in, p):
    target = replace(BOTH, d_in=d_in, domain=(0, 1))
    x = np.random.default_rng(0).random((20_000, d_in))
    y, found = target(x), make(target, tolerance=0.1, p=p)(x).numpy()
    sizes = partial(np.linalg.norm, ord=p, axis=0)
    assert (sizes(found - y) <= 0.1 * sizes(y - y.mean(axis=0))).all()


def test_a_narrow_peak_of_a_small_output_is_found():
    def peak(x):
        return np.c_[1e6 * x, x + 100 * np.exp(-(((x - 0.3) / 1e-5) ** 2))]

    lost = 100**2 * 1e-5 * math.sqrt(math.pi / 2)
    measured = mw.measure(line([1e6, 1], [0, 0]), mw.Target("peak", peak, 1, 2))
    assert measured.error == pytest.approx(math.sqrt(lost / (lost + 1 / 12)), rel=0.03)


def test_a_drawn_problem_is_scored_on_its_outputs_together():
    slopes = iter([1000, 1])
    family = mw.ProblemFamily(
        "lines", lambda *_: partial(np.multiply, next(slopes)), shapes=[(1, 2)]
    )
    measured = QuickMeter(family.problem(0, 0), "float64", 2).measure(line([1000, 1], [0, 0.1]))
    assert measured.error == pytest.approx(1e-4 * 12**0.5, rel=2e-3) and not measured.meets(0.1)


def test_build_names_the_error_of_each_output(cli, write):
    path = write("rig.csv", Y.assign(x=X).to_csv(index=False))
    shape = "--method", "fitted", "--depth", 1, "--width", 1, "--budget", 30
    status, said, _ = cli(
        "build", path, "--y", "pressure", "--y", "angle", *shape, "-o", "net.safetensors"
    )
    table = mw.Target.from_data("rig", pd.DataFrame({"x": X[:, 0]}), Y)
    errors = mw.measure(mw.load_network("net.safetensors"), table).output_errors
    assert status == 0 and f"pressure {errors['pressure']:.3g}, angle {errors['angle']:.3g}" in said
