"""Converting a ReLU model to chains, checked against the original in plain torch."""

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
from minwidth.paper.conversion.levels import least
from support import ROOT

#: Of two batches, the first makes a conversion and the second measures it.
X = torch.randn(2, 100, 6, generator=torch.Generator().manual_seed(0))
BATCHES, HELD_OUT = X.unbind(), X[1]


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
def error(converted, model, x=HELD_OUT):
    got, want = (each(x.clone()).double().flatten(0, -2).numpy() for each in (converted, model))
    return (np.linalg.norm(got - want, axis=0) / np.linalg.norm(want - want.mean(0), axis=0)).max()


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
    assert len(calls) <= 7 * len(BATCHES)

    def by_hand(n, x):
        rescaled = mw.Activation("rescaled", lambda z: functional.elu(n * z) / n)
        return error(mw.swap(mlp(seed), rescaled, nn.ReLU), model, x)

    assert by_hand(done.gain, X[1]) == pytest.approx(done.error, rel=1e-6)
    assert (done.gain, done.width, done.headroom) == (2**done.level, 1, math.inf)
    assert by_hand(done.gain, X[0]) <= 0.6 * tolerance < by_hand(done.gain / 2, X[0])


def test_the_search_finds_the_least_or_the_best_of_any_valley():
    rng = np.random.default_rng(0)
    for _ in range(300):
        count, rate, power = rng.integers(1, 60), rng.uniform(0.3, 0.9), rng.uniform(0.5, 2)
        distances = [rate**k for k in range(count)]
        floor, tolerance = 10 ** rng.uniform(-14, -4), 10 ** rng.uniform(-5, 0)
        errors = [5 * each**power + floor / each for each in distances]
        expected = next((k for k, e in enumerate(errors) if e <= tolerance), np.argmin(errors))
        assert least(distances, errors.__getitem__, tolerance) == expected


def test_a_shared_relu_that_works_in_place_is_converted():
    def twice(self, x):
        self.relu(x)
        return self.relu(100 * self.linear(x))

    model, batches = Around(twice), [X[0], (X[1], 0), {"x": -X[1], "shift": 0}, [-X[0]]]
    converted = mw.convert(model, "relu6", batches)
    assert error(converted, model) < 1e-6
    peak = (100 * model.linear(torch.cat([X[0], -X[0]]).relu())).abs().max()
    assert 2 * peak <= converted.conversion.places["relu"] / 1024 < 4 * peak
    for each in (model, converted):
        each(X[1]).sum().backward()
    torch.testing.assert_close(converted.linear.weight.grad, model.linear.weight.grad)


@pytest.mark.filterwarnings("ignore:.*nested")
@pytest.mark.parametrize(("name", "old"), [("silu", nn.ReLU), ("relu", nn.GELU)])
def test_an_encoder_keeps_the_zeros_that_its_fast_path_gives_the_padding(name, old):
    torch.manual_seed(0)
    layer = nn.TransformerEncoderLayer(6, 2, 8, activation=old(), batch_first=True)
    model, padding = nn.TransformerEncoder(layer, 2).eval(), torch.arange(5).expand(20, 5) > 3
    batches = [{"src": x.view(20, 5, 6), "src_key_padding_mask": padding} for x in X]
    converted = mw.convert(model, name, batches, 0.01, old)
    with torch.no_grad():
        got, want = converted(**batches[1]), model(**batches[1])
    assert not want[:, 4].any() and not got[:, 4].any() and not converted.training
    assert 1e-5 < error(lambda _: got, lambda _: want) <= 1.001 * converted.conversion.error <= 0.01


def test_a_decoder_layer_is_converted_from_the_function_that_it_really_runs():
    torch.manual_seed(0)
    model = nn.TransformerDecoderLayer(6, 2, 8, activation=nn.Tanh(), batch_first=True).eval()
    converted = mw.convert(model, "sigmoid", [(x, x) for x in X], 0.01, nn.Tanh)
    assert error(*(lambda x, m=m: m(x, x) for m in (copy.deepcopy(converted), model))) < 0.01


