"""A finished ReLU network for one task, and the strips into which it cuts each axis."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from minwidth.network.stack import Recurrence
from minwidth.paper.construction.blueprint.block import Block, affine, compose
from minwidth.problem.arrays import Array, Indices
from minwidth.problem.target import Target


def gap_share(tolerance: float, p: float, epsilon: float) -> float:
    """β, the share of the domain that the gaps may take: √epsilon, clipped to [B/4, B].

    B = tolerance^p / (10·max(1, 2^(p − 2))). A gap point gets some other point's value, which
    is wrong by up to twice the target's spread in L^p: hence the power of 2. Thinner gaps leave
    more of the budget to the strips, but only pay while the dtype has bits to spare.
    """
    bounded = min(tolerance, 1.0)
    most = float(min(bounded**p / 10, 0.4 * (bounded / 2) ** p))
    return min(max(math.sqrt(epsilon), most / 4), most)


@dataclass(frozen=True)
class Strips:
    """`gaps[k]` is the interval (low, high) between strip k and strip k + 1."""

    gaps: Array  # (count − 1, 2)

    @classmethod
    def cut(cls, edges: Array, share: float) -> "Strips":
        """Open a gap at each inner edge, of at most `share` of the mean width of its neighbours.

        Widths are powers of two and positions multiples of them, so that the steep slopes of a
        staircase cancel exactly in floating point.
        """
        sizes = np.diff(edges)
        room = np.minimum(
            share * (sizes[:-1] + sizes[1:]) / 2, np.minimum(sizes[:-1], sizes[1:]) / 4
        )
        widths = 2.0 ** np.floor(np.log2(room))
        lows = np.floor(edges[1:-1] / widths) * widths
        return cls(np.stack([lows, lows + widths], axis=1))

    @property
    def count(self) -> int:
        return len(self.gaps) + 1

    @property
    def edges(self) -> Array:
        return np.concatenate([[0.0], self.gaps[:, 0], [1.0]])

    @property
    def centres(self) -> Array:
        return (self.edges[:-1] + self.edges[1:]) / 2


@dataclass(frozen=True, eq=False)
class Blueprint:
    """`block` maps the target's own coordinates to its values, but for the gaps in `strips`.

    `slivers[j]` lists the very short pieces (low, high) along unit axis j, as around a jump.
    """

    block: Block
    d_in: int
    d_out: int
    strips: tuple[Strips, ...]  # one for each input axis
    slivers: tuple[Array, ...]
    encoder_depth: int
    recurrence: Recurrence | None = None

    @cached_property
    def id(self) -> str:
        """A digest of the weights: rows with the same id come from the same ReLU network."""
        digest = hashlib.sha256(self.block.weights.data)
        digest.update(self.block.biases.data)
        return digest.hexdigest()[:12]

    @property
    def gap_width(self) -> float:
        """The narrowest gap as a share of its axis, or NaN if there is none."""
        widths = np.concatenate([np.diff(axis.gaps).ravel() for axis in self.strips])
        return float(widths.min()) if len(widths) else math.nan

    @cached_property
    def bound_classes(self) -> tuple[Array, Indices]:
        """The distinct powers of two that bound the neurons, and each neuron's index among them.

        A bound is at least 1, with a sixteenth to spare for an emulation's drift.
        """
        exponents = np.maximum(np.frexp(self.block.bounds * (17 / 16))[1], 0)
        used = np.bincount(exponents.ravel()) > 0
        return 2.0 ** np.flatnonzero(used), (np.cumsum(used) - 1).astype(np.int16)[exponents]


def assemble(
    target: Target, blocks: Sequence[Block], strips: Sequence[Strips], slivers: Sequence[Array]
) -> Blueprint:
    """Map the target's box onto the unit cube, then run `blocks`. The first is the encoder."""
    width = len(blocks[0].box)
    box = np.zeros((width, 2))
    box[: target.d_in] = target.box[: target.d_in]
    shrink = np.zeros(width)
    shrink[: target.d_in] = 1 / np.diff(box[: target.d_in]).ravel()
    block = compose(affine(box, np.diag(shrink), -shrink * box[:, 0]), *blocks)
    return Blueprint(
        block, target.d_in, target.d_out, tuple(strips), tuple(slivers), blocks[0].depth
    )
