"""The layout for p = inf: a plane on each cell of a grid, with no gaps, at width d_in + d_out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from minwidth.paper.construction.blueprint.block import CARRY_MARGIN, Block, affine, compose
from minwidth.paper.construction.blueprint.blueprint import Blueprint, assemble
from minwidth.paper.construction.blueprint.lemma1 import sweep
from minwidth.paper.construction.planning.grids import (
    Cells,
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


def maximum_of_planes(planes: Array) -> Block:
    """Keep x, of the unit cube, and put the largest of the planes at x into each further register.

    `planes` is (count, d_out, d_in + 1), with the constant last. Width d_in + d_out, and one layer
    a plane. Layer k holds x, and by how much the maximum of planes 0 to k exceeds plane k. The next
    layer adds plane k, takes away plane k + 1, and clips at 0, as max(m, p) − p = ReLU(m − p).
    """
    count, d_out, d_in = len(planes), planes.shape[1], planes.shape[2] - 1
    inputs, outputs = slice(d_in), slice(d_in, None)
    steps = np.concatenate([np.zeros_like(planes[:1]), planes[:-1] - planes[1:], planes[-1:]])

    weights = np.tile(np.eye(d_in + d_out), (count + 1, 1, 1))
    weights[0, outputs] = 0
    weights[:, outputs, inputs] = steps[..., :-1]
    biases = np.zeros((count + 1, d_in + d_out))
    biases[0, inputs], biases[-1, inputs] = CARRY_MARGIN, -CARRY_MARGIN
    biases[:, outputs] = steps[..., -1] - CARRY_MARGIN * steps[..., :-1].sum(axis=-1)

    reach = np.abs(planes).sum(axis=-1).max(axis=0)
    bounds = np.tile(np.concatenate([np.full(d_in, 1 + CARRY_MARGIN), 2 * reach]), (count, 1))
    box = np.concatenate([np.tile([0.0, 1.0], (d_in, 1)), np.outer(reach, [-1, 1])])
    return Block(weights, biases, bounds, box)


def planes_on_cells(edges: Sequence[Array], planes: Array, steepness: Array) -> Block:
    """max over the cells k of [T_k(x) − D_k(x)], in the first d_out registers.

    `edges[i]` cuts axis i of the unit cube, and `planes[k]` is T_k as (d_out, d_in + 1), for the
    cells in C order. D_k(x) adds up, over each edge between x and cell k, the distance from x to
    that edge times `steepness[i]`, for an edge of axis i. So D_k is 0 on cell k.

    Invariant: if no slope of T_k − f along axis i exceeds `steepness[i]`, the result is no further
    from f, anywhere, than the worst T_k is on its own cell. It is at least the plane of x's own
    cell. And outside its cell, T_k − f cannot grow faster than D_k does.

    Width d_in + d_out. It takes one layer a cell, and one for each interval of a cut axis. That is
    so because D_k = Q − Q_k, for one convex Q that bends by `steepness[i]` at each edge and is the
    plane Q_k on cell k. So the result is a maximum of the planes T_k + Q_k, less Q, which is a sum
    of functions of single inputs.
    """
    d_in, d_out = len(edges), planes.shape[1]
    lifted = planes.reshape(*(len(each) - 1 for each in edges), d_out, d_in + 1).copy()
    heights = []
    for axis, (knots, bend) in enumerate(zip(edges, steepness, strict=True)):
        count = len(knots) - 1
        slopes = bend * (np.arange(count) - (count - 1) / 2)  # centred, which keeps Q small
        heights.append(np.concatenate([[0.0], np.cumsum(slopes * np.diff(knots))]))
        along = np.moveaxis(lifted, axis, -2)  # a view, with this axis before the coefficients
        along[..., axis] += slopes
        along[..., -1] += heights[-1][:-1] - slopes * knots[:-1]

    blocks = [maximum_of_planes(lifted.reshape(planes.shape))]
    is_output = np.arange(d_in + d_out) >= d_in
    for axis, knots in enumerate(edges):
        if len(knots) > 2:
            blocks.append(sweep(blocks[-1].box, axis, knots, -np.outer(heights[axis], is_output)))
    return compose(*blocks, affine(blocks[-1].box, np.eye(d_in + d_out, k=d_in)))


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
