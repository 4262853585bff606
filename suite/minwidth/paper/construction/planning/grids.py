"""The best plane on each cell of a grid, and the search for a grid of few cells within a budget.

The errors on one grid predict into how many pieces each of its intervals must be cut. A round cuts
the axes anew by that prediction, samples the new cells, and halves any that are still over the
budget. Of several rounds, the one with the fewest cells wins.
"""

import itertools
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from minwidth.paper.construction.planning.partition import Partition, TooDeep
from minwidth.paper.construction.planning.segments import feature_cuts
from minwidth.problem.arrays import Array
from minwidth.problem.task import Task

#: With more inputs, the points of a stencil no longer determine a quadratic well.
MOST_INPUTS = 16
#: By the number of inputs, the points on each axis of a cell's stencil.
_LATTICE = {2: 9, 3: 5, 4: 5}
#: With more inputs, a stencil is a random choice of about this many points.
_MOST_POINTS = 512
_POINTS_AT_ONCE = 2**17

#: A first look has about this many cells, besides those around narrow features.
_FIRST_CELLS = 1024
#: Each round cuts the axes anew, for this share of the budget: cuts only predict their errors.
_AIMS = (1.0, 0.98, 0.96, 0.94, 0.91, 0.88, 0.85)
#: A grid of more cells than this is slow to sample, and predicts its errors well. So it gets one
#: last round, for 95% of the budget.
_LARGE, _LARGE_AIM = 20_000, 0.95
_BALANCING_STEPS = 40
#: A total this little over a whole number is that number, but for rounding.
_NEARLY_WHOLE = 1e-6
#: Halving this often reaches the shortest interval that a partition can have.
_MOST_HALVINGS = 30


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


def first_look(task: Task) -> Cells:
    """An even grid, with further cuts around the survey's narrow features."""
    axes = range(task.target.d_in)
    count = max(int(_FIRST_CELLS ** (1 / len(axes))), 1)
    plain = [Partition.even(1, count) for _ in axes]
    closer = [Partition.even(1, count, feature_cuts(task, axis)) for axis in axes]
    affordable = math.prod(map(len, closer)) <= _LARGE
    return fit_cells(task, [np.append(each.low, 1.0) for each in (closer if affordable else plain)])


def closer_look(task: Task, start: Cells, budget: float) -> Cells:
    """A grid near the final one, if that is quick to sample. Kinks mislead a first look."""
    cells = start
    with suppress(TooDeep):
        for _ in range(2):
            cells = _recut(task, cells, budget, _LARGE)
    return cells


def wanted_counts(cells: Cells, budget: float) -> list[float]:
    """The intervals of each axis that the budget would take, going by the errors of `cells`."""
    return [round(float(each.sum()), 3) for each in _refinement(cells, budget)]


def grid_within(task: Task, start: Cells, budget: float) -> Cells:
    """The grid of fewest cells that any round finds. Raises TooDeep past the task's limit."""
    cells, excess = start, math.inf
    found: list[Cells] = []
    for aim in _AIMS:
        try:
            cells = _recut(task, cells, aim * budget, task.max_depth)
            if cells.count > _LARGE:
                cells = _recut(task, cells, _LARGE_AIM * budget, task.max_depth)
            found.append(_mended(task, cells, budget))
        except TooDeep as error:
            excess = min(excess, error.depth)
        if cells.count > _LARGE:
            break
    if not found:
        raise TooDeep(excess)
    return min(found, key=lambda each: (each.error > budget, each.count))


def depth_of(counts: Sequence[float]) -> float:
    """The layers of `planes_on_cells` for so many intervals on each axis."""
    return math.prod(counts) + sum(count for count in counts if count > 1)


def _require_counts(counts: Sequence[int], most_layers: int) -> None:
    if (depth := depth_of(counts)) > most_layers:
        raise TooDeep(depth)


def _recut(task: Task, cells: Cells, budget: float, most_layers: int) -> Cells:
    pieces = _refinement(cells, budget)
    counts = [math.ceil(each.sum() - _NEARLY_WHOLE) for each in pieces]
    _require_counts(counts, most_layers)
    edges = []
    for old, masses, count in zip(cells.edges, pieces, counts, strict=True):
        intervals = Partition(np.zeros(len(masses), int), old[:-1], old[1:])
        edges.append(np.append(intervals.recut(masses, np.array([count])).low, 1.0))
    return fit_cells(task, edges)


def _refinement(cells: Cells, budget: float) -> list[Array]:
    """For each interval of each axis, into how many pieces to cut it; under 1, it may grow.

    The axes get whole numbers of pieces one by one, coarsest first, so that each next one makes
    use of what the rounding up has left. The finest needs no whole number yet.
    """
    parts, axes = cells.parts / budget, range(len(cells.edges))
    whole: dict[int, int] = {}
    pieces = _balanced(parts, whole)
    while len(whole) < len(axes) - 1:
        total, axis = min((pieces[axis].sum(), axis) for axis in axes if axis not in whole)
        whole[axis] = math.ceil(total - _NEARLY_WHOLE)
        if total < whole[axis] - _NEARLY_WHOLE:
            pieces = _balanced(parts, whole)
    return pieces


def _balanced(parts: Array, fixed: dict[int, int]) -> list[Array]:
    """The pieces that give the fewest cells, with Σ parts/pieces² at most 1 in every cell.

    Each cell has a price, its Lagrange multiplier, which rises while the cell is over 1 and falls
    while it is under (Lawson's iteration). At given prices, the best number of pieces for an
    interval is the cube root of twice its priced parts times the total of its axis. An axis in
    `fixed` has that total.
    """
    by_axis = list(np.moveaxis(parts, -1, 0).copy())
    others = [tuple(k for k in range(parts.ndim - 1) if k != axis) for axis in range(len(by_axis))]
    prices = np.full(parts.shape[:-1], 1 / by_axis[0].size)
    for _ in range(_BALANCING_STEPS):
        pieces, errors = [], np.zeros(prices.shape)
        for axis, own in enumerate(by_axis):
            roots = np.cbrt(2 * (prices * own).sum(axis=others[axis], keepdims=True) + 1e-200)
            total = fixed.get(axis, max(roots.sum() ** 1.5, 1.0))
            pieces.append(roots * total / roots.sum())
            errors += own / pieces[-1] ** 2
        prices *= errors.clip(1 / 4, 64)
    return [each.ravel() for each in pieces]


def _mended(task: Task, cells: Cells, budget: float) -> Cells:
    """Halve each cell that is over the budget, along the axis most to blame, until none is."""
    for _ in range(_MOST_HALVINGS):
        if cells.error <= budget:
            break
        over = np.nonzero(cells.parts.sum(axis=-1) > budget)
        to_blame, edges = cells.parts[over].argmax(axis=-1), []
        for axis, old in enumerate(cells.edges):
            halved = np.unique(over[axis][to_blame == axis])
            edges.append(np.union1d(old, (old[halved] + old[halved + 1]) / 2))
        _require_counts([len(each) - 1 for each in edges], task.max_depth)
        cells = fit_cells(task, edges)
    return cells
