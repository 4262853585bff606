"""Calls such as `F.relu(x)`: replacing them in a swap, and refusing a run that leaves them."""

import copy
import inspect
import io
import pickle
import random

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

import minwidth as mw
from minwidth.plugins.swap import refusing_calls_left

X = torch.linspace(-3, 3, 24).reshape(4, 6)


def squared(z):
    """A new activation that itself calls the old one."""
    return functional.relu(z + 1) ** 2 / 4


SQUARED = mw.Activation("squared", squared)
LEFT = r"calls relu at .*test_calls.py:\d+.*`inputs`.*leave_calls=True"


class Block(nn.Module):
    """It holds one activation and calls another, unless it is given `act` for both."""

    def __init__(self, act=None):
        super().__init__()
        self.linear, self.held, self.act = nn.Linear(6, 6), act or nn.ReLU(), act

    def forward(self, x):
        h = self.held(self.linear(x))
        if self.act is not None:
            return self.act(h - 1)
        return functional.relu(h - 1)


class Net(nn.Module):
    def __init__(self, act=None):
        super().__init__()
        torch.manual_seed(0)
        self.blocks, self.act = nn.Sequential(Block(act), Block(act)), act

    def forward(self, x, scale: float = 1.0):
        h = self.blocks(scale * x) - 0.1
        if self.act is not None:
            return self.act(h)
        return h.relu()


class Held(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.relu = nn.Linear(6, 6), nn.ReLU(inplace=True)

    def forward(self, x):
        return self.relu(self.linear(x))


class Running(nn.Module):
    """Its forward pass is `function(self, x)`."""

    def __init__(self, function):
        super().__init__()
        self.function, self.held = function, nn.ReLU()

    def forward(self, x):
        return self.function(self, x)


def saved_and_loaded(model):
    torch.save(model, buffer := io.BytesIO())
    return torch.load(io.BytesIO(buffer.getvalue()), weights_only=False)


def compiled(model, **options):
    torch.compiler.reset()
    return torch.compile(model, **{"backend": "eager", **options})


@pytest.mark.parametrize(
    ("call", "inplace"),
    [
        (functional.relu, False),
        (torch.relu, False),
        (lambda z: torch.relu(input=z), False),
        (lambda z: z.relu(), False),
        (lambda z: z.clamp(min=0), False),
        (lambda z: torch.ops.aten.relu.default(z), False),
        (lambda z: functional.relu(z, True), True),
        (lambda z: z.relu_(), True),
        (lambda z: z.clamp_min_(0), True),
    ],
)
def test_every_spelling_is_replaced_and_works_in_place_as_before(call, inplace):
    model = Running(lambda _, x: (call(h := x * 1), h, x.clamp(0, 1), x.long().relu()))
    mw.swap(model, SQUARED, nn.ReLU, X)
    wanted = squared(X), squared(X) if inplace else X, X.clamp(0, 1), X.long().relu()
    torch.testing.assert_close(model(X), wanted)


@pytest.mark.parametrize("seed", range(5))
def test_branches_and_loops_that_the_example_did_not_take_are_replaced(seed):
    def program(steps, relu, gelu, x):
        for step in steps:
            x = (relu(x), gelu(x), x - 0.5)[step]
        return x

    rng, steps = random.Random(seed), [0, 1]
    model = Running(lambda _, x: program(steps, torch.relu, functional.gelu, x))
    mw.swap(mw.swap(model, "tanh", nn.GELU, [X]), SQUARED, nn.ReLU, [X])
    steps[:] = rng.choices(range(3), k=8)
    torch.testing.assert_close(model(X), program(steps, squared, torch.tanh, X))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "again",
    [
        copy.deepcopy,
        saved_and_loaded,
        lambda model: compiled(model, fullgraph=True),
        lambda model: torch.export.export(model, (X,)).module(),
        lambda model: torch.jit.trace(model, X),
        lambda model: lambda x: checkpoint(model, x, use_reentrant=False),
    ],
)
def test_a_model_with_replaced_calls_is_an_ordinary_model(again):
    model, twin = mw.swap(Net(), SQUARED, nn.ReLU, X), Net(squared)
    assert type(model) is Net and inspect.signature(model.forward) == inspect.signature(
        twin.forward
    )
    x = X.clone().requires_grad_()
    got, wanted = again(model)(x), twin(x)
    torch.testing.assert_close(got, wanted)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), x) for y in (got, wanted)))


