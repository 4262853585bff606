import math

import numpy as np
import pytest
import torch
from torch import nn

import minwidth as mw
from support import relative_error, uniform


@pytest.mark.parametrize(
    ("f", "shape", "reason", "floor", "exact"),
    [
        # Variances of 2 and 1/2 along the axes: the smaller is lost.
        (
            lambda t: [2, 1] * np.sin(2 * np.pi * t + [0, np.pi / 2]),
            (1, 2),
            "output lost",
            0.5,
            True,
        ),
        # The best rising fit is 0, then 2/3: it leaves 1/6 of a variance of 1/4.
        (lambda x: 1.0 * (np.abs(x - 0.5) < 0.25), (1, 1), "monotone", 2 / 3, True),
        (lambda x: x**3, (1, 1), "monotone", 0, True),
        (lambda x: np.sin(x[:, 0] + 2 * x[:, 1]), (2, 1), "input lost", 0, False),
        # Along (1, a) it loses (1 + a²)(1 − a/2)/12 of a variance of 1/6, and least at a = 1/3.
        (lambda x: x, (2, 2), "input lost", 25 / 54, False),
    ],
)
def test_floors_against_closed_forms(f, shape, reason, floor, exact):
    found = mw.error_floors(mw.Target("mine", f, *shape))[reason]
    assert found.error == pytest.approx(math.sqrt(floor), abs=5e-3)
    assert found.exact is exact


def test_there_is_no_floor_at_the_minimum_width():
    assert mw.error_floors("torus", width=3) == {}


@pytest.mark.parametrize(("d_in", "d_out"), [(1, 2), (2, 3), (2, 4), (3, 4), (3, 6)])
def test_the_crossing_target_is_the_papers_and_is_continuous(d_in, d_out):
    target, r = mw.crossing_target(d_in, d_out), d_out - d_in
    u = uniform(target, 2000)
    np.testing.assert_allclose(target(u / 3), np.pad(1 - 2 * u, ((0, 0), (0, r))), atol=1e-12)
    second = np.where(np.arange(d_in) < r, (2 + u) / 3, 1)
    wanted = np.pad(6 * second[:, :r] - 5, ((0, 0), (d_in, 0)))
    np.testing.assert_allclose(target(second), wanted, atol=1e-12)
    assert np.abs(target(u + 1e-3) - target(u)).max() < 1e-2


@pytest.mark.parametrize("shape", [(1, 2), (2, 3), (2, 4)])
def test_a_witness_is_found_on_constructed_and_random_networks(shape):
    target, (d_in, d_out) = mw.crossing_target(*shape), shape
    torch.manual_seed(0)
    random = nn.Sequential(nn.Linear(d_in, d_out), nn.Tanh(), nn.Linear(d_out, d_out)).double()
    for net in (mw.construct(target, "elu", 0.1), random.requires_grad_(False)):
        x = mw.find_witness(net, target).point[None]
        assert np.abs(net(torch.tensor(x)).numpy() - target(x)).max() >= 0.5


def test_one_neuron_wider_there_is_no_witness():
    target = mw.crossing_target(1, 2)
    witness = mw.find_witness(mw.construct(target, p=math.inf), target)
    assert not witness and "no witness" in str(witness)


def test_the_unbounded_network_is_the_target_inside_and_0_outside():
    target = mw.targets()["bump"]
    net, x = mw.construct_unbounded(target, 0.1), uniform(target, 8000)
    assert net.width == 3
    assert relative_error(net(x).numpy(), target(x)) < 0.1
    far = np.vstack([x * 1e4, x * [1, 1e6], x + 2])
    assert net(far[np.abs(far).max(axis=1) > 1]).abs().max() < 1e-9


def test_the_unbounded_method_gives_rows():
    table = mw.run(["relu", "gelu"], "bump", 0.1, methods="unbounded")
    assert table["status"].tolist() == ["ok", "unsupported"]


@pytest.mark.parametrize(
    ("arguments", "options", "bounds", "source"),
    [
        ((3, 1), {}, (3, 3), "Theorem 1"),
        ((1, 1, "elu"), {}, (2, 2), "Theorem 2"),
        ((1, 1, "gelu"), {}, (1, 2), "only bounds"),
        ((3, 1), {"domain": "unbounded"}, (4, 4), "Park, Yun"),
        ((1, 2, "leaky_relu", "uniform"), {}, (3, 3), "Theorem 3"),
        ((2, 3, "tanh", "uniform"), {}, (4, 7), "Kidger"),
        ((2, 2, "relu", "uniform"), {}, (4, 4), "Hwang"),
        ((7, 5, "leaky_relu", "uniform"), {}, (12, 12), "preprint"),
        ((4, 5, "tanh", "uniform"), {}, (8, 11), "preprint"),
        ((5, 3, "relu", "uniform"), {}, (6, 8), "Hanin"),
        ((3, 3, "gelu", "uniform"), {}, (3, 6), "only bounds"),
        ((3, 3, "relu"), {}, (3, 3), "Theorem 1"),
        ((2, 3, "gelu", "uniform"), {}, (3, 5), "only bounds"),
        ((2, 5, "mish"), {"architecture": "rnn"}, (5, 5), "recurrent"),
        ((2, 5), {"architecture": "brnn"}, (1, 5), "only bounds"),
    ],
)
def test_minimum_width(arguments, options, bounds, source):
    found = mw.minimum_width(*arguments, **options)
    assert (found.lower, found.upper) == bounds
    assert source in found.source


def test_an_activations_class_comes_from_its_values():
    assert mw.minimum_width(2, 2, mw.Activation("relu", torch.tanh, mw.Rescale())).upper == 6


def test_newer_bounds_hold_only_under_their_conditions():
    def bounds(*arguments):
        found = mw.minimum_width(*arguments)
        return found.lower, found.upper

    assert bounds(3, 1, "tanh") == (3, 3) and "Shin" in mw.minimum_width(3, 1, "sin").source
    assert bounds(3, 1, mw.Activation("undeclared", torch.tanh)) == (3, 6)
    assert bounds(3, 1, mw.Activation("affine", lambda z: 2 * z, analytic=True)) == (3, None)
    with pytest.raises(mw.InputError, match="not smooth"):
        bounds(3, 1, mw.Activation("false", torch.abs, analytic=True))
    assert bounds(2, 4, "elu", "uniform") == bounds(2, 4, "selu", "uniform") == (5, 5)
    assert bounds(2, 4, "softplus", "uniform") == (5, 6)
    assert [bounds(3, 1, name, "uniform")[0] for name in ("prelu", "softplus", "gelu")] == [4, 4, 3]
    jumps = (torch.sign, torch.floor, lambda z: z + 1e-3 * (z > 0.37))
    assert [bounds(1, 2, mw.Activation("jump", fn), "uniform")[0] for fn in jumps] == [2, 2, 2]
    assert [bounds(3, 3, mw.Activation("jump", fn), "uniform") for fn in jumps] == [(3, None)] * 3
    assert bounds(1, 2, "tanh", "uniform")[0] == 3
