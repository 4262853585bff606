"""Files for other programs, run in those programs."""

import json
import sys
import zipfile
from contextlib import nullcontext

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from torch import nn

import minwidth as mw
from minwidth.network import export
from minwidth.network.export import require_exportable
from support import BUNDLED, ROOT, uniform

OWN = mw.Activation("own", lambda z: z * z.atan())
FIT = {"depth": 2, "budget": 40}


def in_runtime(path, x):
    return onnxruntime.InferenceSession(path).run(["y"], {"x": x})[0]


@pytest.mark.parametrize(
    ("target", "make"),
    [
        ("torus", lambda name: mw.fit(name, "gelu", dtype="float32", width=1, **FIT)),
        ("runge", lambda name: mw.construct(name, "gelu", 0.2)),
    ],
)
def test_onnx_runtime_gives_the_networks_outputs_at_any_batch_size(tmp_path, target, make):
    net = make(target)
    net.save(tmp_path / "net.onnx")
    for count in (1, 20_000):
        wanted = net(x := uniform(mw.targets()[target], count)).numpy()
        found = in_runtime(tmp_path / "net.onnx", x.astype(wanted.dtype))
        np.testing.assert_allclose(found, wanted, atol=1e-4 if wanted.dtype == "float32" else 1e-9)
    assert str(ROOT).encode() not in (tmp_path / "net.onnx").read_bytes()


class SideBySide(nn.ModuleList):
    def forward(self, z):
        return torch.cat([each(z.clone()) for each in self], dim=1)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_every_bundled_activation_is_itself_in_onnx_runtime_at_any_gain(dtype):
    names = list(BUNDLED)
    every = SideBySide([BUNDLED[name].module(dtype) for name in names]).eval()
    z = torch.linspace(-25, 25.1, 801, dtype=dtype).sinh()[:, None]
    exported = export._exported(ROOT / "unwritten.onnx", every, z, {})
    sizes = 1 + torch.maximum(z.abs(), every(z).abs())
    ulps = ((exported.run(z) - every(z)).abs() / sizes).amax(dim=0) / torch.finfo(dtype).eps
    assert [name for name, off in zip(names, ulps, strict=True) if not off < 32] == []


def test_a_file_that_the_runtime_cannot_run_is_refused_before_the_fit(tmp_path):
    with pytest.raises(mw.Unsupported, match=r"ONNX Runtime cannot run.*in float32"):
        require_exportable(tmp_path / "net.onnx", mw.Activation("bent", torch.asinh), "float64")


def test_build_claims_no_guarantee_for_an_export(cli):
    said = cli("build", "runge", "--p=inf", "--tolerance=0.9", "--guaranteed", "-o", "net.pt2")[1]
    assert "on [-1, 1]" in said and "does not cover an export" in said and "No point" not in said


def test_a_file_that_overflows_on_the_domain_is_refused_also_after_loading(tmp_path):
    soft = mw.Activation("soft", lambda z: torch.logaddexp(z, torch.zeros_like(z)), mw.Rescale())
    mw.construct("runge", soft, tolerance=0.3, dtype="float32").save(tmp_path / "net.safetensors")
    (tmp_path / "net.onnx").write_text("earlier")
    with pytest.raises(mw.Unsupported, match=r"not finite on .* of the domain.*\.pt2"):
        mw.load_network(tmp_path / "net.safetensors", soft).save(tmp_path / "net.onnx")
    assert (tmp_path / "net.onnx").read_text() == "earlier"


@pytest.mark.parametrize(("share", "refused"), [(0.03, False), (0.3, True)])
def test_each_output_may_differ_by_a_small_share_of_its_own_error(
    tmp_path, monkeypatch, share, refused
):
    """The file is off only inside the target's box, and only in the small output."""
    far = mw.Target("far", lambda x: np.c_[1e4 * np.sin(x), np.cos(x)], 1, 2, domain=(50, 53))
    net, x = mw.construct(far, "relu", 0.1), uniform(far, 4000)
    shift = torch.tensor([0, share * np.sqrt(np.mean((net(x).numpy() - far(x))[:, 1] ** 2))])

    def exporter(module, *_):
        return export.Exported(b"file", lambda x: module(x) + shift * (x > 50))

    monkeypatch.setitem(export.EXPORTS, ".pt2", exporter)
    with pytest.raises(mw.Unsupported, match="output 1 differs") if refused else nullcontext():
        net.save(tmp_path / "net.pt2")
    assert (tmp_path / "net.pt2").exists() != refused


