"""Lemma 1, repeated along one register: a piecewise-linear function at one layer a knot."""

import numpy as np

from minwidth.paper.construction.blueprint.block import CARRY_MARGIN, Block
from minwidth.problem.arrays import Array


def sweep(box: Array, register: int, knots: Array, values: Array) -> Block:
    """Add a piecewise-linear function of one register to the others, and leave 0 in that one.

    The function takes `values[k]` (a row of w numbers, 0 for `register`) at `knots[k]`, is
    constant below the first knot, and keeps its slope beyond the last. Width w, and
    len(knots) − 1 layers. Layer k holds ReLU(r − knots[k]), and in the other registers the
    function as far as knots[k], continued in a straight line.

    So each layer does two things. It shifts r down by one segment and clips it at 0, which forgets
    all that lies below the knot. And it adds (new slope − old slope)·r to the other registers,
    which bends the line at that knot and changes nothing below it. `offsets` keep those registers
    above 0, so that their ReLUs pass them on.
    """
    layers, width = len(knots) - 1, len(box)
    low, high = box[register]
    slopes = np.zeros((layers + 1, width))  # slopes[k] leads up to knots[k]
    slopes[1:] = np.diff(values, axis=0) / np.diff(knots)[:, None]

    far_end = values + slopes * (high - knots)[:, None]
    least = np.minimum(np.minimum.accumulate(values), far_end) + box[:, 0]
    bounds = np.maximum(np.maximum.accumulate(values), far_end) + box[:, 1]
    del far_end
    result = np.stack([least[-1], bounds[-1]], axis=1)
    result[register] = 0

    offsets = np.ceil(CARRY_MARGIN - least)  # whole numbers, so that their differences are exact
    del least
    offsets[-1] = 0
    bounds += offsets
    bounds[:, register] = np.maximum(high - knots, np.diff(knots, prepend=low))

    weights = np.tile(np.eye(width), (layers + 1, 1, 1))
    weights[1:, :, register] += np.diff(slopes, axis=0)
    biases = np.diff(offsets, axis=0, prepend=-values[:1])
    biases[:, register] = -np.diff(knots, prepend=0)
    weights[-1, register], biases[-1, register] = 0, 0
    return Block(weights, biases, bounds[:-1], result)
