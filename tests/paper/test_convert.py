"""Converting a ReLU model, checked against the original in plain torch."""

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
from minwidth.activation.emulation.emulator import Level
from minwidth.paper.conversion.levels import least

X = torch.randn(4, 50, 6, generator=torch.Generator().manual_seed(0))
BATCHES, HELD_OUT = X.unbind(), X[1::2]


def mlp(seed=0):
    torch.manual_seed(seed)
    layers = nn.Linear(6, 16), nn.ReLU(), nn.Linear(16, 16), nn.ReLU(inplace=True)
    return nn.Sequential(*layers, nn.Linear(16, 3))


class Around(nn.Module):
    """Its forward pass is `function(self, x)`."""

    def __init__(self, function):
        super().__init__()
        torch.manual_seed(0)
        self.function, self.linear, self.relu = function, nn.Linear(6, 6), nn.ReLU(inplace=True)

    def forward(self, x, shift=0):
        return self.function(self, x + shift)


@torch.no_grad()
def error(converted, model, batches=HELD_OUT):
    got, want = (
        np.array([each(x).double().flatten() for x in batches]) for each in (converted, model)
    )
    return np.linalg.norm(got - want) / np.linalg.norm(want - want.mean(axis=1, keepdims=True))


@pytest.mark.parametrize("name", ["gelu", "selu", "prelu", "rrelu", "abs", "hardsigmoid"])
def test_the_stated_error_is_true_and_the_original_is_untouched(name):
    model = mlp()
    before, state = copy.deepcopy(model), torch.get_rng_state()
    converted = mw.convert(model, name, iter(BATCHES))
    assert converted.conversion.error == pytest.approx(error(converted, model), rel=1e-6)
    assert converted.conversion.error <= 0.001 and list(converted.conversion.places) == ["1", "3"]
    assert not any(isinstance(part, nn.ReLU) for part in converted.modules())
    assert repr(model) == repr(before) and error(model, before) == 0
    assert model.training and converted.training and torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("seed", range(3))
def test_the_level_is_the_least_and_takes_few_passes(seed):
    model, calls, tolerance = mlp(seed), [], 10.0 ** -(2 + seed)
    model.register_forward_pre_hook(lambda *_: calls.append(1))
    done = mw.convert(model, "elu", BATCHES, tolerance).conversion
    assert len(calls) <= 5 * len(BATCHES)

    def by_hand(n):
        rescaled = mw.Activation("rescaled", lambda z: functional.elu(n * z) / n)
        return error(mw.swap(mlp(seed), rescaled, nn.ReLU), model)

    assert by_hand(done.gain) == pytest.approx(done.error, rel=1e-6)
    assert done.gain == 2**done.level and done.error <= tolerance < by_hand(done.gain / 2)


def test_the_search_finds_the_least_or_the_best_of_any_valley():
    rng = np.random.default_rng(0)
    for _ in range(300):
        count, rate, power = rng.integers(1, 60), rng.uniform(0.3, 0.9), rng.uniform(0.5, 2)
        levels = [Level(k, None, rate**k) for k in range(count)]
        floor, tolerance = 10 ** rng.uniform(-14, -4), 10 ** rng.uniform(-5, 0)
        errors = [5 * each.error**power + floor / each.error for each in levels]
        expected = next((k for k, e in enumerate(errors) if e <= tolerance), np.argmin(errors))
        assert least(levels, lambda each, e=errors: e[each.number], tolerance).number == expected


def test_a_shared_relu_that_works_in_place_is_converted():
    def twice(self, x):
        self.relu(x)
        return self.relu(100 * self.linear(x))

    model, batches = Around(twice), [X[0], (X[1], 0), {"x": X[2], "shift": 0}, [X[3]]]
    converted = mw.convert(model, "relu6", batches)
    assert error(converted, model) < 1e-6
    peak = (100 * model.linear(X[::2].relu())).abs().max()
    assert 2 * peak <= converted.conversion.places["relu"] < 4 * peak
    for each in (model, converted):
        each(X[1]).sum().backward()
    torch.testing.assert_close(converted.linear.weight.grad, model.linear.weight.grad)


