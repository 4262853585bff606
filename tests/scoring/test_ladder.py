"""A score along a ladder: its rows, its speed-ups and its trends, and learning curves."""

import io
import json
import runpy
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

import minwidth as mw
from minwidth.report.tables.scores import conclusion
from support import BUNDLED, ROOT, script

SIMULATION = script("speedups")
STEPS = [500, 2000, 8000]


def made_up(speedup=1.5, steps=STEPS, noise=1e-4, **more):
    return SIMULATION["made_up"](np.random.default_rng(0), speedup, steps, noise=noise, **more)


def law(activation, seed, steps=100, width=1):
    """silu makes 1.5 times as much of each step."""
    activation(torch.ones(1))
    noise = np.random.default_rng([seed, steps, len(activation.name), ord(activation.name[0])])
    effort = steps * (1.5 if activation.name == "silu" else 1)
    curve = {k: 1 + 8 * (effort * k / steps) ** -0.3 + seed for k in (steps // 2, steps)}
    return {"loss": curve[steps] - seed + noise.normal(0, 1e-4), "curve": curve, "size": width}


@pytest.mark.parametrize("speedup", [0.7, 1.5, 3])
@pytest.mark.parametrize("steps", [STEPS, [100, 400, 1300, 6000]])
def test_the_speedup_of_a_power_law_is_found_on_every_rung(speedup, steps):
    table = mw.scoreboard(made_up(speedup, steps, slowness=2), ladder="steps").loc["mine"]
    assert table["steps"].tolist() == steps
    assert table["speedup"].tolist() == pytest.approx([speedup] * len(steps), rel=0.003)
    assert table["time_speedup"].tolist() == pytest.approx([speedup / 2] * len(steps), rel=0.1)
    assert (table["time_speedup_high"] / table["time_speedup_low"] > 1.02).all()


def test_the_speedups_interval_covers_and_is_not_idle():
    found = SIMULATION["coverage"](1.2, STEPS, count=25)
    assert found["covered, %"].mean() >= 90 and found["in time, %"].mean() >= 88
    assert found["high over low"].max() < 1.4


def test_two_rungs_allow_for_the_bend_that_they_cannot_show():
    table = mw.scoreboard(made_up(steps=[500, 2000]), ladder="steps").loc["mine"]
    assert ((table["speedup_low"] < 1.5) & (table["speedup_high"] > 1.5)).all()


def test_nothing_is_extrapolated_and_a_flat_baseline_gives_no_speedup():
    far = mw.scoreboard(made_up(100), ladder="steps").loc["mine"]
    assert far["speedup"].isna().all() and "nowhere on the ladder" in far["speedup_reason"].iloc[0]
    flat = mw.scoreboard(made_up(power=0, noise=0.01), ladder="steps")
    assert flat["speedup"].isna().all()
    assert "no speed-up, as gelu does not improve along the ladder" in conclusion(flat)


@pytest.mark.parametrize(
    ("first", "last", "trend"),
    [
        (0.1, 0.2, "grows"),
        (0, 0.2, "grows"),
        (-0.1, -0.2, "grows"),
        (0.1, 0.1, "holds"),
        (0.2, 0.1, "fades"),
        (0.2, 0, "fades"),
        (0.1, -0.1, "reverses"),
        (0, 0, "unclear"),
    ],
)
def test_a_trend_is_the_change_from_the_lowest_rung_to_the_highest(first, last, trend):
    runs = made_up(1, noise=0.005)
    leads = runs["steps"].map({500: first, 2000: 0.5, 8000: last})
    runs["loss"] -= leads * (runs["activation"] == "mine")
    table = mw.scoreboard(runs, ladder="steps")
    assert table["trend"].dropna().tolist() == [trend]
    assert trend == "unclear" or f" {trend}." in conclusion(table)


def test_each_rung_is_a_score_of_its_own(tmp_path):
    ladder = {"steps": [100, 400, 1600], "width": [1, 2, 3]}
    table = mw.score("silu", setting=law, ladder=ladder, problems=3, out=tmp_path)
    own = table.loc["silu"]
    assert own[["steps", "width"]].to_dict("list") == ladder and own["size"].tolist() == [1, 2, 3]
    assert own["speedup"].tolist() == pytest.approx([1.5] * 3, rel=0.01)
    alone = mw.score("silu", setting=law, options={"steps": 400, "width": 2}, problems=3)
    assert table.query("steps == 400")[alone.columns].equals(alone)
    rows = mw.load_results(tmp_path)
    pd.testing.assert_frame_equal(mw.scoreboard(rows, ladder=ladder), table)
    with pytest.raises(mw.InputError, match="name a `ladder`"):
        mw.scoreboard(rows)
    assert "better than gelu at steps = 1,600, width = 3 (" in conclusion(table)
    assert "nothing was extrapolated" in mw.methods_paragraph(table)
    table.to_csv(tmp_path / "table.csv")
    text = mw.render(pd.read_csv(tmp_path / "table.csv"), format="markdown")
    assert "| 1,600" in text and "1.50 \\[1." in text
    (line,) = mw.plot.scores(table).axes[0].get_legend_handles_labels()[0]
    assert line.get_ydata().tolist() == own["delta"].tolist()


def test_a_ladder_takes_any_option_of_a_method_and_stands_beside_other_settings():
    short = mw.Setting("short", "fitted", {"depth": 2}, ladder={"budget": [2, 30]})
    table = mw.score("silu", setting=[short, mw.Setting("plain", law)], problems=3)
    digits = table.loc["short"].loc["gelu"]
    assert digits["budget"].tolist() == [2, 30] and digits["digits"].is_monotonic_increasing
    assert digits["time_speedup"].isna().all() and len(table) == 6
    assert "short" in mw.render(table) and len(mw.plot.scores(table).axes) == 2
    assert len(mw.score("silu", setting=short, ladder={}, budget=2, problems=2)) == 2


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"ladder": {"steps": [500]}}, "two rungs or more, and steps has 1"),
        ({"ladder": {"epochs": [1, 2]}}, "unexpected keyword argument 'epochs'"),
        ({"ladder": {"epochs": [1, 2]}, "setting": "narrow"}, "unknown key 'epochs'"),
        ({"ladder": {"steps": [2, 1]}}, "positive numbers that rise"),
        ({"ladder": {"steps": ["a", "b"]}}, "positive numbers that rise"),
        ({"ladder": {"steps": [1, 2], "width": [1, 2, 3]}}, "2 of steps and 3 of width"),
        ({"ladder": {"steps": [1, 2]}, "options": {"steps": 1}}, "cannot also have one value"),
        ({"ladder": [1, 2]}, "a ladder is like"),
    ],
)
def test_a_bad_ladder_costs_no_work(given, words, tmp_path):
    given = {"setting": law, **given}
    with pytest.raises(mw.InputError, match=words):
        mw.score("silu", out=tmp_path / "out", **given)
    with pytest.raises(mw.InputError, match=words):
        mw.study("silu", settings=given.pop("setting"), out=tmp_path / "out", **given)
    assert not (tmp_path / "out").exists()


