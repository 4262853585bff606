"""Stacks of ReLU layers on w registers, and their composition."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from minwidth.problem.arrays import Array

#: How far above 0 a carried register is kept, so that a rough emulation passes it on too.
CARRY_MARGIN = 1.0


@dataclass(frozen=True)
class Block:
    """depth + 1 affine maps of w registers, with a ReLU between each two.

    `bounds[k, i]` is at least the size of what neuron i of layer k receives, on the inputs that
    the block was built for. `box[i]` is the range (low, high) of output register i.
    """

    weights: Array  # (depth + 1, w, w)
    biases: Array  # (depth + 1, w)
    bounds: Array  # (depth, w)
    box: Array  # (w, 2)

    @property
    def depth(self) -> int:
        return len(self.bounds)


def image(weight: Array, bias: Array, box: Array) -> Array:
    """The least box around an affine image of `box`. Leading axes are a batch."""
    ends = weight[..., None] * box[..., None, :, :]
    return np.stack([ends.min(-1).sum(-1) + bias, ends.max(-1).sum(-1) + bias], axis=-1)


def affine(box: Array, weight: Array, bias: Array | float = 0.0) -> Block:
    """An affine map of the registers. It costs no layer, as it merges into its neighbours."""
    shift = np.zeros(len(box)) + bias
    return Block(weight[None], shift[None], np.empty((0, len(box))), image(weight, shift, box))


def join(stacks: Sequence[tuple[Array, Array]]) -> tuple[Array, Array]:
    """Chain (weights, biases) stacks, merging each one's output map into the next one's first."""
    count = sum(len(weights) - 1 for weights, _ in stacks) + 1
    width = stacks[0][0].shape[1]
    weights, biases = np.empty((count, width, width)), np.empty((count, width))
    weights[0], biases[0], at = np.eye(width), 0, 0
    for part, shifts in stacks:
        weights[at], biases[at] = part[0] @ weights[at], part[0] @ biases[at] + shifts[0]
        weights[at + 1 : at + len(part)], biases[at + 1 : at + len(part)] = part[1:], shifts[1:]
        at += len(part) - 1
    return weights, biases


def compose(*blocks: Block) -> Block:
    """Run the blocks in the order given. Depths add up, and the width stays."""
    weights, biases = join([(block.weights, block.biases) for block in blocks])
    bounds = np.concatenate([block.bounds for block in blocks])
    return Block(weights, biases, bounds, blocks[-1].box)
