"""Converting any activation to a sum of copies of another, checked in plain torch."""

import copy
import io
import math

import numpy as np
import onnxruntime
import pytest
import torch
from torch import nn
from torch.nn import functional

import minwidth as mw
from support import ROOT

#: Of two batches, the first makes a conversion and the second measures it.
X = torch.randn(2, 300, 4, generator=torch.Generator().manual_seed(0))
BATCHES = X.unbind()
ALL = mw.activations()


class Net(nn.Module):
    """It holds one activation and calls another, in place before a skip connection."""

    def __init__(self, held=nn.SiLU, called=functional.silu):
        super().__init__()
        torch.manual_seed(0)
        self.first, self.second, self.last = nn.Linear(4, 16), nn.Linear(16, 16), nn.Linear(16, 3)
        self.held, self.called = held(), [called]

    def forward(self, x):
        h = self.first(x)
        return self.last(self.called[0](self.second(self.held(h))) + h)


@torch.no_grad()
def error(converted, model, x=X[1]):
    got, want = converted(x).double(), model(x).double()
    return float(((got - want).norm(dim=0) / (want - want.mean(0)).norm(dim=0)).max())


@pytest.fixture(scope="module")
def rectified():
    return mw.convert(Net(), "relu", BATCHES, 0.003, nn.SiLU)


@pytest.mark.parametrize(
    ("old", "held", "called", "new"),
    [
        (nn.SiLU, lambda: nn.SiLU(inplace=True), functional.silu, "leaky_relu"),
        (nn.GELU, nn.GELU, lambda z: functional.gelu(z, approximate="tanh"), "hardswish"),
        (nn.ReLU, nn.ReLU, torch.relu, "tanh"),
        (nn.Tanh, nn.Tanh, torch.tanh, "prelu"),
        (nn.LeakyReLU, nn.LeakyReLU, lambda z: functional.leaky_relu(z, 0.4), "relu2"),
        ([nn.ReLU, nn.ELU], nn.ReLU, functional.elu, "gelu"),
    ],
)
def test_the_error_is_true_and_the_slopes_hold_far_out(old, held, called, new):
    model, calls = Net(held, called), []
    model.register_forward_pre_hook(lambda *_: calls.append(1))
    converted = mw.convert(model, ALL[new], BATCHES, 0.003, old)
    done = converted.conversion
    assert len(calls) <= 20 * len(BATCHES) and done.headroom >= 10 and done.left == ()
    assert done.error == pytest.approx(error(converted, model), rel=1e-6) and done.error <= 0.003
    assert error(converted, model, 10 * X[1]) < 0.03
    assert (done.level is not None) == isinstance(old, list)  # only ReLU gets a chain
    far = 8 * model.first(X[0]).abs().max().item() * torch.tensor([-1.0, 1.0])
    torch.testing.assert_close(
        converted.held(far.clone()) / far, held()(far.clone()) / far, atol=0.02, rtol=0
    )


def test_the_width_is_the_fewest_and_a_miss_has_the_best_copy(rectified):
    width, model = rectified.conversion.width, Net()
    assert len(rectified.held.copies) == width and error(rectified, model, X[0]) <= 0.6 * 0.003
    with pytest.raises(mw.ToleranceMissed, match=f"width {width - 1}; raise max_width") as missed:
        mw.convert(model, "relu", BATCHES, 1e-6, nn.SiLU, max_width=width - 1)
    best = missed.value.network
    assert error(best, model, X[0]) > 0.6 * 0.003
    assert best.conversion.error == pytest.approx(error(best, model), rel=1e-6)


def test_a_sum_of_relus_is_nearly_the_best_broken_line():
    """On [0, 1] the best k pieces miss z² by 1/(6√5·k²) in the root mean square."""

    class Square(nn.Module):
        def forward(self, z):
            return z.clamp(0, 1) ** 2

    z = torch.rand(2, 4000, 1, generator=torch.Generator().manual_seed(0))
    with pytest.raises(mw.ToleranceMissed) as missed:
        mw.convert(nn.Sequential(Square()), "relu", z.unbind(), 1e-9, Square, max_width=9)
    off = (missed.value.network(z[1]) - z[1] ** 2).square().mean().sqrt()
    assert 1 / (6 * math.sqrt(5) * 10**2) < off < 1.5 / (6 * math.sqrt(5) * 8**2)


def test_an_exact_relation_needs_one_copy():
    done = mw.convert(Net(nn.Tanh, torch.tanh), "sigmoid", BATCHES, 1e-4, nn.Tanh).conversion
    assert done.width == 1 and done.gain == pytest.approx(2, abs=0.01)


@pytest.mark.parametrize("scale", [1e-3, 1e3])
def test_values_of_any_size_are_fitted(scale):
    model = nn.Sequential(nn.ReLU())
    converted = mw.convert(model, ALL["tanh"], (scale * X).unbind(), 0.01)
    assert converted.conversion.width <= 16 and error(converted, model, scale * X[1]) <= 0.01


