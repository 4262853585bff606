"""A recurrent network: encode each token, number the sequence in one layer, and decode."""

import math
from dataclasses import dataclass, replace

import numpy as np

from minwidth.network.stack import Recurrence
from minwidth.paper.construction.blueprint.block import Block
from minwidth.paper.construction.blueprint.blueprint import Blueprint, assemble
from minwidth.paper.construction.blueprint.decoder import decoder
from minwidth.paper.construction.blueprint.encoder import encoder
from minwidth.paper.construction.planning.layouts import CellLayout, slivers_of
from minwidth.paper.construction.planning.segments import grid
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


@dataclass(frozen=True)
class SequenceLayout(CellLayout):
    """All tokens share their cells. The decoder has a knot for each sequence of them."""

    length: int
    causal: bool

    def _cells_depth(self, cells: float) -> float:
        cells = min(cells, 1e300 ** (1 / self.length))
        powers = [cells**t for t in range(1, self.length + 1)]
        return float(sum(powers) if self.causal else self.length * powers[-1])

    def build(self, budget: float, gap_share: float) -> Blueprint:
        target, (strips, fold) = self.task.target, self._plan(budget, gap_share)
        count = math.prod(cut.count for cut in strips)
        cells = grid([np.arange(float(count))] * self.length)
        centres = grid([cut.centres for cut in strips])[cells.astype(int)]
        values = target.at(centres.reshape(len(cells), -1)).reshape(-1, target.d_out)
        feedback = feedback_for(count, self.causal)
        codes, first = np.unique(sequence_codes(cells, feedback), return_index=True)

        encode = encoder(self.width, strips)
        remember = recurrent_layer(self.width, len(feedback), codes[-1])
        decode = decoder(remember.box, codes, values[first], fold)
        blueprint = assemble(target, [encode, remember, decode], strips, slivers_of(strips))
        return replace(blueprint, recurrence=Recurrence(encode.depth, feedback))
