"""The search for an uneven grid of few cells, on each of which a plane is within a budget.

The errors on one grid predict into how many pieces each of its intervals must be cut. A round cuts
the axes anew by that prediction, samples the new cells, and halves any that are still over the
budget. Of several rounds, the one with the fewest cells wins.
"""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from minwidth.paper.construction.planning.cells import Cells, fit_cells
from minwidth.paper.construction.planning.partition import Partition, TooDeep
from minwidth.paper.construction.planning.segments import feature_cuts
from minwidth.problem.arrays import Array
from minwidth.problem.task import Task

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
