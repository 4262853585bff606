"""An activation trains as torch would train it, or is refused with the cause."""

import json

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import minwidth as mw
from minwidth.methods.trained.lesson import Lesson
from minwidth.methods.trained.method import TRAINED
from minwidth.methods.trained.start import initial
from minwidth.plugins.method import Case
from minwidth.problem.task import Task

STEPS, RATE, SEED = 15, 0.05, 2
RECIPE = {"width": 5, "depth": 2, "steps": STEPS, "learning_rates": RATE, "inits": "torch"}


def relu_with(backward):
    class Own(torch.autograd.Function):
        @staticmethod
        def forward(context, z):
            context.save_for_backward(z)
            return z.relu()

        @staticmethod
        def backward(context, gradient):
            return backward(*context.saved_tensors, gradient)

    return Own


def quarters(z):
    return z.relu() + ((4 * z.relu()).round() / 4 - z.relu()).detach()


def root(z):
    return torch.where(z > 0, z, 0.5 - (0.25 - z).sqrt())


def through_numpy(z):
    return torch.from_numpy(np.tanh(z.detach().numpy()))


class ScaledByFirstBatch(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("scale", torch.zeros(()))

    def forward(self, z):
        if self.scale == 0:
            self.scale.copy_(z.detach().std())
        return functional.gelu(z / self.scale)


class Annealed(nn.Module):
    """Its state is a plain number, and shows only after some calls."""

    calls = 0

    def forward(self, z):
        self.calls += self.training
        return functional.leaky_relu(z, 0.5 if self.calls < 8 else 0.1)


class SoftInTraining(nn.Module):
    def forward(self, z):
        return (3 * z).sigmoid() if self.training else (z > 0).to(z.dtype)


class StraightInTraining(nn.Module):
    def forward(self, z):
        return z + (z.relu() - z).detach() if self.training else z.relu()


class CentredInTraining(nn.Module):
    def forward(self, z):
        return (z - z.mean(dim=0) / 2 if self.training else z).tanh()


class PartlyFrozen(nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = nn.Parameter(torch.tensor(0.5), requires_grad=False)
        self.slope = nn.Parameter(torch.tensor(0.125))

    def forward(self, z):
        return self.scale * (functional.silu(z) + self.slope * z)


class NoisyAndPartlyFrozen(PartlyFrozen):
    def forward(self, z):
        return functional.dropout(super().forward(z), 0.2, self.training)


SURROGATES = {
    "smooth": relu_with(lambda z, gradient: gradient * z.sigmoid()),
    "narrow leak": relu_with(lambda z, gradient: gradient * (z > -0.006)),
    "quarters": quarters,
}
NO_ONE_CURVE = {
    "guided": relu_with(lambda z, gradient: gradient.clamp(min=0) * (z > 0)),
    "first batch": ScaledByFirstBatch,
    "annealed": Annealed,
    "soft": SoftInTraining,
    "straight": StraightInTraining,
    "centred": CentredInTraining,
}
LEARNT = {"frozen": PartlyFrozen, "noisy and frozen": NoisyAndPartlyFrozen}
ALL = {**SURROGATES, **NO_ONE_CURVE, **LEARNT, "rrelu": nn.RReLU, "root": root}


def plain_loop(activation, lesson):
    """The outputs on the fitting points. Each layer has its own module, but for what is learnt."""
    x, y = map(torch.tensor, (lesson.fitting.x, lesson.fitting.y))
    linears = [nn.Linear(*size) for size in ((1, 5), (5, 5), (5, 1))]
    start = initial([each.weight.shape for each in linears], "torch", SEED, np.tanh, x.T.numpy())
    for linear, affine in zip(linears, map(torch.tensor, start), strict=True):
        linear.load_state_dict({"weight": affine[:, :-1], "bias": affine[:, -1]})
    first = activation.layer()
    second = first if activation.learn else activation.layer()
    network = nn.Sequential(linears[0], first, linears[1], second, linears[2]).train()
    optimiser = torch.optim.Adam(network.parameters(), RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)
    with torch.random.fork_rng():
        torch.manual_seed(SEED)
        for rows in torch.arange(64 * STEPS).split(64):
            optimiser.zero_grad()
            functional.mse_loss(network(x[rows]), y[rows]).backward()
            optimiser.step()
            schedule.step()
    return network.eval()(x).numpy(force=True)


@pytest.mark.parametrize("name", ALL)
def test_as_typed_a_network_ends_where_a_plain_loop_does(name):
    activation = mw.Activation("own", ALL[name], learn=name in LEARNT)
    task = Task(mw.targets()["runge"], 1.0, dtype="float32")
    batch = next(TRAINED.batches(task, TRAINED.checked_options(RECIPE), [SEED - 1, SEED]))
    built = TRAINED.build_batch([Case(activation, task, *each) for each in batch])[-1]
    lesson = Lesson(task, 0, 64)
    shift, scale = lesson.scaling.inputs
    outputs = built.model(torch.tensor(shift + scale * lesson.fitting.x).float()).numpy(force=True)
    wanted = plain_loop(activation, lesson)
    assert np.isnan(wanted).all() == (name == "root")
    np.testing.assert_allclose(lesson.scaling.outputs.applied_to(outputs), wanted, atol=1e-4)


def rows_of(activations, standardise=True):
    options = {
        "trained": {**RECIPE, "standardise": standardise},
        "fitted": {"depth": 2, "budget": 10, "standardise": standardise},
    }
    rows = mw.run(activations, "runge", 0.1, methods=[*options], seeds=0, options=options)
    return [rows[rows["activation"] == each.name].set_index("method") for each in activations]


def test_a_backward_pass_of_its_own_is_used_in_the_standard_form_whether_declared_or_not():
    own, declared, relu = rows_of(
        [
            mw.Activation("own", SURROGATES["smooth"]),
            mw.Activation("declared", SURROGATES["smooth"], surrogate=True),
            mw.Activation("plain", torch.relu),
        ]
    )
    assert own["error"].tolist() == declared["error"].tolist()
    assert set(own["gradient"]) == {"surrogate"}
    assert (abs(own["error"] / relu["error"] - 1) > 1e-3).all()


def test_the_standard_form_takes_the_slope_of_the_values_for_a_gradient_that_is_lost():
    functions = {"nan": lambda z: z.tanh() + 0 * root(z), "numpy": through_numpy, "t": torch.tanh}
    *lost, tanh = rows_of([mw.Activation(*each) for each in functions.items()])
    for rows in lost:
        assert set(rows["gradient"]) == {"values"}
        np.testing.assert_allclose(rows["error"], tanh["error"], rtol=1e-3)


@pytest.mark.parametrize("name", NO_ONE_CURVE)
def test_what_has_no_one_curve_is_neither_standardised_nor_fitted(name):
    activation = mw.Activation("own", NO_ONE_CURVE[name])
    (formed,), (typed,) = (rows_of([activation], standardise) for standardise in (True, False))
    for row in (formed.loc["trained"], formed.loc["fitted"], typed.loc["fitted"]):
        assert row["status"] == "unsupported" and "no one curve" in row["reason"]


def test_a_function_without_a_gradient_is_refused_as_typed():
    (rows,) = rows_of([mw.Activation("own", through_numpy)], standardise=False)
    assert set(rows["status"]) == {"unsupported"} and rows["reason"].str.contains("numpy").all()


def test_a_frozen_parameter_stays_in_a_fit_and_in_its_file(tmp_path):
    activation = mw.Activation("own", PartlyFrozen, learn=True)
    for learnt in map(json.loads, rows_of([activation])[0]["learnt"]):
        assert learnt["scale"] == 0.5 and learnt["slope"] != 0.125
    network, x = mw.fit("runge", activation, depth=2, budget=20), torch.rand(9, 1).double()
    network.save(tmp_path / "own.safetensors")
    loaded = mw.load_network(tmp_path / "own.safetensors", activation=activation)
    torch.testing.assert_close(loaded(x), network(x))
    assert loaded.activation.frozen.scale == 0.5 and loaded.activation.frozen.slope != 0.125


@pytest.mark.parametrize("setting", ["classify", "residual"])
def test_a_module_with_a_state_scores_as_its_function_does_with_or_without_a_gate(setting):
    class Counting(nn.Module):
        """It is GELU in every call that a short training makes."""

        calls = 0

        def forward(self, z):
            self.calls += self.training
            return functional.gelu(z) * (self.calls < 500)

    own = mw.Activation("own", Counting)
    board = mw.score([own, mw.gated(own), "geglu"], setting=setting, problems=2, budget=6, width=8)
    figures = board[["digits", "accuracy"]]
    for mine, true in (("own", "gelu"), (mw.gated(own).name, "geglu")):
        np.testing.assert_allclose(figures.loc[mine], figures.loc[true], atol=2e-4)
