"""Gradient descent in torch: on many networks of one shape as one batched model, or on one alone.

It takes every recipe and device, and is the reference for the compiled trainer.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import torch
from torch import Tensor, nn

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.adapters import Gate
from minwidth.activation.definition.gradient import (
    gradient_fault,
    slope_source,
    with_slope_from_values,
)
from minwidth.activation.definition.learning import learnt_parameters
from minwidth.activation.definition.training_mode import in_training
from minwidth.activation.standard.standard_form import AS_TYPED, StandardForm
from minwidth.errors import InputError, describe
from minwidth.methods.trained.architecture import Architecture
from minwidth.problem.arrays import Array

BATCH = 64
OPTIMISERS: Mapping[str, Callable[..., torch.optim.Optimizer]] = {
    "adam": partial(torch.optim.Adam, fused=True),
    "adamw": partial(torch.optim.AdamW, fused=True),
    "rmsprop": torch.optim.RMSprop,
    "sgd": partial(torch.optim.SGD, momentum=0.9),
}

#: Each map's weights (models, outputs, inputs) and biases (models, outputs, 1) in turn, and last
#: the activation's own parameters (models, count).
Models = list[Tensor]


class Sigma(Protocol):
    def __call__(self, z: Tensor, axis: int = 0, *, own: Tensor) -> Tensor:
        """`z` has the models along `axis`, and `own` (models, count) their parameters."""


def trainable(activation: Activation, form: StandardForm, dtype: torch.dtype, device: str) -> Sigma:
    """The activation in the given form."""
    typed = _own(activation, slope_source(activation, form == AS_TYPED), dtype, device)
    if form == AS_TYPED:
        return typed
    return lambda z, axis=0, *, own: form.applied(lambda inner: typed(inner, axis, own=own), z)


def _own(activation: Activation, source: str, dtype: torch.dtype, device: str) -> Sigma:
    from_values = source == "values"
    if not activation.learn:
        plain = activation.function(dtype, device)
        sigma = with_slope_from_values(activation) if from_values else plain
        return lambda z, axis=0, *, own: sigma(z)
    if from_values:
        raise InputError(
            f"the parameters of {activation.name!r} cannot be trained: {gradient_fault(activation)}"
        )
    module = activation.module(dtype, device)
    shapes = {name: tensor.shape for name, tensor in learnt_parameters(activation, module).items()}

    def one(z: Tensor, own: Tensor) -> Tensor:
        parts = own.split([shape.numel() for shape in shapes.values()])
        tensors = {
            k: part.reshape(shape) for (k, shape), part in zip(shapes.items(), parts, strict=True)
        }
        return torch.as_tensor(torch.func.functional_call(module, tensors, (z,)))

    def every(z: Tensor, axis: int = 0, *, own: Tensor) -> Tensor:
        try:
            return torch.as_tensor(torch.vmap(one, (axis, 0), axis)(z, own))
        except RuntimeError as error:
            raise InputError(
                f"`trained` learns the parameters of {activation.name!r} under torch.vmap, which "
                f"raised {describe(error)}; pass a plain module, or use the method `fitted`"
            ) from error

    return every


@dataclass(frozen=True)
class Trainer:
    """The recipe that every model of a batch shares.

    The loss is the mean of |error|^p, or with `cross_entropy` that of the outputs as logits.
    """

    sigma: Sigma
    architecture: Architecture
    steps: int
    batch_size: int = BATCH
    optimiser: str = "adam"
    p: float = 2.0
    cross_entropy: bool = False

    def outputs(self, models: Models, x: Tensor) -> Tensor:
        """From (models, d_in, n) to (models, d_out, n)."""
        *parts, own = models
        maps = list(zip(parts[::2], parts[1::2], strict=True))
        return self.architecture.outputs(maps, partial(self.sigma, own=own), x)

    def losses(self, outputs: Tensor, wanted: Tensor) -> Tensor:
        """The loss at each point, of shape (models, n)."""
        if self.cross_entropy:
            return -(outputs.log_softmax(dim=1) * wanted).sum(dim=1)
        misfit = outputs - wanted
        return (misfit.square() if self.p == 2 else misfit.abs() ** self.p).mean(dim=1)

    def schedule(self, x: Tensor, y: Tensor) -> Iterator[tuple[float, Tensor, Tensor]]:
        """Each step's share of the rate, under cosine decay, and its batch, round and round."""
        parts = (self.architecture.batches(points, self.batch_size) for points in (x, y))
        batches = itertools.cycle(zip(*parts, strict=True))
        for step, (inputs, wanted) in zip(range(self.steps), batches, strict=False):
            yield (1 + math.cos(math.pi * step / self.steps)) / 2, inputs.contiguous(), wanted

    def descend(self, start: Models, rates: Sequence[float], x: Tensor, y: Tensor) -> Models:
        """Each model trains from its own rate and on its own points.

        The loss is a sum over the models and each optimiser is elementwise, so none sees another.
        """
        flat = torch.cat([tensor.flatten(1) for tensor in start], dim=1)
        models = [part.requires_grad_(part.numel() > 0) for part in _views(flat, start)]
        learnt, slopes = [m for m in models if m.requires_grad], torch.zeros_like(flat)
        optimiser = OPTIMISERS[self.optimiser](list(_groups(flat, slopes, rates)))
        with torch.enable_grad(), without_subnormals():
            for decay, inputs, wanted in self.schedule(x, y):
                for group in optimiser.param_groups:
                    group["lr"] = group["rate"] * decay
                losses = self.losses(self.outputs(models, inputs), wanted)
                loss = losses.sum() / losses.shape[1]
                found = torch.autograd.grad(loss, learnt, materialize_grads=True)
                torch.cat([part.flatten(1) for part in found], dim=1, out=slopes)
                optimiser.step()
        return _views(flat, start)


