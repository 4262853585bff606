"""The one recurrent layer: it turns each token's cell into a code for all that the output sees."""

import numpy as np

from minwidth.paper.construction.blueprint.block import Block
from minwidth.problem.arrays import Array


def feedback_for(cells: int, causal: bool) -> tuple[float, ...]:
    """Weights under which the digits 1..cells of different tokens never run into each other.

    Causal: h_t = cells·h_(t−1) + c_t numbers the prefixes. Bidirectional: earlier tokens become
    higher digits and later ones lower, so the code's size also tells the position. Its radix is
    a power of two, to keep the codes exact, and doubled because both cells count token t.
    """
    radix = float(2 ** cells.bit_length())
    return (float(cells),) if causal else (2 * radix, 1 / radix)


def sequence_codes(cells: Array, feedback: tuple[float, ...]) -> Array:
    """What the layer computes from cell numbers (n, T): a code for each position."""
    codes = np.zeros(cells.shape)
    for weight, step in zip(feedback, (1, -1), strict=False):
        state = np.zeros(len(cells))
        for t in range(cells.shape[1])[::step]:
            state = weight * state + cells[:, t] + 1
            codes[:, t] += state
    return codes


def recurrent_layer(width: int, directions: int, largest: float) -> Block:
    """From a cell number in register 0 to the code there. One layer; every state is at least 1."""
    weights, biases = np.zeros((2, width, width)), np.zeros((2, width))
    weights[0, :directions, 0] = biases[0, :directions] = weights[1, 0, :directions] = 1
    box = np.zeros((width, 2))
    box[0] = 0, largest
    return Block(weights, biases, np.full((1, width), largest), box)
