import pytest

import minwidth as mw
from support import plugin_text

SUITE = """
activations = ["mine", "relu"]
plugins = ["mine.py"]
tolerances = 0.1

[[tasks]]
targets = ["runge"]
p = [1, inf]

[[tasks]]
targets = "franke"
methods = ["shallow"]
seeds = [3]
"""


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_a_suite_finds_its_plugins_beside_it(write, tmp_path, encoding, newline):
    write("mine.py", plugin_text(mine="z.relu()"))
    (tmp_path / "s.toml").write_text(SUITE, encoding, newline=newline)
    cases = mw.run(suite=tmp_path / "s.toml", dry_run=True)
    assert cases["activation"].tolist() == ["mine", "relu"] * 3
    assert cases["p"].tolist() == [1, 1, float("inf"), float("inf"), 2, 2]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('targets = "runge"\ntolerance = 0.1', "unknown key 'tolerance'.*tolerances"),
        ('targets = "runge"\nseeds = ["one"]\np = true', r"p: .*True.*seeds: .*'one'"),
        ('[[tasks]]\ntargets = "runge"\n[tasks.training]\nstep = 1', "unknown key 'step'"),
        ("targets = [runge]", "not valid TOML.*line 1"),
        ("", "`targets` is missing"),
    ],
)
def test_a_bad_suite_is_named_with_its_keys(write, text, words):
    with pytest.raises(mw.InputError, match=rf"(?s)s\.toml.*{words}"):
        mw.run(suite=write("s.toml", text))


def test_a_dry_run_estimates_depths_and_writes_nothing(tmp_path):
    cases = mw.run("relu", "franke", [5e-2, 1e-7], dry_run=True, out=tmp_path / "out")
    depth = mw.construct("franke", tolerance=5e-2).depth
    assert cases["estimated_depth"][0] == pytest.approx(depth, rel=0.35)
    assert "over the limit" in cases["note"][1]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suite", ["quick", "full", "sequence", "shallow", "trained"])
def test_the_built_in_suites_cover_every_plugin(suite):
    assert set(mw.run(suite=suite, dry_run=True)["activation"]) == set(mw.activations())


def test_a_dry_run_knows_the_depth_of_a_sequence():
    arguments = "relu", "reversal", 0.2
    assert mw.run(*arguments, dry_run=True)["estimated_depth"][0] == mw.run(*arguments)["depth"][0]
