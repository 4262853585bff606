"""One hidden layer of seeded ridge functions, run one neuron at a time as a narrow network."""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import solve

from minwidth.errors import ToleranceMissed
from minwidth.paper.construction.blueprint.block import CARRY_MARGIN, Block, image
from minwidth.paper.construction.blueprint.blueprint import Blueprint, assemble
from minwidth.paper.construction.planning.layouts import UNCUT, Layout, Size, slivers_of
from minwidth.problem.arrays import Array, Stream, sobol

#: The limit on ridges, as the time of least squares grows with the cube of their number.
MOST_RIDGES = 2048
#: If 256 ridges are 32 times over the tolerance, the limit's ridges would not meet it either.
_FEW_RIDGES, _HOPELESS = 256, 32
#: The numbers of ridges that are tried, in turn.
_COUNTS = np.unique(np.geomspace(1, MOST_RIDGES, 23).round().astype(int))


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


def ridges(count: int, dimension: int, seed: int = 0) -> tuple[Array, Array]:
    """Unit normals and offsets of planes through the unit cube.

    Ridge k is the same whatever the count.
    """
    from scipy.special import ndtri  # slow to import, and seldom needed

    drawn = sobol(1 << (count - 1).bit_length(), 2 * dimension, Stream.FIT, seed, 0)[:count]
    normals = ndtri(drawn[:, :dimension])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    return normals, -(normals * drawn[:, dimension:]).sum(axis=1)


def _edge_heavy(count: int, dimension: int, stream: Stream) -> Array:
    """Points with Chebyshev's density: a least-squares fit is otherwise worst at the faces."""
    unit = sobol(1 << (count - 1).bit_length(), dimension, stream)
    return np.asarray(np.sin(np.pi / 2 * unit) ** 2)


@dataclass(frozen=True)
class RidgeLayout(Layout):
    """ReLU ridges fitted by least squares, at width d_in + d_out + 1. There are no gaps.

    It is a fallback, for the tasks that the narrower planes cannot reach.
    """

    name = "ridges"

    _solutions: dict[int, tuple[float, Array]] = field(default_factory=dict)

    def _solve(self, count: int) -> tuple[float, Array]:
        """The relative sup error, and the output weights with the bias as their last row."""
        if count not in self._solutions:
            target = self.task.target
            normals, offsets = ridges(count, target.d_in)

            def features(x: Array) -> Array:
                return np.column_stack([np.maximum(x @ normals.T + offsets, 0), np.ones(len(x))])

            x = _edge_heavy(max(8 * count, 4096), target.d_in, Stream.FIT)
            design = features(x)
            gram = design.T @ design + 1e-11 * len(x) * np.eye(count + 1)
            weights = solve(gram, design.T @ target.at(x), assume_a="pos")
            x = _edge_heavy(8192, target.d_in, Stream.PLAN)
            error = (np.abs(features(x) @ weights - target.at(x)) / self.task.scale).max()
            self._solutions[count] = float(error), weights
        return self._solutions[count]

    def is_hopeless(self) -> bool:
        """Whether a few ridges are so far off that the slow fits of many need not be tried."""
        return self._solve(_FEW_RIDGES)[0] > _HOPELESS * self.task.tolerance

    def size(self, budget: float) -> Size:
        """Nothing is known before a fit, so `build` does the refusing."""
        return Size(math.nan)

    def build(self, budget: float, gap_share: float) -> Blueprint:
        task, counts = self.task, _COUNTS[self.task.max_depth >= _COUNTS].tolist()
        count = next((count for count in counts if self._solve(count)[0] <= budget), None)
        if count is None:
            raise ToleranceMissed(f"it needs more than {counts[-1]:,} random ridges")
        block = one_neuron_a_layer(*ridges(count, task.target.d_in), self._solve(count)[1])
        strips = [UNCUT] * task.target.d_in
        return assemble(task.target, [block], strips, slivers_of(strips))
