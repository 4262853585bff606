"""A network with one hidden layer, run one neuron at a time."""

import numpy as np

from minwidth.paper.construction.blueprint.block import CARRY_MARGIN, Block, image
from minwidth.problem.arrays import Array


def one_neuron_a_layer(normals: Array, offsets: Array, outputs: Array) -> Block:
    """Σ outputs[k]·ReLU(normals[k]·x + offsets[k]) + outputs[-1], for x in the unit cube.

    Width d_in + d_out + 1, and one layer a neuron: the registers carry the inputs, the sums so
    far, and the neuron in hand.
    """
    (count, d_in), d_out = normals.shape, outputs.shape[1]
    width, inputs, sums = d_in + d_out + 1, slice(d_in), slice(d_in, -1)
    reach = np.abs(image(normals, offsets, np.tile([0.0, 1.0], (d_in, 1)))).max(axis=1)
    swing = np.ceil(reach @ np.abs(outputs[:-1]))
    lift = swing + CARRY_MARGIN

    weights, biases = np.tile(np.eye(width), (count + 1, 1, 1)), np.zeros((count + 1, width))
    weights[:, -1, -1] = 0
    weights[:-1, -1, inputs], weights[1:, sums, -1] = normals, outputs[:-1]
    biases[0, inputs], biases[0, sums], biases[:-1, -1] = CARRY_MARGIN, lift, offsets
    biases[1:-1, -1] -= CARRY_MARGIN * normals[1:].sum(axis=1)
    weights[-1] = np.pad(weights[-1, sums], ((0, d_in + 1), (0, 0)))
    biases[-1, :d_out] = outputs[-1] - lift

    bounds, box = np.empty((count, width)), np.zeros((width, 2))
    bounds[:, inputs], bounds[:, sums], bounds[:, -1] = 1 + CARRY_MARGIN, lift + swing, reach
    box[:d_out] = outputs[-1, :, None] + np.outer(swing, [-1, 1])
    return Block(weights, biases, bounds, box)
