"""A frame of runs that were made elsewhere, and the verdicts of a whole table."""

import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import minwidth as mw
from support import ROOT


def runs(seeds=6, noise=0.01, draw=0, **leads):
    rng = np.random.default_rng(draw)
    base = rng.normal(2, 0.05, seeds)
    losses = {name: base - lead + rng.normal(0, noise, seeds) for name, lead in leads.items()}
    table = pd.DataFrame({"gelu": base, **losses}).rename_axis("seed")
    return table.melt(var_name="activation", value_name="loss", ignore_index=False).reset_index()


BOTH = pd.concat(
    [runs(mine=0.1, other=0).assign(setting="small"), runs(mine=-0.1).assign(setting="large")]
).assign(step=100, accuracy=lambda frame: 1 / frame["loss"])
table_of_both = cache(lambda: mw.scoreboard(BOTH))
WAYS = [
    lambda frame: frame.sort_values("setting"),
    lambda frame: frame.sort_values("loss", ignore_index=True),
    lambda frame: frame.set_index(["setting", "seed"], drop=False).rename_axis([None, None]),
    lambda frame: frame.astype({"activation": "category", "seed": float}),
    lambda frame: frame.convert_dtypes(),
    lambda frame: pd.concat([frame[5:], frame[:5].astype({"seed": object})]),
    lambda frame: pd.concat([frame, frame.assign(activation="gone")]).query("activation != 'gone'"),
    lambda frame: frame.merge(pd.DataFrame({"setting": ["large", "small"]}), how="right"),
]


@settings(max_examples=10)
@given(st.lists(st.sampled_from(WAYS), max_size=3), st.integers(0, 99), st.booleans())
def test_a_frame_gives_one_table_however_it_is_sorted_filtered_or_joined(ways, order, indexed):
    frame = BOTH.sample(frac=1, random_state=order)
    for way in ways:
        frame = way(frame)
    table = mw.scoreboard(frame.set_index(["activation", "seed"]) if indexed else frame)
    assert table["verdict"][[("small", "mine"), ("large", "mine")]].tolist() == ["better", "worse"]
    pd.testing.assert_frame_equal(table, table_of_both(), check_exact=True)


def test_stored_rows_give_one_table_in_any_order():
    rows = mw.load_results(
        [ROOT / "results/leaderboard/wide", ROOT / "tests/frozen/scores-37925ca"]
    )
    rows = rows.query("activation in ['gelu', 'silu', 'relu']")
    shuffled = mw.scoreboard(rows.sample(frac=1, random_state=0))
    pd.testing.assert_frame_equal(shuffled, mw.scoreboard(rows), check_exact=True)


@pytest.mark.parametrize(("who", "step"), [("gelu", 300), ("mine", 300), ("mine", None)])
def test_runs_that_ended_at_other_steps_are_not_compared(who, step):
    frame = runs(mine=0.1).assign(step=1000.0)
    frame.loc[(frame["activation"] == who) & (frame["seed"] == 2), "step"] = step
    row = mw.scoreboard(frame).loc["mine"]
    assert row["verdict"] == "none" and "with seed 2 it ended at" in row["reason"]
    assert row[["loss", "delta"]].isna().all() and "step 1,000" in row["reason"]
    frame.loc[frame["step"] != 1000, "loss"] = np.nan  # a run that diverges ends early
    assert mw.scoreboard(frame)["diverged"][who] == 1
    assert mw.scoreboard(frame)["verdict"]["mine"] != "none"


@pytest.mark.parametrize("largest", [sys.float_info.max, -np.finfo(np.float32).max])
def test_the_largest_float_stands_for_infinity(largest):
    frame = runs(mine=0.1)
    frame.loc[8, "loss"] = largest
    row = mw.scoreboard(frame).loc["mine"]
    assert (row["diverged"], row["verdict"]) == (1, "undecided") and abs(row["delta"] - 0.1) < 0.02


def test_a_divergence_counts_also_on_a_seed_that_has_no_pair():
    lost = pd.DataFrame({"activation": "mine", "seed": range(6, 12), "loss": np.nan})
    row = mw.scoreboard(pd.concat([runs(mine=0.1), lost])).loc["mine"]
    assert row[["verdict", "diverged", "problems", "leading"]].tolist() == [
        "undecided",
        6,
        6,
        False,
    ]


