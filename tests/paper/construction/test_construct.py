import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import minwidth as mw
from minwidth.activation.emulation.emulator import emulator_for
from minwidth.paper.construction.design import find_design
from minwidth.paper.construction.level import emulate, least_level
from minwidth.problem.task import Task
from support import BUNDLED, multiply_out, relative_error, uniform


@settings(max_examples=20)
@given(
    st.integers(1, 3),
    st.integers(1, 4),
    st.integers(0, 10**6),
    st.sampled_from([1, 2, 3]),
    st.sampled_from(["relu", "gelu", "hardtanh", "leaky_relu"]),
)
def test_width_and_error_on_random_smooth_targets(d_in, d_out, seed, p, name):
    rng = np.random.default_rng(seed)
    low, side = rng.uniform(-20, 20, d_in), 10 ** rng.uniform(-1, 2, d_in)
    mix, phase = rng.normal(size=(d_in, d_out)), rng.uniform(0, 6, d_out)
    size = 10 ** rng.uniform(-2, 3)

    def f(x):
        return size * (np.sin((x - low) / side @ mix + phase) + 3)

    target = mw.Target("random", f, d_in, d_out, low=low, high=low + side)
    net, x = mw.construct(target, name, 0.25, p), uniform(target, 3000)
    assert {len(bias) for _, bias in net.layers()[:-1]} == {max(d_in, d_out, 2)}
    assert relative_error(multiply_out(net, x, BUNDLED[name].frozen), f(x), p) < 0.25 * 1.05


@pytest.mark.parametrize(
    ("name", "tolerance", "p"),
    [
        ("runge", 1e-6, 2),
        ("figure_eight", 1e-3, 2),
        ("franke", 1e-3, 2),
        ("complex_square", 1e-2, 2),
        ("lorenz", 5e-2, 2),
        ("franke", 1e-2, 1),
        ("franke", 1e-2, 4),
        ("genz_discontinuous", 1e-2, 2),
    ],
)
def test_the_tolerances_that_are_promised(name, tolerance, p):
    target = mw.targets()[name]
    net, x = mw.construct(target, tolerance=tolerance, p=p), uniform(target, 8000)
    assert net.width == max(target.d_in, target.d_out, 2)
    assert relative_error(net(x).numpy(), target(x), p) < tolerance


@pytest.mark.parametrize(("name", "width"), [("figure_eight", 3), ("complex_square", 4)])
def test_uniform_approximation(name, width):
    target = mw.targets()[name]
    net, x = mw.construct(target, "gelu", 5e-2, math.inf), uniform(target, 50_000)
    wanted = target(x)
    assert net.width == width
    assert np.abs(net(x).numpy() - wanted).max() < 5e-2 * np.abs(wanted - wanted.mean(0)).max()


def test_float32_is_built_and_run_in_float32():
    target = mw.targets()["franke"]
    net, x = mw.construct(target, "gelu", 0.1, dtype="float32"), uniform(target, 8000)
    assert net.layers()[0][0].dtype == net(x).dtype == torch.float32
    assert relative_error(multiply_out(net, x, torch.nn.GELU()), target(x)) < 0.1


def test_a_constant_target_uses_the_absolute_error():
    net = mw.construct(mw.Target("flat", lambda x: 0 * x + 7, 2, 2))
    np.testing.assert_allclose(net(np.array([[0.2, 0.9]])), 7, atol=1e-2)


def test_no_lower_level_would_do():
    design, emulator = find_design(Task(mw.targets()["runge"], 1e-3)), emulator_for(BUNDLED["gelu"])
    least = least_level(design, emulator).level.number
    errors = [mw.measure(emulate(design, emulator, k), "runge").error for k in range(least + 1)]
    assert errors[-1] <= 1e-3 and min(errors[:-1]) > 0.96e-3


def test_a_miss_is_raised_with_the_best_network():
    with pytest.raises(mw.ToleranceMissed, match="does not converge") as missed:
        mw.construct("runge", mw.Activation("false", torch.tanh, mw.Rescale()))
    assert mw.measure(missed.value.network, "runge").error > 1e-2


def test_overflow_is_named_with_its_gain():
    naive = mw.Activation("naive", lambda z: torch.log1p(z.exp()), mw.Rescale())
    with pytest.raises(mw.ToleranceMissed, match=r"overflow.* at gain"):
        mw.construct("franke", naive, 0.1)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"activation": "gleu"}, "nearest are: .*gelu"),
        ({"tolerance": 0}, "tolerance"),
        ({"p": 0.5}, "p must"),
        ({"dtype": "int8"}, "dtype"),
        ({"activation": mw.Activation("a", lambda z: z.relu() - z.mean())}, "not elementwise"),
    ],
)
def test_bad_input(options, words):
    with pytest.raises(mw.InputError, match=words):
        mw.construct("runge", **options)


def test_a_level_with_rare_huge_errors_is_passed_over():
    threshold = mw.Activation("threshold", lambda z: z * (z > 1))
    assert mw.measure(mw.construct("reversal", threshold, 0.1), "reversal").sup_error < 4