@pytest.mark.filterwarnings("ignore")
def test_a_script_would_bring_the_calls_back_and_is_refused():
    with pytest.raises(mw.InputError, match="would bring back the calls"):
        torch.jit.script(mw.swap(Net(), "silu", nn.ReLU, X))


def test_a_forward_may_have_any_name_and_so_may_its_self():
    def assigned(module, x):
        return module.helper(x).relu()

    class Odd(nn.Module):
        forward = assigned

        def helper(this, x):
            return x.relu() - 1

    model = mw.swap(Odd(), SQUARED, nn.ReLU, X)
    assert torch.equal(model(X), squared(squared(X) - 1))
    assert torch.equal(model.helper(X), squared(X) - 1)


def test_the_calls_in_a_traced_graph_are_replaced():
    traced = mw.swap(torch.fx.symbolic_trace(nn.Sequential(Block())), SQUARED, nn.ReLU, X)
    linear = traced.get_submodule("0.linear")
    torch.testing.assert_close(traced(X), squared(squared(linear(X)) - 1))


def test_each_caller_gets_a_layer_that_learns_and_the_search_leaves_no_trace():
    class Auxiliary(nn.Sequential):
        def forward(self, x):
            x = super().forward(x)
            return self.head(x) if self.training else x

        def head(self, x):
            return self[-1](x).relu()

    model = Auxiliary(nn.BatchNorm1d(6), nn.Dropout(), Block()).double().eval()
    state = torch.get_rng_state()
    mw.swap(model, mw.Activation("leaky", nn.PReLU), nn.ReLU, {"x": X.double()})
    assert torch.equal(state, torch.get_rng_state()) and len(model) == 3
    assert not any(part.training for part in model.modules()) and not model[0].running_mean.any()
    slopes = [part.weight for part in model.modules() if isinstance(part, nn.PReLU)]
    model.head(X.double()).sum().backward()
    assert len(slopes) == 3 and all(slope.grad != 0 for slope in slopes)


def test_a_call_that_the_backward_pass_would_run_again_unreplaced_is_refused():
    model = Running(lambda _, x: checkpoint(lambda z: z.relu(), x, use_reentrant=False))
    with pytest.raises(mw.InputError, match=r"test_calls.py:\d+ cannot be replaced"):
        mw.swap(model, "silu", nn.ReLU, X)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("again", [lambda model: model, copy.deepcopy, compiled, torch.jit.script])
def test_a_call_that_is_left_is_refused_with_its_line(again):
    lines, first = inspect.getsourcelines(Block.forward)
    with pytest.raises(mw.InputError, match=LEFT) as refused, refusing_calls_left():
        again(mw.swap(nn.Sequential(Block()), SQUARED, nn.ReLU))(X)
    assert f"test_calls.py:{first + len(lines) - 1}," in str(refused.value)


@pytest.mark.parametrize("inputs", [None, X])
@pytest.mark.parametrize("late", [lambda self: not self.training, lambda self: self.step > 10])
def test_a_call_that_no_code_names_and_comes_late_is_refused_even_if_the_error_is_caught(
    late, inputs
):
    table = {True: torch.relu, False: torch.clone}
    model = Running(lambda self, x: table[bool(self.step and late(self))](x))
    model.step = 0
    with pytest.raises(mw.InputError, match=LEFT), refusing_calls_left():
        mw.swap(model, "silu", nn.ReLU, inputs)
        try:
            for model.step in range(70):
                model.train(model.step < 69)(X)
        except ValueError:
            pass