def test_a_dry_run_of_a_score_counts_its_runs_and_trains_nothing(cli, write, tmp_path):
    write("model.py", "def train(activation, seed, steps): raise RuntimeError")
    words = "score", "silu", "relu", "--setting", "model.py:train", "--ladder", "steps=5, 20"
    status, out, _ = cli(*words, "--dry-run")
    assert status == 0 and "scoring at steps = 20" in out and f"\n{3 * 8 * 2 + 1} runs" in out
    assert not (tmp_path / "results").exists()


def log_of_curves():
    rng = np.random.default_rng(0)
    index = pd.MultiIndex.from_product([["gelu", "mine"], range(4), [10, 20, 30]])
    log = index.to_frame(index=False, name=["activation", "seed", "step"])
    is_mine = log["activation"] == "mine"
    return log.assign(loss=30 / log["step"] - 0.5 * is_mine + rng.normal(0, 0.05, len(log)))


def test_the_band_of_a_curve_is_students_paired_interval():
    log = log_of_curves()
    top, bottom = mw.plot.curves(log.sample(frac=1, random_state=0)).axes
    wide = log.pivot(index="seed", columns=["activation", "step"], values="loss")
    assert top.lines[1].get_ydata() == pytest.approx(wide["mine"].mean().tolist())
    ends = stats.ttest_rel(wide["gelu"], wide["mine"]).confidence_interval()
    band = pd.DataFrame(bottom.collections[0].get_paths()[0].vertices).groupby(0)[1]
    assert [*band.min(), *band.max()] == pytest.approx([*ends.low, *ends.high])
    log.loc[len(log) - 1, "loss"] = np.inf  # the others' mean would flatter it
    assert np.isnan(mw.plot.curves(log).axes[0].lines[1].get_ydata()).tolist() == [0, 0, 1]


