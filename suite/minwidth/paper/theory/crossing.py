"""Theorem 3: a target that no narrow network with a monotone activation approximates uniformly."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import nn

from minwidth.arguments import require_count
from minwidth.errors import InputError
from minwidth.network.measurement.modules import like
from minwidth.plugins.catalogue import Plugins, find_target
from minwidth.problem.arrays import Array, Stream, sobol
from minwidth.problem.target import Target

#: Any map within less than this of the target sends a point of each piece to the same place
#: (Poincaré–Miranda). The constant is derived in this project, not stated in the paper.
WITNESS_ERROR = 0.5
#: Splitting in 16 for 13 rounds reaches the spacing of float64.
_SEGMENTS, _SPLITS, _ROUNDS = 128, 16, 13


def _crossing(extra: int, x: Array) -> Array:
    first, second = np.clip(1 - 6 * x, -1, 1), np.clip(6 * x[:, :extra] - 5, -1, 1)
    blend = np.clip(3 * x[:, :1] - 1, 0, 1)
    return np.hstack([(1 - blend) * first, blend * second])


def crossing_target(d_in: int, d_out: int) -> Target:
    """The counterexample of Theorem 3, for d_in < d_out ≤ 2·d_in.

    With r = d_out − d_in, it is (1 − 6x, 0) on D1 = [0, 1/3]^d_in, and (0, 6·x[:r] − 5) on
    D2 = [2/3, 1]^r × {1}^(d_in − r). Both formulas are clipped to [−1, 1], and blended linearly
    as x_1 goes from 1/3 to 2/3.

    Args:
        d_in: The number of inputs.
        d_out: The number of outputs.

    Returns:
        A `mw.Target` on the unit cube.

    Examples:
        >>> np.allclose(mw.crossing_target(1, 2)(np.array([[0.0], [1.0]])), [[1, 0], [0, 1]])
        True
    """
    require_count("d_in", d_in)
    require_count("d_out", d_out)
    if not d_in < d_out <= 2 * d_in:
        raise InputError(f"Theorem 3 needs d_in < d_out <= 2·d_in, not {d_in} -> {d_out}")
    f, source = partial(_crossing, d_out - d_in), "Kim, Min and Park (2024), Theorem 3"
    # An output is a formula of slope 6, times a blend of slope 3 that may run along another axis.
    slope = 6.0 if d_in == 1 else float(np.hypot(6, 3))
    return Target(f"crossing_{d_in}_{d_out}", f, d_in, d_out, source=source, lipschitz=slope)


@dataclass(frozen=True)
class Witness:
    """The worst point that was found on D1 ∪ D2, and its error in the max norm."""

    point: Array
    error: float

    @property
    def found(self) -> bool:
        return self.error >= WITNESS_ERROR

    def __bool__(self) -> bool:
        return self.found

    def __str__(self) -> str:
        verdict = "witness" if self.found else "no witness found; the worst is an"
        return f"{verdict} error {self.error:.3g} at x = {self.point.tolist()}"


def find_witness(net: nn.Module, target: Target | str, *, plugins: Plugins = ()) -> Witness:
    """Search D1 ∪ D2 of a `crossing_target` for an error of at least 1/2.

    The error can hide in a set far thinner than any grid. So random segments are split again
    and again, each time keeping the part across which the misfit changes most.

    Args:
        net: Any torch module of the target's shape.
        target: A `crossing_target` or its name.
        plugins: Plugin files that register the names.

    Returns:
        The worst `point` and its `error`. It is true if that error is at least 1/2.

    Examples:
        >>> bool(mw.find_witness(torch.nn.Linear(1, 2), mw.crossing_target(1, 2)))
        True
    """
    target = find_target(target, plugins)
    d_in, extra = target.d_in, target.d_out - target.d_in
    expected = crossing_target(d_in, target.d_out)
    unit = sobol(2 * _SEGMENTS, d_in, Stream.REPORT).reshape(2, _SEGMENTS, 1, d_in)
    second = np.where(np.arange(d_in) < extra, (2 + unit) / 3, 1.0)
    start, end = np.concatenate([unit / 3, second], axis=1)
    if not np.allclose(target(start[:, 0]), expected(start[:, 0])):
        raise InputError(f"target {target.name!r} is not a crossing_target")
    worst, segment = Witness(start[0, 0], 0.0), np.arange(len(start))[:, None]
    for _ in range(_ROUNDS):
        points = start + np.linspace(0, 1, _SPLITS + 1)[:, None] * (end - start)
        inputs = torch.tensor(points.reshape(-1, d_in)).to(like(net))
        x = inputs.numpy(force=True).astype(float)
        with torch.no_grad():
            misfit = np.nan_to_num(net(inputs).numpy(force=True) - target(x), nan=0.0)
        errors = np.abs(misfit).max(axis=1)
        if errors.max() > worst.error:
            worst = Witness(x[errors.argmax()], float(errors.max()))
        changes = np.abs(np.diff(misfit.reshape(*points.shape[:2], -1), axis=1)).max(axis=2)
        steepest = changes.argmax(axis=1)[:, None]
        start, end = points[segment, steepest], points[segment, steepest + 1]
    return worst
