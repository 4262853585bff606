"""Every numeric column, and the status rule, through `mw.run` against a value worked out here."""

import itertools
import math

import numpy as np
import pytest
import torch
from torch import nn

import minwidth as mw
from minwidth.runner import assessment
from support import multiply_out, relative_error

LINE = mw.Target("line", lambda x: x, 1, 1)
GELU_CONSTANT = 0.169971207479904


def chain(*maps):
    """Linear layers with these (weight, bias), and ReLU between them."""
    modules = []
    for weight, bias in maps:
        linear = nn.Linear(len(weight[0]), len(weight)).double()
        state = {"weight": weight, "bias": bias}
        linear.load_state_dict({k: torch.tensor(v, dtype=torch.float64) for k, v in state.items()})
        modules += [linear, nn.ReLU()]
    return nn.Sequential(*modules[:-1])


def too_steep(case):
    """1.25·x, at width 3 and depth 2."""
    return chain(
        ([[5], [0], [0]], [0, 0, -7]), ([[1, 0, 0], [0, 0, 0]], [0, 0]), ([[0.25, 0]], [0])
    )


def row_of(build=too_steep, tolerance=0.1, **options):
    return mw.run("relu", LINE, tolerance, methods=mw.Method("mine", build), **options).iloc[0]


@pytest.fixture
def measured(monkeypatch):
    """The modules that the core measures, as it meets them."""
    seen, measure = [], assessment.measure_with
    monkeypatch.setattr(
        assessment, "measure_with", lambda m, net: seen.append(net) or measure(m, net)
    )
    return seen


def midpoints(target, count=2**21):
    return target.locate((np.arange(count)[:, None] + 0.5) / count)


@pytest.mark.parametrize(
    ("p", "error"), [(1, 0.125 / 0.25), (2, 0.25 * math.sqrt(12 / 3)), (math.inf, 0.25 / 0.5)]
)
def test_errors(p, error):
    row = row_of(p=p)
    assert row["error"] == pytest.approx(error, rel=1e-3)
    assert 10 ** -row["digits"] == pytest.approx(error, rel=1e-3)
    assert row["sup_error"] == pytest.approx(0.25, rel=1e-9)


@pytest.mark.parametrize("value", [math.inf, math.nan])
def test_outputs_that_are_not_finite_have_an_infinite_error(value):
    wide = mw.Target("wide", lambda x: 100 * x, 1, 1)
    method = mw.Method("mine", lambda case: chain(([[1]], [value])))
    assert mw.run("relu", wide, methods=method)["error"].item() == math.inf


def test_the_case_and_the_size():
    row = row_of(tolerance=0.07, p=3, seeds=5)
    wanted = {"d_in": 1, "d_out": 1, "tolerance": 0.07, "p": 3, "seed": 5, "threads": 1}
    wanted |= {"width": 3, "depth": 2, "parameters": 6 + 8 + 3, "max_weight": 7, "workers": 1}
    assert row[list(wanted)].to_dict() == wanted
    row = mw.run("relu", "running_product", 0.6).iloc[0]
    assert row[["d_in", "d_out", "length", "format_version"]].tolist() == [2, 2, 2, 1]


class Noise(nn.Module):
    """x, off by 1 on a quarter of its range that no sample can tell from a random one."""

    def forward(self, x):
        return x + ((x * 2**20) ** 2 % 1 < 0.25)


def test_the_standard_error_is_that_of_a_binomial():
    rows = mw.run("relu", LINE, methods=mw.Method("noise", lambda case: Noise()), seeds=range(8))
    error = math.sqrt(0.25 * 12)
    assert rows["error"].mean() == pytest.approx(error, rel=0.02)
    assert rows["error_se"].mean() == pytest.approx(error / 2 * math.sqrt(3 / 8192), rel=0.2)


@pytest.mark.parametrize(("margin", "status"), [(-1, "missed"), (1.9, "missed"), (2.1, "ok")])
def test_ok_needs_two_standard_errors_to_spare(margin, status):
    first = row_of(lambda case: Noise())
    row = row_of(lambda case: Noise(), first["error"] + margin * first["error_se"])
    assert row["status"] == status and (row["reason"] == "") == (status == "ok")


