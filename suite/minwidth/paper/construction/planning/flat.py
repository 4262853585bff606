"""The layout behind a guarantee: an even grid, with the value at each cell's centre."""

import math
from dataclasses import dataclass

import numpy as np

from minwidth.paper.construction.blueprint.blueprint import Blueprint
from minwidth.paper.construction.planning.grids import depth_of
from minwidth.paper.construction.planning.layouts import Layout, Size
from minwidth.paper.construction.planning.segments import grid
from minwidth.paper.construction.planning.uniform import blueprint_of
from minwidth.problem.arrays import Array
from minwidth.problem.slope import require_slope_between


@dataclass(frozen=True)
class FlatLayout(Layout):
    """Flat planes, which are within L times half a cell's diagonal of a target of slope L."""

    name = "flat planes"

    @property
    def unit(self) -> float:
        """The least spread of an output. One bound holds for them all, so that one sets it."""
        return float(self.task.scale.min())

    @property
    def _rises(self) -> Array:
        """For each axis, the most that the target can change from one face to the other."""
        target = self.task.target
        assert target.lipschitz is not None
        return np.asarray(target.lipschitz * np.diff(target.box).ravel())

    def counts(self, budget: float) -> list[float]:
        """Cells as near to cubes as whole numbers allow. Short axes go first, and what their
        rounding leaves of the budget goes to the others."""
        rises = self._rises / (2 * budget * self.unit)
        counts, left = [1.0] * len(rises), 1.0
        for done, axis in enumerate(np.argsort(rises)):
            wanted = rises[axis] * math.sqrt((len(rises) - done) / left)
            counts[axis] = max(float(np.ceil(wanted)), 1.0)
            left -= (rises[axis] / counts[axis]) ** 2
        return counts

    def bound(self, counts: list[float]) -> float:
        """The absolute error in exact arithmetic: L times half a cell's diagonal."""
        return float(np.linalg.norm(self._rises / counts)) / 2

    def largest_slopes(self, counts: list[float]) -> Array:
        """For each unit axis, how fast any last part of the network can change with that input.

        Such a part is a maximum of pieces of Q, less Q, and the slopes of Q span less than this.
        """
        return np.asarray(self._rises / self.unit * counts)

    def size(self, budget: float) -> Size:
        return Size(depth_of(self.counts(budget)))

    def build(self, budget: float, gap_share: float) -> Blueprint:
        target, counts = self.task.target, [int(count) for count in self.counts(budget)]
        edges = [np.linspace(0, 1, count + 1) for count in counts]
        centres = target.locate(grid([(each[:-1] + each[1:]) / 2 for each in edges]))
        values, cells = target(centres), np.arange(len(centres)).reshape(counts)
        for axis in np.flatnonzero(np.array(counts) > 1):
            pairs = np.stack([np.delete(cells, end, axis).ravel() for end in (-1, 0)])
            require_slope_between(target, centres[pairs], values[pairs])
        planes = np.zeros((len(values), target.d_out, target.d_in + 1))
        planes[..., -1] = values / self.task.scale
        return blueprint_of(self.task, edges, planes, self._rises / self.unit)
