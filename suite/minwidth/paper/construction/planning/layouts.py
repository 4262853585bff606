"""The ways to lay a task out, each with a depth that is known before anything is built."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from minwidth.paper.construction.blueprint.blueprint import Blueprint, Strips, assemble
from minwidth.paper.construction.blueprint.decoder import Fold, decoder
from minwidth.paper.construction.blueprint.encoder import LINE_FILL, encoder, line_encoder
from minwidth.paper.construction.planning.partition import Partition, TooDeep
from minwidth.paper.construction.planning.segments import Lines, grid, strip_errors
from minwidth.problem.arrays import Array, Stream, sobol
from minwidth.problem.task import Task

UNCUT = Strips(np.empty((0, 2)))
#: The knots' part of the squared error, where each cut axis has 1. Doubling the knots quarters
#: their error, and doubling the strips only halves theirs, so the knots get the smaller part.
_KNOT_PART = 0.4
#: A first look takes at least 64 strips, or 1,024 segments over all lines, to notice a peak.
_FIRST_STRIPS, _FIRST_SEGMENTS = 64, 1024
#: The axis that passes through a zigzag gets gaps this many times thinner.
_ZIGZAG_THINNING = 8


@dataclass(frozen=True)
class Size:
    """An estimate: the depth, and the narrowest gap as a multiple of the gap share."""

    depth: float
    gap: float = math.inf


@dataclass(frozen=True)
class Layout(ABC):
    """The blueprints for a task, one for each budget of relative error outside the gaps."""

    task: Task
    #: What a row calls it, in the column `layout`.
    name: ClassVar[str]

    @abstractmethod
    def size(self, budget: float) -> Size:
        """What `build(budget, ...)` will take, at no cost in memory."""

    @abstractmethod
    def build(self, budget: float, gap_share: float) -> Blueprint:
        """The blueprint, with gaps that take at most `gap_share` of the domain."""


def require_depth(task: Task, depth: float) -> None:
    """Stop before allocating a blueprint that is deeper than the task allows."""
    if depth > task.max_depth:
        raise TooDeep(depth)


def slivers_of(strips: Sequence[Strips]) -> list[Array]:
    """The very narrow strips of each axis."""
    return [Partition(np.zeros(s.count, int), s.edges[:-1], s.edges[1:]).slivers for s in strips]


def _count(difficulty: float, budget: float, order: int = 1) -> float:
    """The number of pieces n at which the error, difficulty / n^order, meets the budget."""
    return max((difficulty / budget) ** (1 / order), 1.0)


def _cut(task: Task, axis: int, difficulty: float, budget: float, share: float) -> Strips:
    start = max(math.ceil(_count(difficulty, budget)), _FIRST_STRIPS)
    strips = strip_errors(task, axis).partition(budget, start, task.max_depth)
    return Strips.cut(np.append(strips.low, 1.0), share)


@dataclass(frozen=True)
class LineLayout(Layout):
    """Strips on every axis but `axis`, and a linear spline on each line. Needs d_out < width."""

    name = "lines"

    axis: int
    width: int
    strip_difficulty: Mapping[int, float]
    line_difficulty: float

    def _budgets(self, budget: float) -> tuple[float, float]:
        """The budget of each cut axis, and of the knots. Errors add in squares."""
        parts = len(self.strip_difficulty) + _KNOT_PART
        return budget / math.sqrt(parts), budget * math.sqrt(_KNOT_PART / parts)

    def size(self, budget: float) -> Size:
        across, along = self._budgets(budget)
        counts = [_count(difficulty, across) for difficulty in self.strip_difficulty.values()]
        knots = _count(self.line_difficulty, along, order=2) + 1
        gap = min((1 / (count * len(counts)) for count in counts if count > 1), default=math.inf)
        return Size(math.prod(counts) * knots + 2 * sum(counts), gap)

    def build(self, budget: float, gap_share: float) -> Blueprint:
        task, (across, along) = self.task, self._budgets(budget)
        cuts = {
            axis: _cut(task, axis, difficulty, across, gap_share / len(self.strip_difficulty))
            for axis, difficulty in self.strip_difficulty.items()
        }
        strips = [cuts.get(axis, UNCUT) for axis in range(task.target.d_in)]
        require_depth(task, 2 * math.prod(cut.count for cut in strips))
        lines = Lines.through(task, self.axis, strips)
        start = max(
            math.ceil(_count(self.line_difficulty, along, 2)),
            4,
            _FIRST_SEGMENTS // len(lines.shares),
        )
        segments = lines.segment_errors.partition(along, start, task.max_depth)
        encode = line_encoder(self.width, cuts, self.axis)
        decode = decoder(encode.box, *lines.knots(segments, LINE_FILL))
        slivers = slivers_of(strips)
        slivers[self.axis] = segments.slivers
        return assemble(task.target, [encode, decode], strips, slivers)


class _Split(NamedTuple):
    """Each axis's budget, and what follows from it: the strips, the fold's rows and the depth."""

    across: float
    counts: list[float]
    rows: float
    depth: float


@dataclass(frozen=True)
class CellLayout(Layout):
    """Strips on every axis, and one value for each cell. With d_out = width, two outputs fold."""

    name = "cells"

    strip_difficulty: tuple[float, ...]

    @property
    def width(self) -> int:
        return self.task.width

    def _cells_depth(self, cells: float) -> float:
        return cells

    @cached_property
    def _fold_difficulty(self) -> tuple[int, float]:
        """The output of least relative range, and its relative error on a zigzag of one row."""
        task, p = self.task, self.task.p
        if task.target.d_out < self.width:
            return 0, 0.0
        values = task.target.at(sobol(1024, len(task.target.box), Stream.PLAN))
        ranges = np.ptp((values / task.scale).reshape(-1, task.target.d_out), axis=0)
        # The distance to the nearest row has the density 2(1 − t) on [0, 1].
        moment = (2 * math.prod(task.target.tokens) / ((p + 1) * (p + 2))) ** (1 / p)
        return int(ranges.argmin()), float(ranges.min()) * moment

    def _split(self, budget: float) -> _Split:
        """The division of the budget between the strips and the fold that gives the least depth."""
        _, fold = self._fold_difficulty
        options = []
        for part in np.geomspace(1e-3, 0.7, 24):
            across = budget * math.sqrt((1 - part) / len(self.strip_difficulty))
            counts = [_count(difficulty, across) for difficulty in self.strip_difficulty]
            rows = _count(fold, budget * math.sqrt(part))
            depth = self._cells_depth(math.prod(counts)) + 2 * sum(counts) + rows
            options.append(_Split(across, counts, rows, depth))
        return min(options, key=lambda option: option.depth)

    def _gap_parts(self) -> Array:
        """Each axis's part of the gap share.

        The axis that the encoder passes through a zigzag drifts under a rough emulation, and its
        gaps drift out of the stratum that measures them. Thinner gaps there keep that negligible.
        """
        parts = np.full(self.task.target.d_in, 1 / len(self.task.target.box))
        if len(parts) == self.width:
            parts[-2] /= _ZIGZAG_THINNING
        return parts

    def size(self, budget: float) -> Size:
        _, counts, _, depth = self._split(budget)
        gaps = [part / n for part, n in zip(self._gap_parts(), counts, strict=True) if n > 1]
        return Size(depth, min(gaps, default=math.inf))

    def _plan(self, budget: float, gap_share: float) -> tuple[list[Strips], Fold | None]:
        task, (across, _, rows, _) = self.task, self._split(budget)
        strips = [
            _cut(task, axis, self.strip_difficulty[axis], across, gap_share * part)
            for axis, part in enumerate(self._gap_parts())
        ]
        require_depth(task, self._cells_depth(math.prod(cut.count for cut in strips)) + rows)
        if task.target.d_out < self.width:
            return strips, None
        rounded = self._fold_difficulty[0]
        return strips, Fold(rounded, (rounded + 1) % self.width, max(math.ceil(rows), 2))

    def build(self, budget: float, gap_share: float) -> Blueprint:
        strips, fold = self._plan(budget, gap_share)
        values = self.task.target.at(grid([cut.centres for cut in strips]))
        encode = encoder(self.width, strips)
        decode = decoder(encode.box, np.arange(float(len(values))), values, fold)
        return assemble(self.task.target, [encode, decode], strips, slivers_of(strips))