def test_half_precision_does_not_spoil_the_sum(rectified):
    z = torch.linspace(-4, 4, 101).bfloat16()
    got = copy.deepcopy(rectified).bfloat16().held(z)
    assert torch.equal(got, rectified.held(z.float()).bfloat16())


def test_what_is_left_and_what_to_pass_are_named():
    class Bent(nn.Module):
        def forward(self, z):
            return z * torch.tanh(z)

    model = nn.Sequential(Net(nn.ELU, torch.sigmoid), Bent(), nn.LayerNorm(3), nn.Softmax(1))
    with pytest.raises(mw.InputError, match=r"Bent, ELU, Sigmoid, so pass old=\[.*nn.ELU, nn.Sig"):
        mw.convert(model, "relu", BATCHES)
    table = mw.conversion_table(model, ["elu"], BATCHES, old=nn.ELU)
    assert table["left"].item() == "Bent, Sigmoid" and table["width"].item() == 1


def test_memory_does_not_grow_with_the_width(rectified):
    def peak(layer):
        with torch.no_grad(), torch.profiler.profile(profile_memory=True) as profile:
            layer(X)
        events = sorted(profile.events(), key=lambda event: event.time_range.start)
        return np.cumsum([event.self_cpu_memory_usage for event in events]).max()

    wide = copy.deepcopy(rectified.held)
    wide.copies *= 8
    assert X.nbytes < peak(wide) == peak(rectified.held) < 5 * X.nbytes


@pytest.mark.filterwarnings("ignore")
def test_the_copy_can_be_taken_away(rectified):
    want = rectified(X[0]).detach()
    torch.save(rectified, buffer := io.BytesIO())
    loaded = torch.load(io.BytesIO(buffer.getvalue()), weights_only=False).eval()
    assert loaded.conversion == rectified.conversion and torch.equal(loaded(X[0]), want)
    torch.testing.assert_close(torch.compile(loaded, backend="eager", fullgraph=True)(X[0]), want)
    onnx = torch.onnx.export(loaded, (X[0],), verbose=False).model_proto
    operators = [node.op_type for node in onnx.graph.node]
    assert set(operators) == {"Gemm", "Mul", "Add", "Relu"}
    assert operators.count("Relu") == 2 * rectified.conversion.width
    (got,) = onnxruntime.InferenceSession(onnx.SerializeToString()).run(None, {"x": X[0].numpy()})
    np.testing.assert_allclose(got, want, atol=1e-5)


def test_fine_tuning_mends_a_narrow_copy():
    model = Net(lambda: nn.SiLU(inplace=True))
    narrow = mw.convert(model, "relu", BATCHES, 0.5, nn.SiLU, max_width=1)
    optimiser, want = torch.optim.Adam(narrow.parameters(), 0.003), model(X[0]).detach()
    for _ in range(100):
        optimiser.zero_grad()
        (narrow(X[0]) - want).square().mean().backward()
        optimiser.step()
    assert error(narrow, model) < 0.7 * narrow.conversion.error


def tiny_llama():
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 16, "num_attention_heads": 2}
    config = transformers.LlamaConfig(
        vocab_size=32, num_hidden_layers=2, initializer_range=0.5, tie_word_embeddings=True, **sizes
    )
    return transformers.LlamaForCausalLM(config).eval(), torch.randint(32, (6, 32))


@pytest.mark.parametrize("held", [False, True])
def test_a_model_of_transformers_comes_back_from_its_folder(held, tmp_path):
    model, ids = tiny_llama()
    old = type(model.model.layers[0].mlp.act_fn) if held else nn.SiLU
    converted = mw.convert(model, "relu", ids.split(1), 0.3, old)
    want = converted(ids, output_hidden_states=True).logits  # this leaves hooks that cannot pickle
    for folder in (tmp_path / "first", tmp_path / "again"):
        converted.save_pretrained(folder)
        plain, loading = type(model).from_pretrained(folder, output_loading_info=True)
        assert "call_minwidth_restore" in str(loading["unexpected_keys"])
        assert torch.equal(plain(ids).logits, model(ids).logits)
        converted = mw.restore(plain, folder)
        assert torch.equal(converted(ids).logits, want) and not torch.equal(want, model(ids).logits)
    for other, where, words in [
        (converted, folder, "converted already"),
        (model.model, folder, "another class of model"),
        (model, tmp_path, "no conversion can be read"),
    ]:
        with pytest.raises(mw.InputError, match=words):
            mw.restore(other, where)


def test_a_conversion_that_was_saved_in_format_1_is_restored():
    model = mw.restore(Net(), ROOT / "tests/frozen/conversion-1")
    assert list(model.conversion.places) == ["held", "silu()"]
    assert error(model, Net()) == pytest.approx(model.conversion.error, rel=0.01)
