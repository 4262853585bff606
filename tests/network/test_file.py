from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch

import minwidth as mw
from minwidth.network.file import read_network
from support import ROOT, plugin_text, relative_error, uniform


@pytest.fixture
def file(tmp_path):
    mw.construct("runge", "gelu").save(tmp_path / "net.safetensors")
    return tmp_path / "net.safetensors"


@pytest.mark.parametrize(
    ("name", "activation", "options"),
    [
        ("franke", "prelu", {}),
        ("runge", "gelu", {"dtype": "float32", "p": float("inf")}),
        ("running_max", "mish", {}),
        ("reversal", "hardtanh", {}),
    ],
)
def test_the_round_trip_is_exact(tmp_path, name, activation, options):
    net, target = mw.construct(name, activation, 0.3, **options), mw.targets()[name]
    net.save(tmp_path / "net.safetensors")
    loaded, x = mw.load_network(tmp_path / "net.safetensors"), uniform(target, 500)
    assert torch.equal(loaded(x), net(x))
    assert mw.measure(loaded, target).error == mw.measure(net, target).error


@pytest.mark.parametrize("name", ["runge", "reversal", "franke-sealed"])
def test_the_frozen_samples_of_format_1_open(name):
    net = mw.load_network(ROOT / f"tests/frozen/{name}-1.safetensors")
    target = mw.targets()[name.removesuffix("-sealed")]
    x = uniform(target, 4000)
    assert relative_error(net(x).numpy(), target(x)) < 0.4


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-9], lambda b: b[:20], lambda b: b"", lambda b: b[:-2] + b"\x01\x02"]
)
def test_a_damaged_file_is_named(file, damage):
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(mw.InputError, match=r"net\.safetensors is truncated, damaged"):
        mw.load_network(file)


def test_no_flipped_bit_loads_as_another_network(tmp_path):
    """Only a flip in the seal's own name goes unnoticed, and it leaves all else as it was."""
    content = (ROOT / "tests/frozen/franke-sealed-1.safetensors").read_bytes()
    header, name = 8 + int.from_bytes(content[:8], "little"), content.index(b'"seal"') + 1
    rng, loaded = np.random.default_rng(0), []
    for byte in [*range(header), *rng.integers(header, len(content), 100)]:
        flipped = bytearray(content)
        flipped[byte] ^= 1 << rng.integers(8)
        (tmp_path / "net.safetensors").write_bytes(flipped)
        with suppress(mw.InputError):
            read_network(tmp_path / "net.safetensors")
            loaded.append(byte)
    assert set(loaded) <= set(range(name, name + len("seal")))


def test_an_old_header_that_its_tensors_belie_is_damage(tmp_path):
    content = (ROOT / "tests/frozen/runge-1.safetensors").read_bytes()
    (tmp_path / "net.safetensors").write_bytes(content.replace(b'"d_in":"1"', b'"d_in":"9"'))
    with pytest.raises(mw.InputError, match="damaged"):
        mw.load_network(tmp_path / "net.safetensors")


@pytest.mark.parametrize(
    ("metadata", "words"),
    [({"format": "minwidth-network", "format_version": "5"}, "upgrade"), (None, "not a minwidth")],
)
def test_a_newer_or_foreign_file_is_refused(file, metadata, words):
    safetensors.torch.save_file({"other": torch.zeros(1)}, file, metadata)
    with pytest.raises(mw.InputError, match=words):
        mw.load_network(file)


def test_the_plugin_must_be_there_and_unchanged(file, write):
    plugin = write("mine.py", plugin_text(mine="z * z.sigmoid()"))
    mw.construct("runge", mw.activations([plugin])["mine"]).save(file)
    assert mw.load_network(file, plugins=[plugin]).activation.name == "mine"
    with pytest.raises(mw.InputError, match="needs the activation 'mine'"):
        mw.load_network(file)
    with pytest.raises(mw.InputError, match="values differ"):
        mw.load_network(file, plugins=[write("mine.py", plugin_text(mine="z * (2 * z).sigmoid()"))])


def test_a_failed_write_leaves_the_old_file(file, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    before, other = file.read_bytes(), mw.construct("forrester")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(mw.InputError, match="No space"):
        other.save(file)
    assert file.read_bytes() == before
    assert list(file.parent.iterdir()) == [file]


def test_the_frozen_sample_of_format_4_opens():
    net = mw.load_network(ROOT / "tests/frozen/runge-4.safetensors")
    assert mw.measure(net, "runge").sup_error <= net.sup_bound < 0.3


@pytest.mark.parametrize("out", ["t.csv", "net", "link.safetensors"])
def test_an_output_under_another_kind_of_name_is_refused_before_any_work(cli, write, tmp_path, out):
    table = write("t.csv", "not yet read")
    (tmp_path / "link.safetensors").symlink_to(table)
    status, _, error = cli("build", table, "-o", out)
    assert status == 2 and "must end in .safetensors or .onnx or .pt2" in error
    assert "must end in .html" in cli("report", "nowhere", "-o", out)[2]
    with pytest.raises(mw.InputError, match="must end in"):
        mw.load_network(ROOT / "tests/frozen/runge-1.safetensors").save(out)
    assert table.read_text() == "not yet read"


def test_writing_keeps_permissions_and_follows_a_link(file):
    link, net = file.with_name("link.safetensors"), mw.construct("runge", "relu", 0.3)
    link.symlink_to(file)
    file.chmod(0o600)
    net.save(link)
    assert link.is_symlink() and file.stat().st_mode & 0o777 == 0o600
    assert mw.load_network(file).activation.name == "relu"
    file.chmod(0o400)
    with pytest.raises(mw.InputError, match="read-only"):
        net.save(file)


def test_a_table_of_the_users_own_is_not_replaced(tmp_path):
    pd.DataFrame({"flow": [1.5]}).to_parquet(tmp_path / "results.parquet")
    with pytest.raises(mw.InputError, match="not a table of results"):
        mw.run("relu", "runge", 0.3, out=tmp_path)
    assert pd.read_parquet(tmp_path / "results.parquet")["flow"].item() == 1.5


def test_networks_that_torch_saved_whole_under_the_last_release_still_open():
    fitted, plain, built = torch.load(ROOT / "tests/frozen/whole-modules.pt", weights_only=False)
    x = torch.linspace(-1, 1, 201, dtype=torch.float64)[:, None]
    torch.testing.assert_close(fitted(x), plain(x))
    for net in (fitted, built):
        assert 0 < mw.measure(net, "runge").error < 0.5 and "width" in repr(net)
