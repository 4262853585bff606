"""The networks with batch norm, against a plain torch loop from the same start."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.optim.swa_utils import update_bn

import minwidth as mw
from minwidth.methods.trained.method import TRAINED
from minwidth.methods.trained.start import initial
from minwidth.plugins.method import Case
from minwidth.problem.arrays import Stream
from minwidth.problem.task import Task

WIDTH, STEPS, RATE, SCALE = 6, 12, 0.02, 0.5
X = np.random.default_rng(0).normal(size=(330, 3))
TABLE = mw.Target.from_data("kinds", 5 + 3 * X, np.array(["a", "b", "c", "d"])[(X > 0).sum(axis=1)])
SIGMAS = {
    "plain": mw.Activation("plain", functional.gelu),
    "gate": mw.gated("gelu"),
    "learnt": mw.Activation("learnt", nn.PReLU, learn=True),
}


class Geglu(nn.Module):
    def forward(self, z):
        a, b = z.chunk(2, dim=1)
        return functional.gelu(a) * b


def cases_of(activation, targets, **given):
    recipe = {"width": WIDTH, "depth": 2, "steps": STEPS, "learning_rates": RATE, "inits": "torch"}
    recipe |= {"network": "convolutional", "loss": "cross_entropy", "start_scale": SCALE, **given}
    tasks = [Task(target, 1.0, dtype="float64") for target in targets]
    batches = (next(TRAINED.batches(task, TRAINED.checked_options(recipe), [3])) for task in tasks)
    return [Case(activation, task, *b[0]) for task, b in zip(tasks, batches, strict=True)]


def plain_network(kind, target, units):
    sigma = {"plain": nn.GELU, "gate": Geglu, "learnt": nn.PReLU}[kind]()
    before = 2 * units if kind == "gate" else units
    if target is TABLE:
        layers = [nn.Linear(count, before, bias=False) for count in (3, units)]
        first, head = nn.Identity(), nn.Linear(units, 4)
    else:
        layers = [nn.Conv1d(count, before, 5, 2, 2, bias=False) for count in (1, units)]
        first, head = nn.Unflatten(1, (1, 40)), nn.Linear(10 * units, 10)
    norms = [nn.BatchNorm1d(before) for _ in layers]
    hidden = [part for pair in zip(layers, norms, strict=True) for part in (*pair, sigma)]
    network = nn.Sequential(first, *hidden, nn.Flatten(), head).double()
    shapes = [(before, size) for layer in layers for size in (layer.weight[0].numel(), 1)]
    *drawn, last = initial([*shapes, head.weight.shape], "torch", 3, np.tanh, X.T)
    for layer, norm, affine in zip(layers, norms, drawn[::2], strict=True):
        weight = torch.tensor(affine[:, :-1]).view(before, -1, layer.weight.shape[1]).mT
        layer.weight.data[:], norm.weight.data[:] = weight.reshape(layer.weight.shape), SCALE
    head.weight.data[:], head.bias.data[:] = torch.tensor(last[:, :-1]), torch.tensor(last[:, -1])
    return network


@pytest.mark.parametrize("kind", SIGMAS)
@pytest.mark.parametrize("is_table", [False, True])
def test_a_network_ends_where_a_plain_loop_does(kind, is_table):
    targets = [TABLE] if is_table else [mw.targets()[f"patterns-0-{k}"] for k in (0, 1)]
    built, target = TRAINED.build_batch(cases_of(SIGMAS[kind], targets))[-1], targets[-1]
    network = plain_network(kind, target, WIDTH if kind != "gate" else 4 if is_table else 5)
    box = target.extent(3)
    raw, y = (torch.tensor(part).double() for part in target.examples(2**14, Stream.FIT, 3))
    x = (raw - torch.tensor(box.mean(axis=1))) / torch.tensor(np.diff(box).ravel() / 12**0.5)
    batches = torch.arange(len(x)).tensor_split(len(x) // 64)
    optimiser = torch.optim.Adam(network.parameters(), RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)
    for step in range(STEPS):
        rows = batches[step % len(batches)]
        optimiser.zero_grad()
        functional.cross_entropy(network(x[rows]), y[rows]).backward()
        optimiser.step()
        schedule.step()
    update_bn([x[:2048]], network)
    torch.testing.assert_close(built.model(raw[-50:]), network.eval()(x[-50:]))


def test_a_gate_has_as_many_parameters_as_the_others():
    def size(activation):
        cases = cases_of(activation, [mw.targets()["patterns-0-0"]], width=32, depth=3, steps=1)
        return sum(each.numel() for each in TRAINED.build_batch(cases)[0].model.parameters())

    assert size(SIGMAS["gate"]) == pytest.approx(size(SIGMAS["plain"]), rel=0.01)


def test_a_norm_never_gets_a_batch_of_one_point():
    (case,) = cases_of(SIGMAS["plain"], [TABLE])
    all_but_one = len(TABLE.rows(Stream.FIT, 3)) - 1
    built = TRAINED.build(replace(case, options={**case.options, "batch_size": all_but_one}))
    assert built.model(torch.tensor(X)).isfinite().all()
    with pytest.raises(mw.Unsupported, match="at least 2"):
        TRAINED.build(replace(case, options={**case.options, "batch_size": 1}))
