"""The batched trainer, against plain torch modules and torch's own optimisers."""

import math
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import minwidth as mw
from minwidth.activation.standard.in_form import hidden_module
from minwidth.activation.standard.standard_form import AS_TYPED, StandardForm
from minwidth.methods.trained.architecture import Architecture, Residual
from minwidth.methods.trained.descent import BATCH, Trainer, trainable
from minwidth.methods.trained.start import initial

WIDTH, STEPS, RATES, GELU = 6, 30, [0.05, 0.05, 0.01], mw.Activation("gelu", functional.gelu)
X = torch.rand(3, 2, 4 * BATCH, generator=torch.Generator().manual_seed(0)).double()
Y = functional.one_hot((3 * X.prod(dim=1)).long(), 3).mT.double()
FORM = StandardForm(0.3, -1.7, 0.6, 2.1)


class Layer(nn.Module):
    """An affine map and the activation. A gate has two thirds of the units, and two maps."""

    def __init__(self, inputs, units, gate, form):
        super().__init__()
        self.units, self.gate, self.form = 2 * units // 3 if gate else units, gate, form
        self.linear = nn.Linear(inputs, 2 * self.units if gate else self.units)

    def forward(self, x):
        centre, unit, value, height = vars(self.form).values()
        z = self.linear(x)
        h = (functional.gelu(centre + unit * z[:, : self.units]) - value) / height
        return h * z[:, self.units :] if self.gate else h


class Block(nn.Module):
    def __init__(self, gate, form):
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH, elementwise_affine=False)
        self.up = Layer(WIDTH, 2 * WIDTH, gate, form)
        self.down = nn.Linear(self.up.units, WIDTH)

    def forward(self, x):
        return x + self.down(self.up(self.norm(x)))


def plain_model(residual, gate, form):
    if residual:
        norm = nn.LayerNorm(WIDTH, elementwise_affine=False)
        parts = nn.Linear(2, WIDTH), Block(gate, form), Block(gate, form), norm, nn.Linear(WIDTH, 3)
    else:
        first = Layer(2, WIDTH, gate, form)
        parts = first, Layer(first.units, WIDTH, gate, form), nn.Linear(first.units, 3)
    return nn.Sequential(*parts).double()


def start(architecture):
    each = [initial(architecture.shapes(2, 3), "torch", k, np.tanh, X[0].numpy()) for k in range(3)]
    maps = [torch.tensor(np.stack(layer)) for layer in zip(*each, strict=True)]
    parts = [part for affine in maps for part in (affine[..., :-1], affine[..., -1:])]
    return [*parts, torch.empty(3, 0).double()]


def trainer(architecture, form=AS_TYPED, **recipe):
    return Trainer(trainable(GELU, form, torch.float64, "cpu"), architecture, STEPS, **recipe)