def test_a_constructed_row(measured):
    target = mw.targets()["figure_eight"]
    relu, gelu, leaky = (r for _, r in mw.run(["relu", "gelu", "prelu"], target, 0.1).iterrows())
    x = midpoints(target)
    for row, net in zip((relu, gelu, leaky), measured, strict=True):
        assert row["error"] == pytest.approx(relative_error(net(x).numpy(), target(x)), rel=0.02)
        tensors = [tensor for layer in net.layers() for tensor in layer]
        assert row["parameters"] == sum(tensor.numel() for tensor in tensors)
        assert row["max_weight"] == max(tensor.abs().max() for tensor in tensors)
        assert (row["width"], row["depth"]) == (2, len(tensors) // 2 - 1)
        assert row["relu_error"] == pytest.approx(relu["error"], rel=1e-9)
    ratio = measured[1].layers()[0][0].abs().max() / measured[0].layers()[0][0].abs().max()
    assert gelu["emulation_gain"] == 2.0 ** gelu["emulation_level"] == ratio
    assert gelu["emulation_error"] == pytest.approx(GELU_CONSTANT / ratio.item(), rel=1e-6)
    assert (
        leaky["emulation_depth"] == leaky["emulation_level"] + 1 == leaky["depth"] / relu["depth"]
    )
    assert leaky["emulation_error"] == pytest.approx(0.25 ** leaky["emulation_depth"])
    # A riser climbs one code across a gap, so the narrowest has the steepest slope of the encoder.
    risers = measured[0].weights[1 : 2 * len(measured[0].origin.gaps[0]), 1, 0].abs().max()
    assert relu["gap_width"] == 1 / risers


def test_the_slivers_around_a_jump_count_by_their_length(measured):
    step = mw.Target("step", lambda x: x + (x > 0.3), 1, 1)
    row, x = mw.run("relu", step, 0.02).iloc[0], midpoints(step)
    assert len(measured[0].origin.slivers[0]) > 0
    assert row["error"] == pytest.approx(
        relative_error(multiply_out(measured[0], x), step(x)), 0.03
    )


def test_a_shallow_row(measured):
    as_typed = {"shallow": {"standardise": False}}
    (row,) = mw.run(
        "tanh", "runge", 0.01, methods="shallow", seeds=0, options=as_typed
    ).itertuples()
    # The box has a half-side of 1, so the input weights are uniform around the scale.
    shares = measured[0][0].weight.abs() / row.feature_scale
    assert 0.1 <= shares.min() < 0.6 and 1.4 < shares.max() <= 1.9
    assert (row.width, row.depth) == (len(measured[0][0].bias), 1)


def trained(rates, target="runge", width=3, **options):
    recipe = {"widths": width, "depths": 2, "steps": 60, "learning_rates": rates}
    return mw.run("tanh", target, 0.1, methods="trained", seeds=0, training=recipe, **options)


def test_the_best_learning_rate_is_chosen():
    rates = [1e-7, 0.05, 1e-5]
    together, alone = trained(rates), [trained(rate) for rate in rates]
    assert (alone[1]["error"] < np.minimum(alone[0]["error"], alone[2]["error"])).all()
    assert set(together["learning_rate"]) == {0.05} and set(together["steps"]) == {60}
    assert together["rate_at_end"].all() and not trained([1e-7, 0.05, 1e3])["rate_at_end"].any()
    np.testing.assert_allclose(together["error"], alone[1]["error"], rtol=1e-6)


def test_the_floor_and_a_collapse():
    ellipse = mw.Target("ellipse", lambda t: [2, 1] * np.sin(2 * np.pi * t + [0, np.pi / 2]), 1, 2)
    rows = mw.run(
        [mw.Activation("wave", torch.sin), mw.Activation("dead", lambda z: (z - 1e6).relu())],
        ellipse,
        methods="trained",
        seeds=0,
        training={"widths": 1, "depths": 1, "steps": 40, "inits": "he"},
    )
    assert rows["floor"][0] == pytest.approx(math.sqrt(0.5), rel=1e-3) and rows["floor_exact"][0]
    assert rows["collapsed"].tolist() == [False, True]


def test_times_on_a_clock_that_only_the_method_moves(monkeypatch):
    now = [0.0]

    def build(case):
        now[0] += 3
        model = too_steep(case)
        model.register_forward_hook(lambda _, x, y: now.__setitem__(0, now[0] + 7e-6 * len(y)))
        return model

    monkeypatch.setattr("time.perf_counter", lambda: now[0])
    assert row_of(build)[["build_s", "forward_ns"]].tolist() == pytest.approx([3, 7000])


def test_times_on_a_clock_that_ticks_when_it_is_read(monkeypatch):
    monkeypatch.setattr("time.perf_counter", itertools.count(0.0, 2.0).__next__)
    row = mw.run("gelu", "runge", 0.0777).iloc[0]
    assert row[["blueprint_s", "build_s"]].tolist() == [2, 2]
    assert row[["forward_ns", "forward_fused_ns"]].tolist() == pytest.approx([2e9 / 4096] * 2)
    assert trained(0.05)["build_s"].tolist() == [1, 1]
