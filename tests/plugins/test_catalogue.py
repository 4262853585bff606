import subprocess

import pytest

import minwidth as mw
from support import MINWIDTH, plugin_text

HOOK = "import torch, minwidth as mw\n@mw.hookimpl\ndef minwidth_activations():\n    "
BROKEN = {
    "import nothing_like_it": "ModuleNotFoundError",
    "def f(:": "SyntaxError",
    "raise SystemExit(3)": "SystemExit",
    "x = 1": "has no hook",
    "def minwidth_activations(): return []": "lacks @mw.hookimpl",
    HOOK.replace("activations", "activation") + "return []": "nearest are: minwidth_activations",
    HOOK.replace("()", "(extra)") + "return []": "extra",
    HOOK + "pass": "returned None",
    HOOK + "return [torch.relu]": "a list of Activation",
    HOOK + "return 1 / 0": "ZeroDivisionError",
    HOOK + "return [mw.Activation('gelu', torch.relu)]": "comes from both distribution minwidth",
}


@pytest.mark.parametrize(("text", "words"), BROKEN.items())
def test_a_broken_file_is_named_and_the_others_load(write, text, words):
    files = [write("bad.py", text), write("good.py", plugin_text(good="z.relu()"))]
    with pytest.warns(mw.MinwidthWarning, match=rf"bad\.py.*{words}"):
        assert {"gelu", "good"} <= set(mw.activations(files))


def test_a_name_from_two_sources_cannot_be_run(write):
    with pytest.warns(mw.MinwidthWarning), pytest.raises(mw.InputError, match="comes from both"):
        mw.run("gelu", "runge", plugins=write("mine.py", plugin_text(gelu="z.relu()")))


def test_a_setting_may_not_take_a_bundled_name(cli, write):
    own = "mw.Setting('classify', 'fitted')"
    write(
        "mine.py", f"import minwidth as mw\n@mw.hookimpl\ndef minwidth_settings(): return [{own}]"
    )
    status, _, log = cli("score", "relu", "--setting=classify", "--plugin=mine.py")
    assert status == 2 and "rename the second" in log


def test_distributions_may_fail_or_share_an_entry_point_name(write, tmp_path, monkeypatch):
    modules = {"a": "import nothing_like_it", "b": plugin_text(bee="z"), "c": plugin_text(sea="z")}
    for name, text in modules.items():
        write(f"plugin_{name}.py", text)
        write(f"dist_{name}-1.dist-info/METADATA", f"Name: dist_{name}\nVersion: 1\n")
        write(f"dist_{name}-1.dist-info/entry_points.txt", f"[minwidth]\nsame = plugin_{name}\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    done = subprocess.run([MINWIDTH, "list", "activations"], capture_output=True, text=True)
    assert done.returncode == 1
    assert "distribution dist_a" in done.stderr and "Traceback" not in done.stderr
    assert all(name in done.stdout for name in ("bee", "sea", "gelu"))


def test_a_file_saved_on_windows_loads(tmp_path):
    (tmp_path / "my plugin.py").write_text(plugin_text(mine="z"), "utf-8-sig", newline="\r\n")
    assert "mine" in mw.activations([tmp_path / "my plugin.py"])
