"""Real asv runs, on a copy of the benchmarks in a repository of their own."""

import os
import shutil
import subprocess
import sys

import minwidth as mw
from support import ROOT, plugin_text


def test_no_result_moves_to_another_name_when_the_plugins_change(tmp_path, write):
    """asv lists the benchmarks at one commit, and runs them by index at another."""
    benchmarks = "suite/minwidth/timing/benchmarks"
    shutil.copytree(ROOT / benchmarks, tmp_path / benchmarks)
    shutil.copy(ROOT / "asv.conf.json", tmp_path)
    franke = tmp_path / benchmarks / "__init__.py"
    franke.write_text(franke.read_text().replace('"franke", 1e-2', '"franke", 0.2'))  # for time
    environment = {**os.environ, "HOME": str(tmp_path)}

    def call(*command):
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).strip()

    # One plugin is there for the listing alone, and another only afterwards.
    text = plugin_text(aaa="z.relu()", zzz="z.maximum(z / 100)").replace("return", "found =")
    text += "    listing = 'discover' in __import__('sys').argv\n"
    text += "    return found if listing else [found[1], mw.Activation('aab', torch.relu)]\n"
    environment["MINWIDTH_ASV_PLUGINS"] = str(write("changing.py", text))
    call("git", "init", "-qb", "main")
    call("git", "-c", "user.name=t", "-c", "user.email=t@t", "commit", "-qm", "t", "--allow-empty")
    asv = sys.executable, "-m", "asv"
    call(*asv, "machine", "--yes")
    pattern, commit = (
        r"franke.*time_forward\('(aaa|zzz|relu)', 'torch'",
        call("git", "rev-parse", "HEAD"),
    )
    saved = r"cost.*saved_bytes\('(zzz|swiglu)'"
    once = "--launch-method=forkserver", "--attribute=repeat=1", "--attribute=rounds=1"
    run = *asv, "run", "-E", "existing", *once
    call(*run, "--set-commit-hash", commit, "-b", pattern, "-b", saved)

    history = mw.load_history(tmp_path / "results/asv")
    costs = history.query("unit == 'bytes' and status == 'ok'").set_index("activation")["value"]
    assert costs.to_dict() == {"zzz": 2 * 4, "swiglu": 3 * 4}  # tensors of float32
    history = history.query("engine == 'torch'")
    assert set(history.query("status == 'ok'")["activation"]) == {"relu", "zzz"}
    assert history.set_index("activation").loc["aaa", "status"] == "skipped"
