"""The error of a module's gradient or Hessian: autograd's, against differences of the target."""

import itertools
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from minwidth.errors import InputError, describe
from minwidth.network.measurement.error import ErrorMeter, Measurement
from minwidth.network.measurement.modules import Model, evaluating
from minwidth.network.stack import SamplePlan
from minwidth.problem.arrays import Array, Stream, norm
from minwidth.problem.target import Target

#: The step of a difference, as a share of the axis.
_STEP = 2.0**-10
#: A central difference of the fourth order: each place, in steps, and its weight.
_STENCIL = ((-2, 1 / 12), (-1, -2 / 3), (1, 2 / 3), (2, -1 / 12))
#: Differences at two steps may disagree by this share of the derivative.
_DOUBT = 1e-3
#: A derivative is 0 if it is under this share of the values, on the unit cube.
_ROUNDING = 1e-7
#: The most points on which a derivative is searched for narrow features.
_SURVEY = 2**14


def _inside(target: Target, x: Array) -> Array:
    """Points near a face move inwards, so that no difference leaves the box."""
    low, high = target.box.T
    return np.asarray(x.clip(low + 4 * _STEP * (high - low), high - 4 * _STEP * (high - low)))


def _differences(target: Target, order: int, step: float, x: Array) -> Array:
    """(n, d_in^order · d_out), with the outputs changing fastest."""
    x, moves, columns = _inside(target, x), np.diag(step * np.diff(target.box).ravel()), []
    for axes in itertools.product(range(target.d_in), repeat=order):
        total = np.zeros((len(x), target.d_out))
        for terms in itertools.product(_STENCIL, repeat=order):
            places, weights = zip(*terms, strict=True)
            total += np.prod(weights) * target(x + np.array(places) @ moves[list(axes)])
        columns.append(total / np.prod(moves[axes, axes]))
    return np.hstack(columns)


def _autograd(model: Model, target: Target, order: int, points: Tensor) -> Tensor:
    with torch.inference_mode(False), torch.enable_grad():
        x = torch.tensor(_inside(target, points.numpy())).to(points.dtype).requires_grad_()
        values = model(x).reshape(len(x), -1).cpu()
        try:
            for _ in range(order):
                values = torch.stack([_gradient(column, x) for column in values.T], 2).flatten(1)
        except RuntimeError as error:
            raise InputError(f"autograd gives no such derivative ({describe(error)})") from error
    return values.detach()


def _gradient(values: Tensor, x: Tensor) -> Tensor:
    if not values.requires_grad:
        return torch.zeros_like(x)
    return torch.autograd.grad(values.sum(), x, create_graph=True, materialize_grads=True)[0]


def measure_derivative(
    module: nn.Module, target: Target, order: int, dtype: str, plan: SamplePlan, seed: int
) -> Measurement:
    """The error is relative to the norm of each output's derivative; or absolute, if that is 0."""
    target.require_everywhere()
    if target.tokens:
        raise InputError("derivatives are measured on feed-forward targets only")
    derived = Target(
        f"derivative {order} of {target.name}",
        partial(_differences, target, order, _STEP),
        target.d_in,
        target.d_out * target.d_in**order,
        low=target.box[:, 0],
        high=target.box[:, 1],
        survey=min(target.survey, _SURVEY),
    )
    meter = ErrorMeter(derived, dtype, replace(plan, used=None), Stream.REPORT, seed)
    x, weights = meter.inputs.astype(float), meter.sample.weights.reshape(-1, 1)

    def size(values: Array) -> Array:
        by_output = values.reshape(len(x), -1, target.d_out)
        return norm(by_output, plan.p, (weights / weights.sum())[..., None], axis=(0, 1))

    own, doubt = size(meter.values), size(_differences(target, order, _STEP / 2, x) - meter.values)
    rounding = _ROUNDING * size(target(_inside(target, x)))
    own = np.where(own * np.diff(target.box).min() ** order <= rounding, 1.0, own)
    if (doubt > _DOUBT * own).any():
        raise InputError(
            f"target {target.name!r} has no derivative of order {order} that differences can find: "
            f"two steps disagree by {(doubt / own).max():.1%}. It must be smooth, and compute in "
            "float64"
        )
    meter.units = own
    with evaluating(module) as (exact, _):
        return meter.measure(partial(_autograd, exact, target, order))
