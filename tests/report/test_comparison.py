import io

import numpy as np
import pandas as pd
import pytest

import minwidth as mw
from minwidth.report.tables.ranking import _mean_rank
from minwidth.scoring.leads import median_interval


def test_a_pivot_and_its_baseline(table):
    wanted = table.pivot(index="activation", columns="target", values="depth").astype(float)
    depth, ratios = mw.compare(table, "depth"), mw.compare(table, "depth", baseline="relu")
    np.testing.assert_array_equal(depth, wanted.loc[depth.index, depth.columns])
    np.testing.assert_array_equal(ratios, depth / depth.loc["relu"])


def test_gain_is_ranked_and_divided_within_a_kind_only(table):
    ranking = mw.compare(table, statistic="ranking")
    assert ranking.loc["rescale", "place"].to_dict() == {"gelu": 1, "elu": 2}
    ratios = mw.compare(table, baseline="gelu")
    assert ratios.dropna().index.tolist() == [("rescale", "gelu"), ("rescale", "elu")]


def test_a_miss_has_no_cost_but_has_an_error(table):
    table.loc[table["activation"] == "gelu", "status"] = "missed"
    assert mw.compare(table, "depth").loc["gelu"].isna().all()
    assert mw.compare(table, "error").loc["gelu"].notna().all()
    assert mw.compare(table, statistic="ranking").loc["rescale", "place"].to_dict() == {
        "elu": 1,
        "gelu": 6,
    }
    assert "missed" in mw.render(table, "depth")


def test_different_blueprints_are_warned_of(table):
    table.loc[0, "blueprint_id"] = "other"
    with pytest.warns(mw.MinwidthWarning, match="blueprints differ on runge"):
        mw.compare(table)


def test_settings_are_never_averaged_together(table):
    both = pd.concat([table, table.assign(tolerance=0.5)])
    assert mw.compare(both, "error").shape == (7, 4)


def test_seeds_give_a_median_an_interval_and_ties(table):
    errors = {"a": [1, 2, 1, 2, 1, 2], "b": [2, 1, 2, 1, 3, 1], "c": [7, 8, 9, 8, 6, 8]}
    rows = pd.concat(
        table[:1].assign(activation=name, seed=seed, error=float(error))
        for name, each in errors.items()
        for seed, error in enumerate(each)
    )
    cells = [
        mw.compare(rows, "error", statistic=s).loc["c"].item() for s in ("low", "median", "high")
    ]
    assert cells == [6, 8, 9]
    ranking = mw.compare(rows, "error", statistic="ranking")
    assert ranking[["place", "tied"]].to_numpy().tolist() == [[1, True], [1, True], [3, False]]
    assert ranking["mean_rank"].tolist() == [1.5, 1.5, 3]

    few = rows[rows["seed"].isin([0, 2])]
    with pytest.warns(mw.MinwidthWarning, match="too few seeds"):
        assert mw.compare(few, "error", statistic="high").loc["a"].item() == np.inf
    assert set(mw.compare(few, "error", statistic="ranking")["place"]) == {1}
    for ranked in (False, True):
        text = mw.render(few, "error", format="latex", ranking=ranked)
        assert "too few seeds" in text and "bold" not in text


@pytest.mark.parametrize(("seeds", "tasks"), [(2, 1), (3, 1), (2, 4), (3, 4), (8, 1)])
def test_the_interval_of_a_mean_rank_holds_its_level(seeds, tasks):
    """One of two activations wins 80% of the time, so its mean rank is 1.2."""
    rng, index = np.random.default_rng(0), pd.MultiIndex.from_product([range(tasks), range(seeds)])
    draws = 1.0 + (rng.random((200, len(index))) > 0.8)
    found = (_mean_rank(pd.Series(each, index.set_names(["task", "seed"]))) for each in draws)
    assert np.mean([abs(mean - 1.2) <= half for mean, half in found]) >= 0.94


@pytest.mark.parametrize("count", [3, 6, 9, 17])
def test_the_interval_holds_the_median_95_times_in_100(count):
    draws = np.random.default_rng(0).normal(size=(1000, count))
    low, high = np.array([median_interval(each) for each in draws]).T
    assert np.mean((low < 0) & (high > 0)) >= 0.94


