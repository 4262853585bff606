"""A network's numbers, and affine maps as plain torch modules."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from minwidth.problem.arrays import Array, Indices


@dataclass(frozen=True)
class Recurrence:
    """In hidden layer `layer`, neuron 0 also receives feedback[0] times its own previous output.

    If there is a feedback[1], neuron 1 does the same from the last token backwards.
    """

    layer: int
    feedback: tuple[float, ...]


@dataclass(frozen=True)
class Stack:
    """depth + 1 affine maps, each stored as width × width.

    The first reads only its first `d_in` columns, and the last writes only `d_out` rows. If
    `hidden` is set, the hidden layers have only that many neurons, and the rest is never read.
    `learnt` holds the activation's own parameters, if they were learnt with these weights.
    `columns` names the inputs, if they had names.
    """

    weights: Array  # (depth + 1, width, width)
    biases: Array  # (depth + 1, width)
    d_in: int
    d_out: int
    recurrence: Recurrence | None = None
    hidden: int | None = None
    learnt: Array | None = None
    columns: tuple[str, ...] = ()

    @classmethod
    def of(cls, maps: Sequence[Array], dtype: str, learnt: Array | None = None) -> "Stack":
        """From affine maps of shape (outputs, inputs + 1), each with its bias last."""
        d_in, width, d_out = maps[0].shape[1] - 1, len(maps[0]), len(maps[-1])
        size = max(d_in, width, d_out)
        weights, biases = (
            np.zeros((len(maps), size, size), dtype),
            np.zeros((len(maps), size), dtype),
        )
        with np.errstate(over="ignore"):
            for k, affine in enumerate(maps):
                weights[k, : len(affine), : affine.shape[1] - 1] = affine[:, :-1]
                biases[k, : len(affine)] = affine[:, -1]
        return cls(weights, biases, d_in, d_out, None, width if width < size else None, learnt)


@dataclass(frozen=True)
class SamplePlan:
    """What a measurement needs to know about how a network was made.

    `gaps[j]` lists the intervals (low, high) of input axis j, in the target's own coordinates,
    on which the network promises nothing. `slivers[j]` lists pieces so short that a sample would
    miss them too. `points` is the size of each replicate of the sample. `length` is that of the
    sequences which a recurrent network was built for. `used` holds the marks of the rows of data
    that fitted or chose the network.
    """

    p: float = 2.0
    gaps: tuple[Array, ...] = ()
    slivers: tuple[Array, ...] = ()
    points: int = 512
    length: int | None = None
    used: Indices | None = None


@dataclass(frozen=True)
class Accuracy:
    """The box on which a network was verified, and there each output's absolute error in L^p.

    `outputs` names the outputs, if they had names.
    """

    box: Array  # (d_in, 2)
    p: float
    errors: Array  # (d_out,)
    outputs: tuple[str, ...] = ()


def sequential(
    layers: Iterable[tuple[torch.Tensor, torch.Tensor]], sigma: nn.Module, trainable: bool = False
) -> nn.Sequential:
    """A `Linear` with a copy of each (weight, bias), and `sigma` between each two."""
    modules: list[nn.Module] = []
    for weight, bias in layers:
        linear = nn.Linear(weight.shape[1], weight.shape[0], device="meta")
        linear.weight = nn.Parameter(weight.clone(), requires_grad=trainable)
        linear.bias = nn.Parameter(bias.clone(), requires_grad=trainable)
        modules += [linear, sigma]
    return nn.Sequential(*modules[:-1]).eval()


def from_maps(maps: Iterable[Array], sigma: nn.Module, dtype: torch.dtype) -> nn.Sequential:
    """From affine maps of shape (outputs, inputs + 1), each with its bias last."""
    tensors = (torch.from_numpy(affine).to(dtype) for affine in maps)
    return sequential(((each[:, :-1].contiguous(), each[:, -1]) for each in tensors), sigma)
