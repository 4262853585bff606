import re

import numpy as np
import pytest
import torch

import minwidth as mw
from minwidth.activation.definition.table import table_for
from minwidth.activation.emulation.emulator import emulator_for
from minwidth.network.engines import formulas, running
from minwidth.network.stack import Stack
from minwidth.paper.construction.design import find_design
from minwidth.paper.construction.level import emulate
from minwidth.problem.task import Task
from support import BUNDLED, RELU_LIKE, multiply_out, relative_error, uniform

FRANKE = mw.targets()["franke"]


@pytest.fixture(scope="module")
def design():
    return find_design(Task(FRANKE, 0.1))


def random_network(activation, width, dtype, depth=4):
    rng = np.random.default_rng(width)
    weights = rng.normal(size=(depth + 1, width, width)) / width**0.5
    biases = rng.normal(size=(depth + 1, width))
    return mw.Network(Stack(weights.astype(dtype), biases.astype(dtype), width, width), activation)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("name", BUNDLED)
def test_the_engines_agree_on_inputs_of_every_size_nan_and_inf(name, dtype):
    net, rng = random_network(BUNDLED[name], 2, dtype), np.random.default_rng(0)
    x = rng.normal(size=(3001, 2)) * 2 ** rng.uniform(-8, 12, (3001, 1))
    x[[5, 700, 2000, 3000], 0] = np.nan, np.inf, -np.inf, np.finfo(dtype).max / 2
    fused, reference = net(x, "fused").numpy(), net(x, "torch").numpy()
    odd = ~np.isfinite(reference)
    np.testing.assert_array_equal(fused[odd], reference[odd])
    allowed = 200 * np.finfo(dtype).eps * (1 + np.abs([x, reference]).max(axis=(0, 2))[:, None])
    with np.errstate(invalid="ignore"):
        assert ((np.abs(fused - reference) <= allowed) | (fused == reference) | odd).all()


@pytest.mark.parametrize("name", RELU_LIKE)
def test_the_engines_agree_within_the_networks_own_noise_at_low_and_high_gain(design, name):
    emulator, x = emulator_for(BUNDLED[name]), uniform(FRANKE, 1000)
    for level in (2, 8) if emulator.kind == "repeat" else (4, 20, 45):
        net = emulate(design, emulator, level)
        reference = net(x, "torch")
        nudged = multiply_out(net, x * (1 + 2**-51), BUNDLED[name])
        noise = np.abs(nudged - reference.numpy()).max()
        floor = 1e-9 * (1 + reference.abs().max())
        assert (net(x, "fused") - reference).abs().max() <= 30 * noise + floor


@pytest.mark.parametrize("width", [1, 3, 9])
def test_any_width_and_batch(width):
    net = random_network(BUNDLED["gelu"], width, "float64")
    for count in (0, 1, 67):
        x = np.random.default_rng(0).normal(size=(count, width))
        np.testing.assert_allclose(
            net(x, "fused"), multiply_out(net, x, torch.nn.GELU()), atol=1e-12
        )


@pytest.mark.parametrize("name", ["gelu", "hardsigmoid"])
def test_runs_of_every_pattern_follow_each_other(name):
    """Plain sweeps, scaled ones and dense layers, in runs on both sides of the shortest."""
    rng, blocks = np.random.default_rng(0), []
    for length in rng.choice([1, 3, 17, 40], 40):
        block = np.tile(np.eye(2), (length, 1, 1))
        for i, j in np.argwhere(rng.random((2, 2)) < 0.5):
            block[:, i, j] += rng.uniform(-0.1, 0.1, length)
        blocks.append(block)
    weights = np.concatenate(blocks)
    for end in range(20, len(weights), 37):  # a long network would forget an early mistake
        biases = rng.uniform(-0.5, 1, (end, 2))
        net, x = mw.Network(Stack(weights[:end], biases, 2, 2), BUNDLED[name]), rng.random((20, 2))
        np.testing.assert_allclose(net(x, "fused"), multiply_out(net, x, BUNDLED[name]), atol=1e-10)


@pytest.mark.parametrize(
    ("function", "formula"),
    [
        (lambda z: z.clamp(min=-2), "floor"),
        (lambda z: z.clamp(max=3), "ceiling"),
        (lambda z: z.clamp(-2, 5), "clamp"),
        (lambda z: z.maximum(1 - 3 * z), "leak"),
        (lambda z: (3 * z).clamp(min=1), "hinge"),
        (lambda z: (z / 7 - 1).clamp(-2, 5), "ramp"),
        (lambda z: z - z.clamp(-1, 2), "shrink"),
        (lambda z: z.minimum(3 * z), "two_lines"),
        (lambda z: (-z).clamp(-2, 5), "three_lines"),
        (lambda z: torch.where(z.abs() > 1, z, 0), "three_lines"),
    ],
)
def test_the_formula_follows_the_shape_and_gives_the_functions_values(function, formula):
    table = table_for(mw.Activation("any", function), "float64")
    shape = (table.low, table.high, *table.left, *table.right, *table.middle)
    chosen = formulas.FORMULAS[formulas.cheapest(shape, table.curved, "float64")]
    z = np.sinh(np.linspace(-20, 20.1, 4001)) / 1e6
    found = chosen(formulas.Lines(formulas.Numpy(), shape), z)
    assert chosen.__name__ == formula
    np.testing.assert_allclose(found, function(torch.from_numpy(z)), rtol=1e-14, atol=1e-15)


