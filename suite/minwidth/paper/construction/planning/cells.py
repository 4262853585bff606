"""The best plane on each cell of a grid, with its error and the axes that are to blame for it."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from minwidth.problem.arrays import Array
from minwidth.problem.task import Task

#: With more inputs, the points of a stencil no longer determine a quadratic well.
MOST_INPUTS = 16
#: By the number of inputs, the points on each axis of a cell's stencil.
_LATTICE = {2: 9, 3: 5, 4: 5}
#: With more inputs, a stencil is a random choice of about this many points.
_MOST_POINTS = 512
_POINTS_AT_ONCE = 2**17


@dataclass(frozen=True)
class Stencil:
    """Points of [−1, 1]^d at which a cell is sampled, and least-squares fits to values there."""

    points: Array

    @cached_property
    def to_slopes(self) -> Array:
        """(d, points). The points are symmetric about 0, so a constant has no slope."""
        return np.linalg.pinv(self.points)

    @cached_property
    def _terms(self) -> list[tuple[tuple[int, ...], float]]:
        """The curved terms as their factors, each with the error that it gives to each of its axes.

        A plane misses u_i² by 1/2 and u_i³ by 1/4. It misses u_i·u_j by 1, which both axes share.
        """
        axes = range(self.points.shape[1])
        products = [(pair, 1 / 2) for pair in itertools.combinations_with_replacement(axes, 2)]
        return [*products, *(((axis,) * 3, 1 / 4) for axis in axes)]

    @cached_property
    def to_terms(self) -> Array:
        """(terms, points): the coefficient of each curved term in the nearest polynomial."""
        curved = [self.points[:, factors].prod(axis=1) for factors, _ in self._terms]
        every = np.column_stack([*curved, self.points, np.ones(len(self.points))])
        return np.linalg.pinv(every)[: len(curved)]

    @cached_property
    def blame(self) -> Array:
        """(terms, d)."""
        shares = np.zeros((len(self._terms), self.points.shape[1]))
        for row, (factors, error) in zip(shares, self._terms, strict=True):
            row[list(factors)] = error
        return shares


@cache
def _stencil(dimension: int) -> Stencil:
    """A lattice, as fine as is cheap: a coarse one would miss a kink between its points."""
    if dimension in _LATTICE:
        axis = np.linspace(-1, 1, _LATTICE[dimension])
        return Stencil(np.array(list(itertools.product(axis, repeat=dimension))))
    # A quadratic strays furthest from its plane near the corners, so most coordinates are ±1.
    odds = [0.35, 0.05, 0.2, 0.05, 0.35]
    half = np.random.default_rng(0).choice(
        [-1, -0.5, 0, 0.5, 1], (_MOST_POINTS // 2, dimension), p=odds
    )
    half = np.concatenate([half, np.eye(dimension)])
    return Stencil(np.concatenate([np.zeros((1, dimension)), half, -half]))


@dataclass(frozen=True)
class Cells:
    """A grid of the unit cube with a plane for each cell and output, in units of the task's scale.

    `parts` splits each plane's error on its cell among the axes: halving the cell along an axis
    takes about three quarters of that axis's part away.
    """

    edges: Sequence[Array]
    planes: Array  # (cells, d_out, d_in + 1), with the constant last
    parts: Array  # (*counts, d_out, d_in)

    @property
    def count(self) -> int:
        return len(self.planes)

    @cached_property
    def error(self) -> float:
        """The largest error of a plane on the stencil of its own cell."""
        return float(self.parts.sum(axis=-1).max())


def fit_cells(task: Task, edges: Sequence[Array]) -> Cells:
    counts, stencil = [len(each) - 1 for each in edges], _stencil(len(edges))
    total, step = math.prod(counts), max(_POINTS_AT_ONCE // len(stencil.points), 1)
    planes, parts = [], []
    for start in range(0, total, step):
        places = np.unravel_index(np.arange(start, min(start + step, total)), counts)
        low = np.column_stack([each[k] for each, k in zip(edges, places, strict=True)])
        high = np.column_stack([each[k + 1] for each, k in zip(edges, places, strict=True)])
        fitted = _fit(task, stencil, (low + high) / 2, (high - low) / 2)
        planes.append(fitted[0])
        parts.append(fitted[1])
    return Cells(
        edges, np.concatenate(planes), np.concatenate(parts).reshape(*counts, -1, len(edges))
    )


def _fit(task: Task, stencil: Stencil, centres: Array, radii: Array) -> tuple[Array, Array]:
    """Least-squares slopes, at the height that makes the errors above and below equal."""
    points = centres[:, None] + radii[:, None] * stencil.points
    values = task.target.at(points.reshape(-1, centres.shape[1])) / task.scale
    values = values.reshape(*points.shape[:2], -1).swapaxes(1, 2)  # (cells, d_out, points)
    first = values[..., 0]
    values = values - first[..., None]  # so that a large offset costs no digits
    rises = values @ stencil.to_slopes.T
    left = values - rises @ stencil.points.T
    lowest, highest = left.min(axis=-1), left.max(axis=-1)

    slopes = rises / radii[:, None]
    constants = first + (lowest + highest) / 2 - (slopes * centres[:, None]).sum(axis=-1)
    errors = (highest - lowest)[..., None] / 2
    blame = np.abs(left @ stencil.to_terms.T) @ stencil.blame + np.finfo(float).tiny
    parts = errors * (blame / blame.sum(axis=-1, keepdims=True))
    return np.concatenate([slopes, constants[..., None]], axis=-1), parts