@pytest.mark.parametrize(
    ("k", "residual", "gate", "form", "recipe"),
    [
        (0, False, False, AS_TYPED, {}),
        (2, False, False, FORM, {"cross_entropy": True}),
        (1, False, False, AS_TYPED, {"optimiser": "sgd", "batch_size": 32}),
        (0, False, True, AS_TYPED, {"cross_entropy": True}),
        (1, True, False, FORM, {"cross_entropy": True}),
        (2, True, True, AS_TYPED, {"cross_entropy": True}),
    ],
)
def test_each_architecture_trains_as_plain_modules_do(k, residual, gate, form, recipe):
    architecture = (Residual if residual else Architecture)(WIDTH, 2, gate)
    model = plain_model(residual, gate, form)
    first, size = start(architecture), recipe.get("batch_size", BATCH)
    for parameter, given in zip(model.parameters(), first[:-1], strict=True):
        parameter.data = given[k].reshape(parameter.shape).clone()
    make = partial(torch.optim.SGD, momentum=0.9) if "optimiser" in recipe else torch.optim.Adam
    loss = functional.cross_entropy if "cross_entropy" in recipe else functional.mse_loss
    optimiser = make(model.parameters(), RATES[k])
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)
    for step in range(STEPS):
        x, y = (part[k].T.split(size)[step % (4 * BATCH // size)] for part in (X, Y))
        optimiser.zero_grad()
        loss(model(x), y).backward()
        optimiser.step()
        schedule.step()
    *parts, _ = trainer(architecture, form, **recipe).descend(first, RATES, X, Y)
    for parameter, found in zip(model.parameters(), parts, strict=True):
        torch.testing.assert_close(found[k].reshape(parameter.shape), parameter.detach())
    maps = [
        torch.hstack([w[k], b[k]]).numpy() for w, b in zip(parts[::2], parts[1::2], strict=True)
    ]
    hidden = hidden_module(mw.gated(GELU) if gate else GELU, form, torch.float64)
    measured = architecture.module(maps, [hidden] * 2, torch.float64)
    torch.testing.assert_close(measured(X[0].T), model(X[0].T).detach())


@pytest.mark.parametrize(("kind", "depth"), [(Architecture, 3), (Residual, 2)])
def test_a_gated_classifier_has_as_many_parameters_as_the_others(kind, depth):
    shapes = (kind(32, depth, gate).shapes(40, 10) for gate in (False, True))
    plain, gated = (sum(rows * (columns + 1) for rows, columns in each) for each in shapes)
    assert gated == pytest.approx(plain, rel=0.01)


def test_the_starts_scale_reaches_the_maps_that_lead_into_the_activation_and_no_others():
    def scales(architecture):
        drawn = [np.ones((rows, columns + 1)) for rows, columns in architecture.shapes(2, 3)]
        return [affine[0, 0] for affine in architecture.start(drawn, 3.0)]

    assert scales(Architecture(4, 2)) == [3, 3, 1]
    assert scales(Residual(4, 2)) == [1, 3, 1, 3, 1, 1]


def test_a_diverging_model_does_not_touch_the_others():
    architecture = Architecture(3, 2)
    spoilt = start(architecture)
    spoilt[0][1] = math.nan
    descend = trainer(architecture).descend
    clean, mixed = (descend(each, RATES, X, Y)[-3] for each in (start(architecture), spoilt))
    assert mixed[1].isnan().all()
    torch.testing.assert_close(mixed[[0, 2]], clean[[0, 2]])


def test_the_start_torch_has_the_spread_of_torchs_own():
    ours, linear = (
        initial([(400, 50)], "torch", 0, np.tanh, np.zeros((50, 1)))[0],
        nn.Linear(50, 400),
    )
    assert ours[:, :-1].std() == pytest.approx(linear.weight.std().item(), rel=0.02)
    assert abs(ours[:, -1]).max() == pytest.approx(linear.bias.abs().max().item(), rel=0.05)


def test_a_quadratic_activation_does_not_overflow_at_its_start():
    recipe = {"widths": 4, "depths": 8, "steps": 1, "learning_rates": 1e-9}
    rows = mw.run("relu2", "franke", methods="trained", dtypes="float32", training=recipe)
    assert rows["error"].max() < 100


def test_training_works_under_inference_mode():
    recipe = {"widths": 2, "depths": 2, "steps": 5}
    run = partial(mw.run, "gelu", "runge", methods="trained", seeds=0, training=recipe)
    with torch.inference_mode():
        inside = run()
    assert inside["error"].tolist() == run()["error"].tolist()


@pytest.mark.parametrize(
    ("recipe", "named"),
    [
        ({"depths": 10_000}, "depth"),
        ({"widths": 10**6}, "width"),
        ({"batch_size": 10**12}, "batch"),
    ],
)
def test_a_size_that_cannot_fit_is_refused_by_name(recipe, named):
    recipe = {"widths": 32, "depths": 2, "inits": "torch", **recipe}
    row = mw.run("gelu", "runge", methods="trained", seeds=0, training=recipe).iloc[0]
    assert row["status"] == "unsupported" and named in row["reason"]
