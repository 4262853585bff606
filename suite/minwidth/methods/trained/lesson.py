"""A task's points as training sees them: scaled, and parted into those that fit and that choose."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from minwidth.methods.scaling import (
    Scaling,
    to_unit_box,
    to_unit_spread,
    to_unit_variance,
    unscaled,
)
from minwidth.network.measurement.error import ErrorMeter
from minwidth.network.measurement.sample import REPLICATES
from minwidth.network.stack import SamplePlan
from minwidth.problem.arrays import Array, Stream
from minwidth.problem.data import DataTarget
from minwidth.problem.task import Task

#: The points that training sees: of a function, of noisy classes, and at most of a table.
_FUNCTION_POINTS, _NOISY_POINTS, _MOST_ROWS = 2**11, 2**14, 2**17
#: The points that choose a rate and a gain, and the most rows of a table that do. Trained errors
#: are large and smooth, so few points pin them down.
_CHOOSING_POINTS, _CHOOSING_ROWS = 2**10, 2**13


@dataclass(frozen=True)
class Points:
    """Scaled inputs and outputs in the task's dtype, with a point a row."""

    x: Array
    y: Array


@dataclass(frozen=True, eq=False)
class Lesson:
    """For a fit, the inputs fill [−1, 1] and the outputs have variance 1.

    For a classifier, as is usual, the inputs have variance 1 and the outputs stay one-hot.
    """

    task: Task
    seed: int
    batch_size: int
    classifier: bool = False

    @cached_property
    def _examples(self) -> tuple[Array, Array]:
        target = self.task.target
        count = _FUNCTION_POINTS if target.everywhere else _NOISY_POINTS
        if isinstance(target, DataTarget):
            count = _MOST_ROWS
        count = max(count, 1 << (self.batch_size - 1).bit_length())
        return target.examples(count, Stream.FIT, self.seed)

    @cached_property
    def scaling(self) -> Scaling:
        target, y = self.task.target, self._examples[1]
        if self.classifier:
            return Scaling(to_unit_variance(target, self.seed), unscaled(target.d_out))
        outputs = to_unit_spread(target, y, np.full(len(y), 1 / y.size), 2)
        return Scaling(to_unit_box(target, self.seed), outputs)

    def _scaled(self, x: Array, y: Array) -> Points:
        scaled = self.scaling.points(x, y)
        return Points(*(np.ascontiguousarray(values, self.task.dtype) for values in scaled))

    @cached_property
    def fitting(self) -> Points:
        return self._scaled(*self._examples)

    @cached_property
    def choosing(self) -> tuple[Points, Array]:
        """The points and their weights, which differ where a function has narrow features."""
        task, target = self.task, self.task.target
        if target.everywhere:
            plan = SamplePlan(task.p, points=_CHOOSING_POINTS // REPLICATES)
            meter = ErrorMeter(target, task.dtype, plan, Stream.CHOOSE, self.seed)
            weights = meter.sample.weights.ravel() / REPLICATES
            return self._scaled(meter.inputs, meter.values), weights
        count = _CHOOSING_ROWS if isinstance(target, DataTarget) else _CHOOSING_POINTS
        x, y = target.examples(count, Stream.CHOOSE, self.seed)
        return self._scaled(x, y), np.full(len(x), 1 / len(x))
