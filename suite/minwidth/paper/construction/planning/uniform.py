"""The layout for p = inf: a plane on each cell of a grid, at width d_in + d_out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from minwidth.paper.construction.blueprint.block import affine
from minwidth.paper.construction.blueprint.blueprint import Blueprint, assemble
from minwidth.paper.construction.blueprint.planes import planes_on_cells
from minwidth.paper.construction.planning.cells import Cells
from minwidth.paper.construction.planning.grids import (
    closer_look,
    depth_of,
    first_look,
    grid_within,
    wanted_counts,
)
from minwidth.paper.construction.planning.layouts import UNCUT, Layout, Size
from minwidth.paper.construction.planning.partition import Partition
from minwidth.problem.arrays import Array
from minwidth.problem.task import Task

#: The planes never get more than this share of the tolerance. A grid of many cells shows its
#: errors on the planner's points, and a measurement's sample may make them look smaller.
_MOST_BUDGET = 0.89


@dataclass(frozen=True)
class PlaneLayout(Layout):
    """The best plane on each cell of an uneven grid. There are no gaps."""

    name = "planes"

    @cached_property
    def _first_look(self) -> Cells:
        return first_look(self.task)

    @cached_property
    def _closer_look(self) -> Cells:
        return closer_look(self.task, self._first_look, _MOST_BUDGET * self.task.tolerance)

    def size(self, budget: float) -> Size:
        return Size(depth_of(wanted_counts(self._closer_look, budget)))

    def build(self, budget: float, gap_share: float) -> Blueprint:
        budget = min(budget, _MOST_BUDGET * self.task.tolerance)
        cells = grid_within(self.task, self._first_look, budget)
        return blueprint_of(self.task, cells.edges, cells.planes, _steepness(cells))


def _steepness(cells: Cells) -> Array:
    """For each axis, well over any slope of a plane less the target.

    The target's slopes are about those of the planes, and within a cell it may also swing through
    the cell's error.
    """
    slopes = np.ptp(cells.planes[..., :-1], axis=0).max(axis=0)
    shortest = np.array([np.diff(each).min() for each in cells.edges])
    return np.asarray(2 * slopes + 8 * cells.error / shortest)


def blueprint_of(task: Task, edges: Sequence[Array], planes: Array, steepness: Array) -> Blueprint:
    """From planes in units of the task's scale.

    The registers keep those units, and leave out each output's mean height. So neither the
    target's size nor its offset changes what an emulation or the dtype must resolve.
    """
    target = task.target
    middle = (planes[..., -1] + planes[..., :-1].sum(axis=-1) / 2).mean(axis=0)
    centred = planes.copy()
    centred[..., -1] -= middle
    block = planes_on_cells(edges, centred, steepness)
    offsets = np.pad(task.scale * middle, (0, target.d_in))
    in_own_units = affine(block.box, np.diag(np.pad(task.scale, (0, target.d_in))), offsets)
    slivers = [Partition(np.zeros(len(e) - 1, int), e[:-1], e[1:]).slivers for e in edges]
    return assemble(target, [block, in_own_units], [UNCUT] * target.d_in, slivers)