def test_a_transformer_is_converted_in_eval_mode():
    torch.manual_seed(0)
    model = nn.TransformerEncoderLayer(6, 2, 8, batch_first=True).eval()
    converted = mw.convert(model, "silu", X.split(1))
    assert 1e-5 < error(converted, model, X[:, None]) < 0.002 and not converted.training


class Squared(nn.ReLU):
    def forward(self, z):
        return super().forward(z) ** 2


@pytest.mark.parametrize(
    "call",
    [
        functional.relu,
        torch.relu_,
        lambda x: x.relu(),
        lambda x: x.clamp(min=0),
        lambda x: x.relu() if torch.equal(x, X[3]) else x,
        Squared(),
    ],
)
def test_a_relu_that_cannot_be_replaced_is_named(call):
    model = nn.Sequential(Around(lambda self, x: self.relu(call(x))))
    with pytest.raises(mw.InputError, match=r"as a function.* in 0 \(.*test_convert.py:\d+"):
        mw.convert(model, "gelu", BATCHES)


def test_each_output_is_held_to_the_tolerance_whatever_its_size_and_offset():
    model = Around(lambda self, x: {"large": 1e6 * x, "small": [100 + self.relu(x + 0)]})
    converted = mw.convert(model, "gelu", BATCHES)
    assert error(*(lambda x, m=m: m(x)["small"][0] for m in (converted, model))) <= 0.001


def test_noise_that_the_model_draws_is_no_error_of_the_conversion():
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = Around(lambda self, x: self.relu(self.linear(x)) + torch.randn_like(x)).to(device)
    assert mw.convert(model, "gelu", X.to(device).unbind()).conversion.error <= 0.001


def test_the_error_comes_from_batches_that_did_not_set_the_bounds():
    with pytest.raises(mw.ToleranceMissed):
        mw.convert(mlp(), "relu6", [X[0], 100 * X[1]])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["prelu", "abs"])
def test_the_copy_is_an_ordinary_model(name):
    converted = mw.convert(mlp(), name, BATCHES).eval()
    want = converted(X[0]).detach()
    torch.save(converted, buffer := io.BytesIO())
    loaded = torch.load(io.BytesIO(buffer.getvalue()), weights_only=False)
    loaded.load_state_dict(converted.state_dict())
    assert loaded.conversion == converted.conversion and torch.equal(loaded(X[0]), want)
    program = torch.export.export(converted, (X[0],))
    torch.testing.assert_close(program.module()(X[0]), want)
    onnx = torch.onnx.export(program, verbose=False).model_proto.SerializeToString()
    (got,) = onnxruntime.InferenceSession(onnx).run(None, {"input": X[0].numpy()})
    np.testing.assert_allclose(got, want, atol=1e-5)
    loaded.train()(X[0]).square().mean().backward()
    torch.optim.SGD(loaded.parameters(), 0.1).step()
    assert loaded(X[0]).square().mean() < want.square().mean() and loaded[0].weight.grad.any()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.parametrize("name", ["silu", "abs", "softshrink", "relu6"])
def test_a_value_beyond_the_bound_follows_relu_or_saturates(name, dtype):
    converted = mw.convert(mlp().to(dtype), name, X.to(dtype).unbind(), 0.01)
    bound, far = converted.conversion.places["1"], torch.tensor([100, 6e4], dtype=dtype)
    assert (converted[1](-far).abs() < 0.01 * bound).all()
    assert ((converted[1](far) > 0.99 * bound) & (converted[1](far) <= far)).all()
    if (name, dtype) == ("silu", torch.float32):
        assert torch.equal(converted[1](far), far)


def test_a_miss_in_float16_has_the_best_finite_model():
    model = mlp().half()
    with pytest.raises(mw.ToleranceMissed, match="best error is") as missed:
        mw.convert(model, "elu", X.half().unbind(), 1e-6)
    best = missed.value.network
    assert best.conversion.error == pytest.approx(error(best, model, HELD_OUT.half()), rel=1e-6)
    assert best.conversion.error < 0.01 and f"{best.conversion.error:.2g}" in str(missed.value)