def rectified(x):
    return x.relu()


@pytest.mark.parametrize("again", [lambda model: model, compiled])
def test_a_call_in_a_helper_is_refused_even_if_it_is_made_only_once(again):
    model = Running(lambda _, x: rectified(x) if len(x) == 1 else x)
    with pytest.raises(mw.InputError, match=LEFT), refusing_calls_left():
        watched = again(mw.swap(model, "silu", nn.ReLU))
        for batch in [X] * 10 + [X[:1]]:
            watched(batch)


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
def test_a_compiled_model_may_branch_on_its_data(backend):
    def branching(self, x):
        h = self.held(x)
        return (h - 1).relu() if h.sum() > 0 else h

    with refusing_calls_left():
        model = compiled(mw.swap(Running(branching), SQUARED, nn.ReLU, X), backend=backend)
        torch.testing.assert_close(model(X), squared(squared(X) - 1))
        assert not model(X - 9).any()


def test_many_kinds_of_module_compile_under_the_watch():
    kinds = (type(f"Kind{k}", (Held,), {}) for k in range(10))
    with refusing_calls_left(), torch._dynamo.config.patch(fail_on_recompile_limit_hit=True):
        model = mw.swap(nn.Sequential(*(kind() for kind in kinds)), "silu", nn.ReLU)
        blocks = [compiled(model[0]), *(torch.compile(b, backend="eager") for b in model[1:])]
        for block, plain in zip(blocks, model, strict=True):
            assert torch.equal(block(X), functional.silu(plain.linear(X)))


def test_a_score_refuses_a_call_that_is_left_and_takes_one_that_is_replaced():
    def train(activation, seed, example=False):
        return mw.swap(Block(), activation, nn.ReLU, X if example else None)(X).mean()

    def whole(activation, seed):
        return Block(activation.layer())(X).mean()

    with pytest.raises(mw.InputError, match=LEFT):
        mw.score("tanh", setting=train, problems=2, progress=False)
    swapped = mw.score("tanh", setting=train, problems=2, options={"example": True}, progress=False)
    built = mw.score("tanh", setting=whole, problems=2, progress=False)
    assert swapped["loss"].to_dict() == built["loss"].to_dict()


def test_calls_may_be_left_on_purpose_or_outside_a_score():
    wanted = squared(Net().blocks[0].linear(X)).sub(1).relu()
    with refusing_calls_left():
        assert torch.equal(mw.swap(Net(), SQUARED, nn.ReLU, leave_calls=True).blocks[0](X), wanted)
        late = mw.swap(Net(), SQUARED, nn.ReLU)
    assert torch.equal(late.blocks[0](X), wanted) and "forward" not in vars(late)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "again",
    [
        copy.deepcopy,
        saved_and_loaded,
        lambda model: compiled(model, fullgraph=True),
        lambda model: model._replicate_for_data_parallel(),
        torch.jit.script,
    ],
)
def test_the_watch_spares_the_new_activation_and_the_loss(again):
    model = Held()
    wanted = squared(model.linear(X))
    with refusing_calls_left():
        mw.swap(model, SQUARED, nn.ReLU)
        twin = again(model)
        assert torch.equal(twin(X).relu(), wanted) and torch.equal(model(X), wanted)


def test_the_watch_spares_replaced_calls_and_layers_that_the_model_was_built_with():
    with refusing_calls_left():
        model = Running(lambda self, x: SQUARED(self.own(self.held(x))))
        model.own = SQUARED.layer()
        assert torch.equal(mw.swap(model, SQUARED, nn.ReLU)(X), squared(squared(squared(X))))
        model = mw.swap(Net(), SQUARED, nn.ReLU, X)
        for each in (model, copy.deepcopy(model), compiled(model, fullgraph=True)):
            torch.testing.assert_close(each(X), Net(squared)(X))
        assert b"calls_left" not in pickle.dumps(model)
