import subprocess
import sys

import pytest

import minwidth as mw
from support import plugin_text


def test_help_does_not_import_torch():
    code = (
        "import sys; sys.modules['torch'] = None; from minwidth.cli import main; main(['--help'])"
    )
    assert "theorems" in subprocess.check_output([sys.executable, "-c", code], text=True)


def test_run_compare_and_report(cli, tmp_path):
    status, out, progress = cli("run", "--target=runge", "--activation=gelu", "--activation=tanh")
    assert status == 0 and "2/2" in progress
    assert "unsupported: tanh" in out and "1 ok" in out
    depth = mw.load_results("results/local")["depth"][0]
    _, out, _ = cli("compare", "--metric=depth", "--format=csv", "--where=activation=gelu")
    assert out == f"activation,runge\ngelu,{depth}.0\n"
    assert cli("report")[0] == 0 and (tmp_path / "results/local/report.html").exists()


def test_list(cli):
    status, out, _ = cli("list")
    assert status == 0 and all(name in out for name in ("softshrink", "ishigami", "quick"))


def test_build(cli):
    assert (
        cli("build", "runge", "--activation=gelu", "--tolerance=1e-3", "-o", "net.safetensors")[0]
        == 0
    )
    assert mw.measure(mw.load_network("net.safetensors"), "runge").error < 1e-3


def test_build_with_a_guarantee(cli):
    said = cli(
        "build", "runge", "--p=inf", "--tolerance=0.1", "--guaranteed", "-o", "net.safetensors"
    )[1]
    assert f"absolute error over {mw.load_network('net.safetensors').sup_bound!r}" in said


def test_a_failed_case_fails_the_command_but_is_stored(cli, write):
    write("bad.py", plugin_text(bad="1 / 0"))
    assert cli("run", "--plugin=bad.py", "--target=runge", "--activation=bad")[0] == 1
    assert mw.load_results("results/local")["status"].item() == "failed"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("run --target frank", "franke"),
        ("run --suite quik", "quick"),
        ("run --tolerance -1", "tolerances"),
        ("run --workers 0", "workers"),
        ("run --plugin none.py", "none.py"),
        ("compare nowhere", "does not exist"),
        ("report nowhere", "does not exist"),
        ("run --scheduler nonsense://", "unknown address scheme"),
        ("build runge -o .", "must end in"),
        ("check gleu", "gelu"),
        ("build franke --tolerance 1e-9 -o net.safetensors", "would fit"),
        ("build runge --activation tanh -o net.safetensors", "no width-1 emulation"),
    ],
)
def test_bad_input_is_one_message_and_writes_nothing(cli, tmp_path, line, words):
    status, out, error = cli(*line.split())
    assert (status, out) == (2, "") and error.startswith("error: ") and words in error
    assert not list(tmp_path.iterdir())


def test_cost(cli):
    status, out, _ = cli("cost", "relu", "--size", 256, "--rounds", 6, "--format", "csv")
    assert status == 0 and {"relu", "gelu"} <= {line.split(",")[0] for line in out.splitlines()}


def test_score_takes_several_settings(cli):
    small = "--problems", 2, "--budget", 9, "--depth", 1, "--standardise"
    status, out, _ = cli("score", "relu", "--setting", "narrow", "--setting", "wide", *small)
    assert status == 0 and "relu" in out
    assert set(mw.load_results("results/local")["setting"]) == {"narrow", "wide"}
