"""`minwidth bench`. Only the first tests run asv: the others put made-up times in its place."""

import json
import subprocess
import sys

import pytest

import minwidth as mw
from minwidth.timing import asv_run
from support import plugin_text


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_without_an_emulation_or_sigalrm_a_fitted_network_gets_seconds(cli, write, tmp_path):
    without = "if 'MINWIDTH_ASV_ROSTER' in os.environ:\n    del __import__('signal').SIGALRM\n"
    write("my plugin.py", plugin_text(**{"a (b'": "z.tanh()"}) + without)
    write("t/benchmarks.json", json.dumps({"theirs.time_it": {"unit": "seconds"}, "version": 2}))
    status, out, _ = cli("bench", "my plugin.py", "-o", "t")
    assert status == 0 and "SIGALRM" in out and "over gelu" not in out

    history = mw.load_history("t")
    assert set(history["benchmark"]) == {
        "fitting.Fit.time_4000_steps",
        "fitting.Forward.time_forward",
    }
    assert sorted(history["activation"]) == ["a (b'", "a (b'", "gelu", "gelu"]
    assert (history["value"] > 0).all() and history["ratio"].isna().all()
    stored = b"".join(files_in(tmp_path / "t").values())
    assert b"theirs.time_it" in stored and sys.prefix.encode() not in stored


def test_a_plugin_that_fails_only_under_asv_names_the_cause_and_stores_nothing(
    cli, write, tmp_path
):
    fault = "1 / 0 if 'discover' in __import__('sys').argv else None\n"
    write("mine.py", plugin_text(mine="z.tanh()") + fault)
    status, _, error = cli("bench", "mine.py", "-o", "t")
    assert status == 2 and "ZeroDivisionError" in error and not (tmp_path / "t").exists()


@pytest.fixture
def ratios(monkeypatch):
    """The next run's ratio of each activation, in place of asv. Its seconds mean nothing."""
    ratios = {"gelu": 10.0, "mine": 20.0}

    def run_into(folder, commit, now, timed, _):
        results, described = {}, {}
        for name, own in timed.items():
            axes, track = [list(map(repr, own))], name.replace(".time_", ".track_") + "_ratio"
            results[name] = [[now.microsecond + 1.0] * len(own), axes, "v"]
            results[track] = [[ratios[each] for each in own], axes, "v"]
            described |= {key: {"param_names": ["activation"]} for key in (name, track)}
        file = {"version": 2, "commit_hash": commit, "date": round(now.timestamp() * 1000)}
        file |= {"params": {"machine": "m"}, "result_columns": ["result", "params", "version"]}
        (folder / "m").mkdir(parents=True, exist_ok=True)
        (folder / "benchmarks.json").write_text(json.dumps(described))
        (folder / f"m/{now.timestamp()}.json").write_text(json.dumps(file | {"results": results}))

    monkeypatch.setattr(asv_run, "run_into", run_into)
    monkeypatch.setattr("minwidth.timing.bench.TOLERANCE", 0.1)
    return ratios


def test_a_run_says_what_changed_since_the_last(cli, write, ratios):
    write("mine.py", plugin_text(mine="z.relu()"))
    assert "nothing is compared" in cli("bench", "mine.py")[1]
    ratios.update(gelu=11.0, mine=33.0)
    out = cli("bench", "mine.py")[1]
    assert "construct (franke) took 1.65× as long for mine" in out and "for gelu" not in out
    table = mw.bench("mine.py").query("activation == 'mine'")
    assert table[["over_baseline", "change"]].to_numpy().tolist() == [[3, 1]] * 2
    ratios["mine"] = ratios["gelu"] = float("nan")
    assert "no change can be told" in cli("bench", "mine.py")[1]
    assert mw.load_history("results/local/asv")["date"].nunique() == 4


def test_a_run_has_the_commit_of_the_plugins_repository_only_if_that_holds_the_code(
    write, tmp_path, ratios
):
    def git(*arguments):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@t", *arguments]
        return subprocess.check_output(command, cwd=tmp_path / "own", text=True).strip()

    def is_at_head():
        name = mw.bench(plugin, tmp_path / "own/timings")["commit"][0]
        return name == git("rev-parse", "HEAD")

    plugin = write("own/deep/mine.py", plugin_text(mine="z.tanh()"))
    assert ":" in mw.bench(plugin, tmp_path / "own/timings")["commit"][0]  # a time
    git("init", "-q")
    write("own/.gitignore", "deep\n")
    git("add", ".")
    git("commit", "-qm", "all but the plugin")
    assert not is_at_head()
    git("add", "-f", ".")
    git("commit", "-qm", "the plugin")
    write("own/timings/benchmarks.json", "{}")
    write("own/notes.txt", "no code")
    assert is_at_head()
    helper = write("own/helper.py", "")
    assert not is_at_head()
    helper.unlink()
    write("own/deep/mine.py", plugin_text(mine="z.sin()"))
    assert not is_at_head()


@pytest.mark.parametrize(
    ("text", "arguments", "cause"),
    [
        ("def broken(:\n", [], "SyntaxError"),
        (plugin_text(mine="z.tanh(), mw.Rescale()"), [], "mine"),
        (plugin_text(mine="z.relu()"), ["-o", "mine.py/t"], "not a folder"),
        (plugin_text(mine="z.relu()"), ["swiglu"], "is a gate"),
    ],
)
def test_a_bad_plugin_is_refused_and_earlier_runs_stay(
    cli, write, tmp_path, ratios, text, arguments, cause
):
    write("good.py", plugin_text(mine="z.tanh()"))
    assert cli("bench", "good.py")[0] == 0
    before = files_in(tmp_path / "results")
    write("mine.py", text)
    status, _, error = cli("bench", "mine.py", *arguments)
    assert status == 2 and cause in error and files_in(tmp_path / "results") == before
