"""The units in which a method sees a task's points, and the way back to the target's own units.

A fit and a training both start from weights that suit values of about size 1. So each takes a shift
and a scale off the inputs and the outputs, and folds them into the network that it hands out.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from minwidth.activation.standard.standard_form import StandardForm
from minwidth.problem.arrays import Array
from minwidth.problem.data import DataTarget
from minwidth.problem.target import Target
from minwidth.problem.task import spread_of, spreads_of


class Rescaling(NamedTuple):
    """A shift and a scale for each column."""

    shift: Array
    scale: Array

    def applied_to(self, values: Array) -> Array:
        return (values - self.shift) / self.scale


@dataclass(frozen=True)
class Scaling:
    """What is taken off a task's inputs, and what off its outputs."""

    inputs: Rescaling
    outputs: Rescaling

    def points(self, x: Array, y: Array) -> tuple[Array, Array]:
        return self.inputs.applied_to(x), self.outputs.applied_to(y)

    def folded(self, form: StandardForm, maps: Iterable[Array]) -> list[Array]:
        """Maps that were fitted to scaled points in `form`, as maps in the target's own units."""
        return form.folded(maps, self.inputs, (self.outputs.shift, self.outputs.scale[:, None]))

    def around(self, network: nn.Module) -> nn.Sequential:
        """A network that was trained on scaled points, as one in the target's own units."""
        shift, scale = self.inputs
        first, last = _Rescale(-shift / scale, 1 / scale), _Rescale(*self.outputs)
        return nn.Sequential(first, network, last).eval()


class _Rescale(nn.Module):
    """Its constants are no buffers, so that they do not count as the network's parameters."""

    def __init__(self, shift: Array, scale: Array) -> None:
        super().__init__()
        self.shift, self.scale = torch.tensor(shift), torch.tensor(scale)

    def forward(self, x: Tensor) -> Tensor:
        return (self.shift + self.scale * x).to(x.dtype)


def to_unit_box(target: Target, seed: int) -> Rescaling:
    """Each input comes to fill [−1, 1]."""
    box = target.extent(seed)
    return Rescaling(box.mean(axis=1), np.diff(box).ravel() / 2)


def to_unit_variance(target: Target, seed: int) -> Rescaling:
    """Each input gets mean 0 and variance 1. Values that fill [−1, 1] evenly have variance 1/3."""
    shift, half_side = to_unit_box(target, seed)
    return Rescaling(shift, half_side / math.sqrt(3))


def to_unit_spread(target: Target, y: Array, shares: Array, p: float) -> Rescaling:
    """The outputs `y`, weighed by `shares`, get mean 0 and a pooled spread of 1.

    Each is scaled by its own spread, so that all count alike, unless the target pools them.
    """
    d_out = y.shape[1]
    if target.pooled:
        scale = np.full(d_out, spread_of(y, shares, p, target.least_spread(p)))
    elif isinstance(target, DataTarget):
        scale = target.spreads(y, shares, p) * d_out ** (1 / p)
    else:
        scale = spreads_of(y, shares, p, d_out) * d_out ** (1 / p)
    return Rescaling(shares @ y / shares.sum(), scale)


def unscaled(columns: int) -> Rescaling:
    return Rescaling(np.zeros(columns), np.ones(columns))
