import json
import math

import pytest

import minwidth as mw


def test_values_follow_the_product_of_the_parameters(write, tmp_path):
    described = {"b": {"param_names": ["activation", "engine"], "unit": "seconds"}, "version": 2}
    write("benchmarks.json", json.dumps(described))
    file = {
        "version": 2,
        "commit_hash": "abc",
        "date": 86_400_000,
        "params": {"machine": "m"},
        "result_columns": ["result", "params", "version", "stats_ci_99_a", "stats_ci_99_b"],
        "results": {"b": [[1.0, None, math.nan, 4.0], [["'a'", "'b'"], ["'x'", "'y'"]], "v"]},
    }
    write("m/abc.json", json.dumps(file))
    write("m/bad.json", "{")
    with pytest.warns(mw.MinwidthWarning, match=r"bad\.json"):
        history = mw.load_history(tmp_path).set_index(["activation", "engine"])
    assert history["status"].tolist() == ["ok", "failed", "skipped", "ok"]
    assert history.loc[("b", "y"), ["value", "unit"]].tolist() == [4.0, "seconds"]
    assert str(history["date"].iloc[0].date()) == "1970-01-02"