def _views(flat: Tensor, like: Models) -> Models:
    parts = flat.split([tensor[0].numel() for tensor in like], dim=1)
    return [part.view(tensor.shape).detach() for part, tensor in zip(parts, like, strict=True)]


def _groups(flat: Tensor, slopes: Tensor, rates: Sequence[float]) -> Iterator[dict[str, object]]:
    """A group of parameters for each run of models that have one rate."""
    first = 0
    for rate, run in itertools.groupby(rates):
        rows = slice(first, first := first + len(list(run)))
        view = flat[rows]
        view.grad = slopes[rows]
        yield {"params": [view], "rate": rate}


@contextmanager
def without_subnormals() -> Iterator[None]:
    """A tail such as GELU's gives subnormal numbers, on which a CPU is many times slower."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def trained_alone(
    trainer: Trainer,
    activation: Activation,
    start: Sequence[Array],
    rate: float,
    points: tuple[Tensor, Tensor],
) -> nn.Module:
    """The network in eval mode, after `trainer`'s recipe on inputs and outputs (1, d, n)."""
    x, y = points
    layers = [in_training(activation, x.dtype) for _ in range(trainer.architecture.depth)]
    learnt = learnt_parameters(activation, layers[0])
    for layer in layers[1:]:  # a network has one set of learnt parameters
        layer.load_state_dict(learnt, strict=False, assign=True)
    held = {id(p) for layer in layers for p in layer.parameters()} - set(map(id, learnt.values()))
    hidden = [Gate(layer) if activation.gate else layer for layer in layers]
    network = trainer.architecture.module(start, hidden, x.dtype).to(x.device).train()
    moving = [p.requires_grad_() for p in network.parameters() if id(p) not in held]
    optimiser = OPTIMISERS[trainer.optimiser](moving)
    with torch.enable_grad(), without_subnormals():
        for decay, inputs, wanted in trainer.schedule(x, y):
            optimiser.param_groups[0]["lr"] = rate * decay
            optimiser.zero_grad()
            outputs = network(inputs[0].T.contiguous()).T[None]
            torch.autograd.backward(trainer.losses(outputs, wanted).mean())
            optimiser.step()
    return network.eval().requires_grad_(False)
