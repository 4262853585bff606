import json
import math

import numpy as np
import pytest
import torch
from torch import nn

import minwidth as mw
from support import BUNDLED, ROOT, multiply_out, relative_error, uniform

SHORT = {"depth": 3, "budget": 150}


def true_error(net, name, sigma, p=2):
    target = mw.targets()[name]
    x = uniform(target, 100_000)
    return relative_error(multiply_out(net, x, sigma), target(x), p)


@pytest.mark.parametrize(
    ("target", "name", "tolerance", "width", "deepest"),
    [
        ("runge", "tanh", 1e-3, 2, 6),
        ("figure_eight", "gelu", 1e-2, 2, 12),
        ("knot", "sin", 0.01, 3, 4),
    ],
)
def test_a_fit_is_an_ordinary_network_within_its_tolerance(
    target, name, tolerance, width, deepest, tmp_path
):
    net = mw.fit(target, name, tolerance)
    assert net.width == width and net.depth <= deepest
    assert true_error(net, target, BUNDLED[name].frozen) <= tolerance
    net.save(tmp_path / "net.safetensors")
    x = uniform(mw.targets()[target], 99)
    torch.testing.assert_close(
        mw.load_network(tmp_path / "net.safetensors")(x, "fused"), net(x, "torch")
    )


def test_a_seed_gives_the_same_network_again():
    first, again, other = (mw.fit("franke", seed=seed, **SHORT) for seed in (1, 1, 2))
    assert torch.equal(first.weights, again.weights) and not torch.equal(
        first.weights, other.weights
    )


def test_a_miss_keeps_the_best_network_and_the_budget():
    with pytest.raises(mw.ToleranceMissed, match="against a tolerance of 1e-09") as miss:
        mw.fit("runge", "gelu", 1e-9, budget=390)
    row = mw.run("gelu", "runge", 1e-9, methods="fitted", options={"fitted": {"budget": 390}}).iloc[
        0
    ]
    assert (row["status"], row["steps"], row["budget"]) == ("missed", 30 * 7, 390)  # it stops at 12
    assert row["error"] == pytest.approx(
        true_error(miss.value.network, "runge", nn.GELU()), rel=0.03
    )
    assert row["digits"] == pytest.approx(-math.log10(row["error"]))


def test_each_norm_is_best_in_its_own():
    nets = {p: mw.fit("genz_discontinuous", "gelu", p=p, depth=1, budget=600) for p in (1, 6)}
    errors = {
        p: [true_error(net, "genz_discontinuous", nn.GELU(), p) for net in nets.values()]
        for p in nets
    }
    assert errors[1][0] < errors[1][1] and errors[6][1] < errors[6][0]


def test_a_uniform_fit_takes_the_known_upper_bound():
    net, target = mw.fit("figure_eight", "gelu", 0.02, p=math.inf), mw.targets()["figure_eight"]
    x = uniform(target, 100_000)
    assert net.width == 3 and np.abs(net(x).numpy() - target(x)).max() <= 0.02


def test_more_points_are_taken_when_a_fit_only_suits_its_own():
    """A network can put a jump anywhere between two points. It has no such freedom on a plane."""
    plane = mw.Target("plane", lambda x: x.sum(axis=1), 2, 1)
    jump = mw.Target("jump", lambda x: x[:, 0] + 0.3 * x[:, 1] > 0.6, 2, 1)
    options = {"fitted": {"depth": 1, "budget": 300}}
    rows = mw.run("gelu", [plane, jump], methods="fitted", options=options)
    assert rows["fit_points"][0] == 256 < rows["fit_points"][1]


def test_below_the_minimum_the_error_sits_on_the_floor(tmp_path):
    ellipse = mw.Target("ellipse", lambda t: [2, 1] * np.sin(2 * np.pi * t + [0, np.pi / 2]), 1, 2)
    options = {"fitted": {"depth": 4, "width": [1, 2], "budget": 1000}}
    narrow, wide = mw.run("sin", ellipse, methods="fitted", options=options).itertuples()
    together = math.hypot(*json.loads(narrow.output_errors).values()) / math.sqrt(2)
    assert together == pytest.approx(math.sqrt(0.5), rel=2e-3) == narrow.floor
    assert narrow.error >= together
    assert (narrow.width, narrow.parameters) == (1, 2 * 4 + 4) and wide.error < 1e-3

    net, x = mw.fit("torus", width=1, **SHORT), uniform(mw.targets()["torus"], 50)
    net.save(tmp_path / "net.safetensors")
    for engine in ("torch", "fused"):
        found = mw.load_network(tmp_path / "net.safetensors")(x, engine)
        np.testing.assert_allclose(found, multiply_out(net, x, nn.GELU()), atol=1e-7)


def test_a_request_past_the_limit_is_refused():
    with pytest.raises(mw.Unsupported, match="at most 4,096"):
        mw.fit("borehole", depth=10**9)
    with pytest.raises(mw.InputError, match="budget: expected"):
        mw.fit("runge", budget=0)


def test_build_on_the_command_line(cli, tmp_path):
    arguments = (
        "build",
        "runge",
        "--activation",
        "tanh",
        "--method",
        "fitted",
        "-o",
        "net.safetensors",
    )
    assert cli(*arguments, "--depth", 2, "--budget", 50)[0] == 0
    assert mw.load_network(tmp_path / "net.safetensors").depth == 2
    assert "against a tolerance" in cli(*arguments, "--budget", 13, "--tolerance", 1e-9)[2]
    assert "depth=2" in cli("build", "runge", "--depth=2", "--budget=9", "-o", "n.safetensors")[1]


def test_a_learnt_parameter_is_counted_saved_and_leaves_the_module_alone(tmp_path):
    module = nn.PReLU(init=0.9)
    leaky, bend = (
        mw.Activation("leaky", module, learn=True),
        mw.Target("bend", lambda x: abs(x - 0.4), 1, 1),
    )
    net, x = mw.fit(bend, leaky, depth=1, width=1, budget=100), uniform(bend, 99)
    assert net.activation.fn.weight.item() == pytest.approx(-1, abs=1e-3)
    assert net.parameter_count == 5 and module.weight.item() == leaky.fn.weight.item() > 0.89
    net.save(tmp_path / "net.safetensors")
    np.testing.assert_allclose(
        mw.load_network(tmp_path / "net.safetensors", leaky)(x), bend(x), atol=1e-3
    )

    recipe = {"widths": 1, "depths": 1, "steps": 150, "inits": "he"}
    rows = mw.run([leaky, "prelu"], bend, methods="trained", training=recipe).groupby("activation")
    assert rows["parameters"].max().to_dict() == {"leaky": 5, "prelu": 4}
    assert rows["error"].min()["leaky"] < 0.1 < rows["error"].min()["prelu"]


def test_the_frozen_sample_of_format_2_still_opens():
    leaky = mw.Activation("leaky", nn.PReLU(), learn=True)
    net = mw.load_network(ROOT / "tests/frozen/narrow-learnt-2.safetensors", leaky)
    assert (net.width, net.depth, net.parameter_count) == (1, 1, 6)
    np.testing.assert_allclose(net([[0.1, 0.2], [0.9, 0.3]]), [[0.1], [0.6]], atol=1e-3)
