"""The error that a conversion states, against the worst output of plain torch on fresh inputs."""

import math

import pytest
import torch
from torch import nn

import minwidth as mw

GELU = mw.activations()["gelu"]
MASK = torch.arange(100)[:, None] % 3 > 0


class Shaped(nn.Module):
    """Four outputs, of which the second is small. `finish` makes what the model returns."""

    def __init__(self, finish):
        super().__init__()
        torch.manual_seed(0)
        self.body = nn.Sequential(nn.Linear(2, 32), nn.ReLU(), nn.Linear(32, 1))
        self.finish = finish

    def outputs(self, x):
        """Only the small output depends on the activation, so the others can hide its error."""
        return torch.stack([x[..., 0], 1e-3 * self.body(x)[..., 0], x[..., 1], x.sum(-1)], -1)

    def forward(self, x):
        return self.finish(self.outputs(x), x)


def masked(value):
    return lambda y, x: y.masked_fill(MASK, value)


@pytest.mark.parametrize(
    ("finish", "size"),
    [
        (lambda y, x: y + torch.tensor([300.0, 0, 0, 0]), 100),
        (lambda y, x: y * torch.tensor([1e7, 1, 1, 1]), 100),
        (lambda y, x: 1e3 * y + 300, 1),
        (lambda y, x: y[0], 1),
        (lambda y, x: y[:, 1], 100),
        (lambda y, x: torch.cat([y, torch.full_like(y, -1e9), x.repeat(1, 500)], 1), 100),
        (masked(-1e9), 100),
        (masked(-math.inf), 100),
        (lambda y, x: (1e3 * y).double() - 1e4 * MASK, 100),
        (lambda y, x: y.view(2, 5, 10, 4).permute(0, 3, 1, 2), 100),
        (lambda y, x: y.view(2, 50, 4).mT, 100),
        (lambda y, x: y.view(-1, 2, 2), 100),
        (lambda y, x: {"large": 1e6 * x, "small": [y[:, 1:2]], "loss": x.mean()}, 100),
    ],
)
def test_no_output_hides_the_error_of_another(finish, size):
    model = Shaped(finish)
    converted = mw.convert(model, GELU, torch.randn(600 if size > 1 else 150, 2).split(size), 0.01)
    with torch.no_grad():
        x = torch.randn(4000, 2)
        got, want = converted.outputs(x)[:, 1], model.outputs(x)[:, 1]
    true = float((got - want).norm() / (want - want.mean()).norm())
    assert 0.0005 < true < 0.013 and 0.4 * true < converted.conversion.error < 2.5 * true


def test_the_error_is_that_of_the_model_with_its_hooks():
    torch.manual_seed(0)
    model, x = nn.Sequential(nn.Linear(2, 8), nn.ReLU(), nn.Linear(8, 2)), torch.randn(2, 200, 2)
    model[1].register_forward_pre_hook(lambda _, args: args[0] / 100)
    model[1].register_forward_hook(lambda _, args, out: out * 100 - 1)
    converted = mw.convert(model, GELU, x.unbind())
    got, want = converted(x[1]).detach().double(), model(x[1]).detach().double()
    true = ((got - want).norm(dim=0) / (want - want.mean(0)).norm(dim=0)).max()
    assert converted.conversion.error == pytest.approx(float(true)) and true <= 0.001


def test_a_miss_on_the_batches_held_out_is_made_good_and_measured_on_others():
    model = nn.Sequential(nn.ReLU())
    x = torch.linspace(-1, 3, 400)[:, None]
    easy, hard, spare = 8 * x, x, 1.1 * x  # smaller values lie closer to the corner
    first = mw.convert(model, GELU, [easy, 7.9 * x, spare]).conversion
    converted = mw.convert(model, GELU, [easy, hard, spare])
    off, want = converted(spare) - spare.relu(), spare.relu()
    assert converted.conversion.level > first.level
    assert converted.conversion.error == pytest.approx(
        float(off.norm() / (want - want.mean()).norm()), rel=1e-4
    )


def test_a_loader_of_inputs_and_labels_converts():
    model, x = Shaped(lambda y, x: y), torch.randn(200, 2)
    loader = torch.utils.data.DataLoader(list(zip(x, range(200), strict=True)), 50)
    with_labels, without = (mw.convert(model, GELU, each) for each in (loader, x.split(50)))
    assert with_labels.conversion == without.conversion
