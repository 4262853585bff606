"""Awkward tables."""

import warnings

import numpy as np
import pandas as pd
import pytest
import torch

import minwidth as mw
from minwidth.problem.arrays import Stream
from support import ROOT

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.uniform(-1, 1, (120, 2)).round(4), columns=["a", "b c"])
TABLE["flow"] = (np.sin(2 * TABLE["a"]) + TABLE["b c"]).round(4)
TEXT = TABLE.to_csv(index=False, lineterminator="\n")
SHORT = {"depth": 2, "budget": 100}


def row(data, tolerance=0.1):
    return mw.run("gelu", data, tolerance, methods="fitted", options={"fitted": SHORT}).iloc[0]


def test_reporting_rows_that_do_not_vary_are_no_evidence():
    x, spike = np.linspace(0, 1, 100), np.arange(100) == 39
    large, small = (row(mw.Target.from_data("d", x, h * spike), 0.9) for h in (1, 1e-3))
    assert large["error"] == pytest.approx(small["error"], rel=1e-3)
    assert large["status"] == small["status"] == "missed" and "hardly vary" in small["reason"]
    zero = torch.nn.Linear(1, 1).double().requires_grad_(False)
    zero.weight[:] = zero.bias[:] = 0
    assert not mw.measure(zero, mw.Target.from_data("d", x, spike)).meets(0.9)


def test_a_column_that_is_constant_up_to_rounding_is_constant():
    columns = np.where(TABLE["a"] > 0, 0.1 + 0.2, 0.3), np.full(120, 0.3)
    found = [
        row(mw.Target.from_data("d", TABLE[["a", "b c"]].assign(c=c), TABLE["flow"]))
        for c in columns
    ]
    assert found[0]["error"] == pytest.approx(found[1]["error"], rel=0.05)
    assert found[0]["max_weight"] < 1e3


def test_a_network_is_never_measured_on_rows_that_made_it(tmp_path):
    X, y = TABLE[["a", "b c"]], TABLE["flow"]
    data = mw.Target.from_data("d", X, y)
    mw.fit(data, seed=3, **SHORT).save(tmp_path / "net.safetensors")
    net, held = mw.load_network(tmp_path / "net.safetensors"), data.rows(Stream.REPORT, 3)
    wanted = np.std(y[held]) ** -1 * np.sqrt(np.mean((net(X).numpy()[held, 0] - y[held]) ** 2))
    shuffled = mw.Target.from_data("again", X[["b c", "a"]][::-1], y[::-1])
    for model, target in ((net, data), (net, shuffled), (net.to_sequential(), data)):
        assert mw.measure(model, target).error == pytest.approx(wanted)
    with pytest.raises(mw.InputError, match="0 rows that played no part"):
        mw.measure(net, mw.Target.from_data("used", X.drop(held), y.drop(held)))


def test_a_frame_is_matched_by_name():
    net = mw.load_network(ROOT / "tests/frozen/frame-3.safetensors")
    assert net.columns == ("a", "b c")
    np.testing.assert_allclose(net(TABLE[["flow", "b c", "a"]])[:, 0], TABLE["flow"], atol=0.05)
    assert mw.measure(
        net, mw.Target.from_csv(ROOT / "tests/frozen/frame-3.csv", y="flow")
    ).unseen == (pytest.approx(np.log(100) / 24))
    with pytest.raises(mw.InputError, match=r"needs the columns \['b c'\]"):
        net(TABLE[["a", "flow"]])


@pytest.mark.parametrize("X", [pd.DataFrame(columns=["a"]), np.empty((0, 2)), []])
def test_an_empty_table_is_refused_as_empty(X):
    with pytest.raises(mw.InputError, match="is empty"):
        mw.Target.from_data("d", X, [])


def test_a_value_far_outside_the_rest_is_warned_of_and_a_long_tail_is_not():
    with pytest.warns(mw.MinwidthWarning, match=r"-9999 in column 'b c', row 17, .*\(2 such"):
        marked = TABLE.assign(**{"b c": TABLE["b c"].mask(TABLE.index.isin([17, 80]), -9999)})
        mw.Target.from_data("d", marked, TABLE["flow"])
    with warnings.catch_warnings(action="error"):
        tails = TABLE.assign(long=np.exp(2 * RNG.normal(size=120)), rare=TABLE.index == 5)
        mw.Target.from_data("d", tails, TABLE["flow"])


def test_a_column_that_only_counts_rows_hides_no_repeats():
    thrice = pd.concat([TABLE] * 3, ignore_index=True).reset_index()
    data = mw.Target.from_data("d", thrice[["index", "a"]], thrice["flow"])
    fitting, reporting = (
        data.inputs[data.rows(each, 0), 1] for each in (Stream.FIT, Stream.REPORT)
    )
    assert not set(fitting) & set(reporting)
    for run in (np.arange(120) + 1000, RNG.permutation(130)[:120]):
        with pytest.warns(mw.MinwidthWarning, match="'run' that only counts the rows"):
            mw.Target.from_data("d", TABLE[["a"]].round().assign(run=run), TABLE["flow"])
    with warnings.catch_warnings(action="error"):
        sweeps = TABLE[["a"]].assign(rpm=50 * TABLE.index, gear=TABLE.index % 5)
        mw.Target.from_data("d", sweeps, TABLE["flow"])
        mw.Target.from_data("time", np.arange(120), TABLE["flow"])


def test_every_command_that_takes_a_target_takes_a_file(cli, write, tmp_path):
    write("data/runs.csv", TEXT)
    fit = "--method", "fitted", "--activation", "tanh"
    status, _, note = cli(
        "build", "data/runs.csv", *fit, "--depth", 1, "--budget", 9, "-o", "net.safetensors"
    )
    assert status == 0 and "the output is the last column, 'flow'" in note
    assert (
        cli(
            "score", "tanh", "--target", "data/runs.csv", "--y", "a", "--y", "flow", "--problems", 2
        )[0]
        == 0
    )
    assert mw.load_results("results/local")[["d_in", "d_out"]].iloc[0].tolist() == [1, 2]
    write("data/own.toml", 'targets = ["runs.csv"]\nmethods = ["fitted"]')
    assert "runs" in cli("run", "--suite", "data/own.toml", "--dry-run")[1]
    assert "no target is one" in cli("run", "--target", "runge", "--y", "flow")[2]