@pytest.mark.parametrize(
    "call",
    [
        functional.relu,
        torch.relu_,
        lambda x: x.clamp(min=0),
        lambda x: x.relu() if torch.equal(x, X[1]) else x,
    ],
)
def test_a_call_is_converted(call):
    model = nn.Sequential(Around(lambda self, x: self.relu(self.linear(call(x)) + x + 1)))
    converted = mw.convert(model, "gelu", BATCHES)
    assert type(converted[0]) is Around and list(converted.conversion.places) == [
        "0.relu",
        "0.relu()",
    ]
    assert 0 < error(converted, model) == pytest.approx(converted.conversion.error, rel=1e-6)
    with torch.profiler.profile() as profile:
        converted(X[1])
    operations = [event.name for event in profile.events()]
    assert operations.count("aten::gelu") == 2 and "aten::clamp_min" not in operations


@pytest.mark.filterwarnings("ignore")
def test_a_relu_in_a_scripted_function_is_refused_with_its_line():
    scripted = torch.jit.trace(lambda z: z.relu(), X)
    with pytest.raises(mw.InputError, match=r"relu is fused into .*test_convert.py:\d+"):
        mw.convert(Around(lambda self, x: self.relu(scripted(x) - 1)), "gelu", BATCHES)


def test_noise_that_the_model_draws_is_no_error_of_the_conversion():
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = Around(lambda self, x: self.relu(self.linear(x)) + torch.randn_like(x)).to(device)
    assert mw.convert(model, "gelu", X.to(device).unbind()).conversion.error <= 0.001


def test_the_error_comes_from_batches_that_did_not_set_the_bounds():
    with pytest.raises(mw.ToleranceMissed, match="give more, well mixed"):
        mw.convert(mlp(), "relu6", [X[0], 1e5 * X[1]])


@pytest.mark.parametrize("name", ["relu6", "hardsigmoid"])
def test_a_chain_that_saturates_gets_the_room_that_costs_nothing_and_states_it(name):
    model = mlp()
    converted = mw.convert(model, name, BATCHES)
    room, peak = converted.conversion.headroom, model[0](X[0]).abs().max().item()
    assert room > {"relu6": 2000, "hardsigmoid": 30}[name]
    assert converted[1](torch.tensor([room * peak])) > 0.94 * room * peak
    assert converted[1](torch.tensor([4 * room * peak])) < 0.9 * 4 * room * peak
    assert error(converted, model, 10 * X[1]) < 0.001


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["prelu", "abs"])
def test_the_copy_is_an_ordinary_model(name):
    converted = mw.convert(mlp(), name, BATCHES).eval()
    want = converted(X[0]).detach()
    torch.save(converted, buffer := io.BytesIO())
    loaded = torch.load(io.BytesIO(buffer.getvalue()), weights_only=False)
    loaded.load_state_dict(converted.state_dict())
    assert loaded.conversion == converted.conversion and torch.equal(loaded(X[0]), want)
    assert torch.equal(torch.fx.symbolic_trace(converted)(X[0]), want)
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
    assert (converted[1](far) > 0.99 * far.clamp(max=bound)).all()
    assert (converted[1](far) <= 1.01 * far).all()
    if (name, dtype) == ("silu", torch.float32):
        assert torch.equal(converted[1](far), far)


def test_a_miss_in_float16_has_the_best_finite_model():
    model = mlp().half()
    with pytest.raises(mw.ToleranceMissed, match=r"best error is.*model.float\(\)") as missed:
        mw.convert(model, "elu", X.half().unbind(), 1e-6)
    best = missed.value.network
    assert best.conversion.error == pytest.approx(error(best, model, HELD_OUT.half()), rel=1e-6)
    assert best.conversion.error < 0.01 and f"{best.conversion.error:.2g}" in str(missed.value)