def test_a_network_that_does_not_know_its_domain_is_checked_too(tmp_path, monkeypatch):
    monkeypatch.setitem(export.EXPORTS, ".pt2", lambda *_: export.Exported(b"", torch.sin))
    with pytest.raises(mw.Unsupported, match="output 0 differs"):
        mw.load_network(ROOT / "tests/frozen/runge-1.safetensors").save(tmp_path / "net.pt2")


def test_onnx_metadata_names_the_columns(tmp_path):
    rows = pd.DataFrame(np.random.default_rng(0).random((60, 2)), columns=["ρ (kg)", 'a, "b"'])
    table = mw.Target.from_data("table", rows, rows.sum(axis=1).rename("flow"))
    net = mw.fit(table, OWN, dtype="float32", **FIT)
    net.save(tmp_path / "net.onnx")
    found = onnxruntime.InferenceSession(tmp_path / "net.onnx").get_modelmeta().custom_metadata_map
    assert (json.loads(found["columns"]), json.loads(found["outputs"])) == (list(rows), ["flow"])


def test_a_program_that_torch_alone_cannot_load_is_warned_of(tmp_path):
    @torch.library.custom_op("minwidth_test::bend", mutates_args=())
    def bend(z: torch.Tensor) -> torch.Tensor:
        return z.relu()

    bend.register_fake(torch.empty_like)
    net = mw.construct("runge", mw.Activation("bend", lambda z: bend(z), mw.Fit()), 0.3)
    with pytest.warns(mw.MinwidthWarning, match="torch alone cannot load it"):
        net.save(tmp_path / "net.pt2")
    x = torch.rand(5, 1).double()
    torch.testing.assert_close(torch.export.load(tmp_path / "net.pt2").module()(x), net(x))


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
def test_programs_and_traces_take_any_batch_size(tmp_path):
    net, few = mw.fit("franke", OWN, **FIT), torch.rand(5, 2).double()
    net.save(tmp_path / "net.pt2")
    programs = [
        torch.export.load(tmp_path / "net.pt2").module(),
        torch.export.export(net, (few,), dynamic_shapes=({0: torch.export.Dim("n")},)).module(),
        torch.jit.trace(net, few),
    ]
    for x in (few[:1], torch.rand(40_000, 2).double()):
        for program in programs:
            torch.testing.assert_close(program(x), net(x))
    with zipfile.ZipFile(tmp_path / "net.pt2") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert not any(str(path).encode() in content for path in (ROOT, sys.prefix, "site-packages"))
    with pytest.raises(mw.InputError, match=r"save it as \.safetensors"):
        mw.load_network(tmp_path / "net.pt2")


def test_what_cannot_be_exported_is_refused_and_nothing_is_written(cli, tmp_path, monkeypatch):
    detour = mw.Activation("detour", lambda z: torch.from_numpy(np.tanh(z.numpy())))
    with pytest.raises(mw.Unsupported, match="cannot export this activation"):
        mw.fit("runge", detour, **FIT).save(tmp_path / "net.pt2")
    with pytest.raises(mw.Unsupported, match="cannot export this activation"):
        require_exportable(tmp_path / "net.onnx", detour, "float32")
    monkeypatch.setattr(export, "MOST_LAYERS", 3)
    assert "at most 3 layers" in cli("build", "runge", "-o", "net.pt2")[2]
    monkeypatch.setattr(export, "find_spec", lambda name: None)
    assert "minwidth[onnx]" in cli("build", "no such target", "-o", "net.onnx")[2]
    assert not list(tmp_path.iterdir())


def test_learnt_parameters_are_in_the_state_and_in_the_row():
    leaky = mw.Activation("leaky", nn.PReLU(init=0.9), learn=True)
    bend, size = mw.Target("bend", lambda x: abs(x - 0.4), 1, 1), {"depth": 1, "width": 1}
    net, other = (mw.fit(bend, leaky, budget=budget, **size) for budget in (100, 1))
    assert net.state_dict()["learnt"].item() == pytest.approx(-1, abs=1e-3)
    other.load_state_dict(net.state_dict())
    other.load_state_dict({"weights": net.weights, "biases": net.biases})
    np.testing.assert_allclose(other([[0.1], [0.9]]), [[0.3], [0.5]], atol=1e-3)
    options = {"fitted": {"budget": 100, **size}, "trained": {"steps": 9, "inits": "he", **size}}
    rows = mw.run(leaky, bend, methods=["fitted", "trained"], seeds=0, options=options)
    fitted, trained = (json.loads(text)["weight"] for text in rows["learnt"])
    assert fitted == net.state_dict()["learnt"].item() and abs(trained - 0.9) > 1e-3
