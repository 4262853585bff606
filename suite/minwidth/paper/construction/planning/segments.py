"""The error of the construction's two approximations, segment by segment.

Across a cut axis the network is constant on each strip: it takes the value at the strip's centre.
Along the uncut axis it is linear on each segment, and continuous within a line. Both errors are
parts of one relative L^p error over the whole domain, so they can share a budget.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import solveh_banded

from minwidth.paper.construction.blueprint.blueprint import Strips
from minwidth.paper.construction.planning.partition import (
    NODE_WEIGHTS,
    NODES,
    Partition,
    SegmentErrors,
)
from minwidth.problem.arrays import Array, Stream, norm, sobol
from minwidth.problem.survey import survey
from minwidth.problem.task import Task

#: Lines that stand for the whole domain. Their verdict is corrected on the real network.
_PROBE_LINES = 64
_POINTS_AT_ONCE = 2**16


def grid(axes: Sequence[Array]) -> Array:
    """Every combination of one value from each axis, in C order."""
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


def _in_parts(compute: Callable[[Partition], Array], partition: Partition, copies: int) -> Array:
    step = max(_POINTS_AT_ONCE // (len(NODES) * copies), 1)
    parts = range(0, len(partition), step)
    return np.concatenate([compute(partition[start : start + step]) for start in parts])


def probe_lines(task: Task, axis: int) -> tuple[Array, Array]:
    """Points that stand for all the lines along `axis`, and their shares of the domain.

    Each narrow feature has a line of its own, with the share of its cross-section.
    """
    dimension = len(task.target.box)
    anchors = sobol(_PROBE_LINES if dimension > 1 else 1, dimension, Stream.PLAN)
    shares = np.full(len(anchors), 1 / len(anchors))
    for feature in survey(task.target).features:
        if (share := np.delete(feature.radii * 2, axis).clip(max=1).prod()) < 1:
            anchors, shares = np.vstack([anchors, feature.centre]), np.append(shares, share)
    return anchors, shares


def feature_cuts(task: Task, axis: int) -> list[float]:
    boxes = (
        feature.boxes[..., axis :: task.target.d_in] for feature in survey(task.target).features
    )
    return [float(cut) for each in boxes for cut in each.ravel()]


def strip_errors(task: Task, axis: int) -> SegmentErrors:
    """The relative error of moving `axis` to the centre of its strip."""
    probes, shares = probe_lines(task, axis)
    places = range(axis, probes.shape[1], task.target.d_in)  # the axis in every token

    def errors(strips: Partition) -> Array:
        points = np.tile(probes, (len(places), len(strips), len(NODES), 1, 1))
        for token, place in enumerate(places):
            points[token, ..., place] = strips.nodes[..., None]
        values = task.target.at(points.reshape(-1, probes.shape[1])).reshape(*points.shape[:4], -1)
        misfit = values - values[:, :, len(NODES) // 2, None]
        weights = (strips.lengths[:, None] * NODE_WEIGHTS)[..., None, None] * shares[:, None]
        return norm(misfit / task.scale, task.p, weights, axis=(0, 2, 3, 4))

    copies = len(probes) * len(places)
    return SegmentErrors(
        lambda strips: _in_parts(errors, strips, copies), 1, 1, task.p, feature_cuts(task, axis)
    )


@dataclass(frozen=True)
class Lines:
    """Lines along `axis` through the points `anchors`; each stands for a share of the domain."""

    task: Task
    axis: int
    anchors: Array
    shares: Array

    @classmethod
    def probes(cls, task: Task, axis: int) -> "Lines":
        return cls(task, axis, *probe_lines(task, axis))

    @classmethod
    def through(cls, task: Task, axis: int, strips: Sequence[Strips]) -> "Lines":
        """One line through the centre of each cell of `strips`, where `axis` is left whole."""
        anchors = grid([cut.centres for cut in strips])
        return cls(task, axis, anchors, grid([np.diff(cut.edges) for cut in strips]).prod(axis=1))

    @cached_property
    def segment_errors(self) -> SegmentErrors:
        """The relative error of the least-squares line on each segment."""
        return SegmentErrors(
            lambda segments: _in_parts(self._errors, segments, 1),
            len(self.anchors),
            2,
            self.task.p,
            feature_cuts(self.task, self.axis),
        )

    def _values(self, segments: Partition) -> Array:
        points = np.repeat(self.anchors[segments.line], len(NODES), axis=0)
        points[:, self.axis] = segments.nodes.ravel()
        return self.task.target.at(points).reshape(len(segments), len(NODES), -1)

    def _errors(self, segments: Partition) -> Array:
        tilt = (2 * NODES - 1) * np.sqrt(3)
        best_line = (1 + np.outer(tilt, tilt)) * NODE_WEIGHTS
        values = self._values(segments)
        misfit = np.tensordot(np.eye(len(NODES)) - best_line, values - values[:, :1], (1, 1))
        weights = np.outer(NODE_WEIGHTS, self.shares[segments.line] * segments.lengths)[..., None]
        return norm(misfit / self.task.scale, self.task.p, weights, (0, 2))

    def knots(self, segments: Partition, fill: float) -> tuple[Array, Array]:
        """Codes (line + fill·position) and least-squares values of the segments' ends."""
        left = np.arange(len(segments)) + segments.line
        count = len(segments) + len(self.anchors)
        codes = np.empty(count)
        codes[left + 1] = segments.line + fill * segments.high
        codes[left] = segments.line + fill * segments.low

        hats = np.stack([1 - NODES, NODES]) * NODE_WEIGHTS
        moments = _in_parts(
            lambda part: np.tensordot(self._values(part), hats, (1, 1)), segments, 1
        )
        gram, load = np.zeros((2, count)), np.zeros((count, moments.shape[1]))
        gram[0, left + 1] = segments.lengths / 6
        for end in (0, 1):
            gram[1, left + end] += segments.lengths / 3
            load[left + end] += segments.lengths[:, None] * moments[..., end]
        return codes, solveh_banded(gram, load)
