"""One table over several settings, the order of the problems, and intervals over recordings."""

import hashlib

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import minwidth as mw
from minwidth.plugins.catalogue import Catalogue
from minwidth.report.tables.scores import conclusion
from minwidth.scoring.of_method import MethodArena
from minwidth_activations import signals
from support import BUNDLED, ROOT

SETTINGS = ["classify", "residual", "narrow", "wide", "signals"]
SMALL = {"problems": 9, "budget": 12, "depth": 1}
CATALOGUE = Catalogue()


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("several")
    return mw.score("tanh", setting="all", out=folder, **SMALL), mw.load_results(folder)


def test_the_table_over_settings_is_each_settings_own(scored):
    table, rows = scored
    assert table.index.names == ["setting", "activation"]
    assert list(table.index.unique("setting")) == SETTINGS
    alone = mw.score("tanh", setting="wide", **SMALL)
    pd.testing.assert_frame_equal(table.loc["wide", alone.columns], alone, check_dtype=False)
    pd.testing.assert_frame_equal(mw.scoreboard(rows).loc[table.index, table.columns], table)
    assert mw.methods_paragraph(table).split("\n\n")[3] == mw.methods_paragraph(alone)
    assert mw.methods_paragraph(table.loc[["wide"]]) == mw.methods_paragraph(alone)


@pytest.mark.parametrize("format", ["markdown", "latex"])
def test_filtered_and_joined_boards_render_with_their_settings_and_decimals(scored, format):
    table, rows = scored
    boards = {k: mw.scoreboard(rows[rows["setting"] == k]) for k in ("classify", "wide")}
    joined = pd.concat(boards, names=["setting"])
    leads = table["delta"].xs("tanh", level="activation")
    for each in (table, joined, joined.reset_index(), table.query("verdict != 'none'")):
        text = mw.render(each, format=format)
        cells = [line.count("&" if format == "latex" else "|") for line in text.splitlines()]
        assert len(set(cells) - {0}) == 1
        lines = {k: next(x for x in text.splitlines() if k in x and "tanh" in x) for k in boards}
        assert f"{leads['classify']:+z.3f}" in lines["classify"]
        assert f"{leads['wide']:+z.2f}" in lines["wide"] and "baseline" in text
    assert "tanh" in mw.render(table.loc["wide"].iloc[::-1], format=format)
    assert "digits" in mw.render(table.query("digits > 99"), format=format)
    with pytest.raises(mw.InputError, match="lacks the column verdict"):
        mw.render(table.drop(columns="verdict"), format=format)


def test_two_scores_of_one_setting_are_told_apart_in_a_few_words(tmp_path):
    for budget in (3, 4):
        mw.score("gelu", out=tmp_path, problems=2, budget=budget)
    with pytest.raises(mw.InputError, match=r"one of: budget=[34]; budget=[34]$"):
        mw.scoreboard(mw.load_results(tmp_path))


def test_compare_subtracts_a_baselines_digits(scored):
    rows = scored[1].query("setting == 'narrow'")
    digits = rows.pivot(index="activation", columns="target", values="digits")
    found = mw.compare(rows, "digits", baseline="gelu")
    np.testing.assert_allclose(found.loc[digits.index, digits.columns], digits - digits.loc["gelu"])


def test_signals_have_an_interval_over_their_recordings(scored):
    table, rows = scored
    own = rows.query("setting == 'signals'")
    digits = own.pivot(index=["problem_origin", "seed"], columns="activation", values="digits")
    leads = (digits["tanh"] - digits["gelu"]).groupby("problem_origin").mean()
    low, high = stats.ttest_1samp(leads.astype(float), 0).confidence_interval()
    found = table.loc[("signals", "tanh"), ["origins_low", "origins_high"]].tolist()
    own = table.loc[("signals", "tanh")]
    wanted = [min(low - 0.01, own["delta_low"]), max(high + 0.01, own["delta_high"])]
    assert found == pytest.approx(wanted) and len(leads) > 3
    assert f"interval over recordings {wanted[0]:+z.2f}" in conclusion(table)
    assert table["origins_low"].drop("signals").isna().all()


def test_the_verdict_in_signals_follows_the_interval_over_recordings():
    rows = mw.load_results(ROOT / "results/leaderboard/signals")
    board = mw.scoreboard(rows.query("activation in ['gelu', 'hardtanh', 'sin']")).drop("gelu")
    assert (board["delta_low"] > 0).all()
    assert board["verdict"].to_dict() == {"sin": "better", "hardtanh": "undecided"}
    assert board["origins_low"].gt(0).to_dict() == {"sin": True, "hardtanh": False}


def test_the_photograph_is_pinned_by_its_pixels():
    pixels = np.round(3 * signals.images()[0][1]).astype("<u2")
    assert hashlib.sha256(pixels.tobytes()).hexdigest()[:16] == "9fd718eb1ce01bf3"


def cases(count, **given):
    arena = MethodArena(CATALOGUE, CATALOGUE.settings.find("narrow"), **given)
    jobs = [work for work, _ in arena.batches(BUNDLED["gelu"], count)]
    return [(c.target.name, c.seed, c.target.d_in, c.target.d_out) for j in jobs for c in j.cases]


def test_any_first_problems_are_even_over_families_and_shapes():
    problems = cases(50)
    for count in range(1, 51):
        first = pd.DataFrame(problems[:count], columns=["name", "seed", "d_in", "d_out"])
        for kinds in (first["name"].str.split("-").str[0], 10 * first["d_in"] + first["d_out"]):
            assert kinds.value_counts().max() == -(-count // 5)


def test_a_problems_name_is_a_target():
    x = np.random.default_rng(0).random((5, 2))
    drawn = CATALOGUE.families.find("images").problem(1001, 0)
    assert (mw.targets()["images-1001-0"](x) == drawn(x)).all()
    assert mw.fit("smooth-3-1", "gelu", 0.5).d_in == 2
    with pytest.raises(mw.InputError, match="unknown target"):
        mw.fit("smoth-3-1", "gelu", 0.5)


@pytest.mark.parametrize(
    ("setting", "standardise", "rates", "gains"),
    [
        ("wide", True, (0.005, 0.01, 0.02, 0.04), (0.5, 1, 2, 4, 8, 16)),
        ("signals", True, (0.01, 0.02, 0.04), (2, 4, 8, 16, 32)),
        ("wide", False, (0.005, 0.01, 0.02, 0.04, 0.08, 0.16, 0.32), (1,)),
        ("signals", False, (0.005, 0.01, 0.02, 0.04, 0.08, 0.16, 0.32), (1,)),
    ],
)
def test_the_grids_are_those_that_were_checked(setting, standardise, rates, gains):
    arena = MethodArena(CATALOGUE, CATALOGUE.settings.find(setting), standardise=standardise)
    options = next(arena.batches(BUNDLED["gelu"], 1))[0].cases[0].options
    assert (options["learning_rates"], options["gains"]) == (rates, gains)
