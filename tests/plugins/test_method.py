import re

import pandas as pd
import pytest
import torch
from torch import nn

import minwidth as mw
from support import ROOT, UNSTABLE

PLUGIN = """
import torch, minwidth as mw
SIZES = [4]

def build(case):
    torch.manual_seed(case.seed)
    width = SIZES[0] * case.options["copies"]
    sigma = case.activation.module(torch.float32)
    layers = torch.nn.Linear(1, width), sigma, torch.nn.Linear(width, 1)
    return torch.nn.Sequential(*layers), {"merit": len(case.activation.name)}

def unrelated():
    return 1

@mw.hookimpl
def minwidth_methods():
    return [mw.Method("random", build, options={"copies": 1}, columns={"merit": int}, seeds=2,
                      metric="merit", better="higher")]
"""


@pytest.mark.usefixtures("quick_workers")
def test_a_plugins_method_runs_everywhere(cli, write):
    options = {"plugins": write("mine.py", PLUGIN), "options": {"random": {"copies": [1, 3]}}}
    table = mw.run(["elu", "prelu"], "runge", 99, methods="random", out="out", **options)
    assert table["width"].tolist() == [4, 12] * 4 and set(table["seed"]) == {0, 1}
    assert (table["parameters"] == 3 * table["width"] + 1).all()
    assert table["merit"].dtype == "Int64"
    parallel = mw.run(["elu", "prelu"], "runge", 99, methods="random", workers=1, **options)
    pd.testing.assert_frame_equal(parallel.drop(columns=UNSTABLE), table.drop(columns=UNSTABLE))

    stored = mw.load_results("out")  # its plugin is not loaded from here on
    assert mw.compare(stored).to_numpy().tolist() == [[3, 3], [5, 5]]
    assert mw.compare(stored, statistic="ranking").index.tolist() == ["prelu", "elu"]
    assert cli("report", "out")[0] == 0
    command = "run", "--plugin=mine.py", "--method=random", "--target=runge", "--activation=elu"
    assert "random: merit" in cli(*command)[1] and "random" in cli(*command, "--dry-run")[1]


@pytest.mark.parametrize(
    ("edit", "redone"),
    [
        (("SIZES[0] *", "1 + SIZES[0] *"), True),
        (("[4]", "[5]"), True),
        (("rn 1", "rn 1  # a remark"), False),
    ],
)
def test_editing_a_method_redoes_its_rows_and_no_others(write, tmp_path, edit, redone):
    options = {"methods": ["constructed", "random"], "seeds": 0, "out": tmp_path}
    first, second = (
        mw.run("relu", "runge", plugins=write("mine.py", text), **options)["time"]
        for text in (PLUGIN, PLUGIN.replace(*edit))
    )
    assert (first != second).tolist() == [False, redone]


def refusing(case):
    raise mw.ToleranceMissed("too hard")


@pytest.mark.parametrize(
    ("build", "status", "words"),
    [
        (lambda case: None, "failed", "returned a NoneType"),
        (lambda case: nn.Linear(1, 2), "failed", r"needs a map .* returned \(\d+, 2\)"),
        (lambda case: nn.Linear(3, 1), "failed", "needs a map .* raised"),
        (lambda case: (nn.Linear(1, 1), {"error": 0}), "failed", "did not declare the columns"),
        (refusing, "missed", "too hard"),
    ],
)
def test_trouble_in_a_method_is_a_row(build, status, words):
    (row,) = mw.run("relu", "runge", methods=mw.Method("mine", build)).itertuples()
    assert row.status == status and re.search(words, row.reason)


@pytest.mark.parametrize(
    "options",
    [{"columns": {"error": float}}, {"metric": "merit"}, {"better": "up"}, {"options": {"p": 1}}],
)
def test_a_bad_declaration_is_refused(options):
    with pytest.raises(mw.InputError, match="method 'mine'"):
        mw.Method("mine", refusing, **options)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"mine": {"knot": 3}}, "knots"),
        ({"mine": {"knots": "x"}}, "integer"),
        ({"min": {}}, "mine"),
    ],
)
def test_a_bad_option_is_refused(options, words):
    with pytest.raises(mw.InputError, match=words):
        method = mw.Method("mine", refusing, options={"knots": 2})
        mw.run("relu", "runge", methods=method, options=options)


def test_any_module_is_measured_in_eval_mode_and_left_as_it_was():
    net = mw.construct("franke", tolerance=0.1)
    assert mw.measure(net.to_sequential(), "franke").error == pytest.approx(
        mw.measure(net, "franke").error
    )
    model = nn.Sequential(nn.Dropout(), nn.Identity())
    assert mw.measure(model, mw.Target("same", lambda x: x, 2, 2)).error == 0
    assert model[0].training and torch.get_default_dtype() == torch.float32


def test_no_code_outside_the_methods_names_one():
    core = ROOT / "suite/minwidth"
    pattern = r"""(==|!=| in) *[(\[{]?["'](constructed|shallow|trained|unbounded|fitted)["']"""
    files = [
        *core.glob("runner/**/*.py"),
        *core.glob("report/**/*.[ph][yt]*"),
        *core.glob("cli/*.py"),
    ]
    assert [f.name for f in files if f.suffix != ".pyc" and re.search(pattern, f.read_text())] == []


def test_every_function_that_takes_a_name_takes_plugins(write):
    text = (
        "import torch, minwidth as mw\n@mw.hookimpl\ndef minwidth_activations():\n"
        "    return [mw.Activation('mine', torch.relu)]\n@mw.hookimpl\ndef minwidth_targets():\n"
        "    return [mw.Target('sum', lambda x: x.sum(axis=1), 2, 1)]\n"
    )
    own = {"plugins": write("mine.py", text)}
    net = mw.construct("sum", "mine", 0.3, **own)
    assert mw.measure(net, "sum", **own).error < 0.3 and mw.check("mine", **own)
    assert mw.minimum_width(3, 1, "mine", **own).upper == 3
    assert mw.construct_unbounded("sum", 0.3, **own).width == 3
    assert list(mw.error_floors("sum", **own)) == ["input lost"]
    assert len(mw.unbounded_errors("sum", [2], 0.3, **own)) == 1
    assert mw.plot.emulation("mine", **own).axes and mw.plot.approximation(net, "sum", **own).axes
