"""Any torch module as something to measure: running it safely, and its size, time and accuracy."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise

import numpy as np
import torch
from torch import nn

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.adapters import OneChannel
from minwidth.errors import Unsupported
from minwidth.network.module import Network
from minwidth.network.stack import Accuracy, SamplePlan
from minwidth.problem.arrays import Array, Stream, norm, sobol
from minwidth.problem.data import DataTarget
from minwidth.problem.target import Target

Model = Callable[[torch.Tensor], torch.Tensor]

#: torch runs a network of this many layers faster than the fused engine can be made ready.
_WORTH_COMPILING = 48

BATCH = 4096
#: Runs stop here, so that timing costs a row little.
_ENOUGH_S, _MOST_RUNS = 0.05, 20

#: The errors are only a yardstick for an export, and are never reported. A few points will do.
_ACCURACY_POINTS = 256


def like(module: nn.Module) -> torch.Tensor:
    """A tensor of the module's dtype and device; float64 on the CPU if it holds none."""
    tensors = (t for t in chain(module.parameters(), module.buffers()) if t.is_floating_point())
    return next(tensors, torch.zeros(0, dtype=torch.float64))


def plan_of(module: nn.Module, p: float | None = None) -> SamplePlan:
    """Where the module must be sampled. A Network and its `to_sequential()` know their gaps."""
    known = getattr(module, "origin", None)
    plan = known if isinstance(known, SamplePlan) else SamplePlan()
    return plan if p is None else replace(plan, p=p)


@contextmanager
def evaluating(module: nn.Module) -> Iterator[tuple[Model, Model]]:
    """The module in eval mode, as plain torch runs it, and as fast as it can run."""
    device, training = like(module).device, [part for part in module.modules() if part.training]
    exact = partial(module, engine="torch") if isinstance(module, Network) else module
    fast = module if isinstance(module, Network) and module.depth > _WORTH_COMPILING else exact
    for part in training:
        part.training = False
    try:
        yield (lambda x: exact(x.to(device))), (lambda x: fast(x.to(device)))
    finally:
        for part in training:
            part.training = True


def cross_checked(network: Network, step: int, allowed: Array) -> Model:
    """The fused engine where torch agrees with it, and otherwise torch. No reported figure uses it.

    torch runs one point in `step`, and must be within `allowed` in each output. A sample has a
    gap's point at every fifth place, so a power of two as the step meets its share of those.
    """

    def run(x: torch.Tensor) -> torch.Tensor:
        with suppress(Unsupported):
            fused = network.forward(x, "fused")
            differences = fused[::step] - network.forward(x[::step], "torch")
            if (differences.abs() <= torch.tensor(allowed)).all():
                return fused
        return network.forward(x, "torch")

    return run


def size_of(module: nn.Module, target: Target, activation: Activation) -> dict[str, float]:
    """`parameters` and `max_weight`; and `width` and `depth`, if it is a chain of Linear layers."""
    if isinstance(module, Network):
        shape = {"width": module.width, "depth": module.depth}
        return {**shape, "parameters": module.parameter_count, "max_weight": module.max_weight}
    kinds = () if activation.learn else (type(activation.frozen), OneChannel)
    own = (part for part in module.modules() if isinstance(part, kinds))
    frozen = {id(t) for part in own for t in chain(part.parameters(), part.buffers())}
    held = chain(module.parameters(), module.buffers())
    tensors = [t.detach() for t in held if id(t) not in frozen and t.numel()]
    size: dict[str, float] = {"parameters": sum(tensor.numel() for tensor in tensors)}
    if tensors:
        size["max_weight"] = max(float(tensor.double().abs().max()) for tensor in tensors)
    shapes = _linear_calls(module, target)
    sizes = [(0, target.d_in), *shapes, (target.d_out, 0)]
    if shapes and all(before[1] == after[0] for before, after in pairwise(sizes)):
        size |= {"width": max((out for _, out in shapes[:-1]), default=0), "depth": len(shapes) - 1}
    return size


def learnt_of(module: nn.Module, activation: Activation) -> str | None:
    """The activation's parameters inside the module, by name and as JSON."""
    if isinstance(module, Network):
        module = module.activation.module(torch.float64)
    own = next(
        (part for part in module.modules() if isinstance(part, type(activation.frozen))), None
    )
    if own is None:
        return None
    return json.dumps({name: each.squeeze().tolist() for name, each in own.named_parameters()})


def _linear_calls(module: nn.Module, target: Target) -> list[tuple[int, int]]:
    """The inputs and outputs of each Linear as a pass meets it, so a shared one counts again."""
    shapes: list[tuple[int, int]] = []
    hooks = [
        part.register_forward_hook(lambda _, x, y: shapes.append((x[0].shape[-1], y.shape[-1])))
        for part in module.modules()
        if isinstance(part, nn.Linear)
    ]
    try:
        with torch.no_grad(), evaluating(module) as (model, _):
            model(torch.tensor(target.locate(target.box.T * 0 + 0.5)).to(like(module)))
    finally:
        for hook in hooks:
            hook.remove()
    return shapes


def forward_ns(model: Model, target: Target, dtype: str) -> float:
    """Nanoseconds a sample for a whole pass over BATCH uniform points: the best of a few runs."""
    inputs = torch.tensor(target.locate(sobol(BATCH, len(target.box), Stream.REPORT)).astype(dtype))
    times: list[float] = []
    with torch.no_grad():
        while sum(times) < _ENOUGH_S and len(times) < _MOST_RUNS:
            start = time.perf_counter()
            model(inputs)
            times.append(time.perf_counter() - start)
    return min(times) / BATCH * 1e9


def record_accuracy(network: Network, target: Target, seed: int = 0) -> None:
    """Call it on a network that is handed out. `seed` is the one that split the data."""
    x, y = target.examples(_ACCURACY_POINTS, Stream.REPORT, seed)
    with torch.no_grad(), evaluating(network) as (_, run):
        outputs = run(torch.tensor(x)).numpy(force=True)
    misfit = np.nan_to_num(outputs.reshape(y.shape) - y, nan=0, posinf=0, neginf=0)
    misfit, p = misfit.reshape(-1, target.d_out), network.origin.p
    errors = np.asarray(norm(misfit, p, 1 / len(misfit), axis=0))
    names = target.output_names if isinstance(target, DataTarget) else ()
    network.accuracy = Accuracy(target.box[: target.d_in], p, errors, tuple(names))
