import json
import math

import pytest

import minwidth as mw
from support import ROOT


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


def history_of(write, tmp_path, ratios):
    """`ratios` has relu's and gelu's for each commit. The seconds swing, and mean nothing."""
    names = "franke.Forward.time_forward", "franke.Forward.track_forward_ratio"
    described = {name: {"param_names": ["activation", "engine"], "unit": "u"} for name in names}
    write("benchmarks.json", json.dumps(described))
    axes = [["'relu'", "'gelu'"], ["'fused'"]]
    for day, (commit, own) in enumerate(ratios.items()):
        results = {names[1]: [own, axes, "v"], names[0]: [[3.0**day, 7.0], axes, "v"]}
        file = {"version": 2, "commit_hash": commit, "date": day, "params": {"machine": "m"}}
        file |= {"result_columns": ["result", "params", "version"], "results": results}
        write(f"m/{commit}.json", json.dumps(file))
    return mw.load_history(tmp_path)


def test_a_ratio_stands_beside_its_time(write, tmp_path):
    history = history_of(write, tmp_path, {"aaa": [10, 20]})
    assert history[["ratio", "value"]].to_numpy().tolist() == [[10, 1], [20, 7]]
    assert history_of(write, tmp_path, {"aaa": [None, 20]})["status"].tolist() == ["failed", "ok"]
    assert list(history).index("ratio") < list(history).index("value")


def test_a_ratio_and_a_time_each_keep_their_own_interval(write, tmp_path):
    names = "a.B.time_c", "a.B.track_c_ratio"
    write("benchmarks.json", json.dumps({name: {"unit": "u"} for name in names}))
    columns = ["result", "stats_ci_99_a", "stats_ci_99_b"]
    file = {"version": 2, "commit_hash": "a", "date": 0, "params": {"machine": "m"}}
    results = {names[0]: [[2], [1], [3]], names[1]: [[20], [10], [30]]}
    write("m/a.json", json.dumps(file | {"result_columns": columns, "results": results}))
    row = mw.load_history(tmp_path).iloc[0]
    assert row[["low", "high", "ratio_low", "ratio_high"]].tolist() == [1, 3, 10, 30]


@pytest.mark.parametrize(
    ("last", "said"),
    [
        ([10, 21], "No commit from aaa to ccc changed a time by more than 15%."),
        ([11, 25], "at ccc, where forward (franke, fused) took 1.25× as long for gelu."),
        ([5.5, 10], "at ccc, where forward (franke, fused) took 0.50× as long for relu, gelu."),
    ],
)
def test_one_sentence_follows_the_ratios_and_not_the_seconds(write, tmp_path, last, said):
    history = history_of(write, tmp_path, {"aaa": [10, 20], "bbb": [11, 20], "ccc": last})
    assert mw.render(history).endswith(said)


def test_a_history_of_the_last_release_opens_whole(tmp_path):
    folder = ROOT / "tests/frozen/history-32b3320"
    history = mw.load_history(folder)
    files = [json.loads(path.read_text()) for path in folder.glob("xeon/*.json")]
    stored = [value for file in files for own in file["results"].values() for value in own[0] or []]
    assert history["value"].sum() == pytest.approx(sum(v for v in stored if v and v > 0))
    assert history["ratio"].isna().all() and "nothing can be said" in mw.render(history)
    page = mw.write_report(ROOT / "tests/frozen/results-1", tmp_path / "report.html", folder)
    assert "Speed over time" in page.read_text(encoding="utf-8")