def test_names_stay_text(table):
    table["activation"] = table["activation"].replace(
        {"relu": "=1+1", "gelu": "a_b%", "elu": "<b>x|y</b>"}
    )
    csv = pd.read_csv(io.StringIO(mw.render(table, "error", format="csv")), index_col=0)
    assert csv.loc["'=1+1", "runge"] == pytest.approx(table["error"][0], rel=1e-12)
    assert r"a\_b\%" in mw.render(table, format="latex")
    assert r"\<b\>x\|y\</b\>" in mw.render(table, format="markdown")


def test_running_more_tasks_does_not_improve_a_rank(table):
    extra = table.query("activation == 'elu'")
    more = pd.concat([table, *(extra.assign(tolerance=t) for t in (0.2, 0.3))])
    ranking = mw.compare(more, statistic="ranking")
    assert ranking.loc["rescale", "place"].to_dict() == {"gelu": 1, "elu": 2}
    apart = table.query("target == 'runge'").assign(target=lambda rows: rows["activation"])
    assert set(mw.compare(apart, "depth", statistic="ranking")["place"].drop("tanh")) == {1}


def ranked(table, metric, values):
    rows = pd.concat(
        table[:1].assign(activation=name, target=f"t{k}", **{metric: float(value)})
        for name, each in values.items()
        for k, value in enumerate(each)
    )
    return mw.compare(rows, metric, statistic="ranking")


def test_rounding_ties_and_each_metric_knows_its_direction(table):
    values = {"a": [1, 1], "b": [1 + 1e-9, 1 + 1e-9], "c": [2, 2]}
    assert ranked(table, "error", values)["place"].to_dict() == {"a": 1, "b": 1, "c": 3}
    for metric in ("emulation_error", "emulation_slack", "digits"):
        assert ranked(table, metric, values)["place"].to_dict() == {"c": 1, "a": 2, "b": 2}


def test_places_rise_down_the_table_and_intervals_have_width(table):
    rng = np.random.default_rng(0)
    ranking = ranked(table, "error", {f"a{k}": rng.normal(k / 3, 1, 9) for k in range(12)})
    assert ranking["place"].is_monotonic_increasing and (ranking["high"] > ranking["low"]).all()
    for place, group in ranking.groupby("place"):
        assert (
            ranking.index[place - 1] == group.index[0]
            and (group["low"] <= group["high"].iloc[0]).all()
        )


def test_unsupported_is_last_and_gain_carries_its_caveat(table):
    ranking = mw.compare(table, statistic="ranking")
    assert ranking.index[-1] == ("none", "tanh") and ranking["place"].iloc[-1] == 7
    assert "input scale" in mw.render(table, ranking=True)


def test_latex_has_mathematics_and_the_best_in_bold(table):
    table["error"] = np.where(table["activation"].isin(["gelu", "elu"]), 2.5e-7, 0.5)
    table.loc[table["activation"] == "elu", "error"] += 1e-11
    table["depth"] = 12345
    assert r"$2^{" in mw.render(table, format="latex")
    assert r"$12{,}345$" in mw.render(table, "depth", format="latex")
    lines = mw.render(table, "error", format="latex").splitlines()
    bold = [line for line in lines if r"{\boldmath$2.5{\times}10^{-7}$}" in line]
    assert [line.split()[0] for line in bold] == ["gelu", "elu"] and "".join(lines).count(
        "bold"
    ) == 4


def test_a_column_that_the_user_added_may_have_any_label(table):
    wanted = mw.compare(table, "depth")
    table[7] = ["a remark", *[None] * (len(table) - 1)]
    table[8] = table["activation"].astype(object)
    assert mw.compare(table, "depth").equals(wanted)


def test_a_ratio_across_kinds_is_missing_and_says_why(table):
    with pytest.warns(mw.MinwidthWarning, match=r"gelu's is rescale.*no ratio: .*relu \(fit\)"):
        ratios = mw.compare(table, "emulation_gain", baseline="gelu")
    assert ratios.loc[("fit", "relu")].isna().all()
    said = mw.render(table, "emulation_gain", "gelu").splitlines()[-1]
    assert "relu (fit)" in said and "(none)" not in said
