import pytest
import torch
from torch import nn

import minwidth as mw
from support import BUNDLED


@pytest.mark.parametrize("name", BUNDLED)
def test_every_bundled_plugin_passes_the_check(name):
    assert mw.check(name)


def test_an_in_place_function_never_changes_the_callers_tensor():
    silu = mw.Activation("mine", nn.SiLU(inplace=True))
    z = torch.tensor([[-1.0], [0.5]], dtype=torch.float64)
    net = mw.construct("runge", silu, 1e-2)
    silu(z), net(z), net(z, "torch"), net.to_sequential()(z)
    assert z.tolist() == [[-1.0], [0.5]]


def test_rrelu_runs_at_its_mean_slope():
    assert BUNDLED["rrelu"](-torch.ones(9).double()).tolist() == pytest.approx([-11 / 48] * 9)


def test_a_module_with_parameters_is_copied_and_runs_in_float64():
    module = nn.PReLU(init=0.1)
    activation = mw.Activation("mine", module)
    assert activation(torch.tensor([-1.0]).double()).item() == -0.10000000149011612
    assert module.training and module.weight.dtype == torch.float32
    assert mw.emulation_table([activation])["rate"].item() == pytest.approx(0.10000000149, 1e-9)


@pytest.mark.parametrize(
    "arguments", [("", torch.relu), ("a", 3), ("a", torch.relu, mw.Rescale), ("a", nn.Linear)]
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(mw.InputError):
        mw.Activation(*arguments)
