"""Noisy rows: the tolerance "best", and a numeric tolerance that their noise forbids."""

import io
import re
import shlex
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

import minwidth as mw
from minwidth.methods.fitted import progress
from minwidth.methods.fitted.noise import stopped_by_noise
from minwidth.methods.fitted.prepared import prepared
from minwidth.methods.fitted.runs import Points, Runs, Shape
from minwidth.methods.fitted.search import Search
from minwidth.methods.fitted.start import starts
from minwidth.methods.fitted.units import Units
from minwidth.methods.working_form import working_form
from minwidth.problem.task import Task
from support import BUNDLED

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (4400, 3))
#: Two neurons make it, and the third input does nothing.
CLEAN = np.tanh(3 * X[:, 0] + X[:, 1]) - np.tanh(2 * X[:, 1] - X[:, 0] - 1)
NOISY = CLEAN + 0.1 * CLEAN.std() * RNG.normal(size=len(X))
GIVEN, FRESH = slice(400), slice(400, None)


def error_of(net, y):
    return np.sqrt(np.mean((net(X[FRESH], "torch").numpy()[:, -1] - y[FRESH]) ** 2)) / y.std()


def test_best_finds_the_network_under_the_noise_and_says_what_to_expect(capsys):
    data = mw.Target.from_data("d", X[GIVEN], NOISY[GIVEN])
    net = mw.fit(data, "tanh", "best")
    assert (net.width, net.depth) == (2, 1) and error_of(net, CLEAN) < 0.03
    said = re.search(r"expect a relative error of (\S+) ± (\S+)\.", capsys.readouterr().err)
    assert float(said[1]) == pytest.approx(mw.measure(net, data).error, rel=0.01)
    assert float(said[1]) == pytest.approx(error_of(net, NOISY), abs=2 * float(said[2]))


def test_a_network_with_more_weights_than_rows_does_not_learn_the_noise():
    data = mw.Target.from_data("d", X[:100], NOISY[:100])
    assert error_of(mw.fit(data, "tanh", "best", width=24, depth=1), CLEAN) < 0.1


def test_a_noisy_output_does_not_drown_a_clean_one():
    data = mw.Target.from_data("d", X[GIVEN], np.c_[NOISY, CLEAN][GIVEN])
    assert error_of(mw.fit(data, "tanh", "best", width=3, depth=1), CLEAN) < 1e-3


def test_a_tolerance_that_the_noise_forbids_ends_with_a_command_that_works(cli, write):
    table = pd.DataFrame(X[GIVEN], columns=["a", "b", "c"]).assign(flow=NOISY[GIVEN])
    write("my runs.csv", table.to_csv(index=False))
    status, _, error = cli(
        "build", "my runs.csv", "--tolerance=.02", "--activation", "tanh", "-o", "n.safetensors"
    )
    assert status == 2 and re.search(r"about 0\.(09|1)\d*, which looks like noise", error)
    assert int(re.search(r"best of ([\d,]+) steps", error)[1].replace(",", "")) < 8000
    status, said, _ = cli(*shlex.split(error.splitlines()[-1])[1:])
    assert status == 0 and "On new rows, expect" in said
    assert error_of(mw.load_network("n.safetensors"), CLEAN) < 0.03


def test_clean_rows_that_a_width_cannot_fit_are_not_called_noise(cli, write):
    write("bowl.csv", pd.DataFrame({"x": X[:200, 0], "y": X[:200, 0] ** 2}).to_csv(index=False))
    narrow = "--activation", "tanh", "--width", 1, "--max-depth", 2
    error = cli("build", "bowl.csv", *narrow, "-o", "net.safetensors")[2]
    assert "width 2 passes" in error and "looks like noise" not in error


def test_best_is_refused_where_it_has_no_meaning(cli):
    with pytest.raises(mw.InputError, match="a positive number or 'best'"):
        mw.fit("runge", tolerance="bets")
    error = cli(
        "build", "runge", "--tolerance", "best", "--method", "shallow", "-o", "net.safetensors"
    )[2]
    assert "needs the method 'fitted'" in error


@pytest.mark.parametrize("engine", ["steps", "reference"])
def test_the_steps_end_where_the_posterior_is_flat_and_count_its_parameters(engine):
    ready, shape = prepared(BUNDLED["tanh"], working_form(BUNDLED["tanh"])), Shape(1, 2, 1, 1)
    x, prior = np.linspace(-1.7, 1.7, 64)[None], np.geomspace(1e-3, 3e-2, 7)
    points = Points(x, np.abs(x) ** 1.5 - 1, np.full(64, 1 / 64), fixed_penalty=0.0)
    start = starts(ready.curve, shape, points, 1, np.random.default_rng(0))
    points = replace(points, prior=prior)
    run = getattr(ready, engine)(Runs.of(shape, start, ready.own), points, 80)

    def outputs(weights):
        first, last = shape.maps(weights)
        hidden = ready.form.applied(torch.tanh, first[:, :1] @ torch.tensor(x) + first[:, 1:])
        return (last[:, :2] @ hidden + last[:, 2:])[0]

    weights = torch.tensor(run.weights[0])
    jacobian = torch.autograd.functional.jacobian(outputs, weights).numpy()
    slope = (outputs(weights).numpy() - points.y[0]) @ jacobian / 64
    np.testing.assert_allclose(slope, -prior * run.weights[0], atol=2e-4)
    gram = jacobian.T @ jacobian / 64
    settled = np.diag(np.linalg.solve(gram + np.diag(prior), gram))
    np.testing.assert_allclose(ready.reference.settled_shares(run, points)[1], settled, atol=1e-5)


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_in_a_terminal_only(monkeypatch, terminal):
    class Stream(io.StringIO):
        def isatty(self):
            return terminal

    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN", 0)
    monkeypatch.setattr(sys, "stderr", stream := Stream())
    mw.fit("runge", "tanh", depth=2, budget=100)
    assert ("fitting width 2, depth 2: error" in stream.getvalue()) == terminal


def test_a_smooth_misfit_is_no_noise_even_where_every_size_stalls_at_it():
    """A network around z² of depth 1 is a parabola at any width, and a wave is none."""
    square, x = mw.Activation("square", torch.square), X[:300, 0]
    for y, noisy in ((np.sin(9 * x), False), (RNG.normal(size=300), True)):
        task = Task(mw.Target.from_data("d", x, y), max_depth=1)
        search = Search(prepared(square, working_form(square)), Units(task, 0))
        assert bool(stopped_by_noise(search, ["y"], None, None)) == noisy


def test_a_table_too_wide_for_the_search_is_refused_at_once():
    X = np.random.default_rng(0).normal(size=(60, 700))
    with pytest.raises(mw.Unsupported, match=r"703 parameters.*fewer columns"):
        mw.fit(mw.Target.from_data("wide", X, X[:, 0]), tolerance="best")
