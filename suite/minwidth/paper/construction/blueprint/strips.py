"""One axis of the unit cube, cut into strips with a thin gap between each two."""

import math
from dataclasses import dataclass

import numpy as np

from minwidth.problem.arrays import Array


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
