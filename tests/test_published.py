"""The published results are whole, and each comes from one version of the code."""

import pandas as pd
import pytest

import minwidth as mw
from support import BUNDLED, RELU_LIKE, ROOT


def published(pattern):
    results = ROOT / "results"
    return sorted(set(results.rglob(pattern)) - set((results / "local").rglob(pattern)))


TABLES = published("results.parquet")
CASE = ["activation", "target", "method", "tolerance", "p", "dtype", "seed", "options"]


@pytest.mark.parametrize("file", TABLES, ids=lambda file: file.parent.name)
def test_a_folder_holds_each_case_once_and_one_version_of_each_method(file):
    rows = pd.read_parquet(file)
    assert not rows.duplicated([name for name in CASE if name in rows]).any()
    versions = rows.groupby("method")[["method_digest", "commit"]].nunique(dropna=False)
    assert (versions == 1).all(axis=None)
    assert not rows["commit"].str.endswith("dirty").any()


@pytest.mark.parametrize("file", published("*.csv"), ids=lambda file: file.name)
def test_a_table_names_its_commit(file):
    assert pd.read_csv(file)["commit"].str.fullmatch("[0-9a-f]{40}").all()


def test_a_page_cites_each_part():
    manual = "".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/*.md"))
    parts = [*ROOT.glob("results/*"), *ROOT.glob("results/validation/*")]
    names = [part.relative_to(ROOT).as_posix() for part in parts if part.name != "local"]
    assert [name for name in names if name not in manual] == []


def test_suites_that_share_a_case_share_its_row():
    rows = mw.load_results([file for file in TABLES if "leaderboard" not in file.parts])
    assert not rows.duplicated(CASE).any()


def test_the_history_is_one_series_with_a_forward_time_for_every_activation():
    history = mw.load_history(ROOT / "results/asv")
    assert history["machine"].nunique() == 1 and "failed" not in set(history["status"])
    measured = history.query("status == 'ok'")
    assert measured.query("benchmark.str.endswith('time_construct')")["commit"].nunique() >= 6
    assert measured["ratio"].notna().all()
    newest = measured[measured["commit"] == measured["commit"].iloc[-1]]
    assert set(newest.query("engine == 'fused'")["activation"]) == set(RELU_LIKE)
    assert set(newest.query("benchmark.str.endswith('time_forward')")["activation"]) == set(BUNDLED)
    assert (measured["ratio_low"] <= measured["ratio"]).all()


def test_the_studys_table_follows_from_its_rows():
    rows = mw.load_results(ROOT / "results/study/rows.parquet")
    (commit,) = rows["commit"].unique()
    assert not commit.endswith("dirty")
    table = pd.read_csv(ROOT / "results/study/study.csv")
    assert table["setting"].nunique() == 5
    fresh = rows.query("problem_seed == 1001")

    def digits(setting, name, in_standard_form):
        own = fresh[(fresh["setting"] == setting) & (fresh["activation"] == name)]
        own = own[own["standardise"].fillna(True) == in_standard_form]
        return own.set_index("target")["digits"]

    for line in table.itertuples():
        is_tuned, in_form = pd.notna(line.rate), line.setting not in ("classify", "residual")
        pair = line.activation, line.baseline
        winner, baseline = (digits(line.setting, name, in_form) for name in pair)
        gaps = winner - baseline
        assert gaps.count() == line.problems and gaps.mean() == pytest.approx(line.delta, abs=1e-5)
        assert line.capped or line.delta_high - line.delta > 3.29 * winner.mean() / line.problems
        if is_tuned:
            winner, baseline = (digits(line.setting, name, False) for name in pair)
            assert (winner - baseline).mean() == pytest.approx(line.as_typed, abs=1e-5)
            recipe = f"{line.setting} at rate {{:g}} and gain {{:g}}".format
            winner = digits(recipe(line.rate, line.gain), line.activation, True)
            baseline = digits(recipe(line.baseline_rate, line.baseline_gain), line.baseline, True)
            assert (winner - baseline).mean() == pytest.approx(line.recipe_delta, abs=1e-5)
