"""Settings: the bundled ones, a plugin's own, and a user's targets."""

import json

import numpy as np
import pandas as pd
import pytest
import torch

import minwidth as mw
from minwidth.methods.trained import method
from minwidth.network.measurement.meters import QuickMeter
from minwidth.scoring.leads import stratified_mean
from minwidth_activations import signals
from support import BUNDLED, ROOT

SMALL = {"setting": "wide", "width": 8, "budget": 60, "problems": 5}
PLUGIN = """
import torch, minwidth as mw

def build(case):
    size, target = case.options["width"], case.target
    torch.manual_seed(case.seed)
    hidden = torch.nn.Sequential(
        torch.nn.Linear(target.d_in, size), case.activation.module(torch.float64)
    ).double().requires_grad_(False)
    x = torch.rand(200, target.d_in).double()
    h = torch.nn.functional.pad(hidden(x), (0, 1), value=1)
    solved = torch.linalg.lstsq(h, torch.tensor(target(x)), driver="gelsd").solution
    last = torch.nn.Linear(size, target.d_out).double()
    last.load_state_dict({"weight": solved[:-1].T, "bias": solved[-1]})
    return torch.nn.Sequential(*hidden, last)

@mw.hookimpl
def minwidth_settings():
    method = mw.Method("features", build, options={"width": 3})
    return [mw.Setting("own", method, problems=4, description="Only the last layer was fitted.")]
"""


def test_copies_tie_in_the_standard_form_and_not_as_typed():
    copy = mw.Activation("copy", lambda z: 3 - 0.02 * torch.tanh(2 - z / 30))
    tuned, typed = (mw.score(copy, "tanh", standardise=s, **SMALL) for s in (True, False))
    assert abs(tuned["delta"]["copy"]) < 0.02 and typed["delta"]["copy"] < -0.2
    assert "as typed" in mw.methods_paragraph(typed) and "gain" not in mw.methods_paragraph(typed)
    assert "width 8, and took 60 Adam steps" in mw.methods_paragraph(tuned)


def test_the_grids_are_tuned_on_points_that_are_neither_fitted_nor_reported(tmp_path, monkeypatch):
    found, every = [], method.every_attempt
    monkeypatch.setattr(method, "every_attempt", lambda c: (found.append(t) or t for t in every(c)))
    mw.score("gelu", out=tmp_path, **{**SMALL, "problems": 2, "budget": 9})
    row = mw.load_results(tmp_path).query("seed == 0").iloc[0]
    own = [each for each in found if each.attempt.case.seed == 0]
    best = min(own, key=lambda each: each.error).attempt
    assert len(own) == 24 and (best.rate, best.gain) == (row["learning_rate"], row["start_gain"])
    tried = {(each["rate"], each["gain"]): each["error"] for each in json.loads(row["trials"])}
    assert len(tried) == 24 and tried[best.rate, best.gain] == min(tried.values())
    reported = 2 * QuickMeter(best.case.target, "float32", 2).inputs - 1
    sets = [set(x.ravel()) for x in (best.lesson.fitting.x, best.lesson.choosing[0].x, reported)]
    assert sum(map(len, sets)) - len(set.union(*sets)) <= 2  # float32 rounds a few together
    assert row["error"] == pytest.approx(min(each.error for each in own), rel=0.05)


def test_a_plugins_method_gets_a_setting_the_standard_form_and_its_own_words(cli, write, tmp_path):
    plugin = write("own.py", PLUGIN)
    assert "features" in cli("list", "settings", "--plugin", plugin)[1]
    arguments = "score", "sigmoid", "--baseline", "tanh", "--setting", "own", "--plugin", plugin
    status, out, _ = cli(*arguments, "--width", 5)
    assert status == 0 and "in the setting own. Only the last layer was fitted." in out
    rows = mw.load_results(tmp_path / "results/local")
    assert set(rows["width"]) == {5} and abs(mw.scoreboard(rows, "tanh")["delta"]).max() < 1e-3
    typed = mw.score("sigmoid", "tanh", setting="own", standardise=False, plugins=plugin)
    assert abs(typed["delta"]).max() > 1e-3
    assert "unknown key 'depth'" in cli(*arguments, "--depth", 2)[2]
    assert "nearest are: wide" in cli("score", "relu", "--setting", "wid")[2]


