"""What happens inside one run of a training function, and what makes it no evidence."""

import copy
import multiprocessing
import pickle
import random
from concurrent.futures import Executor, ThreadPoolExecutor

import dask
import numpy as np
import pytest
import torch
from distributed import LocalCluster
from torch import nn

import minwidth as mw

pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")
LEAKY = mw.Activation("leaky", nn.PReLU)


def network(layer):
    return nn.Sequential(nn.Linear(2, 8), layer, nn.Linear(8, 1))


def fit(model, parameters=None, order=slice(None)):
    x = torch.randn(32, 2)
    y = x[:, :1] * x[:, 1:]
    optimiser = torch.optim.SGD(parameters or model.parameters(), 0.05)
    for _ in range(3):
        model.zero_grad()
        (model(x[order]) - y[order]).square().mean().backward()
        optimiser.step()
    model.zero_grad()
    return (model(x) - y).square().mean()


def plain(activation, seed):
    return fit(network(activation.layer()))


def scored(activation, train, **given):
    return mw.score(activation, setting=train, problems=3, **given).drop("gelu").iloc[0]


def test_each_generator_gets_the_runs_seed(tmp_path):
    def train(activation, seed):
        drawn = {"of_numpy": np.random.rand(), "of_python": random.random()}  # noqa: NPY002
        return {"of_torch": torch.rand(()), **drawn, "loss": plain(activation, seed)}

    scored("relu", train, out=tmp_path, seed=1)
    for row in mw.load_results(tmp_path).itertuples():
        assert row.seed >= 100_000 and row.of_python == random.Random(int(row.seed)).random()
        assert row.of_numpy == np.random.RandomState(row.seed).rand()
        assert row.of_torch == torch.rand(
            (), generator=torch.Generator().manual_seed(int(row.seed))
        )


@pytest.mark.parametrize("before_the_model", [True, False])
def test_a_constant_seed_leaves_no_verdict_though_the_losses_scatter(before_the_model):
    def train(activation, seed):
        model = None if before_the_model else network(activation.layer())
        torch.manual_seed(42)
        some = np.random.default_rng(seed).permutation(32)[:16]
        return fit(model or network(activation.layer()), order=some)

    row = scored("mish", train)
    assert row["verdict"] == "none" and "seeds torch with 42 in every run" in row["reason"]


def test_a_constant_seed_for_the_data_or_the_evaluation_is_fine():
    def train(activation, seed):
        torch.manual_seed(0)
        torch.manual_seed(seed + 1)
        loss = plain(activation, seed)
        torch.manual_seed(0)
        return loss

    assert scored("mish", train)["verdict"] != "none"


@pytest.mark.parametrize("made", [lambda m: m, copy.deepcopy, torch.jit.script])
def test_parameters_that_get_gradients_must_move(made):
    def train(activation, seed, left_out=True):
        model = made(network(activation.layer()))
        kept = [each for name, each in model.named_parameters() if not name.startswith("1.")]
        return fit(model, kept if left_out else None)

    row = scored(LEAKY, train)
    assert row["verdict"] == "none" and "make the optimiser after the activation" in row["reason"]
    assert scored(LEAKY, train, options={"left_out": False})["verdict"] != "none"
    frozen = mw.Activation("frozen", nn.PReLU().requires_grad_(False))
    assert scored(frozen, train)["verdict"] != "none"


def test_a_scripted_or_pickled_model_gives_the_plain_ones_loss():
    wanted = scored("telu", plain)["loss"]
    for made in (torch.jit.script, lambda model: pickle.loads(pickle.dumps(model))):

        def train(activation, seed, made=made):
            model = network(activation.layer())
            model(torch.ones(1, 2))
            return fit(made(model))

        assert scored("telu", train)["loss"] == pytest.approx(wanted)


def test_the_standard_form_has_the_models_dtype():
    def train(activation, seed):
        layer = activation.layer()
        assert {each.dtype for each in layer.parameters()} <= {torch.float32}
        return fit(network(layer))

    learning = mw.Activation("leaky", nn.PReLU, learn=True)
    assert scored(learning, train, standardise=True)["failed"] == 0


def test_the_tenth_activation_is_compiled_too():
    def train(activation, seed):
        model, graphs = network(activation.layer()), []
        compiled = torch.compile(lambda x: model(x), backend=backend, fullgraph=True)
        backend.graphs = graphs
        return {"loss": compiled(torch.randn(4, 2)).mean(), "graphs": len(graphs)}

    def backend(graph, _):
        backend.graphs.append(graph)
        return graph

    names = ["relu", "silu", "mish", "elu", "tanh", "sigmoid", "softplus", "relu6", "hardswish"]
    board = mw.score(names, setting=train, problems=2, repeats=False)
    assert board["graphs"].tolist() == [1] * 10


def test_a_whole_number_beyond_64_bits_is_stored(tmp_path):
    def train(activation, seed, tokens=10**20):
        return {"loss": plain(activation, seed), "flops": 12 * 10**18 if seed else 5}

    huge = mw.Activation("huge", torch.sin, params={"n": 2**64})
    scored(huge, train, out=tmp_path)
    rows = mw.load_results(tmp_path).query("activation == 'huge'").sort_values("seed")
    assert rows["flops"].tolist() == [5, 1.2e19, 1.2e19]
    assert set(rows["tokens"]) == {1e20} and set(rows["n"]) == {2.0**64}


def test_threads_are_refused_and_hidden_ones_take_turns():
    class Wrapped(Executor):
        def __init__(self, inner):
            self.submit = inner.submit

    with ThreadPoolExecutor(2) as threads:
        with pytest.raises(mw.InputError, match=r"several threads.*use `workers`"):
            scored("silu", plain, executor=threads)
        assert scored("silu", plain, executor=Wrapped(threads)).equals(scored("silu", plain))
    local = {"processes": False, "protocol": "tcp://", "host": "127.0.0.1"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, dashboard_address=None, **local) as cluster,
        pytest.raises(mw.InputError, match="--nthreads 1"),
    ):
        scored("silu", plain, scheduler=cluster.scheduler_address)


def test_an_executor_of_another_kind_is_refused():
    class AutoExecutor:  # as submitit's, whose jobs are no futures
        def submit(self, *_): ...

    with pytest.raises(mw.InputError, match=r"AutoExecutor is not. For Slurm, .* dask-jobqueue"):
        scored("silu", plain, executor=AutoExecutor())


LOADING = """
import collections, torch
Sample = collections.namedtuple("Sample", "x")
class Points(torch.utils.data.Dataset):
    def __len__(self): return 4
    def __getitem__(self, k): return Sample(torch.randn(2))
def train(activation, seed, start):
    loader = torch.utils.data.DataLoader(Points(), 2, num_workers=1, multiprocessing_context=start)
    return sum(activation.layer()(batch.x).sum() for batch in loader)
"""


@pytest.mark.usefixtures("forks")
def test_a_loader_has_workers_that_cannot_import_the_file_also_on_dask(write):
    """A process of the fork server gets its work by pickle, as a spawned one does."""
    setting = f"{write('model.py', LOADING)}:train"

    def losses(start, **where):
        given = {"options": {"start": start}, "problems": 2, "repeats": False}
        return mw.score("gelu", setting=setting, **given, **where)["loss"].tolist()

    wanted = losses("fork")
    assert losses("forkserver") == wanted and not multiprocessing.current_process().daemon
    local = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"}),
        LocalCluster(n_workers=1, **local) as cluster,
    ):
        assert losses("fork", scheduler=cluster.scheduler_address) == wanted
