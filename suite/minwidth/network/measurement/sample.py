"""The points of a measurement: a weighted sample that meets the gaps, and a climb to the worst."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from minwidth.network.stack import SamplePlan
from minwidth.problem.arrays import Array, Indices, Stream, sobol
from minwidth.problem.survey import Survey
from minwidth.problem.target import Target

#: Independent scramblings of the Sobol sequence. Their scatter gives the standard error.
REPLICATES = 16
#: Points outside the gaps for each point inside.
_BULK_RATIO = 4
#: Slivers are pieces of an axis too short for a plain sample. Together they get this many points
#: for each ordinary one, in equal shares whatever their lengths.
_SLIVER_ODDS = 1 / 3

#: The search starts from this many of the sample's worst points.
_CLIMBERS = 32
#: The steps that each of those points tries in a round.
_STEPS = 32
#: The shortest of those steps is 2^-48 of a side, which is less than any gap.
_FINEST_STEP_BITS = 48
#: The chance that a step moves along an axis. One that leaves an axis alone stays in its gap.
_AXIS_ODDS = 0.6


@dataclass(frozen=True)
class Sample:
    """Points of the unit cube, (REPLICATES, n, dimension). Each replicate's weights add up to
    1 on average, and any leading run of a replicate is spread over both strata."""

    points: Array
    weights: Array
    #: For each axis, the intervals that the stratum of the gaps covers.
    strata: Sequence[Array] = ()


def draw(target: Target, plan: SamplePlan, stream: Stream, seed: int = 0) -> Sample:
    """In each replicate, `plan.points` outside the gaps and a quarter as many inside."""
    strata = [_widened(gaps) for gaps in _on_unit_axes(target, plan.gaps)]
    pairs = zip(strata, _on_unit_axes(target, plan.slivers), strict=True)
    outside = [_outside(gaps, slivers) for gaps, slivers in pairs]
    each = [_replicate(strata, outside, plan.points, (stream, seed, k)) for k in range(REPLICATES)]
    points, weights = (np.stack(part) for part in zip(*each, strict=True))
    return Sample(points, weights, strata)


def refined(sample: Sample, found: Survey, *seed: int) -> Sample:
    """The sample with points of their own for the narrow features. The gaps keep theirs."""
    if not found.features:
        return sample
    each = []
    for k, (base, shares) in enumerate(zip(sample.points, sample.weights, strict=True)):
        points, weights = found.refined(base, shares, (*seed, k), slice(k, None, REPLICATES))
        in_gaps = np.zeros(len(points), bool)
        for axis, gaps in enumerate(sample.strata):
            in_gaps |= np.searchsorted(gaps.ravel(), points[:, axis], side="right") % 2 == 1
        weights = np.where(in_gaps, np.pad(shares, (0, len(points) - len(base))), weights)
        each.append((points, weights))
    size = max(len(weights) for _, weights in each)
    return Sample(
        np.stack([np.pad(x, ((0, size - len(x)), (0, 0)), "edge") for x, _ in each]),
        np.stack([np.pad(weights, (0, size - len(weights))) for _, weights in each]),
        sample.strata,
    )


def _on_unit_axes(target: Target, axes: Sequence[Array]) -> list[Array]:
    """Intervals of the input axes in unit coordinates, repeated for each token."""
    return [
        (axes[axis % len(axes)] - low) / (high - low) if axes else np.empty((0, 2))
        for axis, (low, high) in enumerate(target.box)
    ]


def _widened(gaps: Array) -> Array:
    """A smooth activation rounds a riser off, so take a gap's own width more on both sides."""
    wide = np.clip(gaps + np.diff(gaps) * [-1, 1], 0, 1)
    halfway = np.clip((gaps[:-1, 1] + gaps[1:, 0]) / 2, 0, 1)
    wide[:-1, 1], wide[1:, 0] = np.minimum(wide[:-1, 1], halfway), np.maximum(wide[1:, 0], halfway)
    return np.asarray(wide[wide[:, 1] > wide[:, 0]])


