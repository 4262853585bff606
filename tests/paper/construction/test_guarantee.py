"""`sup_bound`, and attempts to find a point past it."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import minwidth as mw
from minwidth.paper.construction import guarantee
from support import multiply_out

CONE = mw.Target("cone", lambda x: np.hypot(*(x - [0.3, 0.6]).T), 2, 1, lipschitz=1, survey=0)


def guaranteed(target, activation="relu", tolerance=0.2, **options):
    return mw.construct(target, activation, tolerance, math.inf, guaranteed=True, **options)


def worst_error(net, target, starts):
    """Climb from the worst of `starts` and of random points, by ever smaller steps."""
    rng, (low, high) = np.random.default_rng(0), target.box.T

    def errors(x):
        return np.abs(net(x).numpy() - target(x)).max(axis=1)

    x = np.vstack([starts, rng.uniform(low, high, (4000, target.d_in))])
    x = x[np.argsort(errors(x))[-50:]]
    for step in 0.7 ** np.arange(4, 64):
        moved = x + step * (high - low) * rng.normal(size=(8, *x.shape))
        tried = np.concatenate([x[None], moved.clip(low, high)])
        found = errors(tried.reshape(-1, target.d_in)).reshape(tried.shape[:2])
        x = tried[found.argmax(axis=0), np.arange(len(x))]
    return np.abs(multiply_out(net, x, net.activation) - target(x)).max()


@settings(max_examples=12)
@given(
    st.integers(1, 3),
    st.integers(1, 2),
    st.integers(0, 10**6),
    st.sampled_from(["relu", "relu6", "hardtanh", "hardsigmoid", "softshrink"]),
)
def test_no_point_is_past_the_bound(d_in, d_out, seed, name):
    """The target is cones and valleys of the full slope, and then gets spikes between the nodes."""
    rng, slope = np.random.default_rng(seed), 10 ** (seed % 7 - 3)
    low, side = rng.uniform(-50, 50, d_in), rng.uniform(1, 3, d_in)
    tips, signs = low + side * rng.random((d_out, 3, d_in)), rng.choice([-1, 1], d_out)
    asked = []

    def cones(x):
        asked.append(x)
        distances = np.linalg.norm(x[:, None, None] - tips, axis=-1).min(axis=-1)
        return slope * (signs * distances + 40)

    target = mw.Target(
        "cones", cones, d_in, d_out, low=low, high=low + side, survey=0, lipschitz=slope
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(guarantee, "blueprint_of", noting(guarantee.blueprint_of, asked, nodes := []))
        net = guaranteed(target, name, (0.05, 0.2, 0.5)[d_in - 1])
    assert net.width == d_in + d_out
    assert worst_error(net, target, tips.reshape(-1, d_in)) <= net.sup_bound

    # Of all functions of this slope with the same values at the nodes, these are the highest and
    # the lowest. They have a spike between any nodes, and would have been given the same network.
    values = cones(nodes[-1])
    for sign in (1, -1):

        def spikes(x, sign=sign):
            distances = cdist(x, nodes[-1])[..., None]
            return sign * (sign * values + slope * distances).min(axis=1)

        worst = worst_error(net, replace(target, f=spikes), target.box.T)
        assert 0.5 * net.sup_bound < worst <= net.sup_bound


def noting(build, asked, nodes):
    """`build`, which first notes the points at which the target was last asked: the nodes."""
    return lambda *arguments: nodes.append(asked[-1]) or build(*arguments)


def test_the_bound_is_the_slope_times_half_a_diagonal_and_a_little_for_rounding():
    """The spread is 1.5, so half a diagonal may be 0.99·0.1·1.5/3, which takes 15 by 14 cells."""
    ramp = mw.Target("ramp", lambda x: 3 * x[:, 0], 2, 1, lipschitz=3, survey=0)
    net = guaranteed(ramp, tolerance=0.1)
    assert net.depth == 15 * 14 + 15 + 14
    assert 0 < net.sup_bound - 3 * math.hypot(1 / 15, 1 / 14) / 2 < 1e-8
    assert net.sup_bound <= 0.1 * 1.5


def test_the_allowance_covers_the_rounding_of_float32():
    far = mw.Target("far", lambda x: x + 1e5, 1, 1, lipschitz=1, survey=0)
    net = guaranteed(replace(far, f=lambda x: x + 300), "hardsigmoid", 0.3, dtype="float32")
    x = np.linspace(0, 1, 10_001, dtype="float32")[:, None]
    worst = np.abs(net(x).numpy() - (x.astype(float) + 300)).max()
    assert 1 / 8 < worst <= net.sup_bound <= 0.15
    with pytest.raises(mw.ToleranceMissed, match=r"no guarantee in float32.*use float64"):
        guaranteed(far, tolerance=0.3, dtype="float32")


def test_the_bound_is_saved_and_goes_when_the_weights_change(tmp_path):
    net = guaranteed(CONE)
    net.save(tmp_path / "net.safetensors")
    assert mw.load_network(tmp_path / "net.safetensors").sup_bound == net.sup_bound > 0
    net.biases[3, 2] += 1e-9
    assert net.sup_bound is None
    with pytest.warns(mw.MinwidthWarning):
        assert mw.load_network(tmp_path / "net.safetensors").float().sup_bound is None
    assert mw.construct("runge", tolerance=0.3).sup_bound is None


def test_rows_have_the_bound_or_the_reason_why_not():
    false = mw.Activation("false", torch.nn.Softplus(beta=1e9), mw.Fit())
    activations, options = ["relu", "gelu", "leaky_relu", false], {"guaranteed": True}
    targets = [CONE, replace(CONE, name="undeclared", lipschitz=None)]
    rows = mw.run(activations, targets, 0.2, p=math.inf, options={"constructed": options})
    cone, undeclared = (rows[rows["target"] == each.name] for each in targets)
    assert cone["status"].tolist() == ["ok", *["unsupported"] * 3]
    assert cone["sup_error"].iloc[0] <= cone["sup_bound"].iloc[0] == guaranteed(CONE).sup_bound
    assert cone["reason"][1:].str.contains("exact emulation").all()
    assert undeclared["reason"].str.contains("lipschitz=L").all()


@pytest.mark.parametrize(
    "f",
    [
        lambda x: 1.001 * x @ [0.6, 0.8],
        lambda x: 0.5 * x[:, 0] + 1e-4 * np.sin(1e4 * x[:, 1]),
        lambda x: 0.1 * x[:, 0] + 0.3 * (x[:, 1] > 0.4),
        lambda x: 0.5 * x[:, 0] + 0.01 * np.exp(-((x - 0.371) ** 2).sum(axis=1) / 1e-5),
    ],
    ids=["slightly", "ripple", "jump", "spike"],
)
def test_a_constant_that_the_values_refute_is_an_error(f):
    with pytest.raises(mw.InputError, match=r"declares lipschitz=1, but its slope is .* from x ="):
        guaranteed(mw.Target("liar", f, 2, 1, lipschitz=1))


def test_a_point_past_the_bound_is_an_error_even_if_no_chord_showed_the_slope(monkeypatch):
    monkeypatch.setattr("minwidth.paper.construction.guarantee.require_slope", lambda target: None)
    monkeypatch.setattr(guarantee, "require_slope_between", lambda *_: None)
    with pytest.raises(mw.InputError, match="would bound the error by"):
        guaranteed(replace(CONE, lipschitz=0.9))


def test_rounding_in_the_target_refutes_nothing():
    rounded = replace(CONE, f=lambda x: (CONE.f(x) + 5).astype("float32"))
    assert guaranteed(rounded).sup_bound > 0


def test_a_guarantee_needs_the_uniform_norm_and_a_depth_within_reach():
    with pytest.raises(mw.InputError, match="needs p = inf"):
        mw.construct(CONE, guaranteed=True)
    with pytest.raises(mw.ToleranceMissed, match=r"about [\d,]+ layers.*would fit"):
        guaranteed(CONE, tolerance=1e-4)
