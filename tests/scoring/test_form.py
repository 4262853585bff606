"""The standard form in a user's own training."""

import copy
import io

import pytest
import torch
from torch import nn

import minwidth as mw
from support import ROOT

pytestmark = pytest.mark.filterwarnings("error")
U = torch.linspace(-3, 3, 31, dtype=torch.float64)


class Rooted(nn.Module):
    """Unless `safe`, its unused branch makes autograd's gradient NaN above 1."""

    def __init__(self, safe=False):
        super().__init__()
        self.safe, self.rate = safe, nn.Parameter(torch.tensor([1.0, 0.5]))
        self.scale = nn.Parameter(torch.tensor(2.0), requires_grad=False)

    def forward(self, z):
        left = z.clamp(max=0) if self.safe else z
        root = 1 - (1 - self.rate[0] * left).sqrt()
        return self.scale * torch.where(z > 0, self.rate[1] * z, root)


def gradients(form):
    u = U.clone().requires_grad_()
    values = form.double()(u)
    values.sum().backward()
    return [values, u.grad, *(parameter.grad for parameter in form.parameters())]


@pytest.mark.parametrize("learn", [False, True])
def test_a_nan_gradient_gives_way_to_the_true_one_and_a_frozen_parameter_stays(learn):
    faulty, safe = (
        gradients(mw.standard_form(mw.Activation("root", Rooted(safe), learn=learn)))
        for safe in (False, True)
    )
    torch.testing.assert_close(faulty, safe, rtol=1e-3, atol=1e-6)
    assert (faulty[2] is not None, faulty[3]) == (learn, None)


def test_a_detour_through_numpy_has_a_gradient():
    detour = mw.Activation("detour", lambda z: torch.from_numpy(z.detach().tanh().numpy()))
    got, want = (gradients(mw.standard_form(each)) for each in (detour, "tanh"))
    torch.testing.assert_close(got, want, rtol=1e-4, atol=1e-6)


def test_a_nan_at_the_corner_alone_is_not_handed_out():
    form = mw.standard_form(mw.Activation("corner", lambda z: (z - 1).square().sqrt()))
    u = torch.zeros(1, requires_grad=True)
    form(u).backward()
    assert form.centre == pytest.approx(1) and u.grad.isfinite()


def test_a_nan_in_a_parameters_gradient_alone_is_not_handed_out():
    class Logarithm(nn.PReLU):
        def forward(self, z):
            return torch.where(z > 0, self.weight * (z + 1.2345).log(), z.tanh())

    _, _, gradient = gradients(mw.standard_form(mw.Activation("log", Logarithm, learn=True)))
    assert gradient.isfinite() and gradient != 0


def saved_and_loaded(value):
    torch.save(value, buffer := io.BytesIO())
    return torch.load(io.BytesIO(buffer.getvalue()), weights_only=False)


@pytest.mark.parametrize("again", [copy.deepcopy, saved_and_loaded])
def test_a_copy_keeps_learning_with_its_optimiser(again):
    class Local(nn.PReLU):
        pass

    form = mw.standard_form(mw.Activation("local", Local, learn=True))
    twin, optimiser = again((form, torch.optim.SGD(form.parameters(), 1)))
    twin(-torch.ones(1)).backward()
    optimiser.step()
    slope = (form.centre - form.unit) / form.height
    assert twin.sigma.weight.item() == pytest.approx(0.25 - slope) != 0.25
    assert form.sigma.weight.item() == 0.25


def test_forms_that_were_saved_by_an_earlier_release_still_open():
    model, values = torch.load(ROOT / "tests/frozen/forms-32b3320.pt", weights_only=False)
    torch.testing.assert_close(saved_and_loaded(model)(torch.linspace(-2, 2, 6)), values)
