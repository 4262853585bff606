import math

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

import minwidth as mw
from minwidth.activation.definition.shape import jump
from minwidth.activation.emulation.emulator import emulator_for
from support import BUNDLED, RELU_LIKE, multiply_out, relative_error, uniform


def test_every_bundled_plugin_is_solved_within_a_level_of_its_declaration():
    bare = [mw.Activation(name, BUNDLED[name].fn) for name in RELU_LIKE]
    declared, derived = (mw.run(each, "runge", 0.1) for each in (RELU_LIKE, bare))
    assert set(derived["status"]) == {"ok"}
    assert derived["emulation_kind"].equals(declared["emulation_kind"])
    assert (derived["emulation_level"] - declared["emulation_level"]).abs().max() <= 1


FORMS = {
    "mirrored": (lambda z: F.gelu(-z), "rescale"),
    "upside down": (lambda z: -F.silu(z), "rescale"),
    "shifted and scaled": (lambda z: 3 * F.gelu(2 * z - 1) + 5, "rescale"),
    "threshold": (lambda z: z * (z > 1), "rescale"),
    "smooth and leaky": (lambda z: 0.1 * z + 0.9 * F.softplus(z), "rescale+repeat"),
    "steeper on the left": (lambda z: F.leaky_relu(z, 4.0), "repeat"),
    "leaky on both sides": (lambda z: 0.1 * z + z.clamp(-1, 1), "repeat"),
    "an irrational corner": (lambda z: z.clamp(math.e, math.pi), "fit"),
    "a curved corner": (lambda z: z.tanh().relu(), "magnify"),
}


@pytest.mark.parametrize(("fn", "kind"), FORMS.values(), ids=FORMS)
def test_a_derived_emulation_builds_a_real_network(fn, kind):
    activation, target = mw.Activation("mine", fn), mw.targets()["franke"]
    assert emulator_for(activation).kind == kind
    try:
        net = mw.construct(target, activation, 0.1)
    except mw.ToleranceMissed as miss:  # a jump can leave a spike that only the report finds
        assert jump(activation) is not None and "narrow feature" in str(miss)
        net = miss.network
    x = uniform(target, 8000)
    assert relative_error(multiply_out(net, x, fn), target(x)) < 0.105


sizes = st.floats(0.1, 10) | st.floats(-10, -0.1)


@given(st.sampled_from(RELU_LIKE), sizes, st.floats(-5, 5), sizes, st.floats(-5, 5))
def test_any_affine_form_of_a_bundled_function_is_solved(name, a, b, c, d):
    def fn(z):
        return c * BUNDLED[name](a * z + b) + d

    emulator, z = emulator_for(mw.Activation("mine", fn)), torch.linspace(-8, 8, 999).double()
    assert (emulator.chain(30, 8.0)(fn, z) - z.relu()).abs().max() < 1e-5


@pytest.mark.parametrize(
    ("fn", "seen"),
    [
        (torch.tanh, "left it has the mean slope 0.*no corner"),
        (torch.sin, "no corner"),
        (lambda z: z, "slope 1, far to the right it has the mean slope 1"),
        (lambda z: z.tanh().abs(), r"corners at z = 0 \(slope -1 to 1\)"),
        (lambda z: z.relu() ** 2, r"grows like \|z\|\^2"),
        (lambda z: torch.log1p(z.exp()), "overflows.*inf at z = 1024"),
    ],
)
def test_with_no_emulation_the_row_says_what_was_observed(fn, seen):
    row = mw.run(mw.Activation("mine", fn), "runge")
    assert row["status"].item() == "unsupported"
    assert row["reason"].str.contains(seen).item(), row["reason"].item()