def test_a_small_jump_at_a_corner_keeps_the_general_formula():
    shape = (1e-9, 1e-9, 0, 0, 1, 0, 0, 0)  # 0 up to 1e-9, and then the identity
    assert formulas.FORMULAS[formulas.cheapest(shape, False, "float64")].__name__ == "two_lines"


def test_threads_do_not_change_the_result(design):
    x = uniform(FRANKE, 100_003)
    alone = design.relu(x, "fused")
    torch.set_num_threads(2)
    try:
        assert torch.equal(design.relu(x, "fused"), alone)
    finally:
        torch.set_num_threads(1)


def test_a_function_with_no_table_runs_on_torch():
    def rough(z):
        return z.float().tanh().double()

    net, x = random_network(mw.Activation("rough", rough), 2, "float64"), np.ones((3, 2))
    np.testing.assert_allclose(net(x), multiply_out(net, x, rough))
    with pytest.raises(mw.Unsupported, match="cannot tabulate"):
        net(x, "fused")


def test_gradients_are_those_of_plain_modules():
    net, x = mw.construct("runge", "gelu"), torch.tensor([[0.3], [-0.1]]).double().requires_grad_()
    ours, plain = (torch.autograd.grad(f(x).sum(), x)[0] for f in (net, net.to_sequential()))
    torch.testing.assert_close(ours, plain)


def test_sizes_are_those_of_plain_modules():
    net = mw.construct("knot", "leaky_relu", 0.2)
    plain = net.to_sequential()
    assert net.parameter_count == sum(p.numel() for p in plain.parameters())
    assert net.depth == len(plain) // 2


def test_a_wrong_shape_is_named(design):
    with pytest.raises(mw.InputError, match=r"\(n, 2\), not \(4, 3\)"):
        design.relu(torch.zeros(4, 3))


@pytest.mark.filterwarnings("ignore:.*(deprecated|trace|Tracer)")
def test_torchs_transforms_see_through_a_network():
    net = random_network(BUNDLED["gelu"], 2, "float64")
    x, other = torch.rand(2, 5, 2, generator=torch.Generator().manual_seed(0)).double()
    plain = net.to_sequential()
    for transform in (torch.func.vmap, torch.func.jacrev, torch.func.jacfwd):
        torch.testing.assert_close(transform(net)(x), transform(plain)(x))
    torch.testing.assert_close(torch.jit.trace(net, x)(other), plain(other))


def test_values_that_the_memo_holds_for_another_layer_change_nothing():
    """Many samples share a value on the curve, and layers 256 apart share a row of the memo."""
    rng = np.random.default_rng(0)
    weights = np.tile(np.eye(2), (700, 1, 1))
    biases = np.where(np.arange(700)[:, None] % 2, -50.0, rng.uniform(-3, 3, (700, 2)))
    biases[:, 1] = np.where(np.arange(700) % 2, 0, 30)
    weights[:, 1, 0] = 1  # the second neuron adds up all that the first one gave
    net = mw.Network(Stack(weights, biases, 2, 2), BUNDLED["gelu"])
    x = rng.uniform(0, 9000, (300, 2))
    np.testing.assert_allclose(net(x, "fused"), multiply_out(net, x, torch.nn.GELU()), rtol=1e-13)


def test_torch_has_the_last_word_where_the_table_is_wrong(monkeypatch):
    """The function is 1% off on a stretch that its table calls straight."""

    def faulty(z):
        return torch.where((z > 2) & (z < 1e30), 1.01 * z, z.relu())

    monkeypatch.setattr(running, "table_for", lambda _, dtype: table_for(BUNDLED["relu"], dtype))
    with pytest.raises(mw.ToleranceMissed) as miss:
        mw.construct("franke", mw.Activation("faulty", faulty, mw.Fit()), 0.1)
    reported = float(re.search(r"error (\S+)", str(miss.value))[1])
    x = uniform(FRANKE, 20_000)
    found = multiply_out(miss.value.network, x, faulty)
    assert reported == pytest.approx(relative_error(found, FRANKE(x)), rel=0.1)
