"""Method `shallow`: one hidden layer of seeded random features, as wide as the tolerance needs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from scipy.linalg import qr, solve_triangular
from torch import nn

from minwidth.activation.definition.activation import Activation
from minwidth.activation.standard.standard_form import StandardForm
from minwidth.errors import InputError
from minwidth.methods.working_form import working_form
from minwidth.network.measurement.error import Meter
from minwidth.network.measurement.meters import meter_for
from minwidth.network.stack import SamplePlan, from_maps
from minwidth.paper.construction.planning.ridges import ridges
from minwidth.plugins.columns import Row
from minwidth.plugins.method import Built, Case, Method, require_memory, require_plain_task
from minwidth.problem.arrays import Array, Stream
from minwidth.problem.data import split_seed
from minwidth.problem.task import Task

#: How far σ's input moves from the middle of the box to a face, on average over the features.
SCALES = (1.0, 2.0, 4.0, 8.0, 16.0, 32.0)
#: Widths are tried in these stages, so that an easy task stays cheap. The last is the cap.
STAGES = (64, 256, 1024)
#: The points to fit: four for each feature of the widest network.
_FIT_POINTS = 4096
#: Widths nearer to each other than this ratio are not worth a measurement each.
_WIDTH_RATIO = 1.03


@dataclass(frozen=True)
class Shallow:
    """`error` is on the validation points."""

    model: nn.Sequential
    width: int
    scale: float
    error: float


def narrowest(task: Task, activation: Activation, form: StandardForm, seed: int) -> Shallow:
    """The least width that passes on validation points at some scale, or else the best fit."""
    plan, split = SamplePlan(task.p, points=256), split_seed(task.target, seed)
    validation = meter_for(task.target, task.dtype, plan, Stream.CHOOSE, split)
    misses: list[Shallow] = []
    for cap in STAGES:
        # `_candidates` holds the misfit of every width at once, and takes a few copies of it.
        require_memory(32 * cap * validation.values.size, d_out=task.target.d_out)
        passes = []
        for scale in SCALES:
            for fit in _candidates(task, activation, form, seed, cap, scale, validation):
                if validation.estimate(fit.model).has_room(task):
                    passes.append(fit)
                    cap = fit.width
                    break
                misses.append(fit)
        if passes:
            return min(passes, key=lambda fit: (fit.width, fit.error))
    if not misses:
        raise InputError(f"activation {activation.name!r} overflows at every feature scale")
    return min(misses, key=lambda fit: fit.error)


def _candidates(
    task: Task,
    activation: Activation,
    form: StandardForm,
    seed: int,
    cap: int,
    scale: float,
    validation: Meter,
) -> Iterator[Shallow]:
    """Fits to the first k features, narrowest first, that may pass. One QR serves every k."""
    target, dtype = task.target, getattr(torch, task.dtype)
    normals, offsets = ridges(cap, target.d_in, seed)
    box, split = target.extent(seed), split_seed(target, seed)
    # Each feature has a scale of its own, or a periodic σ would have one frequency.
    scales = 2 * scale * np.random.default_rng([Stream.FIT, seed]).uniform(0.1, 1.9, cap)
    weight = scales[:, None] * normals / np.diff(box).T
    bias = scales * offsets - weight @ box[:, 0]

    def features(x: Array) -> Array:
        return np.column_stack([np.ones(len(x)), form.of(activation, x @ weight.T + bias)])

    x, y = target.examples(_FIT_POINTS, Stream.FIT, split)
    design = features(x)
    if not np.isfinite(design).all():
        return
    # A ridge penalty at the dtype's rounding keeps out weights that would only cancel.
    penalty = 16 * task.epsilon * np.abs(design).max() * math.sqrt(len(x))
    rows = np.vstack([np.hstack([design, y]), penalty * np.eye(cap + 1, cap + 1 + target.d_out)])
    triangle, fitted = np.hsplit(qr(rows, mode="raw")[1][: cap + 1], [cap + 1])
    basis = solve_triangular(triangle, features(validation.inputs).T, trans="T", check_finite=False)
    misfits = np.cumsum(basis[:, :, None] * fitted[:, None], axis=0)[1:] - validation.values
    errors = validation.rough_errors(misfits)

    width = 0
    for index in np.flatnonzero(errors <= task.tolerance).tolist() or [int(errors.argmin())]:
        if index < width * _WIDTH_RATIO - 1:
            continue
        width = index + 1
        output = solve_triangular(triangle[: width + 1, : width + 1], fitted[: width + 1])
        maps = np.column_stack([weight, bias])[:width], np.roll(output.T, -1, axis=1)
        model = from_maps(form.folded(maps, (0, 1), (0, 1)), activation.module(dtype), dtype)
        yield Shallow(model, width, scale, errors[index])


def _build(case: Case) -> Built:
    """Widens one hidden layer of random features until least squares meets the tolerance.

    The seed picks the features, so the width is only an upper bound.
    """
    require_plain_task(case.task)
    case.target.require_numbers()
    form = working_form(case.activation, case.options["standardise"])
    found = narrowest(case.task, case.activation, form, case.seed)
    reason = f"no width up to the cap of {STAGES[-1]} meets the tolerance"
    if found.error <= case.tolerance:
        reason = "it passed on the validation points, but not on fresh ones"
    columns = {"feature_scale": found.scale}
    return Built(found.model, columns, lambda seen: f"{seen.against(case.tolerance)}; {reason}")


class _Shallow(Method):
    version = 1
    implied = {"standardise": True}

    def estimate(self, case: Case) -> Row:
        return {"estimated_depth": 1}


SHALLOW = _Shallow(
    "shallow",
    _build,
    options={"standardise": True},
    columns={"feature_scale": float},
    seeds=5,
    metric="parameters",
    caveat="A size is an upper bound: a smaller network may meet the same tolerance.",
    uses_device=False,
)
