import importlib
import shutil
import sys

import pytest

import minwidth as mw
from minwidth.methods.builtin import minwidth_methods
from minwidth.runner import keys
from support import ROOT

METHODS = {method.name: method for method in minwidth_methods()}


@pytest.fixture
def changed(tmp_path, monkeypatch):
    """The methods whose digests differ after an edit to a copy of the source."""

    def digests():
        keys._core_digest.cache_clear()
        keys._releases.cache_clear()
        return {name: keys.method_digest(method) for name, method in METHODS.items()}

    shutil.copytree(ROOT / "suite/minwidth", tmp_path / "minwidth")
    copy = importlib.machinery.PathFinder.find_spec("minwidth", [str(tmp_path)])
    monkeypatch.setattr(sys.modules["minwidth"], "__spec__", copy)
    before = digests()
    yield lambda: {name for name, digest in digests().items() if digest != before[name]}
    keys._core_digest.cache_clear()
    keys._releases.cache_clear()


def append(file, text="EDITED = 1"):
    file.write_text(f"{file.read_text(encoding='utf-8')}\n{text}\n", encoding="utf-8")


def test_an_edit_redoes_the_methods_that_rest_on_it(changed, tmp_path):
    core = tmp_path / "minwidth"
    for file in [*core.glob("report/**/*.py"), *core.glob("cli/*.py")]:
        append(file)
    append(core / "paper/construction/level.py", "# a remark")
    fit = core / "methods/fitted/method.py"
    text = fit.read_text(encoding="utf-8")
    assert "Example:" in text
    fit.write_text(text.replace("Example:", "Examples:"), encoding="utf-8")
    assert changed() == set()
    append(core / "methods/trained/descent.py")
    assert changed() == {"trained"}
    append(core / "network/measurement/sample.py")
    assert changed() == set(METHODS)


@pytest.mark.parametrize("library", ["scipy", "numba"])
def test_a_new_release_of_a_library_redoes_all(changed, monkeypatch, library):
    version = keys.metadata.version
    monkeypatch.setattr(
        keys.metadata, "version", lambda name: version(name) * (1 + (name == library))
    )
    assert changed() == set(METHODS)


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


def test_a_changed_surrogate_gradient_changes_the_digest():
    slopes = [1.0]  # a list is left out of a function's outline, so only the probe can tell

    def step(z):
        return z.sign() + slopes[0] * (z - z.detach())

    activation = mw.Activation("step", step, surrogate=True)
    before = keys.activation_digest(activation)
    assert keys.activation_digest(activation) == before
    slopes[0] = 2.0
    assert keys.activation_digest(activation) != before