def test_a_returned_curve_is_stored_and_drawn(tmp_path):
    mw.score("silu", setting=law, problems=3, out=tmp_path)
    rows = mw.load_results(tmp_path)
    stored = json.loads(rows.query("activation == 'gelu' and seed == 0")["curve"].item())
    assert stored == pytest.approx({"50": 1 + 8 * 50**-0.3, "100": 1 + 8 * 100**-0.3})
    lead = mw.plot.curves(rows).axes[1].lines[1]
    wanted = [8 * (k**-0.3 - (1.5 * k) ** -0.3) for k in (50, 100)]
    assert lead.get_xdata().tolist() == [50, 100] and lead.get_ydata() == pytest.approx(
        wanted, 1e-4
    )
    with pytest.raises(mw.InputError, match="have no curve"):
        mw.plot.curves(rows.drop(columns="curve"))


def test_a_log_counts_by_each_runs_last_loss_whatever_else_it_logged(cli, write):
    log = log_of_curves()
    wanted = mw.scoreboard(log.query("step == 30"))
    others = [log.assign(loss=np.nan), log.assign(loss=np.nan, step=log["step"] + 5)]
    sparse = pd.concat([log, *others]).sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(mw.scoreboard(sparse), wanted)
    file = write("logs.csv", sparse.rename(columns=str.title).assign(note="a").to_csv(sep=";"))
    status, out, _ = cli("score", "--runs", file)
    assert status == 0 and mw.render(wanted) in out
    assert cli("score", "--runs", write("cut.csv", log[:-1].to_csv()))[0] == 1
    assert "takes no `problems`" in cli("score", "--runs", file, "--problems", 3)[2]
    assert "unknown activation 'min'" in cli("score", "min", "--runs", file)[2]
    with pytest.raises(mw.InputError, match="several losses with the seed 0 at step 10"):
        mw.scoreboard(pd.concat([log, log[:1].assign(loss=7)]))


def test_a_file_of_runs_can_be_a_ladder(cli, write):
    file = write("runs.csv", made_up().to_csv(index=False))
    assert (
        "needs 1.50 [1.50, 1.50] times the steps"
        in cli("score", "--runs", file, "--ladder", "steps")[1]
    )


def test_the_manual_reads_lightnings_logs_and_mlflows_give_the_same(cli, tmp_path):
    """Both logged the same eight runs, on the handwritten digits of scikit-learn."""
    shutil.copytree(ROOT / "tests/scoring/logged", tmp_path, dirs_exist_ok=True)
    page = (ROOT / "docs/ladder.md").read_text(encoding="utf-8")
    exec(page[page.index("# from_lightning.py") :].partition("```")[0], {})
    last = {
        name: [
            pd.read_csv(f)["val_loss"].dropna().iloc[-1] for f in tmp_path.glob(f"logs/{name}/*/*")
        ]
        for name in ("gelu", "tanh")
    }
    for file in ("logs.csv", "from_mlflow.csv"):
        board = pd.read_csv(io.StringIO(cli("score", "--runs", file, "--format", "csv")[1]))
        assert board["delta"][0] == pytest.approx(np.mean(last["gelu"]) - np.mean(last["tanh"]))
        assert len(mw.plot.curves(pd.read_csv(file)).axes[0].lines[0].get_xdata()) == 5


def test_the_manuals_run_goes_on_from_its_checkpoint(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    train, gelu = runpy.run_path(str(ROOT / "docs/examples/slurm.py"))["train"], BUNDLED["gelu"]

    def run(steps_until_killed):
        left, step = iter(range(steps_until_killed)), torch.optim.Adam.step
        with monkeypatch.context() as patch:
            patch.setattr(torch.optim.Adam, "step", lambda self: (next(left), step(self)))
            torch.manual_seed(0)
            return train(gelu, 0, steps=120)

    whole = run(120)
    with pytest.raises(StopIteration):
        run(110)
    assert run(20) == whole and not list(tmp_path.glob("checkpoints/*"))
