"""An activation's layer, and swapping it into a model."""

import copy
import io
import pickle
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch
from torch import nn
from torch.ao.nn import intrinsic
from torch.nn import functional

import minwidth as mw
from minwidth.activation.definition.adapters import seeded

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

    model = mw.swap(transformer(given), SINE, old)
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
        torch.testing.assert_close(mw.swap(model, "reglu", old, Z)(Z), model[2](a.relu() * b))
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


@pytest.mark.parametrize("between", [0, 5])
def test_layers_start_differently_but_repeat_under_a_seed(between):
    activation = mw.Activation("mine", Random)

    def slopes(seed):
        torch.manual_seed(seed)
        torch.rand(between)
        drawn = [activation.layer().slope.item() for _ in range(3)]
        return drawn, torch.rand(4)

    (first, after), (again, _), (other, _) = slopes(0), slopes(0), slopes(1)
    assert first == again and len({*first, *other}) == 6
    torch.manual_seed(0)
    torch.rand(between)
    assert torch.equal(after, torch.rand(4))


def test_seeded_seeds_the_device_that_is_named(monkeypatch):
    states, generator = {"cuda:0": "first", "cuda:1": "second"}, torch.Generator
    cuda = SimpleNamespace(
        get_rng_state=states.get,
        set_rng_state=lambda state, device: states.update({device: state}),
        manual_seed=lambda seed: states.update({"cuda:0": seed}),
    )
    for name, function in vars(cuda).items():
        monkeypatch.setattr(torch.cuda, name, function)
    monkeypatch.setattr(torch, "Generator", lambda device: generator())
    with seeded(7, "cuda:1"):
        assert states["cuda:0"] == "first"
        assert torch.equal(states["cuda:1"], generator().manual_seed(7).get_state())
    assert states == {"cuda:0": "first", "cuda:1": "second"}


class Skip(nn.Module):
    def __init__(self, act):
        super().__init__()
        torch.manual_seed(0)
        self.first, self.act, self.second = nn.Linear(6, 4), act, nn.Linear(4, 4)

    def forward(self, x):
        h = self.first(x)
        return self.second(self.act(h)) + h


class Halving(nn.Module):
    def forward(self, z):
        return z.mul_(0.5)


@pytest.mark.parametrize("new", [nn.SiLU(), nn.SiLU(True), lambda z: z.mul_(z.clone().sigmoid())])
@pytest.mark.parametrize(
    ("held", "old", "inplace"),
    [
        (nn.ReLU(), nn.ReLU, False),
        (nn.ReLU(True), nn.ReLU, True),
        (functional.relu, nn.ReLU, False),
        (torch.relu_, nn.ReLU, True),
        (Halving(), Halving, True),
    ],
)
def test_a_place_works_in_place_just_if_it_did_before(new, held, old, inplace):
    model, twin = mw.swap(Skip(held), mw.Activation("new", new), old), Skip(nn.SiLU(inplace))
    for each in (model, twin):
        each(Z).square().sum().backward()
    torch.testing.assert_close(model(Z), twin(Z))
    torch.testing.assert_close(model.first.weight.grad, twin.first.weight.grad)


def test_hooks_stay_in_their_order_and_their_handles_remove_them():
    model, seen = nn.Sequential(nn.ReLU()), []
    handles = [
        model[0].register_forward_pre_hook(lambda _, args: 2 * args[0]),
        model[0].register_forward_hook(lambda _, args, kwargs, out: out + 1, with_kwargs=True),
        model[0].register_forward_hook(lambda _, args, out: 3 * out),
        model[0].register_full_backward_hook(lambda *_: seen.append("backward")),
    ]
    result = mw.swap(model, SINE, nn.ReLU)(Z.clone().requires_grad_())
    result.sum().backward()
    assert torch.equal(result, 3 * ((2 * Z).sin() + 1)) and seen == ["backward"]
    for handle in handles:
        handle.remove()
    assert torch.equal(model(Z), Z.sin())


class Dense(nn.Linear):
    def forward(self, x):
        return super().forward(x).relu()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("make", "old"),
    [
        (lambda: intrinsic.LinearReLU(nn.Linear(6, 6), nn.ReLU()), nn.ReLU),
        (lambda: nn.RNNCell(6, 6, nonlinearity="relu"), nn.ReLU),
        (lambda: nn.RNN(6, 6), nn.Tanh),
        (lambda: torch.jit.script(nn.Sequential(nn.LeakyReLU())), nn.LeakyReLU),
        (lambda: Dense(6, 6), Dense),
    ],
)
def test_a_fused_module_is_refused_before_anything_changes(make, old):
    model = nn.Sequential(nn.ReLU(), nn.Tanh(), nn.LeakyReLU(), make(), nn.ELU())
    before = repr(model)
    with pytest.raises(mw.InputError, match=r"fused into .* '3'|'3' is fused with"):
        mw.swap(model, SINE, old)
    assert repr(model) == before
    assert torch.equal(mw.swap(model, SINE, nn.ELU)[4](Z), Z.sin())


def test_only_a_layer_without_state_goes_onto_the_meta_device():
    with torch.device("meta"):
        model = nn.Sequential(nn.Linear(6, 6), nn.ReLU())
    with pytest.raises(mw.InputError, match="load the model's weights first"):
        mw.swap(model, mw.Activation("leaky", nn.PReLU), nn.ReLU)
    linear = nn.Linear(6, 6)
    mw.swap(model, SINE, nn.ReLU)[0].load_state_dict(linear.state_dict(), assign=True)
    assert torch.equal(model(Z), linear(Z).sin())
