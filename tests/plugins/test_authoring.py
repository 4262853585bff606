import pytest
import torch
import torch.nn.functional as F

import minwidth as mw
from support import ROOT, plugin_text

FAULTS = {
    "elementwise": mw.Activation("a", lambda z: z.softmax(-1)),
    "deterministic": mw.Activation("a", lambda z: F.rrelu(z, training=True)),
    "leaves its input alone": mw.Activation("a", torch.nn.SiLU(inplace=True)),
    "keeps the dtype": mw.Activation("a", lambda z: z.double().relu()),
    "keeps its precision": mw.Activation("a", lambda z: z.float().relu().to(z.dtype)),
    "finite at the gains needed": mw.Activation("a", lambda z: z.exp().log1p(), mw.Rescale()),
    "declared properties": mw.Activation("a", F.gelu, identity=(-1, 1)),
    "emulation": mw.Activation("a", F.relu6, mw.Fit()),
}


@pytest.mark.parametrize(("check", "activation"), FAULTS.items(), ids=FAULTS)
def test_each_check_can_fail(check, activation):
    checkup = mw.check(activation)
    assert not checkup
    assert check in [finding.check for finding in checkup.findings if not finding.passed]


def test_a_files_findings_come_all_at_once(cli, write):
    write("mine.py", plugin_text(bad="z.exp_().log1p()", good="torch.nn.functional.gelu(z - 1)"))
    status, out, _ = cli("check", "mine.py")
    assert status == 1 and out.count("FAIL") == 2
    assert "derived Rescale(corner=1.0); distance from ReLU 0.17 × 0.5^level" in out


def test_a_new_plugin_passes_and_runs(cli):
    assert cli("new", "my-act")[0] == cli("check", "my_act.py")[0] == 0
    assert mw.run("my-act", "runge", plugins="my_act.py")["status"].item() == "ok"


@pytest.mark.parametrize("name", ["mine", "gelu", "torch", "../up", 'a"b'])
def test_new_never_overwrites_hides_or_strays(cli, write, tmp_path, name):
    own = write("mine.py", "kept")
    assert cli("new", name)[0] == 2
    assert list(tmp_path.iterdir()) == [own] and own.read_text() == "kept"


def test_the_example_package_is_what_new_writes(cli, tmp_path):
    cli("new", "example", "--package")
    written = {path.name: path.read_text() for path in (tmp_path / "example").iterdir()}
    assert len(written) == 3
    assert written == {name: (ROOT / "plugins/example" / name).read_text() for name in written}
