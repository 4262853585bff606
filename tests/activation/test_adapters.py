"""Activations as people write them."""

import sys
from functools import partial

import cloudpickle
import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import minwidth as mw
from minwidth.activation.emulation.emulator import distance_to_relu
from minwidth.problem.fingerprint import fingerprint

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")
OPTIONS = {"fitted": {"depth": 2, "budget": 20}, "trained": {"widths": 2, "depths": 2, "steps": 10}}
EVERY = {"methods": ["constructed", "fitted", "trained", "shallow"], "seeds": 0, "options": OPTIONS}


def swish(z: torch.Tensor) -> torch.Tensor:
    return z * z.sigmoid()


class Swish(torch.autograd.Function):
    @staticmethod
    def forward(ctx, z):
        ctx.save_for_backward(z)
        return swish(z)

    @staticmethod
    def backward(ctx, grad):
        return torch.ops.aten.silu_backward(grad, *ctx.saved_tensors)


class HalfSlope(Swish):
    @staticmethod
    def backward(ctx, grad):
        return Swish.backward(ctx, grad) / 2


class ForImages(nn.Module):
    def __init__(self, channels=1):
        super().__init__()
        self.beta = nn.Parameter(torch.ones(1, channels, 1, 1))

    def forward(self, z):
        return z * (self.beta * z).sigmoid()


class Lazy(nn.modules.lazy.LazyModuleMixin, nn.Module):
    def __init__(self):
        super().__init__()
        self.beta = nn.UninitializedParameter()

    def initialize_parameters(self, z):
        self.beta.materialize(z.shape[-1:])
        nn.init.ones_(self.beta)

    def forward(self, z):
        return z * (self.beta * z).sigmoid()


@pytest.mark.usefixtures("quick_workers")
def test_every_form_gives_the_rows_of_the_plain_function_in_a_worker(tmp_path):
    cloudpickle.register_pickle_by_value(sys.modules[__name__])  # no worker can import a test
    helper = torch.jit.script(swish)
    forms = {
        "plain": swish,
        "scripted": helper,
        "calls a script": lambda z: helper(z),
        "scripted module": torch.jit.script(nn.SiLU()),
        "traced": torch.jit.trace(nn.SiLU(), torch.zeros(2)),
        "function class": Swish,
        "images": ForImages,
        "five channels": ForImages(5),
        "lazy": Lazy,
    }
    activations = [mw.Activation(name, fn) for name, fn in forms.items()]
    run = partial(mw.run, activations, "runge", 0.2, seeds=0)
    sent = run(methods="trained", options={"trained": OPTIONS["trained"]}, workers=1)
    here = run(methods=["constructed", "fitted", "shallow"], options={"fitted": OPTIONS["fitted"]})
    assert set(here["activation_digest"]) == set(sent["activation_digest"])
    for _, own in pd.concat([sent, here]).groupby(["method", "init"], dropna=False):
        assert own[["status", "depth", "parameters"]].nunique().tolist() == [1, 1, 1]
        np.testing.assert_allclose(own["error"], own["error"].iloc[0], rtol=1e-3)
    for each in activations:
        mw.fit("runge", each, depth=1, budget=5).save(tmp_path / "net.safetensors")
        assert mw.load_network(tmp_path / "net.safetensors", each).depth == 1


def test_editing_a_script_changes_the_key_where_no_probe_would_notice():
    def digest(value):
        code = f"def f(z):\n    return torch.where(z == 0.123, {value}, z)\n"
        helper = torch.jit.CompilationUnit(code).f
        return fingerprint(mw.Activation("f", lambda z: helper(z)))

    assert digest(1.0) == digest(1.0) != digest(2.0)


def test_what_cannot_run_is_told_what_to_write():
    uneven = ForImages(3)
    uneven.beta.data[0, 1] = 2
    rows = mw.run(
        [mw.Activation("a", nn.GLU), mw.Activation("b", uneven)], "runge", methods="fitted"
    )
    assert "mw.gated" in rows["reason"][0] and "with a single channel" in rows["reason"][1]
    with pytest.raises(mw.InputError, match=r"Threshold\(threshold=..., value=...\)"):
        mw.Activation("c", nn.Threshold)


