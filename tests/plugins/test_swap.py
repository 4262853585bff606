"""An activation's layer, and swapping it into a model."""

import copy
import io
import pickle
import subprocess
import sys

import pytest
import torch
from torch import nn
from torch.nn import functional

import minwidth as mw

Z = torch.linspace(-3, 3, 24).reshape(4, 6)
SINE = mw.Activation("sine", lambda z: z.sin())
PLUGIN = """
import torch, minwidth as mw
def bent(z): return z.sin()
class Mine(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.scale, self.f = torch.nn.Parameter(torch.tensor(2.0)), lambda z: bent(z)
    def forward(self, z): return self.scale * self.f(z)
@mw.hookimpl
def minwidth_activations(): return [mw.Activation("mine", Mine), mw.Activation("bent", bent)]
"""


class Random(nn.Module):
    def __init__(self):
        super().__init__()
        self.slope = nn.Parameter(torch.rand(()))
        self.fixed = nn.Parameter(torch.ones(()), requires_grad=False)

    def forward(self, z):
        return self.fixed * functional.dropout(z, 0.5, self.training) * self.slope


class Straight(torch.autograd.Function):
    @staticmethod
    def forward(ctx, z):
        return z.relu()

    @staticmethod
    def backward(ctx, grad):
        return grad


def saved_and_loaded(value):
    torch.save(value, buffer := io.BytesIO())
    return torch.load(io.BytesIO(buffer.getvalue()), weights_only=False)


@pytest.mark.parametrize("fn", [Random, Random()])
def test_a_layer_is_new_and_as_written(fn):
    activation, state = mw.Activation("mine", fn), torch.get_rng_state()
    first, second, gate = activation.layer(), activation.layer(), mw.gated(activation).layer()
    assert torch.equal(state, torch.get_rng_state())
    assert type(first) is Random and first.slope is not second.slope
    for layer in (first, gate.sigma):
        assert layer.training and [p.requires_grad for p in layer.parameters()] == [True, False]
    assert (first(Z) == 0).any() and (activation(Z) != 0).all()


def test_a_layer_keeps_its_backward_pass_its_channels_and_its_laziness():
    z = Z.clone().requires_grad_()
    mw.Activation("straight", Straight).layer()(z).sum().backward()
    assert (z.grad == 1).all()
    assert mw.Activation("six", nn.PReLU(6)).layer().weight.shape == (6,)
    assert mw.Activation("lazy", nn.LazyBatchNorm1d).layer().has_uninitialized_params()


def test_a_gate_multiplies_the_halves_even_in_place():
    gate = mw.gated(mw.Activation("silu", nn.SiLU(inplace=True))).layer()
    ours, theirs = Z.clone().requires_grad_(), Z.clone().requires_grad_()
    gate(ours * 1).sum().backward()
    (functional.silu(theirs[:, :3]) * theirs[:, 3:]).sum().backward()
    torch.testing.assert_close(ours.grad, theirs.grad)
    with pytest.raises(mw.InputError, match="even length"):
        gate(Z[:, :3])


@pytest.mark.parametrize(
    "again", [copy.copy, copy.deepcopy, saved_and_loaded, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_layers_survive_copying_with_their_optimiser(again, tmp_path):
    (file := tmp_path / "mine.py").write_text(PLUGIN)
    loose = mw.activations(file)
    mw.activations(file)  # loading the file again makes new classes
    for activation in (SINE, loose["bent"]):
        assert torch.equal(again(again(activation.layer()))(Z), Z.sin())
    layer = loose["mine"].layer()
    layer, optimiser = again((layer, torch.optim.SGD(layer.parameters(), 1)))
    layer(torch.tensor(torch.pi / 2)).backward()
    optimiser.step()
    torch.testing.assert_close(again(layer)(Z), Z.sin())


def test_a_saved_layer_opens_without_its_plugin_file(tmp_path):
    (file := tmp_path / "mine.py").write_text(PLUGIN)
    torch.save(mw.activations(file)["mine"].layer(), tmp_path / "layer.pt")
    code = "import torch; print(torch.load('layer.pt', weights_only=False)(torch.ones(())).item())"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)
    assert float(printed) == pytest.approx(1.682942)


def test_each_place_gets_a_layer_of_its_own():
    relu = nn.ReLU()
    model = nn.Sequential(nn.Linear(6, 6), relu, relu, nn.Sequential(nn.GELU().eval(), nn.Tanh()))
    model.double()
    state = torch.get_rng_state()
    assert mw.swap(model, mw.Activation("mine", Random), [nn.ReLU, nn.GELU]) is model
    assert torch.equal(state, torch.get_rng_state())
    layers = [model[1], model[2], model[3][0]]
    assert len({layer.slope.item() for layer in layers}) == 3
    assert [layer.training for layer in layers] == [True, True, False]
    assert {layer.slope.dtype for layer in layers} == {torch.float64}
    assert type(model[3][1]) is nn.Tanh


@pytest.mark.filterwarnings("ignore:.*nested")
@pytest.mark.parametrize(("given", "old"), [("relu", nn.ReLU), (nn.GELU(), nn.GELU)])
def test_a_transformer_runs_the_layer_in_eval_mode_and_after_a_copy(given, old):
    def transformer(activation):
        torch.manual_seed(0)
        return nn.Transformer(6, 2, 2, 1, 8, activation=activation, batch_first=True).eval()

    model = transformer(given)
    if old is nn.GELU:  # torch's own copies of a decoder layer have lost the module
        del model.decoder.layers[0].__dict__["activation"]
    mw.swap(model, SINE, old)
    padding = torch.tensor([[False, False, False, True]])
    with torch.no_grad():
        expected, *got = (
            each(Z[None], Z[None], src_key_padding_mask=padding)
            for each in (transformer(torch.sin), model, copy.deepcopy(model))
        )
    torch.testing.assert_close(got, [expected] * 2)


def test_a_gate_goes_only_where_it_fits():
    for old in (nn.GLU, nn.GELU):
        model = nn.Sequential(nn.Linear(6, 8), old(), nn.Linear(4, 1))
        a, b = model[0](Z).chunk(2, -1)
        torch.testing.assert_close(mw.swap(model, "reglu", old)(Z), model[2](a.relu() * b))
    assert mw.swap(nn.Sequential(nn.GLU()), "reglu", nn.GLU)(Z).shape == (4, 3)
    for model in (
        nn.Sequential(nn.Linear(6, 12), nn.ReLU(), nn.Linear(12, 6)),
        nn.Sequential(nn.Conv2d(1, 2, 1), nn.ReLU(), nn.AdaptiveAvgPool2d(1)),
        nn.TransformerEncoderLayer(6, 2, 12),
    ):
        before = repr(model)
        with pytest.raises(mw.InputError, match="'swiglu' does not fit at"):
            mw.swap(model, "swiglu", nn.ReLU)
        assert repr(model) == before


@pytest.mark.parametrize(
    ("model", "old", "words"),
    [
        (nn.Sequential(nn.Tanh()), nn.GELU, "holds no GELU; its layers are of the classes Tanh"),
        (nn.Sequential(nn.Tanh()), nn.Tanh(), "classes of module"),
        (nn.Linear, nn.Tanh, "must be a torch.nn.Module"),
    ],
)
def test_a_swap_that_cannot_be_made_says_why(model, old, words):
    with pytest.raises(mw.InputError, match=words):
        mw.swap(model, "relu", old)