@pytest.mark.parametrize(
    ("change", "kind", "words"),
    [
        ({"activation": "tanh"}, mw.Unsupported, "no width-1 emulation"),
        ({"activation": "swiglu"}, mw.Unsupported, "no width-1 emulation"),
        ({"model": nn.Linear(6, 1)}, mw.InputError, "no ReLU"),
        ({"model": nn.RNN(6, 2, nonlinearity="relu")}, mw.InputError, "into the RNN"),
        ({"model": Around(lambda _, x: x.argmax())}, mw.InputError, "no tensor of floats"),
        ({"inputs": BATCHES[:1]}, mw.InputError, "at least 2 batches"),
        ({"inputs": X}, mw.InputError, "iterable of batches"),
        ({"inputs": [(X, X)] * 2}, mw.InputError, "the model raised TypeError"),
        ({"inputs": [X * math.nan] * 2}, mw.InputError, "returns NaN"),
        ({"tolerance": math.nan}, mw.InputError, "positive number"),
    ],
)
def test_what_cannot_be_converted_says_why(change, kind, words):
    with pytest.raises(kind, match=words):
        mw.convert(**{"model": mlp(), "activation": "gelu", "inputs": BATCHES, **change})


def test_the_table_has_a_row_for_every_outcome_and_a_plot():
    stuck = mw.Activation("stuck", nn.SiLU, lambda level, bound: mw.Chain([(2, 0), (0.5, 0)]))
    broken = mw.Activation("broken", nn.SiLU, lambda level, bound: 1 / 0)
    model = mlp()
    table = mw.conversion_table(model, [stuck, "gelu", "tanh", broken, "relu"], BATCHES)
    assert table["status"].tolist() == ["missed", "ok", "unsupported", "failed", "ok"]
    assert table["reason"].notna().tolist() == [True, False, True, True, False]
    assert table.loc["gelu", "error"] == mw.convert(model, "gelu", BATCHES).conversion.error
    swapped = mw.swap(mlp(), "tanh", nn.ReLU)
    same = swapped(HELD_OUT).argmax(-1) == model(HELD_OUT).argmax(-1)
    assert table.loc["tanh", "swap_error"] == pytest.approx(error(swapped, model))
    assert table.loc["tanh", "swap_same_top"] == same.double().mean() < 1
    drawn = {
        line.get_label(): line.get_xydata()[0] for line in mw.plot.conversions(table).axes[0].lines
    }
    assert set(drawn) == {"stuck", "gelu", "relu"}
    assert drawn["gelu"].tolist() == table.loc["gelu", ["gain", "error"]].tolist()


def test_a_pretrained_translator_keeps_its_predictions():
    transformers, name = pytest.importorskip("transformers"), "google-t5/t5-small"
    try:
        model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    except OSError:
        pytest.skip("the hub cannot be reached")
    pairs = {"I am here.": "Ich bin hier.", "It rains.": "Es regnet.", "We read.": "Wir lesen."}
    *batches, fresh = (
        tokenizer(f"translate English to German: {a}", text_target=b, return_tensors="pt")
        for a, b in pairs.items()
    )
    converted = mw.convert(model, "gelu", batches)
    with torch.no_grad():
        got, want = (each(**fresh).logits for each in (converted, model))
    assert len(converted.conversion.places) == 12 and torch.equal(got.argmax(-1), want.argmax(-1))
    assert 0 < (got - want).std() / want.std() < 0.003


def test_a_relu_that_only_training_calls_is_named_and_no_statistic_moves():
    class Auxiliary(nn.Sequential):
        def forward(self, x):
            return super().forward(x.relu() if self.training else x)

    layers, batches = (nn.BatchNorm1d(3), nn.ReLU()), (5 + torch.randn(4, 8, 3)).unbind()
    with pytest.raises(mw.InputError, match="calls ReLU as a function"):
        mw.convert(Auxiliary(*layers).eval(), "gelu", batches)
    norm = mw.convert(nn.Sequential(*layers).train(), "gelu", batches)[0]
    assert norm.training and not norm.running_mean.any() and not norm.num_batches_tracked
