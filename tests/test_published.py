"""The published results are whole, and each comes from one version of the code."""

import pandas as pd
import pytest

import minwidth as mw
from support import BUNDLED, ROOT

TABLES = sorted(set(ROOT.glob("results/**/results.parquet")) - set(ROOT.glob("results/local/*")))
CASE = ["activation", "target", "method", "tolerance", "p", "dtype", "seed", "options"]


@pytest.mark.parametrize("file", TABLES, ids=lambda file: file.parent.name)
def test_a_folder_holds_each_case_once_and_one_version_of_each_method(file):
    rows = pd.read_parquet(file)
    assert not rows.duplicated([name for name in CASE if name in rows]).any()
    versions = rows.groupby("method")[["method_digest", "commit"]].nunique(dropna=False)
    assert (versions == 1).all(axis=None)
    assert not rows["commit"].str.endswith("dirty").any()


def test_suites_that_share_a_case_share_its_row():
    rows = mw.load_results([file for file in TABLES if "leaderboard" not in file.parts])
    assert not rows.duplicated(CASE).any()


def test_the_history_is_one_series_with_every_activation():
    history = mw.load_history(ROOT / "results/asv").query("machine != 'local'")
    assert history["machine"].nunique() == 1 and "failed" not in set(history["status"])
    measured = history.query("status == 'ok'")
    assert measured.query("benchmark.str.endswith('time_construct')")["commit"].nunique() >= 8
    newest = measured[measured["commit"] == measured["commit"].iloc[-1]]
    assert set(newest.query("benchmark.str.endswith('time_forward')")["activation"]) == set(BUNDLED)
