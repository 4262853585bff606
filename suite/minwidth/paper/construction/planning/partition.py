"""Adaptive partitions: move the cuts until every segment carries the same error.

At order q (1: constant, 2: linear), a smooth function leaves the L^p error e on a segment,
where e^(1/(q + 1/p)) grows in proportion to the segment's length. That power is the segment's
*mass*. Masses add up, so the best partition gives every segment the same one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from minwidth.problem.arrays import Array, Indices, Mask, norm

#: Gauss-Lobatto nodes on [0, 1]. They include the ends, so that no jump goes unseen.
_INNER = np.sqrt(5 / 11 + np.array([2, -2]) / 11 * np.sqrt(5 / 3))
NODES = (np.array([-1, -_INNER[0], -_INNER[1], 0, _INNER[1], _INNER[0], 1]) + 1) / 2
NODE_WEIGHTS = 1 / (42 * np.polynomial.Legendre.basis(6)(2 * NODES - 1) ** 2)

#: Rounds of recutting. Further ones would save under a percent of the depth.
_ROUNDS = 4
#: If a line has more segments than this, their masses are accurate and one round is enough.
_FINE = 100
#: A segment with this many times its share of mass holds a jump or a kink.
_OVERWEIGHT = 2.5
#: Enough segments a line to estimate the depth of a target that has a few peaks.
_PILOT_SEGMENTS = 128
#: Cuts are multiples of this. A code is a line's number plus a cut, and both must fit in one float.
_SHORTEST = 2.0**-36
#: A segment under this share of its line's mean is too short for a sample to find by chance.
_SLIVER = 1 / 8
#: This share of a line's mass is spread evenly, which keeps some cuts where the nodes saw no error.
_BLIND_MASS = 0.02
#: A line whose mass is this little over a whole number of segments gets no further one.
_ROUND_DOWN = 0.25
#: Halving towards a jump leaves short segments beside it. These passes join them again, in pairs.
_MERGE_PASSES = 5


class TooDeep(Exception):
    """A plan would pass the depth limit."""

    def __init__(self, depth: float) -> None:
        super().__init__(depth)
        self.depth = depth


@dataclass(frozen=True)
class Partition:
    """Segments [low, high] that tile [0, 1] on each of several lines, sorted by line."""

    line: Indices
    low: Array
    high: Array

    @classmethod
    def even(cls, lines: int, count: int, cuts: Sequence[float] = ()) -> "Partition":
        """`count` equal segments a line, which are then split at `cuts`."""
        extra = np.round(np.clip(cuts, 0, 1) / _SHORTEST) * _SHORTEST
        edges = np.union1d(np.arange(count + 1) / count, extra)
        line, index = np.divmod(np.arange(lines * (len(edges) - 1)), len(edges) - 1)
        return cls(line, edges[index], edges[index + 1])

    def __len__(self) -> int:
        return len(self.line)

    def __getitem__(self, part: slice | Mask) -> "Partition":
        return Partition(self.line[part], self.low[part], self.high[part])

    @property
    def lengths(self) -> Array:
        return self.high - self.low

    @property
    def nodes(self) -> Array:
        """The quadrature nodes of each segment, (segments, nodes)."""
        return np.asarray(self.low[:, None] + self.lengths[:, None] * NODES)

    @property
    def slivers(self) -> Array:
        """The distinct (low, high) of segments far shorter than the mean of their line."""
        short = self.lengths * np.bincount(self.line)[self.line] < _SLIVER
        return np.unique(np.stack([self.low[short], self.high[short]], axis=1), axis=0)

    def recut(self, masses: Array, counts: Indices) -> "Partition":
        """Cut line k into counts[k] segments of equal mass."""
        totals = np.bincount(self.line, masses)[self.line]
        shares = masses / np.where(totals > 0, totals, 1) + _BLIND_MASS * self.lengths
        shares /= np.bincount(self.line, shares)[self.line]
        line = np.repeat(np.arange(len(counts)), counts)
        index = np.arange(len(line)) - (np.cumsum(counts) - counts)[line]
        mass_before = np.concatenate([[0], np.cumsum(shares)])
        starts = np.append(self.line + self.low, len(counts))
        low = np.interp(line + index / counts[line], mass_before, starts) - line
        low = np.where(index == 0, 0, np.round(low / _SHORTEST) * _SHORTEST)
        keep = (index == 0) | ((np.diff(low, prepend=0) > 0) & (low < 1))
        line, low = line[keep], low[keep]
        return Partition(line, low, np.where(np.diff(line, append=-1) == 0, np.roll(low, -1), 1.0))


@dataclass(frozen=True)
class SegmentErrors:
    """`errors` gives each segment's part of the L^p error, at some order and on several lines.

    A first look also cuts at `cuts`, where a survey has found something narrow.
    """

    errors: Callable[[Partition], Array]
    lines: int
    order: int
    p: float
    cuts: Sequence[float] = ()

    @property
    def _power(self) -> float:
        return self.order + 1 / self.p

    def _masses(self, partition: Partition) -> Array:
        return self.errors(partition) ** (1 / self._power)

    def difficulty(self) -> float:
        """A, such that n well-placed segments a line leave an error of about A / n^order."""
        partition = Partition.even(self.lines, _PILOT_SEGMENTS, self.cuts)
        _, masses = self._improve(partition, self._masses(partition), len(partition))
        return float(masses.sum() ** self._power / self.lines**self.order)

    def partition(self, budget: float, start: int, limit: int) -> Partition:
        """About the fewest segments within `budget`, from a first look at `start` a line."""
        partition = Partition.even(self.lines, start, self.cuts)
        masses = self._masses(partition)
        tried = []
        for attempt in range(_ROUNDS):
            wanted = (masses.sum() ** self._power / budget) ** (1 / self.order)
            if wanted > limit:
                raise TooDeep(wanted)
            partition, masses = self._improve(partition, masses, wanted)
            excess = max(float(norm(masses**self._power, self.p)) / budget, 1.0)
            tried.append((len(partition) * excess ** (2 / self.order), attempt, partition))
            if len(partition) > _FINE * self.lines and excess < 1.01:
                break
        return min(tried)[2]

    def _improve(
        self, partition: Partition, masses: Array, count: float
    ) -> tuple[Partition, Array]:
        """Recut into about `count` segments of equal mass. Returns them with their masses."""
        share = masses.sum() / count if count > 0 else np.inf
        counts = np.ceil(np.bincount(partition.line, masses) / (share or np.inf) - _ROUND_DOWN)
        partition = partition.recut(masses, np.maximum(counts, 1).astype(int))
        masses = self._masses(partition)
        before = len(partition)
        partition, masses = self._corner_jumps(partition, masses, share, most=16 * before + 4096)
        if len(partition) > before:
            for parity in (0, 1) * _MERGE_PASSES:
                partition, masses = self._merge(partition, masses, share, parity)
        return partition, masses

    def _corner_jumps(
        self, partition: Partition, masses: Array, share: float, most: int
    ) -> tuple[Partition, Array]:
        """Halve overweight segments again and again: at a jump, mass is not spread by length."""
        halves = masses > _OVERWEIGHT * share
        while len(partition) < most:
            heavy = halves & (masses > share) & (partition.lengths > 2 * _SHORTEST)
            if not heavy.any():
                break
            second = np.cumsum(1 + heavy)[heavy] - 1
            rows = np.repeat(np.arange(len(partition)), 1 + heavy)
            line, low, high = partition.line[rows], partition.low[rows], partition.high[rows]
            masses, halves = masses[rows], heavy[rows]
            low[second] = high[second - 1] = (low[second] + high[second]) / 2
            partition = Partition(line, low, high)
            masses[halves] = self._masses(partition[halves])
        return partition, masses

    def _merge(
        self, partition: Partition, masses: Array, share: float, parity: int
    ) -> tuple[Partition, Array]:
        """Join every other pair of neighbours that together stay within one share."""
        first = np.arange(parity, len(partition) - 1, 2)
        same_line = partition.line[first] == partition.line[first + 1]
        first = first[same_line & (masses[first] + masses[first + 1] <= share)]
        if not len(first):
            return partition, masses
        joined = self._masses(
            Partition(partition.line[first], partition.low[first], partition.high[first + 1])
        )
        first, joined = first[joined <= share], joined[joined <= share]
        high, masses, keep = partition.high.copy(), masses.copy(), np.ones(len(masses), dtype=bool)
        high[first], masses[first], keep[first + 1] = high[first + 1], joined, False
        return Partition(partition.line, partition.low, high)[keep], masses[keep]
