"""Lemma 1 of the paper, and the two ways to repeat it: a zigzag and a sweep."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from minwidth.errors import InputError
from minwidth.paper.construction.blueprint.block import CARRY_MARGIN, Block, affine, compose, image
from minwidth.problem.arrays import Array


def lemma1(a: ArrayLike, b: ArrayLike, c: ArrayLike, box: ArrayLike) -> Block:
    """Keep the half-space a·x + b ≥ 0 of `box`, and project the rest onto its boundary along c.

    Width len(a), one layer: a neuron computes ReLU(a·x + b), and the others carry coordinates
    that do not change along c. With a leading axis on every argument, the projections run one
    after another, a layer each, and `box[k]` must hold whatever reaches step k.
    """
    normal, along = np.atleast_2d(np.asarray(a, float)), np.atleast_2d(np.asarray(c, float))
    steps, width = normal.shape
    boxes = np.asarray(box, float).reshape(steps, width, 2)
    step, pivot = np.arange(steps), np.abs(along).argmax(axis=1)
    reach = (normal * along).sum(axis=1)
    if not (reach > 0).all():
        raise InputError("Lemma 1 needs a·c > 0")

    enter = np.tile(np.eye(width), (steps, 1, 1))
    enter[step, :, pivot] = -along / along[step, pivot, None]
    enter[step, pivot] = normal
    offset = np.ceil(CARRY_MARGIN - image(enter, np.zeros((steps, width)), boxes)[..., 0])
    offset[step, pivot] = b

    # x = u + t·c, where u holds the carried coordinates and a·x gives t.
    leave = np.eye(width) - along[:, :, None] * normal[:, None, :] / reach[:, None, None]
    leave[step, :, pivot] = along / reach[:, None]
    restore = -np.einsum("kij,kj->ki", leave, offset)

    weights = np.concatenate([enter[:1], enter[1:] @ leave[:-1], leave[-1:]])
    inner = np.einsum("kij,kj->ki", enter[1:], restore[:-1]) + offset[1:]
    received = image(enter, offset, boxes)
    return Block(
        weights,
        np.concatenate([offset[:1], inner, restore[-1:]]),
        np.abs(received).max(axis=-1),
        image(leave[-1], restore[-1], np.maximum(received[-1], 0)),
    )


def zigzag(box: Array, along: int, across: int, rises: Array) -> Block:
    """Bend the line in register `along` into a zigzag in the plane (along, across).

    The position k + t, with 0 ≤ t ≤ 1, goes to (t or 1 − t for odd k, Σ rises[:k] + t·rises[k]).
    Register `across` must hold 0. Each bend is Lemma 1: the next row's line has all that is
    already laid on one side, and the tail is projected onto it. So there are len(rises) − 1
    layers. There must be two rises or more, none negative and no two neighbours both 0.

    Before bend k, rows 0 to k − 1 are in place, and the rest continues the last of them:

        row 1   <------+
        row 0   -------+ . . . .    the tail (dots) is projected onto row 1
    """
    rows, width = len(rises), len(box)
    bend = np.arange(1, rows)
    corner, heading, height = bend % 2, 1 - 2 * (bend % 2), np.cumsum(rises)[:-1]
    normal, direction = np.zeros((2, rows - 1, width))
    normal[:, along], normal[:, across] = heading * rises[1:], -1
    direction[:, along], direction[:, across] = 2 * heading, rises[1:] - rises[:-1]

    boxes = np.tile(box, (rows - 1, 1, 1))
    tail_end = corner - heading * (rows - bend)
    boxes[:, along] = np.stack([np.minimum(tail_end, 0), np.maximum(tail_end, 1)], axis=1)
    boxes[:, across, 1] = height + rises[:-1] * (rows - bend)
    bends = lemma1(normal, height - normal[:, along] * corner, direction, boxes)

    laid = box.copy()
    laid[along], laid[across] = (0, 1), (0, rises.sum())
    tilt = np.eye(width)
    tilt[across, along] = rises[0]
    return compose(affine(box, tilt), replace(bends, box=laid))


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
