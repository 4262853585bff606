"""The compiled trainer, against the torch trainer and the functions themselves."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

import minwidth as mw
from minwidth.activation.definition.gradient import autograd_slope
from minwidth.activation.standard.standard_form import AS_TYPED, StandardForm
from minwidth.methods.trained import tuning
from minwidth.methods.trained.architecture import Architecture
from minwidth.methods.trained.compiled import CompiledTrainer, table_for_training
from minwidth.methods.trained.descent import Trainer, trainable
from minwidth.methods.trained.start import initial
from support import BUNDLED

FORM = StandardForm(0.3, -1.7, 0.6, 2.1)


def both(activation, architecture, x, y, *, form=AS_TYPED, rate=0.01, start=None, **recipe):
    """The kernel's maps in float32, and torch's in float64, from the same start."""
    shapes = architecture.shapes(x.shape[1], y.shape[1])
    start = start or initial(shapes, "torch", 0, np.tanh, x.T)
    start, x, y = [m.astype("float32") for m in start], x.astype("float32"), y.astype("float32")
    fast, exact = (
        Trainer(trainable(activation, form, dtype, "cpu"), architecture, **recipe)
        for dtype in (torch.float32, torch.float64)
    )
    ours = CompiledTrainer(fast, table_for_training(activation, form, fast), shapes)
    parts = [torch.tensor(p[None]).double() for m in start for p in (m[:, :-1], m[:, -1:])]
    points = (torch.tensor(each.T[None]).double() for each in (x, y))
    *parts, _ = exact.descend([*parts, torch.empty(1, 0).double()], [rate], *points)
    theirs = [np.hstack([w[0], b[0]]) for w, b in zip(parts[::2], parts[1::2], strict=True)]
    return ours.descend(start, rate, x, y), theirs


def assert_same(ours, theirs, tolerance=2e-5):
    for mine, true in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(mine, true, atol=tolerance, rtol=tolerance)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(
    st.tuples(st.integers(1, 9), st.integers(1, 37), st.integers(1, 3), st.integers(1, 6)),
    st.sampled_from([1, 7, 64, 65, 150]),
)
def test_any_shape_and_batch_train_as_in_torch(sizes, batch_size):
    (d_in, width, depth, d_out), rng = sizes, np.random.default_rng(sizes)
    x, y = rng.normal(size=(200, d_in)), rng.dirichlet(np.ones(d_out), 200)
    recipe = {"steps": 8, "batch_size": batch_size}
    assert_same(*both(BUNDLED["gelu"], Architecture(width, depth), x, y, form=FORM, **recipe), 1e-4)


def test_a_whole_training_ends_where_torchs_does():
    """Adam's slow average and the decay of the rate show only over many steps."""
    x = np.random.default_rng(0).uniform(-1, 1, (256, 2))
    found = both(BUNDLED["tanh"], Architecture(8, 2), x, np.sin(3 * x[:, :1]), steps=150)
    assert_same(*found, 1e-4)


FUNCTIONS = {
    "corner": functional.relu,
    "odd corners": lambda z: z.clamp(-0.337, 1.291),
    "jumps": lambda z: functional.hardshrink(z, 0.313),
    "periodic": torch.sin,
    "quadratic": lambda z: z.relu() ** 2 / 100,
    "tiny": lambda z: 1e-3 * z.tanh(),
}


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("spread", [1, 300])
def test_corners_jumps_and_far_tails_train_as_in_torch(name, spread):
    rng = np.random.default_rng(0)
    x, y = spread * rng.normal(size=(256, 2)), rng.normal(size=(256, 1))
    found = both(mw.Activation(name, FUNCTIONS[name]), Architecture(8, 1), x, y, steps=8, rate=1e-3)
    assert_same(*found, 1e-4)


