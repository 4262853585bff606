"""Lemma 1 of the paper, and the zigzag that is made of it."""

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
