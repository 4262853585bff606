"""Costs, against bytes counted by hand and a clock that the test controls."""

import io
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import minwidth as mw
from minwidth.report.tables.costs import cost_sentences
from minwidth.scoring import cost as costs
from support import plugin_text

QUICK = {"size": 64, "rounds": 1}


class Masked(torch.autograd.Function):
    """ReLU that keeps one byte an element, and on its context, where hooks do not look."""

    @staticmethod
    def forward(ctx, z):
        ctx.mask = z > 0
        return z * ctx.mask

    @staticmethod
    def backward(ctx, upstream):
        return upstream * ctx.mask


class Tucked(torch.autograd.Function):
    """It keeps three tensors in containers and saves one, which it later overwrites."""

    @staticmethod
    def forward(ctx, z):
        third = z + 2
        ctx.kept = z.clone(), {"inner": SimpleNamespace(deep=[z + 1, lambda: third])}
        ctx.save_for_backward(z.sigmoid())
        return z.clone()

    @staticmethod
    def backward(ctx, upstream):
        return upstream.mul_(ctx.saved_tensors[0].neg_())


@pytest.mark.parametrize(("dtype", "width"), [("float64", 8), (torch.bfloat16, 2)])
def test_saved_bytes_are_those_of_the_tensors_that_the_derivative_needs(dtype, width):
    tensors_kept = {
        mw.Activation("square", lambda z: z * z): 1,
        mw.Activation("scaled", lambda z: 3 * z): 0,
        mw.Activation("written_out", lambda z: z * z.sigmoid()): 2,
        mw.Activation("in_place", nn.ReLU(inplace=True)): 1,
        mw.Activation("learnt", nn.PReLU(), learn=True): 1,
        mw.Activation("gate", nn.SiLU(), gate=True): 3,
        mw.Activation("masked", Masked): 1 / width,
        mw.Activation("tucked", Tucked): 4,
        mw.Activation("dropping", nn.Dropout(0.5)): 1,
    }
    with torch.inference_mode():
        table = mw.cost(tensors_kept, dtype=dtype, **QUICK).drop("gelu")
    assert table["saved_ratio"].tolist() == list(tensors_kept.values())
    assert table["saved_bytes"].tolist() == [width * count for count in tensors_kept.values()]


def test_times_are_medians_for_an_element_from_interleaved_rounds(monkeypatch):
    clock, turns = SimpleNamespace(now=0.0), []
    monkeypatch.setattr(costs, "time", SimpleNamespace(perf_counter=lambda: clock.now))

    def taking(name, forward_ns, backward_ns):
        """The machine slows down: round k takes k times as long as the first."""

        def spend(nanoseconds, z):
            if len(z) == 1000:
                if turns[-1:] != [name]:
                    turns.append(name)
                clock.now += 1e-9 * nanoseconds * len(z) * turns.count(name)
            return z.clone()

        class Slow(torch.autograd.Function):
            forward = staticmethod(lambda ctx, z: spend(forward_ns, z))
            backward = staticmethod(lambda ctx, upstream: spend(backward_ns, upstream))

        return mw.Activation(name, Slow)

    table = mw.cost(taking("b", 3, 2), taking("a", 1, 4), size=1000, rounds=5)
    assert turns == ["a", "b"] * 5
    row = table.loc["b"]
    assert row[["forward_low", "forward_ns", "forward_high"]].tolist() == pytest.approx([6, 9, 12])
    assert row[["backward_low", "backward_ns", "backward_high"]].tolist() == pytest.approx(
        [4, 6, 8]
    )
    assert row[["forward_ratio", "backward_ratio", "time_ratio"]].tolist() == pytest.approx(
        [3, 0.5, 1]
    )
    cells = mw.render(table, format="markdown").splitlines()[-1].split("|")[1:6]
    assert [cell.strip() for cell in cells] == [
        *["b", r"9.00 \[6.00, 12.00]", "3.00", r"6.00 \[4.00, 8.00]", "0.50"]
    ]


def test_the_interval_is_of_the_ratios_of_paired_rounds():
    slowness, ratios = np.geomspace(1, 100, 15)[:, None], np.linspace(2.4, 1, 15)[:, None]
    baseline = SimpleNamespace(rounds=slowness * [1, 3], saved_bytes=4)
    row = costs._row(SimpleNamespace(rounds=slowness * ratios * [2, 2], saved_bytes=4), baseline)
    # Of 15 values, the 4th and the 12th hold the median with a chance of 96.5%.
    assert [row[f"time_{end}"] for end in ("low", "ratio", "high")] == pytest.approx(
        [1.3, 1.7, 2.1]
    )


def test_each_of_many_functions_is_compiled(monkeypatch):
    """A compiled backward pass frees what it saved. This backend spares the C++ compiler."""
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend="aot_eager"))

    def probe(z):
        return (z * z).sin() if torch.compiler.is_compiling() else 3 * z

    twins = [mw.Activation("f0", probe), mw.Activation("f1", lambda z: probe(-z))]
    with torch._dynamo.config.patch(cache_size_limit=1):
        table = mw.cost(twins, compile=True, **QUICK)
    assert (table["saved_bytes"] > 0).all() and "compiled" in cost_sentences(table)[0]
    assert mw.cost(twins[0], **QUICK)["saved_bytes"]["f0"] == 0


def test_what_cannot_run_is_a_row_with_its_reason_and_no_baseline():
    step = mw.Activation("step", lambda z: (z > 0).to(z.dtype))
    widening = mw.Activation("widening", lambda z: z.float().tanh())
    table = mw.cost([step, widening, "tanh"], dtype="bfloat16", **QUICK)
    assert table["time_ratio"].notna().tolist() == [True, False, False, True]
    _, first, second = cost_sentences(table)
    assert "step has no cost: autograd gives it no gradient" in first and "float32" in second
    joined = pd.concat({"bfloat16": table}, names=["dtype"])
    assert mw.render(joined, format="terminal").splitlines()[3].split() == [
        "bfloat16",
        "step",
        "failed",
    ]
    with pytest.raises(mw.InputError, match="lacks the column saved_ratio"):
        mw.render(table.drop(columns="saved_ratio"), format="latex")
    with pytest.raises(mw.InputError, match="the baseline 'step' has no cost"):
        mw.cost("tanh", step, **QUICK)


@pytest.mark.parametrize(
    ("name", "value"), [("dtype", "int8"), ("size", 0), ("size", 10**12), ("device", "abacus")]
)
def test_bad_arguments_are_named(name, value):
    with pytest.raises(mw.InputError, match=name):
        mw.cost("relu", **{name: value})


def test_the_command_takes_a_gate_and_a_plugin_file(cli, write):
    plugin = write("mine.py", plugin_text(cubic="z * z * z"))
    status, out, _ = cli("cost", plugin, "reglu", "--size", 64, "--rounds", 1, "--format", "csv")
    table = pd.read_csv(io.StringIO(out), index_col="activation")
    assert status == 0 and table["saved_bytes"].to_dict() == {"gelu": 4, "cubic": 8, "reglu": 8}
