"""A network measured by its setting's own measure, on points that the core draws."""

import math

import numpy as np
import torch
from torch import nn

from minwidth.errors import InputError, describe
from minwidth.network.measurement.error import Measurement
from minwidth.network.measurement.modules import evaluating
from minwidth.plugins.columns import Row
from minwidth.plugins.measure import Figure, Measure
from minwidth.plugins.method import Case
from minwidth.problem.arrays import Array, Stream
from minwidth.problem.data import DataTarget

#: The fresh points of a problem. A table gives all of its reporting rows.
_POINTS = 2**12
#: The standard error is a jackknife's, which leaves out each of this many groups of points in turn.
_GROUPS = 8


def measured_by(measure: Measure, case: Case, model: nn.Module) -> tuple[Measurement, Row]:
    """The error, and the figures beside it."""
    target = case.target
    count = len(target.inputs) if isinstance(target, DataTarget) else _POINTS
    inputs, wanted = target.examples(count, Stream.REPORT, case.seed)
    outputs, wanted = _outputs(model, inputs.astype(case.dtype), wanted.shape), wanted.astype(float)
    if np.isfinite(outputs).all():
        error, error_se = _with_jackknife(measure, outputs, wanted)
    else:  # A network that diverged counts as a constant, so that no mean leaves it out.
        error, error_se, outputs = math.inf, 0.0, np.zeros_like(wanted)
    beside = {k: _called(measure, f, outputs, wanted) for k, f in measure.beside.items()}
    return Measurement(error, error_se, math.nan, np.empty(0)), beside


def _outputs(model: nn.Module, inputs: Array, shape: tuple[int, ...]) -> Array:
    with torch.no_grad(), evaluating(model) as (run, _):
        outputs = torch.cat([run(part) for part in torch.from_numpy(inputs).split(_POINTS)])
    if outputs.shape not in (shape, shape[:1] if shape[1] == 1 else shape):
        raise InputError(f"the module returned the shape {tuple(outputs.shape)}, not {shape}")
    return outputs.numpy(force=True).reshape(shape).astype(float)


def _with_jackknife(measure: Measure, outputs: Array, wanted: Array) -> tuple[float, float]:
    error = _called(measure, measure.error, outputs, wanted)
    if not error >= 0:
        raise InputError(
            f"the measure {measure.name!r} gave {error:g} on {len(wanted)} fresh points, and an "
            "error must be 0 or more; do the target's values vary there?"
        )
    groups = np.arange(len(wanted)) % _GROUPS
    kept = (groups != group for group in range(_GROUPS))
    partial = [_called(measure, measure.error, outputs[each], wanted[each]) for each in kept]
    with np.errstate(invalid="ignore"):
        return error, float(np.std(partial)) * math.sqrt(_GROUPS - 1)


def _called(measure: Measure, figure: Figure, outputs: Array, wanted: Array) -> float:
    try:
        with np.errstate(all="ignore"):
            return float(figure(outputs.astype(float), wanted.astype(float)))
    except Exception as error:
        raise InputError(f"the measure {measure.name!r} raised {describe(error)}") from error
