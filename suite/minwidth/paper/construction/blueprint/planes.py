"""A plane on each cell of a grid, as a difference of convex functions: no gaps, at d_in + d_out."""

from collections.abc import Sequence

import numpy as np

from minwidth.paper.construction.blueprint.block import CARRY_MARGIN, Block, affine, compose
from minwidth.paper.construction.blueprint.sweep import sweep
from minwidth.problem.arrays import Array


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