def _outside(gaps: Array, slivers: Array) -> tuple[Array, Array]:
    """The intervals that make up an axis without its gaps, and the odds of drawing from each."""
    edges = np.unique(np.clip(np.concatenate([[0, 1], gaps.ravel(), slivers.ravel()]), 0, 1))
    intervals = np.stack([edges[:-1], edges[1:]], axis=1)
    intervals = intervals[np.searchsorted(gaps.ravel(), edges[:-1], side="right") % 2 == 0]
    opened, closed = (
        np.searchsorted(np.sort(ends), intervals[:, 0], "right") for ends in slivers.T
    )
    narrow = opened > closed
    return intervals, np.diff(intervals).ravel() + _SLIVER_ODDS * narrow / max(narrow.sum(), 1)


def _spread_over(intervals: Array, odds: Array, unit: Array) -> tuple[Array, Indices, Array]:
    """Lay [0, 1) over the intervals: the positions, their intervals, and 1/density at each."""
    ends = np.cumsum(odds)
    distance = unit * ends[-1]
    index = np.minimum(np.searchsorted(ends, distance, side="right"), len(ends) - 1)
    stretch = np.diff(intervals).ravel()[index] / odds[index]
    return intervals[index, 1] - (ends[index] - distance) * stretch, index, ends[-1] * stretch


def _replicate(
    strata: Sequence[Array],
    outside: Sequence[tuple[Array, Array]],
    count: int,
    seed: tuple[int, ...],
) -> tuple[Array, Array]:
    dimension = len(strata)
    bulk, volume = sobol(count, dimension, *seed, 0), np.ones(count)
    for axis, (intervals, odds) in enumerate(outside):
        bulk[:, axis], _, length = _spread_over(intervals, odds, bulk[:, axis])
        volume *= length
    if not any(len(gaps) for gaps in strata):
        return bulk, volume / count

    inner = count // _BULK_RATIO
    drawn = sobol(inner, dimension + 1, *seed, 1)
    inside = drawn[:, 1:]
    every = np.concatenate(strata)
    position, index, length = _spread_over(every, np.diff(every).ravel(), drawn[:, 0])
    axis_of = np.repeat(np.arange(dimension), [len(gaps) for gaps in strata])[index]
    inside[np.arange(inner), axis_of] = position
    # Where gaps of several axes cross, each of them could have drawn the point.
    crossings = sum(
        (np.searchsorted(gaps.ravel(), inside[:, axis], side="right") % 2 == 1) | (axis_of == axis)
        for axis, gaps in enumerate(strata)
    )
    points = np.concatenate([bulk.reshape(inner, _BULK_RATIO, -1), inside[:, None]], axis=1)
    weights = np.column_stack([volume.reshape(inner, -1) / count, length / (inner * crossings)])
    return points.reshape(-1, dimension), weights.ravel()


def climb(
    error_at: Callable[[Array], Array],
    points: Array,
    errors: Array,
    seed: tuple[int, ...],
    rounds: int,
) -> Array:
    """Move the worst of these `points` of the unit cube uphill, by random steps of every size."""
    start = np.argsort(errors, kind="stable")[-_CLIMBERS:]
    points, errors = points[start], errors[start]
    shape = (_STEPS, *points.shape)
    for steps in _random_steps(seed, shape, rounds):
        trials = np.clip(points + steps, 0, 1)
        found = error_at(trials.reshape(-1, shape[-1])).reshape(shape[:2])
        best = trials[found.argmax(axis=0), np.arange(len(points))]
        points = np.where((found.max(axis=0) > errors)[:, None], best, points)
        errors = np.maximum(found.max(axis=0), errors)
    return points


@lru_cache(maxsize=8)  # the problems of a score all take the same steps
def _random_steps(seed: tuple[int, ...], shape: tuple[int, ...], rounds: int) -> list[Array]:
    rng = np.random.default_rng([*seed, 1])
    steps: list[Array] = []
    for _ in range(rounds):
        sizes = 2.0 ** (-_FINEST_STEP_BITS * rng.random(shape) ** 2)
        moves = rng.random(shape) < _AXIS_ODDS
        steps.append(sizes * moves * rng.uniform(-1, 1, shape))
    return steps
