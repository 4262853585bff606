"""The matching lower bound: the L² error that no network below the minimum width can beat."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from minwidth.activation.emulation.traits import verified_monotone
from minwidth.arguments import require_count
from minwidth.plugins.catalogue import Plugins, find_target
from minwidth.plugins.columns import Row
from minwidth.plugins.method import Case
from minwidth.problem.arrays import Array, Stream, sobol
from minwidth.problem.target import Target
from minwidth.problem.task import SameTask, Task, spread

#: The points and the chords over which a floor is averaged. They give it to three digits.
_POINTS, _CHORDS = 2**16, 2**11
#: The quadrature along one chord.
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(24)

FLOOR_COLUMNS = {"floor": float, "floor_exact": bool}


@dataclass(frozen=True)
class Floor:
    """A relative L² error. An `exact` floor rests on quadrature alone.

    One that is not exact also rests on a search, and the true floor may be lower.
    """

    reason: str
    width: int
    error: float
    exact: bool


def error_floors(
    target: Target | str, width: int | None = None, *, plugins: Plugins = ()
) -> dict[str, Floor]:
    """The least relative L² errors that a network of some width can have.

    `input lost` needs width < d_in, and `output lost` width < d_out. `monotone` needs
    width = d_in = 1, and holds only for a monotone activation.

    Args:
        target: A `mw.Target` or its name.
        width: By default, one below the minimum width.
        plugins: Plugin files that register the names.

    Returns:
        Each floor that applies, under its reason, with its `error` and whether that is `exact`.

    Examples:
        >>> round(mw.error_floors("figure_eight")["output lost"].error, 3)
        0.707
    """
    target = find_target(target, plugins)
    width = Task(target).width - 1 if width is None else width
    require_count("width", width)
    # The worst output's error is at least that of all together, whatever their units.
    units = np.asarray(spread(target, 2)) if target.pooled else Task(target).scale[: target.d_out]
    target, variances = replace(target, f=partial(_in_units, target, units)), {}
    if width < target.d_in:
        variances["input lost"] = _input_lost(target), False
    if width < target.d_out:
        variances["output lost"] = _output_lost(target, width), True
    if width == len(target.box) == 1:
        variances["monotone"] = _not_monotone(target), True
    return {
        reason: Floor(reason, width, math.sqrt(max(variance, 0)), exact)
        for reason, (variance, exact) in variances.items()
    }


def _in_units(target: Target, units: Array, x: Array) -> Array:
    return target(x) / units


def _output_lost(target: Target, width: int) -> float:
    """The outputs lie in a flat of `width` dimensions: the other principal components are lost."""
    values = target.at(sobol(_POINTS, len(target.box), Stream.SCALE)).reshape(-1, target.d_out)
    lost = np.linalg.svd(values - values.mean(axis=0), compute_uv=False)[width:]
    return float(lost @ lost) / _POINTS


def _not_monotone(target: Target) -> float:
    """Each output only rises or only falls: the better isotonic regression is left."""
    from scipy.optimize import isotonic_regression  # slow to import, and seldom needed

    values = target.at((np.arange(_POINTS)[:, None] + 0.5) / _POINTS)
    return sum(
        min(
            float(np.mean((isotonic_regression(y, increasing=up).x - y) ** 2))
            for up in (True, False)
        )
        for y in values.T
    )


def _input_lost(target: Target) -> float:
    """The network is constant along some direction: the least mean variance along its chords.

    For a sequence only the first token moves, which gives a lower floor than moving all.
    """
    from scipy.optimize import minimize  # slow to import, and seldom needed

    points = sobol(_CHORDS, len(target.box), Stream.SCALE)

    def variance(direction: Array, points: Array = points[:512]) -> float:
        direction = np.pad(direction, (0, points.shape[1] - target.d_in))
        moving = direction != 0
        if not moving.any():
            return math.inf
        faces = (np.array([0.0, 1.0])[:, None, None] - points[:, moving]) / direction[moving]
        first, last = faces.min(axis=0).max(axis=1), faces.max(axis=0).min(axis=1)
        steps = first[:, None] + np.outer(last - first, (_NODES + 1) / 2)
        chords = points[:, None] + steps[..., None] * direction
        values = target.at(chords.reshape(-1, len(direction))).reshape(*steps.shape, -1)
        centred = values - (_WEIGHTS / 2 @ values)[:, None]
        return float((_WEIGHTS / 2 @ centred**2).sum(axis=1).mean())

    starts = np.vstack([np.eye(target.d_in), 2 * sobol(64, target.d_in, Stream.PLAN) - 1])
    best = sorted(starts, key=variance)[:3]
    options: Any = {"maxfev": 60 * target.d_in, "xatol": 1e-4, "fatol": math.inf}
    found = [minimize(variance, start, method="Nelder-Mead", options=options).x for start in best]
    return min(variance(direction, points) for direction in [*best, *found])


@lru_cache(maxsize=8)
def _floors(same: SameTask, width: int) -> list[Floor]:
    return list(error_floors(same.task.target, width).values())


def floor_columns(case: Case, width: int) -> Row:
    """The highest floor that binds this activation at this width, if there is one."""
    if case.p != 2 or width >= case.task.width or not case.target.everywhere:
        return {}
    floors = _floors(SameTask.of(case.task), width)
    stays_monotone = not case.activation.learn and verified_monotone(case.activation)
    binding = [floor for floor in floors if floor.reason != "monotone" or stays_monotone]
    highest = max(binding, key=lambda floor: floor.error, default=None)
    return {} if highest is None else {"floor": highest.error, "floor_exact": highest.exact}