def test_a_setting_has_one_value_for_each_option():
    with pytest.raises(mw.InputError, match="makes 2 cases of each problem"):
        mw.score("relu", setting=mw.Setting("two", "fitted", {"depth": [1, 2]}))


def test_the_narrow_setting_is_the_method_fitted():
    own = mw.Setting("own", "fitted", {"depth": 6, "budget": 108})
    boards = [mw.score("gelu", setting=each, problems=3) for each in (own, "narrow")]
    assert boards[0]["digits"].item() == boards[1]["digits"].item()


def test_signals_are_crops_of_the_recordings_and_a_changed_file_is_refused(monkeypatch):
    family = {each.name: each for each in signals.minwidth_problems()}["series"]
    values = family.problem(0, 0)(np.linspace(0, 1, 96)[:, None])[:, 0]
    windows = (np.lib.stride_tricks.sliding_window_view(s, 96) for _, s in signals.series())
    assert min(np.abs(each - values).max(axis=1).min() for each in windows) < 1e-12
    monkeypatch.setitem(signals._SHA256, "eeg.dat", "other")
    with pytest.raises(mw.InputError, match=r"eeg\.dat is not the one"):
        signals.series.__wrapped__()


def test_own_targets_are_repeated_over_seeds_and_the_interval_says_so(tmp_path):
    x = np.random.default_rng(0).uniform(size=100)
    data = mw.Target.from_data("data", x, np.sin(9 * x))
    board = mw.score("relu", targets=[data, "runge"], problems=8, budget=20, out=tmp_path)
    digits = mw.load_results(tmp_path).pivot(
        index=["target", "seed"], columns="activation", values="digits"
    )
    variances = (digits["relu"] - digits["gelu"]).groupby("target").var()
    wanted = np.sqrt(variances["data"] * (1 / 4 + 1 / 3) + variances["runge"] / 4) / 2
    assert board["delta_se"]["relu"] == pytest.approx(wanted)
    assert "these targets alone" in mw.methods_paragraph(board)


def test_the_correction_for_overlapping_splits_holds_the_level():
    """Lines with and without a slope, on 15 splits of each of 400 tables. The truth is the mean."""
    rng, gaps = np.random.default_rng(0), []
    for _ in range(400):
        x, noise = rng.normal(size=(2, 100))
        splits = rng.permuted(np.tile(np.arange(100), (15, 1)), axis=1)
        (a, b), (u, v) = ((x[rows], (x + noise)[rows]) for rows in (splits[:, :60], splits[:, 80:]))
        slopes = (a * b).sum(axis=1, keepdims=True) / (a * a).sum(axis=1, keepdims=True)
        gaps.append(np.log10(v.std(axis=1) / (v - slopes * u).std(axis=1)))

    def coverage(overlap):
        means = [stratified_mean(each, 0, overlap) for each in gaps]
        return np.mean([abs(m.value - np.mean(gaps)) <= m.half_width() for m in means])

    assert coverage(1 / 3) >= 0.94 and coverage(0.0) < 0.8


@pytest.mark.parametrize(
    ("setting", "count", "margin"), [("narrow", 50, 0.02), ("signals", 3, 0.05)]
)
def test_published_rows_come_out_again(tmp_path, setting, count, margin):
    """A fit amplifies rounding, so on another CPU some rows differ. Most stay where they are."""
    mw.score(BUNDLED["gelu"], setting=setting, problems=count, out=tmp_path)
    published = mw.load_results(ROOT / "results/leaderboard" / setting)
    both = pd.merge(mw.load_results(tmp_path), published, on=["activation", "target", "seed"])
    off = (both["digits_x"] - both["digits_y"]).abs().groupby(both["problem_family_x"]).median()
    assert len(both) == count and off.max() < margin