def through_numpy(z):
    return torch.from_numpy(swish(z).detach().numpy())


def nan_in_the_other_branch(z):
    return torch.where(z > -np.inf, swish(z), z.sqrt())


@pytest.mark.parametrize(
    ("fn", "words"),
    [
        (HalfSlope, "have the slope"),
        (through_numpy, "no gradient"),
        (nan_in_the_other_branch, "NaN"),
    ],
)
def test_a_wrong_gradient_fails_the_check(fn, words):
    findings = mw.check(mw.Activation("faulty", fn)).findings
    (failure,) = (each for each in findings if not each.passed)
    assert failure.check == "gradient" and words in failure.detail


def test_a_declared_surrogate_is_used():
    meant = mw.Activation("meant", HalfSlope, surrogate=True)
    rows = mw.run([meant, "silu"], "runge", methods=["fitted", "trained"], seeds=0, options=OPTIONS)
    assert mw.check(meant) and set(rows.query("activation == 'meant'")["gradient"]) == {"surrogate"}
    assert rows["error"][0] != pytest.approx(rows["error"][1], rel=1e-3)


def test_frozen_parameters_are_pointed_out(cli):
    assert "1 frozen" in repr(mw.check("prelu"))
    assert "prelu has parameters: 1 frozen" in cli("list", "activations")[1]
    assert not mw.check(mw.Activation("none", torch.tanh, learn=True))


@pytest.mark.parametrize("leak", [1, 0.5])
def test_reflections_close_in_on_relu_at_the_stated_rate(leak):
    vee = mw.Activation("vee", lambda z: torch.maximum(z, -leak * z))
    for level in range(5):
        distance = distance_to_relu(vee, mw.Reflect(leak=leak)(level, 8.0), 8.0)
        assert distance == pytest.approx(8 * (leak / (1 + leak)) ** (level + 1), rel=1e-3)
    mirrored = mw.Activation("mirrored", lambda z: 3 - 2 * vee(1 - z))
    rounded = mw.Activation("rounded", lambda z: (z * z + leak).sqrt())
    rows = mw.run([vee, mirrored, rounded], "figure_eight", 0.2)
    assert set(rows["status"]) == {"ok"} and set(rows["emulation_kind"]) == {"reflect"}


def test_a_reason_states_only_what_is_true():
    (reason,) = mw.run(mw.Activation("wavy", lambda z: z * z.cos()), "runge")["reason"]
    assert "slope" not in reason and "no corner" in reason and "`fitted`" in reason


def test_a_family_gives_columns(tmp_path):
    sweep = [
        mw.Activation(f"s{b}", nn.Softplus(b), family="soft", params={"beta": b, "p": 1})
        for b in (1, 2)
    ]
    mw.run([*sweep, "relu"], "runge", 0.2, out=tmp_path)
    rows = mw.load_results(tmp_path).set_index("activation")
    assert rows.loc["s2", ["family", "beta", "param_p", "p"]].tolist() == ["soft", 2, 1, 2]
    assert pd.isna(rows.loc["relu", "beta"])


def max_min(z):
    a, b = z.split(z.size(1) // 2, 1)
    return torch.cat([a.maximum(b), a.minimum(b)], 1)


def group_sort(z):
    return z.unflatten(-1, (-1, 5)).sort(-1).values.flatten(-2)


@pytest.mark.parametrize("fn", [max_min, group_sort, nn.Softmax(1), nn.Softmax2d])
def test_a_function_of_groups_gets_one_message_everywhere(fn):
    mixing = mw.Activation("mixing", fn)
    (finding,) = mw.check(mixing).findings
    assert not finding.passed and "is not elementwise" in finding.detail
    assert set(mw.run(mixing, "runge", 0.2, **EVERY)["reason"]) == {finding.detail}
    with pytest.raises(mw.InputError, match=finding.detail):
        mw.score(mixing, mixing, problems=2, budget=2)
