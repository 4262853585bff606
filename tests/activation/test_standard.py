"""Every a·σ(b·z + c) + d has one standard form, or a warning says that it has not."""

import numpy as np
import pytest
import torch

import minwidth as mw
from minwidth.activation.standard.standard_form import standard_form
from minwidth.methods.working_form import shift_caveat
from support import BUNDLED

U = np.linspace(-4, 4, 99)
NO_OBVIOUS_CENTRE = {
    "z cos z": lambda z: z * z.cos(),
    "z sin z": lambda z: z * z.sin(),
    "z² cos z": lambda z: z**2 * z.cos(),
    "cube": lambda z: z**3,
    "cubic": lambda z: z**3 - z,
    "sinh": torch.sinh,
    "exp": torch.exp,
    "asinh": torch.asinh,
    "sinc": torch.sinc,
}


def curve(activation):
    return standard_form(activation).of(activation, U)


@pytest.mark.parametrize("name", BUNDLED)
def test_a_rescaled_copy_has_the_same_form(name):
    rng, sigma = np.random.default_rng(len(name)), BUNDLED[name]
    (a, b), (c, d) = 10 ** rng.uniform(-3, 3, 2) * rng.choice([-1, 1], 2), rng.uniform(-3, 3, 2)
    copy = mw.Activation("copy", lambda z: a * sigma(b * z + c) + d)
    np.testing.assert_allclose(curve(copy), curve(sigma), atol=0.02)
    assert shift_caveat(sigma) == ""


@pytest.mark.parametrize("name", NO_OBVIOUS_CENTRE)
def test_a_shift_of_up_to_twenty_units_leaves_the_form_alone(name):
    sigma = mw.Activation("own", NO_OBVIOUS_CENTRE[name])
    for shift in (5, -19.3 * standard_form(sigma).unit):
        copy = mw.Activation("copy", lambda z, shift=shift: sigma(z + shift))
        np.testing.assert_allclose(curve(copy), curve(sigma), atol=0.03)
    assert shift_caveat(sigma) == ""


def test_a_shifted_copy_of_z_cos_z_ties():
    own = mw.Activation("own", NO_OBVIOUS_CENTRE["z cos z"])
    board = mw.score(mw.Activation("copy", lambda z: own(z + 5)), own, problems=25)
    assert board.loc["copy", "verdict"] == "equivalent" and abs(board.loc["copy", "delta"]) < 0.05


def test_a_function_with_no_centre_at_all_is_warned_of():
    waves = mw.Activation("waves", lambda z: z.sin() + (2**0.5 * z).sin() + (np.pi * z).sin())
    with pytest.warns(mw.MinwidthWarning, match="shifted copy of it may score differently"):
        mw.score(waves, problems=2, budget=4)


def test_a_clamp_far_out_does_not_turn_a_smooth_function_into_a_corner():
    guarded = mw.Activation("guarded", lambda z: z.clamp(max=80).exp().log1p())
    with pytest.warns(mw.MinwidthWarning, match="keeps its own origin"):
        board = mw.score(guarded, "softplus", problems=25)
    assert abs(board.loc["guarded", "delta"]) < 0.2
