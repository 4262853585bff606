"""What redoes a row, and what does not."""

import importlib
import sys

import pandas as pd
import pytest
import torch

import minwidth as mw
from minwidth.methods.builtin import minwidth_methods
from minwidth.methods.working_form import _pilot_digits, working_form
from minwidth.problem import fingerprint as fingerprints
from minwidth.problem.fingerprint import fingerprint
from minwidth.runner import keys
from support import ROOT

#: For each bundled method: its version, a small case, and that case's error under that version.
PINNED = {
    "constructed": (1, {}, 0.08088847),
    "fitted": (1, {"depth": 2, "budget": 8}, 0.6909833),
    "shallow": (1, {}, 0.08072916),
    "trained": (
        1,
        {"depth": 2, "width": 3, "budget": 20, "inits": "he", "learning_rates": 0.02},
        0.8501159,
    ),
    "unbounded": (1, {}, 0.08584232),
}


@pytest.mark.parametrize("method", minwidth_methods(), ids=lambda method: method.name)
def test_a_method_whose_rows_move_has_a_new_version(method):
    """If this fails, raise the method's `version`, pin its new error, and publish again."""
    version, options, error = PINNED[method.name]
    name = "relu" if method.name == "unbounded" else "gelu"
    row = mw.run(name, "runge", 0.1, methods=method, options={method.name: options}, seeds=0)
    assert (method.version, row["error"].item()) == (version, pytest.approx(error, rel=1e-5))


def test_the_pilot_fits_that_choose_a_form_have_not_moved():
    """They are fits of `fitted`. If this fails, give each method with forms a new version."""
    tanh = mw.activations()["tanh"]
    assert _pilot_digits(tanh, working_form(tanh)) == pytest.approx(1.792, abs=0.05)


def test_a_bundled_methods_version_and_a_librarys_release_redo_its_rows(tmp_path, monkeypatch):
    def row():
        return mw.run("relu", "runge", 0.2, out=tmp_path).iloc[0]

    first, method = row(), type(minwidth_methods()[0])
    monkeypatch.setattr(method, "estimate", None)  # its code does not count
    assert row()["time"] == first["time"]
    monkeypatch.setattr(keys, "_releases", lambda: ["99"])
    upgraded = row()
    assert upgraded["time"] > first["time"] and upgraded["method_digest"] == first["method_digest"]
    monkeypatch.setattr(method, "version", 99)
    assert row()["method_digest"] != first["method_digest"]


@pytest.mark.parametrize("setting", ["classify", "residual", "narrow", "wide", "signals"])
def test_a_users_rows_pool_with_the_published_ones(setting, tmp_path):
    own = mw.Activation("own", torch.nn.functional.gelu)
    mw.score(own, own, setting=setting, problems=2, out=tmp_path)
    published = mw.load_results(ROOT / "results/leaderboard" / setting)
    both = pd.concat([published.query("activation in ['gelu', 'relu']"), mw.load_results(tmp_path)])
    row = mw.scoreboard(both).loc["own"]
    assert row["problems"] == 2 and abs(row["delta"]) < 0.1


MODEL = """
import functools, pathlib, torch
RATE, CONFIG, UNUSED = 1, {"scale": 2}, 3
calls = []
class Net(torch.nn.Module):
    def __init__(self):
        "Words."
        super().__init__()
        self.shift = 4
    @property
    def twice(self):
        return 2 * self.shift
@functools.cache
def data():
    return torch.full((1,), 5.0)
@torch.no_grad()
def measure(x, *, power=6):
    return (x**power).sum(dim=0)
def other():
    return 7
def train(activation, seed):
    calls.append(seed)
    with open("log.txt", "a") as log:
        print(seed, file=log)
    extra = float(pathlib.Path("data.txt").read_text())
    value = measure(activation.layer()(data()))
    return seed + RATE * CONFIG["scale"] * Net().twice * value + extra
"""


