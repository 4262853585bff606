import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

import minwidth as mw
from minwidth.methods.fitted import method
from minwidth.methods.fitted.units import Units
from minwidth.network.measurement.meters import QuickMeter
from minwidth.plugins.scale import Scale
from minwidth.scoring.leads import Runs
from support import BUNDLED, plugin_text


def rescaled(sigma, rng):
    (a, b), (c, d) = 10 ** rng.uniform(-3, 3, 2) * rng.choice([-1, 1], 2), rng.uniform(-3, 3, 2)
    return mw.Activation("copy", lambda z: a * sigma(b * z + c) + d)


@pytest.mark.parametrize("name", ["gelu", "sin", "relu"])
def test_a_rescaled_copy_ties(name):
    board = mw.score(rescaled(BUNDLED[name], np.random.default_rng(0)), name, problems=20)
    assert board.loc["copy", "verdict"] == "equivalent" and abs(board.loc["copy", "delta"]) < 0.05


def test_the_table_follows_from_the_stored_rows(tmp_path):
    broken = mw.Activation("broken", lambda z: 1 / 0)
    board = mw.score(["relu", broken], problems=25, out=tmp_path)
    rows = mw.load_results(tmp_path)
    digits = -np.log10(rows.pivot(index="target", columns="activation", values="error"))
    digits = digits.clip(0, 6)
    assert len(rows) == 75 and board["failed"].to_dict() == {"gelu": 0, "relu": 0, "broken": 25}
    assert board["digits"].to_dict() == pytest.approx(digits.mean().to_dict(), nan_ok=True)
    low, high = stats.ttest_rel(digits["relu"], digits["gelu"]).confidence_interval(0.95)
    assert board.loc["relu", ["delta_low", "delta_high"]].tolist() == pytest.approx(
        [low - 0.01, high + 0.01]
    )
    low, _ = stats.ttest_1samp(digits["relu"], 0).confidence_interval(0.95)
    assert board.loc["relu", "low"] == pytest.approx(low - 0.01)
    assert board["verdict"].fillna("").tolist() == ["", "worse", "none"]
    assert board["leading"].tolist() == [True, False, False]
    assert board.loc["gelu", "kinked"] == pytest.approx(digits["gelu"].filter(like="kinked").mean())
    assert mw.scoreboard(rows, "relu").loc["gelu", "verdict"] == "better"
    assert set(zip(rows["d_in"], rows["d_out"], strict=True)) == {
        (1, 1),
        (2, 1),
        (3, 1),
        (1, 2),
        (2, 2),
    }


def test_digits_come_from_points_that_the_fit_never_saw(monkeypatch):
    asked, estimate = [], QuickMeter.estimate_from
    monkeypatch.setattr(
        QuickMeter, "estimate_from", lambda m, *a: asked.append(m.inputs) or estimate(m, *a)
    )
    made = []
    monkeypatch.setattr(method, "Units", lambda *a: made.append(Units(*a)) or made[-1])
    mw.score("gelu", problems=2)
    assert len(made) == len(asked) == 2
    for units, inputs in zip(made, asked, strict=True):
        assert not any(np.isin(inputs, x).any() for x, *_ in units._drawn.values())


def test_stratified_intervals_hold_their_level():
    rng, strata = np.random.default_rng(0), np.arange(60) % 5
    merits = ({"a": np.zeros(60), "b": rng.normal(strata - 2, 1)} for _ in range(1000))
    leads = [Runs(Scale(worst=None, rounding=0), each, strata).lead("b", "a") for each in merits]
    assert np.mean([each.gap.se for each in leads]) == pytest.approx(60**-0.5, rel=0.03)
    assert 0.03 < np.mean([each.verdict != "undecided" for each in leads]) < 0.065


def test_a_table_on_which_nothing_learns_has_no_verdict():
    rng = np.random.default_rng(0)
    noise = mw.Target.from_data("noise", rng.random((120, 4)), rng.normal(size=120))
    row = mw.score("sin", targets=noise, problems=6).loc["sin"]
    assert row["verdict"] == "none" and "neither side learnt anything" in row["reason"]
    assert pd.isna(row["delta_low"])


def test_rows_are_reused_and_other_settings_never_pooled(tmp_path, monkeypatch):
    first, built, build = mw.score("relu", problems=4, out=tmp_path), [], method.Search
    monkeypatch.setattr(
        method, "Search", lambda a, units: built.append(a.activation.name) or build(a, units)
    )
    assert mw.score("tanh", problems=4, out=tmp_path)["digits"]["gelu"] == first["digits"]["gelu"]
    assert built == ["tanh"] * 4
    mw.score("gelu", problems=4, depth=2, out=tmp_path)
    with pytest.raises(mw.InputError, match="never pooled"):
        mw.scoreboard(mw.load_results(tmp_path))


def test_the_command_ends_with_a_sentence_each(cli, write):
    plugin = write("mine.py", plugin_text(mine="torch.relu(z)"))
    status, out, _ = cli("score", plugin, "--problems", 25)
    assert status == 0 and out.splitlines()[-1].startswith("mine is worse than gelu (-")
    for too_much in ("--depth=0", "--width=999"):
        assert cli("score", "relu", "--problems=2", too_much)[0] == 2


def test_slack_is_free_of_scale_and_lies_between_two_levels():
    copies = [
        mw.Activation(f"{b}", lambda z, b=b: torch.nn.functional.silu(b * z) / b)
        for b in (1, 1.37, 900)
    ]
    rows = mw.run([*copies, "relu"], "figure_eight", 0.1)
    slack, error = rows["emulation_slack"][:3], rows["emulation_error"][:3]
    assert slack.max() < 1.05 * slack.min() and error.max() > 1.3 * error.min()
    assert (0.97 * error <= slack).all() and (slack < 2 * error).all()
    assert pd.isna(rows["emulation_slack"][3])
