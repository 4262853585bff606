"""An activation made ready for fitting: its form as a table, and the way to take steps with it."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.gradient import (
    autograd_slope,
    difference,
    follows_values,
    slope_source,
)
from minwidth.activation.definition.learning import assign, learnable, learnt_parameters
from minwidth.activation.definition.pieces import CELL_BITS, Pieces, cover, sensitivity
from minwidth.activation.definition.training_mode import require_one_curve
from minwidth.activation.standard.standard_form import AS_TYPED, Curve, FunctionKey, StandardForm
from minwidth.errors import Unsupported
from minwidth.methods.fitted import kernel
from minwidth.methods.fitted import runs as rules
from minwidth.methods.fitted.reference import TorchSteps
from minwidth.methods.fitted.runs import Points, Runs, Shape, Steps
from minwidth.network.engines.compiling import compiling_is_on
from minwidth.network.engines.vectors import aligned_zeros
from minwidth.problem.arrays import Array

#: The accuracy of a table. It only steers the steps: errors come from the plugin's own function.
_ACCURACY = 2.0**-40
#: A table is at least this many times coarser than the function's own rounding noise.
_NOISE_MARGIN = 8
#: A table that is coarser than this is of no use.
_USELESS = 2.0**-14
#: How far a table reaches if it can, in standard units.
_RADIUS = 2.0**30
#: How far a table must reach.
_LEAST_RADIUS = 16
_RULES = (
    *(rules.LEAST_DAMPING, rules.MOST_DAMPING, rules.EASE, rules.STIFFEN),
    *(rules.PROBE, rules.MOST_ACCELERATION, rules.RIDGE, rules.LEAST_RESIDUAL),
)

#: A difference takes the cube root of the function's noise as its step, but at least this.
_LEAST_STEP = 1e-6


def noise_of(curve: Curve) -> float:
    """The size of the rounding errors in the function's values.

    Over short steps, the sixth difference of a smooth function is nothing but those errors. The
    quantile leaves out the few places where the function has a corner.
    """
    u = np.linspace(-4, 4, 256)[:, None] + np.arange(7) * np.pi * 2.0**-12
    with np.errstate(all="ignore"):
        return float(np.quantile(np.nan_to_num(np.abs(np.diff(curve(u), 6)), posinf=0), 0.9)) / 16


def tabulated(curve: Curve) -> Pieces | None:
    """A standard form as polynomial pieces, or None if no table is accurate or wide enough."""
    accuracy = max(_ACCURACY, _NOISE_MARGIN * noise_of(curve))
    if accuracy > _USELESS:
        return None
    with np.errstate(all="ignore"):
        found = cover(curve, lambda u, values: accuracy * (1 + sensitivity(u, values)), _RADIUS)
    return found if found and found.radius >= _LEAST_RADIUS else None


def workspace(shape: Shape, points: Points) -> tuple[Any, ...]:
    """The kernel's arrays. The runs use them in turn, so memory does not grow with the runs."""
    count, widest, size = points.x.shape[1], int(shape.sizes.max()), shape.parameters
    layers, rows = shape.depth + 2, -(-size // kernel.BLOCK) * kernel.BLOCK
    states, slopes = (
        aligned_zeros(2, layers, widest, count),
        aligned_zeros(2, layers, widest, count),
    )
    states[:, 0, : shape.d_in] = points.x
    # A row that is one cache line longer keeps the rows of a block out of each other's cache sets.
    jacobian, lines = (aligned_zeros(each, shape.d_out * count + 8) for each in (rows, 2))
    frames = aligned_zeros(layers, widest + 1, widest + 1)
    deltas = aligned_zeros(2, shape.d_out, widest, count)
    work = jacobian, aligned_zeros(shape.d_out, count), frames, aligned_zeros(widest, count), deltas
    return (
        states,
        slopes,
        work,
        aligned_zeros(rows, rows),
        aligned_zeros(size, size),
        aligned_zeros(4, size),
        lines,
    )


def workspace_bytes(shape: Shape, count: int) -> int:
    """The size of the large arrays of `workspace` for `count` points. The torch step needs more."""
    widest, layers, size = int(shape.sizes.max()), shape.depth + 2, shape.parameters
    for_each_point = 4 * layers * widest + shape.d_out * (size + 2 * widest)
    return 8 * (count * for_each_point + layers * widest**2 + 2 * size**2)


@dataclass(frozen=True)
class CompiledSteps:
    pieces: Pieces

    def __call__(self, runs: Runs, points: Points, steps: int) -> Runs:
        runs, space = runs[:], workspace(runs.shape, points)
        table = self.pieces.radius, self.pieces.rows, self.pieces.cells, CELL_BITS
        given = np.ascontiguousarray(points.y), points.shares, float(points.p)
        constants = *_RULES, points.fixed_penalty, rules.RELATIVE_PENALTY, rules.ROUGH
        sizes = runs.shape.sizes
        for k, weights in enumerate(runs.weights):
            runs.damping[k], runs.errors[k] = kernel.advance(
                weights, runs.damping[k], steps, sizes, given, points.prior, table, space, constants
            )
        return runs


@dataclass(frozen=True)
class Prepared:
    """`frozen` steps at the initial parameters `own`, and `steps` learns them, if there are any."""

    activation: Activation
    form: StandardForm
    own: Array
    frozen: Steps
    steps: Steps
    device: str = "cpu"

    @cached_property
    def reference(self) -> TorchSteps:
        return torch_steps(self.activation, self.form, self.device)

    @cached_property
    def gradient(self) -> str:
        """Where the slopes come from, as a row says it."""
        as_typed = self.form == AS_TYPED
        from_values = follows_values(self.activation, as_typed)
        return "values" if from_values else slope_source(self.activation, as_typed)

    @property
    def curve(self) -> Curve:
        return partial(self.form.of, self.activation)


@lru_cache(maxsize=4)
def _table(key: FunctionKey, form: StandardForm) -> Pieces | None:
    return tabulated(partial(form.of, key.activation))


def _frozen_steps(
    activation: Activation, form: StandardForm, pieces: Pieces | None, device: str
) -> Steps:
    from_values = follows_values(activation, form == AS_TYPED)
    if pieces and device == "cpu" and compiling_is_on() and from_values:
        return CompiledSteps(pieces)
    return partial(_without_learning, torch_steps(activation, form, device))


def prepared(activation: Activation, form: StandardForm, device: str = "cpu") -> Prepared:
    require_one_curve(activation)
    pieces = _table(FunctionKey.of(activation), form)
    plain, own = _frozen_steps(activation, form, pieces, device), learnable(activation)
    if len(own) and slope_source(activation, form == AS_TYPED) == "surrogate":
        raise Unsupported(
            f"a fit takes the slopes of parameters from the values, and {activation.name!r} has a "
            "backward pass of its own; leave learn=False, or use the method `trained`"
        )
    steps = torch_steps(activation, form, device) if len(own) else plain
    return Prepared(activation, form, own, plain, steps, device)


def _without_learning(steps: TorchSteps, runs: Runs, points: Points, count: int) -> Runs:
    return replace(steps(replace(runs, own=runs.own[:, :0]), points, count), own=runs.own)


def torch_steps(activation: Activation, form: StandardForm, device: str = "cpu") -> TorchSteps:
    """Slopes come from the values where those agree with the function's own backward pass."""
    fixed, changing = (
        activation.function(torch.float64, device),
        activation.module(torch.float64, device),
    )
    learnt = learnt_parameters(activation, changing).values()
    share = max(noise_of(partial(form.of, activation)) ** (1 / 3), _LEAST_STEP)

    def sigma(u: Tensor, own: Tensor) -> Tensor:
        if not own.shape[1]:
            return form.applied(fixed, u)
        values = []
        for run, parameters in zip(u, own, strict=True):
            assign(learnt, parameters)
            values.append(form.applied(changing, run))
        return torch.stack(values)

    def from_values(u: Tensor, own: Tensor) -> Tensor:
        return difference(partial(sigma, own=own), u, share)

    def from_autograd(u: Tensor, own: Tensor) -> Tensor:
        pairs = zip(u.split(1), own.split(1), strict=True)
        return torch.cat([autograd_slope(partial(sigma, own=values), run) for run, values in pairs])

    slope = from_values if follows_values(activation, form == AS_TYPED) else from_autograd
    return TorchSteps(sigma, slope, device)
