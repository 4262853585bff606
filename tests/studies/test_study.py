"""A study from end to end, on real fits."""

import json
import re
import shutil
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

import minwidth as mw
from minwidth.report.tables.phrases import lead_cell
from minwidth.report.tables.studies import study_sentences
from minwidth.studies.folder import require_replaceable
from support import ROOT, plugin_text

SMALL = {"width": 4, "depth": 1, "budget": 20, "inits": "torch"}
TINY = mw.Setting(
    "tiny",
    "trained",
    {**SMALL, "learning_rates": 0.1, "gains": 3},
    dtype="float32",
    scale_matters=True,
)
#: In 20 steps the two lower rates learn next to nothing, so this grid clips.
GRIDS = {"learning_rates": [1e-4, 1e-3, 0.1], "gains": [1, 3, 9]}
TUNED = replace(TINY, name="tuned", options={**SMALL, **GRIDS}, families="series", decimals=3)


def studied(*arguments, **options):
    """The table, and the text of its warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        table = mw.study(*arguments, **{"progress": False, **options})
    return table, "\n".join(str(each.message) for each in caught)


def test_the_winner_is_confirmed_on_fresh_problems_and_written_up(cli, write, tmp_path):
    sweep = write("sweep.py", plugin_text(line="z + 1e-3 * z.abs()", wave="z.sin()", bad="1 / 0"))
    arguments = "study", sweep, "--setting", "narrow", "--max-problems", 12, "-o", "paper"
    status, out, log = cli(*arguments, "--baseline", "relu", "--baseline", "abs")
    assert status == 0 and "'bad' dropped out" in log
    assert log.index("narrow, choosing") < log.index("narrow, confirming")
    assert out.splitlines()[-1].startswith("narrow: wave is better than abs (+")
    assert "of 12†" in (tmp_path / "paper/table.md").read_text()
    latex = (tmp_path / "paper/table.tex").read_text()
    assert latex.count(r"\caption{") == 3 and r"\label{tab:study}" in latex
    assert "3 candidates first raced" in (tmp_path / "paper/methods.txt").read_text()
    assert b"/Type3" not in (tmp_path / "paper/figure.pdf").read_bytes()

    rows, table = mw.load_results("paper"), pd.read_csv("paper/study.csv", index_col="baseline")
    chose, confirmed = (rows[rows["problem_seed"] == seed] for seed in (1000, 1001))
    assert not set(chose["target_digest"]) & set(confirmed["target_digest"])
    digits = confirmed.pivot(index="target", columns="activation", values="digits")
    assert set(digits) == {"relu", "abs", "wave"}
    low, high = stats.ttest_rel(digits["wave"], digits["abs"]).confidence_interval(1 - 0.05 / 2)
    half = (high - low) / 2 + 0.01
    ends = table.loc["abs", ["delta_low", "delta_high"]].tolist()
    assert ends == pytest.approx([(low + high) / 2 - half, (low + high) / 2 + half])
    assert table.loc["abs", "baseline_digits"] == pytest.approx(digits["abs"].mean())

    assert cli(*arguments, "--baseline", "relu", "--baseline", "abs")[1] == out
    again, first = (
        t.query("activation != 'bad'")["time"].max() for t in (mw.load_results("paper"), rows)
    )
    assert again == first

    write("paper/table.md", "edited")
    status, _, log = cli(*arguments, "--force")
    assert status == 2 and "would replace table.md in paper" in log


def test_accuracy_is_in_the_table_and_the_methods_say_nothing_twice(tmp_path):
    settings = ["classify", "residual", TINY, replace(TINY, name="twin")]
    table, _ = studied(
        "silu", settings=settings, max_problems=2, options={"budget": 2}, out=tmp_path
    )
    rows = mw.load_results(tmp_path).query("setting == 'residual' and problem_seed == 1001")
    wanted = rows.groupby("activation")["accuracy"].mean()[["silu", "gelu"]].tolist()
    assert table.loc[1, ["accuracy", "baseline_accuracy"]].tolist() == pytest.approx(wanted)
    assert "{:.3f}, {:.3f}".format(*wanted) in (tmp_path / "table.tex").read_text()
    methods = (tmp_path / "methods.txt").read_text()
    sentences = re.split(r"(?<=\.)\s+", methods)
    assert len(sentences) == len(set(sentences)) and "Settings classify and residual." in methods
    assert "For gelu, centre = 0, " in methods and not re.search(r"\de-\d", methods)


def test_a_mere_rescaling_is_equivalent_and_its_gap_as_typed_is_scale():
    faint = mw.Activation("faint", lambda z: torch.tanh(z) / 100)
    row = mw.study(faint, "tanh", TINY, precision=0.1, progress=False).iloc[0]
    assert (row["verdict"], row["problems"], row["capped"]) == ("equivalent", 25, False)
    assert row["as_typed"] < -0.05 and row["scale"] == pytest.approx(row["as_typed"], abs=0.01)
    assert pd.isna(row["rate"])  # one rate and one gain are no grid


def wavy(a):
    return mw.Activation(f"wavy_{a}", lambda z: (z + a * z.sin()) * z.sigmoid(), params={"a": a})


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    table, warned = studied(map(wavy, (0.5, 1, 2)), "relu", TUNED, max_problems=8, out=folder)
    return table.iloc[0], mw.load_results(folder), folder, warned


def test_the_recipe_is_chosen_on_other_problems_and_its_lead_is_that_of_a_score(tuned):
    row, rows, _, _ = tuned
    digits = []
    for name, prefix in ((row["activation"], ""), ("relu", "baseline_")):
        choosing = rows.query("activation == @name and problem_seed == 1000")
        choosing = choosing[choosing["target"].isin([f"series-1000-{k}" for k in range(8)])]
        tried = pd.concat(pd.DataFrame(json.loads(text)) for text in choosing["trials"])
        logs = np.log(tried.set_index(["rate", "gain"])["error"].clip(upper=1))
        rate, gain = logs.groupby(["rate", "gain"]).sum().idxmin()
        assert len(choosing) == 8 and (row[f"{prefix}rate"], row[f"{prefix}gain"]) == (rate, gain)
        alone = replace(TUNED, options={**SMALL, "learning_rates": rate, "gains": gain})
        own = name if name == "relu" else wavy(choosing["a"].iloc[0])
        digits.append(mw.score(own, own, setting=alone, seed=1001, problems=8)["digits"].item())
    assert row["recipe_delta"] == pytest.approx(digits[0] - digits[1])
    assert row["recipe_low"] < row["recipe_delta"] < row["recipe_high"]


def test_the_further_intervals_are_students(tuned):
    row, rows, _, _ = tuned
    rows = rows.query("setting == 'tuned' and problem_seed == 1001")
    gaps = {}
    for standardise, own in rows.groupby("standardise"):
        digits = own.pivot(
            index=["problem_origin", "target"], columns="activation", values="digits"
        )
        gaps[standardise] = digits[row["activation"]] - digits["relu"]
    assert gaps[True].mean() == pytest.approx(row["delta"])  # the recipe's rows replaced none
    over = gaps[False], gaps[False].groupby("problem_origin").mean()  # problems, and recordings
    lows, highs = zip(
        *(stats.ttest_1samp(each, 0).confidence_interval() for each in over), strict=True
    )
    ends = row[["as_typed_low", "as_typed_high"]].tolist()
    assert ends == pytest.approx([min(lows) - 0.01, max(highs) + 0.01])
    recordings = gaps[True].groupby("problem_origin").mean()
    low, high = stats.ttest_1samp(recordings, 0).confidence_interval()
    wanted = [min(low - 0.01, row["delta_low"]), max(high + 0.01, row["delta_high"])]
    assert row[["origins_low", "origins_high"]].tolist() == pytest.approx(wanted)


def test_a_lead_that_differs_between_recordings_has_a_wider_interval_over_them(tmp_path):
    options = {"width": 16, "depth": 2, "budget": 100, "learning_rates": 0.02, "gains": 8}
    setting = replace(TUNED, options={**SMALL, **options}, scale_matters=False)
    row = studied("sin", "relu", setting, max_problems=12, out=tmp_path)[0].iloc[0]
    means = mw.load_results(tmp_path).pivot_table("digits", "problem_origin", "activation")
    low, high = stats.ttest_rel(means["sin"], means["relu"]).confidence_interval()
    assert row[["origins_low", "origins_high"]].tolist() == pytest.approx([low - 0.01, high + 0.01])


def test_the_files_and_warnings_disclose_what_was_done(tuned):
    row, _, folder, warned = tuned
    methods = (folder / "methods.txt").read_text()
    for caveat in (
        "'relu' sits at an end of the grid in tuned",
        "the highest learning rate (0.1) on 8 of 8 problems",
        "jumps between the neighbours 'wavy_0.5' and 'wavy_1'",
        "jumps between the neighbours 'wavy_1' and 'wavy_2'",
    ):
        assert caveat in warned and caveat in methods
    assert "wavy_0.5 (a = 0.5), wavy_1 (a = 1), wavy_2 (a = 2)" in methods
    assert f"unit = {mw.standard_form('relu').unit:.7g}," in methods
    assert f"half-width of {row['delta_high'] - row['delta']:.4f}" in methods
    assert "fresh points" not in methods
    assert "The grey band is the margin" in (folder / "caption.txt").read_text()
    centres = pd.read_csv(folder / "sweep.csv")["centre"].tolist()
    assert centres == pytest.approx([-0.12, 7.76, -0.08], abs=0.01)
    text = (folder / "table.md").read_text()
    assert f"{row['delta']:+.3f}" in text
    assert re.search(rf"factor of winner, baseline +\| +{row['gain']:g}, ", text)
    again = mw.render(pd.read_csv(folder / "study.csv"), format="markdown")
    assert all(part in text for part in again.split("\n\n"))


def test_a_baseline_cannot_win_and_the_cost_is_the_winners_over_the_baselines(monkeypatch):
    def cost(winner, baseline, device):
        ratios = {baseline.name: 1.0, winner.name: len(winner.name) / len(baseline.name)}
        return pd.DataFrame({"time_ratio": ratios, "time_low": 1.5, "time_high": 3, "reason": ""})

    monkeypatch.setattr("minwidth.studies.study.cost", cost)
    line = mw.Activation("straight", lambda z: z)
    plain = replace(TINY, standardise=False)
    table, _ = studied(["gelu", line], "gelu", plain, max_problems=4)
    assert table[["activation", "baseline"]].to_numpy().tolist() == [["straight", "gelu"]]
    assert mw.render(table).endswith("No candidate was shown to beat gelu in tiny.")
    assert mw.render(table.assign(verdict="worse")).endswith("No candidate beat gelu in tiny.")
    assert "No candidate" not in mw.render(table.assign(verdict="better"))
    assert re.search(r"time over the baseline's +2\.0 \[1\.5, 3\.0\]", mw.render(table))
    table, _ = studied("tanh", ["gelu", "tanh"], plain, max_problems=2)
    assert table["baseline"].tolist() == ["gelu"]
    with pytest.raises(mw.InputError, match="'gelu' is the baseline"):
        mw.study("gelu")


def test_each_setting_has_its_own_numbers_and_a_gate_only_those_that_take_it(monkeypatch, tmp_path):
    fine = replace(TINY, name="fine", precision=0.004, margin=0.008, rounding=0.001, decimals=3)
    bundled = [TINY, mw.Setting("fits", "fitted"), fine]
    monkeypatch.setattr("minwidth.plugins.catalogue.Shelf.bundled", lambda _: bundled)
    table, warned = studied("swiglu", max_problems=3)
    assert "the settings that take no gates are left out: fits" in warned
    assert table[["precision", "margin"]].to_numpy().tolist() == [[0.05, 0.1], [0.004, 0.008]]
    assert np.diff(table["as_typed_low"]).item() == pytest.approx(0.01 - 0.001)
    first, second = (re.search(r"\(.0\.(\d+) digits", line)[1] for line in study_sentences(table))
    assert (len(first), len(second)) == (2, 3)
    with pytest.raises(mw.InputError, match="'swiglu' is a gate"):
        mw.study("relu", "swiglu", [TINY, "narrow"], out=tmp_path / "paper")
    assert not (tmp_path / "paper").exists()


def test_a_race_that_is_drawn_by_rank_is_not_said_to_have_intervals(tuned, tmp_path, monkeypatch):
    monkeypatch.setattr("minwidth.report.plot.study._MOST_NAMES", 1)
    studied(["relu", "tanh"], "gelu", TINY, max_problems=2, out=tmp_path)
    assert "winner, in order of rank" in (tmp_path / "caption.txt").read_text()
    assert "winner, with 95% intervals" in (tuned[2] / "caption.txt").read_text()


def test_no_evidence_gives_no_verdict(cli, write):
    plugin = write("bad.py", plugin_text(soft="z.softmax(0)"))
    status, out, _ = cli("study", plugin, "--setting", "narrow", "--max-problems", 2)
    assert status == 1 and "soft has no verdict: activation 'soft' is not elementwise" in out
    with pytest.raises(mw.InputError, match="the baseline 'soft' has no result"):
        mw.study("relu", "soft", TINY, max_problems=2, plugins=plugin, progress=False)
    assert "precision" in cli("study", "relu", "--precision", 0.001)[2]


def test_a_users_files_are_refused_before_any_work(write, tmp_path):
    write("table.tex", "mine")
    (tmp_path / "figure.pdf").symlink_to("elsewhere.pdf")
    with pytest.raises(mw.InputError, match=r"would replace table\.tex, figure\.pdf in"):
        mw.study("silu", out=tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["figure.pdf", "table.tex"]
    assert (tmp_path / "table.tex").read_text() == "mine"


def test_a_stored_record_still_vouches_for_its_files(tmp_path):
    folder = shutil.copytree(ROOT / "tests/frozen/study-1", tmp_path / "paper")
    assert len(require_replaceable(folder).costs) == 1
    (folder / ".study.json").write_text("{")
    with pytest.raises(mw.InputError, match=r"\.study\.json is damaged"):
        require_replaceable(folder)


def test_the_scores_and_the_study_of_32b3320_open_whole(tmp_path):
    for name in ("scores-32b3320", "study-32b3320"):
        folder = shutil.copytree(ROOT / "tests/frozen" / name, tmp_path / name)
        stored = pd.read_parquet(folder / "results.parquet")
        with warnings.catch_warnings(action="error"):
            rows = mw.load_results(folder)
        both = stored.merge(rows, on="key", suffixes=("", "_now"))
        assert len(both) == len(stored) == len(rows) and both["error"].equals(both["error_now"])
        assert set(rows["loss_option"].dropna()) == {"cross_entropy"}
        assert mw.write_report(folder).stat().st_size
    assert len(require_replaceable(folder).files) == 7
    old = pd.read_csv(folder / "study.csv")
    assert f"{old['delta'][0]:+.3f}" in mw.render(old) and len(study_sentences(old)) == 2

    folder = tmp_path / "scores-32b3320"
    before = mw.scoreboard(mw.load_results(folder))["digits"]
    mw.score("silu", problems=3, out=folder)  # it replaces the old rows of its cases
    assert mw.scoreboard(mw.load_results(folder))["digits"].to_dict() == pytest.approx(
        before.to_dict(), abs=0.1
    )
    mw.score("silu", setting="classify", problems=2, budget=2, out=folder)
    with pytest.raises(mw.InputError, match="never pooled"):
        mw.scoreboard(mw.load_results(folder))


def test_a_table_from_before_the_recipes_still_renders(monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    old = "setting,baseline,activation,delta,delta_low,delta_high,verdict,problems,capped,as_typed"
    table = pd.DataFrame(
        [["wide", "a", "b", 0.2, 0.1, 0.3, "better", 9, True, -1]], None, old.split(",")
    )
    lines = [line.split() for line in mw.render(table).splitlines()]
    assert " ".join(lines[3]) == "wide b a +0.20 [+0.10, +0.30] better ? of 9†"
    assert " ".join(lines[7]) == "wide a lead with both functions as typed -1.00"


@pytest.mark.parametrize(
    ("low", "high", "text"),
    [
        (0.002, 0.3, "[+0.002, +0.300]"),
        (-0.02, 0.1004, "[-0.0200, +0.1004]"),
        (-0.02, 0.3, "[-0.02, +0.30]"),
    ],
)
def test_rounding_never_belies_a_verdict(low, high, text):
    assert lead_cell({"delta": 0, "delta_low": low, "delta_high": high, "margin": 0.1}).endswith(
        text
    )