@pytest.mark.parametrize("name", [*FUNCTIONS, "gelu"])
def test_the_cells_hold_the_functions_values_and_slopes(name):
    sigma = mw.Activation(name, FUNCTIONS.get(name, functional.gelu))
    trainer = Trainer(trainable(sigma, AS_TYPED, torch.float32, "cpu"), Architecture(1, 1), 1)
    rows = table_for_training(sigma, AS_TYPED, trainer).rows.reshape(-1, 8)[1:].astype(float)
    z = np.sinh(np.random.default_rng(0).uniform(-5, 5, 5000))
    octave = np.floor(np.log2(abs(z) + 1))
    row = rows[2 * (64 * (octave + (abs(z) + 1) / 2**octave - 1)).astype(int) + (z < 0)]
    polynomials = np.polynomial.polynomial
    values = polynomials.polyval(z - row[:, 0], row[:, 1:].T, tensor=False)
    slopes = polynomials.polyval(z - row[:, 0], polynomials.polyder(row[:, 1:].T), tensor=False)
    known, size = np.isfinite(values), float(sigma(torch.ones(1)))
    true, true_slopes = (
        sigma(torch.tensor(z)).numpy(),
        autograd_slope(sigma, torch.tensor(z)).numpy(),
    )
    allowed = (size + abs(true) + abs(z) * abs(true_slopes).max())[known]
    assert known.mean() > 0.98 and (abs(values - true)[known] < 1e-6 * allowed).all()
    assert (abs(slopes - true_slopes)[known] < 1e-4 * allowed).all()


def test_a_dead_neuron_at_exactly_zero_stays_dead_as_in_torch():
    x, y = np.ones((64, 1)), np.ones((64, 1))
    start = [np.zeros((1, 2)), np.array([[1.0, 0.0]])]
    ours, theirs = both(BUNDLED["relu"], Architecture(1, 1), x, y, start=start, steps=5)
    assert_same(ours, theirs)
    assert not ours[0].any()


def test_a_function_that_gives_a_lone_zero_no_gradient_still_trains():
    def masked(z):
        return z.relu() if (z > 0).any() else torch.zeros_like(z)

    x = np.random.default_rng(0).normal(size=(64, 1))
    assert_same(*both(mw.Activation("masked", masked), Architecture(4, 1), x, x**2, steps=5))


def test_a_network_that_leaves_the_table_or_diverges_says_so():
    x, y = np.full((64, 1), 1e12), np.ones((64, 1))
    assert both(BUNDLED["relu"], Architecture(4, 1), x, y, steps=2)[0] is None
    lost = both(BUNDLED["relu"], Architecture(4, 1), x * np.nan, y, steps=2)[0]
    assert all(np.isnan(affine).all() for affine in lost)


def test_a_row_is_the_same_whichever_trainer_made_it(monkeypatch):
    def digits():
        board = mw.score("relu", setting="wide", problems=2, budget=12, width=8)
        return board["digits"].sort_index().tolist()

    calls, descend = [], CompiledTrainer.descend
    monkeypatch.setattr(CompiledTrainer, "descend", lambda *a: calls.append(1) or descend(*a))
    compiled = digits()
    assert len(calls) == 2 * 2 * 24
    monkeypatch.setattr(CompiledTrainer, "descend", lambda *_: None)  # as if off the table
    assert digits() == pytest.approx(compiled, abs=1e-3)


class Straight(torch.autograd.Function):
    @staticmethod
    def forward(_, z):
        return z.sign()

    @staticmethod
    def backward(_, gradient):
        return gradient


@pytest.mark.parametrize(
    ("activation", "recipe"),
    [
        (mw.Activation("fine", lambda z: z + (3000 * z).sin() / 10), {}),
        (mw.Activation("straight", Straight, surrogate=True), {}),
        (mw.Activation("learnt", torch.nn.PReLU, learn=True), {}),
        (mw.Activation("undeclared", Straight), {}),
        (mw.Activation("overflows", lambda z: (1 + z.exp()).log()), {}),
        (mw.gated("silu"), {}),
        ("gelu", {"optimiser": "sgd"}),
        ("gelu", {"network": "residual"}),
    ],
)
def test_what_the_kernel_cannot_follow_goes_to_torch(monkeypatch, activation, recipe):
    monkeypatch.setattr(tuning, "CompiledTrainer", None)
    recipe = {"widths": 4, "depths": 1, "steps": 3, "inits": "torch", **recipe}
    rows = mw.run(
        activation, "runge", methods="trained", dtypes="float32", seeds=0, training=recipe
    )
    assert np.isfinite(rows["error"].item())