@pytest.mark.parametrize(
    ("frame", "words"),
    [
        (runs(mine=0.1).assign(seed=range(12)), "shares no seed with gelu; run both"),
        (runs(mine=0.1).assign(seed=[*range(6), *range(5, 11)]), "fewer than two seeds"),
        (runs(2, mine=0).assign(loss=[0.91, 0.92, 0.92, 0.93]), "no scatter to judge by"),
        (runs(noise=1e-7, mine=0.1), "no scatter to judge by"),
        (runs(noise=0, mine=0), "its loss is that of gelu on every seed"),
    ],
)
def test_runs_that_are_no_evidence_say_why(frame, words):
    row = mw.scoreboard(frame).loc["mine"]
    assert row["verdict"] == "none" and words in row["reason"] and not row["leading"]


@given(
    st.lists(st.tuples(st.integers(0, 8), st.sampled_from([1, 2.5, np.nan, np.inf])), max_size=5)
)
@settings(max_examples=12)
def test_none_always_has_a_reason(own):
    own = pd.DataFrame(dict(own).items(), columns=["seed", "loss"]).assign(activation="mine")
    board = mw.scoreboard(pd.concat([runs(), own]))
    assert (board.loc[board["verdict"] == "none", "reason"].str.len() > 20).all()


def test_a_tie_is_no_win():
    frame = runs(4, mine=0).assign(loss=[1, 2, 3, 4, 1, 2, 2.5, 5])
    assert mw.scoreboard(frame)["wins"]["mine"] == 1


@given(st.integers(0, 10**6))
@settings(max_examples=10)
def test_the_discoveries_are_benjamini_and_hochbergs_and_the_intervals_match(draw):
    frame = runs(draw=draw, **{f"f{k:02}": 0.002 * (k - 4) for k in range(15)})
    losses = frame.pivot(index="seed", columns="activation", values="loss")
    tests = stats.ttest_rel(losses[["gelu"]], losses.drop(columns="gelu"))
    found = stats.false_discovery_control(tests.pvalue) < 0.05
    board = mw.scoreboard(frame).drop("gelu").sort_index()
    assert board["verdict"].isin(["better", "worse"]).tolist() == found.tolist()
    level = 1 - 0.05 * max(found.sum(), 1) / 15
    assert board["delta_low"].tolist() == pytest.approx(tests.confidence_interval(level).low)
    assert f"confidence of {100 * level:.4g}%" in mw.methods_paragraph(mw.scoreboard(frame))


def test_a_single_comparison_keeps_its_interval():
    losses = runs(mine=0.005).pivot(index="seed", columns="activation", values="loss")
    board = mw.scoreboard(runs(mine=0.005))
    ends = tuple(stats.ttest_rel(losses["gelu"], losses["mine"]).confidence_interval())
    assert tuple(board.loc["mine", ["delta_low", "delta_high"]]) == pytest.approx(ends)
    assert "false discovery" not in mw.methods_paragraph(board)


def test_nothing_that_is_clearly_behind_leads_beside_a_noisy_best():
    frame = runs(sure=0.1, level=0.1, behind=-0.1, slight=0.03)
    lucky = runs(noise=1, lucky=0.6).query("activation == 'lucky'")
    board = mw.scoreboard(pd.concat([frame, lucky]))
    assert board.index[0] == "lucky"
    assert set(board.index[board["leading"]]) == {"lucky", "sure", "level"}


def test_a_mean_over_fewer_problems_stands_beside_no_other():
    frame = runs(10, whole=0.02, few=0.1).query("activation != 'few' or seed < 4")
    board = mw.scoreboard(frame.assign(accuracy=0.5))
    assert list(board.index) == ["whole", "gelu", "few"] and board["verdict"]["few"] == "better"
    assert board.loc["few", ["loss", "low", "high", "accuracy"]].isna().all()
    assert not board["leading"]["few"] and "nan" not in mw.render(board)


def test_no_function_at_chance_leads_the_published_classifiers():
    rows = mw.load_results(ROOT / "results/leaderboard/classify")
    first_five = rows[rows.groupby("target")["activation"].transform("nunique") > 200]
    board = mw.scoreboard(first_five)
    assert len(board) == 256 and board.loc[board["leading"], "accuracy"].min() > 0.9
