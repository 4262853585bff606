"""Gates, and the standard form as a module."""

import pickle

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import minwidth as mw
from support import BUNDLED

SHORT = {"problems": 2, "budget": 20}
PLUGIN = """
import minwidth as mw

@mw.hookimpl
def minwidth_activations():
    own = mw.Activation("own", lambda z: z * z.sigmoid())
    return [mw.gated(own, "own_gate"), mw.gated("silu"), mw.Activation("reglu", abs)]
"""


def test_a_gate_by_name_by_call_and_from_a_plugin_is_one_gate(write):
    plugin = write("gates.py", PLUGIN)
    board = mw.score([plugin, "silu"], "swiglu", setting="residual", **SHORT)
    assert board["delta"][["own_gate", "gated_silu"]].abs().max() < 1e-5
    assert abs(board["delta"]["silu"]) > 1e-3
    # The plugin's own function keeps a name that a bundled gate has too.
    assert set(mw.activations(plugin)) - set(BUNDLED) == {"reglu"}
    assert not {"swiglu", "geglu", "reglu"} & set(BUNDLED)


@pytest.mark.parametrize(
    "call",
    [
        lambda: mw.score("swiglu", setting=["wide", "narrow"], out="out"),
        lambda: mw.score("relu", "swiglu", out="out"),
        lambda: mw.run("geglu", "runge", out="out"),
        lambda: mw.fit("runge", mw.gated("tanh")),
        lambda: mw.construct("runge", "reglu"),
        lambda: mw.minimum_width(1, 1, "reglu"),
        lambda: mw.gated("swiglu"),
    ],
)
def test_what_cannot_take_a_gate_says_so_before_any_work(call, tmp_path):
    with pytest.raises(mw.InputError, match="is a gate"):
        call()
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "fn",
    [
        nn.GLU,
        lambda z: functional.silu(z.chunk(2, -1)[0]) * z.chunk(2, -1)[1],
        lambda a, b: a.relu() * b,
    ],
)
def test_check_names_a_handwritten_gate_once(fn):
    (finding,) = mw.check(mw.Activation("mine", fn)).findings
    assert not finding.passed and "mw.gated" in finding.detail
    assert mw.check("swiglu")


def test_a_gates_standard_form_is_still_that_gate():
    """An offset on σ would add a linear path, which SwiGLU does not have."""
    form, u = mw.standard_form("swiglu"), torch.linspace(-3, 3, 14).reshape(7, 2)
    wanted = functional.silu(form.centre + form.unit * u[:, :1]) * u[:, 1:] / form.height
    torch.testing.assert_close(form(u), wanted)


def test_the_module_has_the_constants_of_the_rows_and_of_check(tmp_path):
    mw.score("softplus", "softplus", setting="wide", out=tmp_path, width=4, **SHORT)
    row, form = mw.load_results(tmp_path).iloc[0], mw.standard_form("softplus")
    constants = {name: row[f"form_{name}"] for name in ("centre", "unit", "value", "height")}
    assert constants == {name: getattr(form, name) for name in constants}
    said = ", ".join(f"{name} = {value:.7g}" for name, value in (constants | {"centre": 0}).items())
    assert said in repr(form) and said in repr(mw.check("softplus"))
    u = np.linspace(-3, 3, 193)
    typed = np.logaddexp(0, constants["centre"] + constants["unit"] * u)
    values = form(torch.tensor(u)).numpy()
    np.testing.assert_allclose(
        values, (typed - constants["value"]) / constants["height"], atol=1e-7
    )
    assert (values.mean(), values.std()) == pytest.approx((0, 1), abs=1e-6)


def test_the_module_trains_pickles_and_exports(tmp_path):
    learnt = mw.standard_form(mw.Activation("learnt", nn.PReLU, learn=True))
    forms = [mw.standard_form(each) for each in (mw.Activation("own", lambda z: z.sin()), "rrelu")]
    model, x = nn.Sequential(nn.Linear(2, 3), learnt, *forms).train(), 9 * torch.randn(50, 2)
    model(x).sum().backward()
    assert [each.grad.abs().sum() > 0 for each in model.parameters()] == [True] * 3
    torch.testing.assert_close(model(x), model(x))  # RReLU stays as it was scored
    torch.testing.assert_close(pickle.loads(pickle.dumps(model))(x), model(x))
    torch.testing.assert_close(torch.export.export(model, (x,)).module()(x), model(x))