@pytest.mark.parametrize(
    ("change", "kind", "words"),
    [
        ({"activation": "swiglu"}, mw.Unsupported, "takes two inputs"),
        ({"model": nn.Linear(6, 1)}, mw.InputError, "no ReLU to convert, nor any other"),
        ({"model": nn.Sequential(nn.PReLU(6)), "old": nn.PReLU}, mw.InputError, "every channel"),
        ({"model": nn.Sequential(nn.GLU()), "old": nn.GLU}, mw.InputError, "of one number"),
        ({"old": nn.ReLU()}, mw.InputError, "classes of module"),
        ({"model": mlp().to("meta")}, mw.InputError, "load its weights first"),
        ({"max_width": 0}, mw.InputError, "max_width must be"),
        ({"model": nn.RNNCell(6, 2, nonlinearity="relu")}, mw.InputError, "into the RNN"),
        ({"model": Around(lambda _, x: x.argmax())}, mw.InputError, "no tensor of floats"),
        ({"inputs": BATCHES[:1]}, mw.InputError, "at least 2 batches"),
        ({"inputs": X}, mw.InputError, "at least 2 batches"),
        ({"inputs": 2}, mw.InputError, "iterable of batches"),
        ({"inputs": X[0, :31].split(1)}, mw.InputError, "only 15 of the 16 rows"),
        ({"inputs": [X[0]] * 6}, mw.InputError, "give batches that differ"),
        ({"inputs": [(X, X, X)] * 2}, mw.InputError, "the model raised TypeError"),
        (
            {"model": Around(lambda _, x: x), "inputs": [(X[0], torch.arange(100))] * 2},
            mw.InputError,
            r"inputs=\[x for x, label in loader\]",
        ),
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
    model, names = mlp(), [stuck, "gelu", "tanh", broken, "relu"]
    table = mw.conversion_table(model, names, BATCHES, 0.03)
    assert table["status"].tolist() == ["missed", "ok", "ok", "failed", "ok"]
    assert (table["reason"].notna() == (table["status"] != "ok")).all()
    assert table.loc["gelu", "error"] == mw.convert(model, "gelu", BATCHES, 0.03).conversion.error
    assert table.loc["gelu", "width"] == 1 < table.loc["tanh", "width"]
    swapped = mw.swap(mlp(), "tanh", nn.ReLU)
    same = swapped(HELD_OUT).argmax(-1) == model(HELD_OUT).argmax(-1)
    assert table.loc["tanh", "swap_error"] == pytest.approx(error(swapped, model))
    assert table.loc["tanh", "swap_same_top"] == same.double().mean() < 1
    chains, sums = (
        {line.get_label(): line.get_xydata()[0].tolist() for line in ax.lines}
        for ax in mw.plot.conversions(table).axes
    )
    assert set(chains) == {"stuck", "gelu", "relu"}
    assert chains["gelu"] == table.loc["gelu", ["gain", "error"]].tolist()
    assert sums == {"tanh": table.loc["tanh", ["width", "error"]].tolist()}


def test_a_model_that_an_earlier_release_converted_opens_and_runs_the_same():
    saved = torch.load(ROOT / "tests/frozen/converted-37925ca.pt", weights_only=False)
    assert list(saved) == ["gelu", "relu6", "prelu"]
    for name, each in saved.items():
        torch.testing.assert_close(each["model"](each["inputs"]), each["outputs"])
        done = each["model"].conversion
        assert (done.activation, done.width, done.left) == (name, 1, ()) and "gain" in repr(done)


def test_a_pretrained_translator_keeps_its_predictions():
    transformers, name = pytest.importorskip("transformers"), "google-t5/t5-small"
    try:
        model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    except OSError:
        pytest.skip("the hub cannot be reached")
    pairs = {
        "I am here, and I will stay until the end of the week, as we had agreed before.": (
            "Ich bin hier, und ich bleibe bis zum Ende der Woche, wie wir es vereinbart hatten."
        ),
        "It rains in the mountains, but the sun shines on the coast for most of the day.": (
            "In den Bergen regnet es, aber an der Küste scheint fast den ganzen Tag die Sonne."
        ),
        "We read.": "Wir lesen.",
    }
    *batches, fresh = (
        tokenizer(f"translate English to German: {a}", text_target=b, return_tensors="pt")
        for a, b in pairs.items()
    )
    converted = mw.convert(model, "gelu", batches)
    with torch.no_grad():
        got, want = (each(**fresh).logits for each in (converted, model))
    assert len(converted.conversion.places) == 12 and torch.equal(got.argmax(-1), want.argmax(-1))
    assert 0 < (got - want).std() / want.std() < 0.003


def test_a_relu_that_only_training_calls_is_converted_and_no_statistic_moves():
    class Auxiliary(nn.Sequential):
        def forward(self, x):
            return super().forward(x.relu() if self.training else x)

    converted = mw.convert(Auxiliary(nn.BatchNorm1d(6), nn.ReLU()), "gelu", (X + 1).unbind())
    norm = converted[0]
    assert list(converted.conversion.places) == ["1", "relu()"] and len(converted) == 2
    assert norm.training and not norm.running_mean.any() and not norm.num_batches_tracked
