"""Blocks for inputs from all of R^d: the clamp, and an encoder that notices the box's faces."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from minwidth.paper.construction.blueprint.block import Block, affine, compose
from minwidth.paper.construction.blueprint.blueprint import Blueprint
from minwidth.paper.construction.blueprint.strips import Strips
from minwidth.paper.construction.blueprint.sweep import sweep
from minwidth.problem.arrays import Array


def clamped(blueprint: Blueprint, box: Array) -> Blueprint:
    """Send each input to the nearest point of `box` first: two ReLU layers, at the same width."""
    width = blueprint.block.weights.shape[1]
    padded = np.pad(box, ((0, width - len(box)), (0, 0)))
    (low, high), same = padded.T, np.eye(width)
    clamp = Block(
        np.stack([same, -same, -same]),
        np.stack([-low, high - low, high]),
        np.full((2, width), math.inf),
        padded,
    )
    return replace(blueprint, block=compose(clamp, blueprint.block))


def flagging_encoder(width: int, strips: Sequence[Strips], margin: float) -> Block:
    """The cell's number in register 0, and more than the number of cells on any face.

    The flag rises across a `margin` at each face. It needs a spare register: width > d_in.
    Two layers a gap, and three an axis.
    """
    flag, stride = math.prod(cut.count for cut in strips) + 1, 1
    blocks = [affine(np.outer(np.arange(width) < len(strips), [0.0, 1.0]), np.eye(width))]
    for axis, cut in reversed(list(enumerate(strips))):
        knots = np.concatenate([[0, margin], cut.gaps.ravel(), [1 - margin, 1]])
        values = np.zeros((len(knots), width))
        values[:, -1] = stride * np.clip((np.arange(len(knots)) - 1) // 2, 0, cut.count - 1)
        values[[0, -1], -1] += flag
        blocks.append(sweep(blocks[-1].box, axis, knots, values))
        stride *= cut.count
    return compose(*blocks, affine(blocks[-1].box, np.eye(width, k=width - 1)))
