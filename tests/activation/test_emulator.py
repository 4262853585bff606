import math

import mpmath as mp
import pytest
import torch

import minwidth as mw
from minwidth.activation.emulation.emulator import emulator_for
from minwidth.activation.emulation.traits import verified_monotone
from support import BUNDLED

CONSTANTS = {
    "gelu": 0.169971207479904,
    "gelu_tanh": 0.170040750571254,
    "silu": 0.278464542761074,
    "mish": 0.308843413017250,
    "hardswish": 0.375,
    "softplus": math.log(2),
    "elu": 1,
    "celu": 1,
    "selu": 1.6732632,
}


@pytest.mark.parametrize(("name", "constant"), CONSTANTS.items())
def test_a_rescaled_function_is_its_constant_over_n_from_relu(name, constant):
    emulator = emulator_for(BUNDLED[name])
    assert emulator.level(20).error * 2**20 == pytest.approx(constant, rel=1e-7)
    assert emulator.level(60).error <= constant / 2**60 + 2**-52
    row = mw.emulation_table([name]).iloc[0]
    assert (row["rate"], row["constant"]) == pytest.approx((0.5, constant), rel=1e-6)


@pytest.mark.parametrize(
    ("name", "f"),
    [("gelu", lambda z: z * mp.ncdf(z)), ("mish", lambda z: z * mp.tanh(mp.log1p(mp.exp(z))))],
)
def test_the_constants_are_those_of_mpmath(name, f):
    assert -f(mp.findroot(lambda z: mp.diff(f, z), -1)) == pytest.approx(CONSTANTS[name], 1e-13)


def test_repeats_converge_at_the_slope_and_fits_are_exact():
    table = mw.emulation_table(["leaky_relu", "rrelu", "hardsigmoid", "tanh"])
    assert table["kind"].tolist() == ["repeat", "repeat", "fit", "none"]
    assert table["rate"].tolist()[:3] == pytest.approx([0.01, 11 / 48, 0])


def test_repeats_stop_before_float32_goes_subnormal():
    (row,) = mw.run("leaky_relu", "franke", 3e-2, dtypes="float32").itertuples()
    assert row.emulation_depth < 19


def test_softplus_is_monotone_despite_its_step_and_a_false_declaration_is_refused():
    assert verified_monotone(BUNDLED["softplus"])
    with pytest.raises(mw.InputError, match="declares monotone=True, but it falls"):
        verified_monotone(mw.Activation("mine", torch.nn.GELU, monotone=True))