@pytest.mark.parametrize(
    ("old", "new", "is_redone"),
    [
        ("1, {", "9, {", True),
        ('": 2', '": 9', True),
        ("= 4", "= 9", True),
        ("2 * self", "9 * self", True),
        ("5.0", "9.0", True),
        ("power=6", "power=9", True),
        ("dim=0", "axis=0", True),
        ("}, 3", "}, 9", False),
        ("return 7", "return 9", False),
        ('"Words."', '"Other words."', False),
        ("calls = []", "# A remark.\n\ncalls = []", False),
    ],
)
def test_an_edit_counts_as_one_if_the_run_rests_on_it(
    write, tmp_path, monkeypatch, old, new, is_redone
):
    monkeypatch.chdir(tmp_path)
    write("data.txt", "1")
    for text in (MODEL, MODEL.replace(old, new)):
        write("model.py", text)
        mw.score("gelu", setting="model.py:train", problems=2, out="runs", repeats=False)
    assert len((tmp_path / "log.txt").read_text().split()) == (4 if is_redone else 2)


def test_a_log_in_memory_is_no_edit(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("data.txt", "1")
    exec(MODEL, model := {"__name__": "notebook"})
    for _ in range(2):
        mw.score("relu", setting=model["train"], problems=2, out="runs", repeats=False)
    assert len(model["calls"]) == 4


def test_a_library_counts_by_its_release_and_is_not_entered(write, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path / "libraries")
    write("libraries/big_library.py", "class Model:\n    size = 1")
    write("libraries/big-1.dist-info/RECORD", "big_library.py,sha256=0,1")
    write("libraries/big-1.dist-info/METADATA", "Name: big\nVersion: 1")
    kind = importlib.import_module("big_library").Model
    before = fingerprint(lambda: kind())
    kind.size = 2
    assert fingerprint(lambda: kind()) == before
    write("libraries/big-1.dist-info/METADATA", "Name: big\nVersion: 2")
    fingerprints._release_of_package.cache_clear()
    assert fingerprint(lambda: kind()) != before


HELPED = """
import numpy as np, torch, minwidth as mw
{head}
def build(case):
    {inner}
    net = torch.nn.Linear(1, 1)
    net.weight.data.fill_(1), net.bias.data.fill_({method})
    return net
@mw.hookimpl
def minwidth_methods():
    return [mw.Method("mine", build)]
@mw.hookimpl
def minwidth_activations():
    return [mw.Activation("mine", lambda z: z.relu() + 0 * {activation})]
@mw.hookimpl
def minwidth_targets():
    return [mw.Target("mine", lambda x: x + 0 * {target}, 1, 1, survey=0)]
"""


@pytest.mark.parametrize(
    "parts",
    [
        {"head": "import helper", "method": "helper.bias()"},
        {"head": "from helper import bias", "method": "bias()"},
        {"inner": "import helper", "method": "helper.bias()"},
        {"head": "import helper", "activation": "helper.bias()"},
        {"head": "from helper import bias", "target": "bias()"},
    ],
)
def test_editing_a_helper_of_a_helper_redoes_the_case(write, tmp_path, monkeypatch, parts):
    """An activation or target times 0 keeps its values, so that only its source can tell."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    unused = {"head": "", "inner": "", "method": 0, "activation": 0, "target": 0}
    plugin, rows = write("mine.py", HELPED.format(**unused | parts)), []
    write("helper.py", "from deep.table import BIAS\ndef bias():\n    return BIAS[0]")
    for table in ("BIAS = [0]", "BIAS = [0]  # a remark", "BIAS = [100]"):
        write("deep/table.py", table)
        importlib.invalidate_caches()
        rows.append(mw.run("mine", "mine", methods="mine", plugins=plugin, out=tmp_path).iloc[0])
        for name in ("helper", "deep", "deep.table"):
            sys.modules.pop(name, None)
    assert rows[0]["time"] == rows[1]["time"] < rows[2]["time"]
    assert rows[2]["error"] == pytest.approx(100 * 12**0.5 * ("method" in parts), 1e-3, 1e-6)


def test_a_changed_backward_pass_redoes_the_rows(tmp_path):
    slopes = [1.0]
    step = mw.Activation("step", lambda z: z.relu() + slopes[0] * (z - z.detach()), surrogate=True)
    first = mw.run(step, "runge", 0.2, out=tmp_path)["key"].item()
    slopes[0] = 2.0
    assert mw.run(step, "runge", 0.2, out=tmp_path)["key"].item() != first
