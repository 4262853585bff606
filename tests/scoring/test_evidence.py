"""A verdict rests on fits that ran, on problems that both sides met, under one recipe."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn.functional import gelu

import minwidth as mw
from minwidth.activation.definition.checks import deterministic
from minwidth.report.page.opening import lead_of
from minwidth.report.tables.scores import measured, tally
from support import plugin_text


@pytest.fixture(scope="module")
def _rows(tmp_path_factory):
    folder = tmp_path_factory.mktemp("score")
    mw.score("relu", problems=12, out=folder)
    mw.score("silu", problems=4, out=folder)
    return mw.load_results(folder)


@pytest.fixture
def rows(_rows):
    return _rows.copy()


def lost(rows, name, status):
    first = rows.index[rows["activation"] == name][0]
    rows.loc[first, ["status", "reason", "error", "digits"]] = status, "why", np.nan, np.nan
    return rows


@pytest.mark.parametrize("status", ["timeout", "failed", "unsupported"])
def test_one_fit_that_did_not_run_leaves_no_verdict(rows, status):
    board = mw.scoreboard(lost(rows, "relu", status))
    assert board.loc["relu", ["verdict", "failed", "reason"]].tolist() == ["none", 1, "why"]
    assert board.loc["relu", ["digits", "delta", "smooth", "wins"]].isna().all()
    assert "nan" not in mw.render(board) and board.index[-1] == "relu"
    with pytest.raises(mw.InputError, match=r"baseline 'gelu' has no result on 1 .*why"):
        mw.scoreboard(lost(rows, "gelu", status))


def test_a_fit_that_diverges_counts_as_no_digits(rows):
    own = rows.index[rows["activation"] == "relu"]
    wanted = rows["digits"][own[1:]].sum() / 12
    rows.loc[own[0], ["status", "error", "digits"]] = "missed", np.inf, 0
    found = mw.scoreboard(rows).loc["relu"]
    assert found[["digits", "failed", "diverged"]].tolist() == [pytest.approx(wanted), 1, 1]


def test_the_command_fails_without_a_verdict(cli, write):
    plugin = write("bad.py", plugin_text(soft="z.softmax(0)"))
    status, out, _ = cli("score", plugin, "--problems", 2)
    assert status == 1 and "soft has no verdict: activation 'soft' is not elementwise" in out
    status, _, error = cli("score", "relu", plugin, "--baseline", "soft", "--problems", 2)
    assert status == 2 and "the baseline 'soft'" in error


@pytest.mark.parametrize("odds", [1e-4, 1e-6])
def test_rare_randomness_is_refused(odds):
    torch.manual_seed(0)
    drop = mw.Activation("drop", lambda z: gelu(z) * (torch.rand_like(z) > odds))
    with pytest.raises(mw.InputError, match="is random"):
        deterministic(drop)


def test_each_activation_keeps_the_problems_that_it_shares_with_the_baseline(rows):
    board, digits = mw.scoreboard(rows), rows.pivot_table("digits", "target", "activation")
    assert board["problems"].to_dict() == {"gelu": 12, "relu": 12, "silu": 4}
    assert board["delta"].to_dict() == pytest.approx(
        digits.sub(digits["gelu"], axis=0).mean().to_dict()
    )
    assert " of 4" in mw.render(board)
    assert set(mw.scoreboard(rows, "silu")["problems"]) == {4}


def test_the_prose_says_who_met_fewer_problems(rows):
    board, even = mw.scoreboard(rows), mw.scoreboard(rows.query("activation != 'silu'"))
    for text in (mw.methods_paragraph(board), measured(board)):
        assert "1 of the activations met only 4 of the problems" in text and "Each met" not in text
    assert "Each met the same 12 " in mw.methods_paragraph(even) and "only" not in measured(even)
    rows.loc[rows["activation"] == "silu", ["digits", "error"]] = 6.0, 1e-6
    board = mw.scoreboard(rows)
    assert tally(board).endswith("that met every problem is gelu, at +0.00.")
    assert board.loc["silu", ["digits", "smooth"]].isna().all() and not board["leading"].any()
    assert "but is behind silu" in lead_of(board)[1]


@pytest.mark.parametrize("column", ["method", "method_digest", "dtype", "options"])
def test_rows_of_another_recipe_never_pool(rows, column):
    other = rows["activation"] == "relu"
    rows.loc[other, column] = [
        json.dumps(json.loads(text) | {"knob": 1}) if column == "options" else "other"
        for text in rows["options"][other]
    ]
    with pytest.raises(mw.InputError, match="never pooled"):
        mw.scoreboard(rows)


def test_versions_sort_as_versions(rows):
    rows["torch_version"] = pd.Series(["2.9.1", "2.13.0+cpu"] * len(rows))
    assert mw.scoreboard(rows).attrs["torch_version"] == "2.13.0+cpu"


def planes(name="planes", **options):
    return mw.ProblemFamily(name, lambda rng, d: partial(np.inner, rng.normal(size=d)), **options)


def test_a_family_of_ones_own_is_a_set_of_its_own():
    board = mw.score("relu", families=planes(), problems=3, depth=1)
    assert board.attrs["problem_set"] == "planes" and board["planes"]["gelu"] > 4
    named = mw.score("gelu", families=planes(problem_set="flat-2"), problems=2, depth=1)
    assert named.attrs["problem_set"] == "flat-2"
    assert mw.score("gelu", families="smooth", problems=2).attrs["problem_set"] == "smooth"


def test_no_family_slips_into_the_standard_set(write):
    plugin = write(
        "slip.py",
        "import minwidth as mw\n@mw.hookimpl\ndef minwidth_problems():\n"
        "    return [mw.ProblemFamily('easy', lambda r, d: sum, problem_set='standard-2')]",
    )
    assert "easy" not in mw.score("gelu", problems=6, plugins=plugin).attrs["families"]
    for family in ("easy", planes("standard-2"), planes(problem_set="standard-2")):
        with pytest.raises(mw.InputError, match="no part of the set 'standard-2'"):
            mw.score("gelu", families=family, problems=2, plugins=plugin)
