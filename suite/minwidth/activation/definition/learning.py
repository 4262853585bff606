"""An activation's own parameters as one vector, which a method may learn."""

from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np
import torch
from torch import nn

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.adapters import OneChannel
from minwidth.errors import InputError
from minwidth.problem.arrays import Array


def learnt_parameters(activation: Activation, module: nn.Module) -> dict[str, nn.Parameter]:
    """Those of `module`, a copy of the activation, that are learnt: none that its author froze."""
    if not activation.learn:
        return {}
    pairs = zip(module.named_parameters(), activation.layer().parameters(), strict=False)
    return {name: own for (name, own), written in pairs if written.requires_grad}


def learnable(activation: Activation) -> Array:
    """The parameters that are to be learnt, at their initial values: none without `learn`."""
    if not activation.learn:
        return np.empty(0)
    module = activation.module(torch.float64)
    if isinstance(module, OneChannel) and module.channels > 1:
        raise InputError(
            f"activation {activation.name!r} has parameters for {module.channels} channels, and "
            "one set is learnt for a network; make it with a single channel"
        )
    if not (tensors := learnt_parameters(activation, module).values()):
        raise InputError(
            f"activation {activation.name!r} has learn=True but no parameters to learn; "
            "pass a module that holds them as nn.Parameter, with requires_grad=True"
        )
    return np.concatenate([tensor.numpy(force=True).ravel() for tensor in tensors])


def assign(tensors: Collection[torch.Tensor], values: torch.Tensor) -> None:
    """Write a flat vector into these parameters."""
    with torch.no_grad():
        for tensor, part in zip(tensors, values.split([t.numel() for t in tensors]), strict=True):
            tensor.copy_(part.reshape(tensor.shape))


def with_parameters(activation: Activation, values: Array) -> Activation:
    """A copy of the activation with these values for its learnt parameters, or for all of them.

    Its declared emulation, monotonicity and identity are dropped, as they may no longer hold.
    """
    module = activation.module(torch.float64)
    learnt = list(learnt_parameters(replace(activation, learn=True), module).values())
    tensors = learnt if len(values) == _count(learnt) else list(module.parameters())
    if len(values) != _count(tensors):
        raise InputError(
            f"{len(values)} parameters were learnt, but activation {activation.name!r} has "
            f"{_count(learnt)}"
        )
    assign(tensors, torch.tensor(values))
    for tensor in learnt:
        tensor.requires_grad = True
    return replace(activation, fn=module, emulation="auto", monotone=None, identity=None)


def _count(tensors: Iterable[torch.Tensor]) -> int:
    return sum(tensor.numel() for tensor in tensors)


def parameters_note(activation: Activation) -> str:
    """A phrase for listings that says whether the parameters are learnt or frozen; "" if none."""
    if activation.learn:
        return f"{len(learnable(activation))} learnt by the methods that fit weights"
    count = _count(activation.module(torch.float64).parameters())
    return f"{count} frozen at the initial value; pass learn=True to learn" if count else ""
