"""A task in standard units, and the way back from them to a network."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch

from minwidth.methods.fitted.prepared import Prepared
from minwidth.methods.fitted.runs import FIXED_PENALTY, FIXED_SHARE, Points, Runs
from minwidth.methods.scaling import Scaling, to_unit_spread, to_unit_variance
from minwidth.network.module import Network
from minwidth.network.stack import SamplePlan, Stack
from minwidth.problem.arrays import Array, Stream, norm, sobol
from minwidth.problem.data import DataTarget
from minwidth.problem.survey import survey
from minwidth.problem.task import Task

#: The fewest points of a fit. They also set the units.
FEWEST_POINTS = 256
#: The most points of a fit.
MOST_POINTS = 2**13


@dataclass(frozen=True)
class Units:
    """Each input has mean 0 and variance 1, and the outputs have mean 0 and a spread of 1."""

    task: Task
    seed: int
    _drawn: dict[tuple[int, Stream], tuple[Array, Array, Array]] = field(default_factory=dict)

    def _examples(self, count: int, stream: Stream) -> tuple[Array, Array, Array]:
        """A function's narrow features get points of their own, with their true shares."""
        target = self.task.target
        if (count, stream) not in self._drawn:
            if target.everywhere:
                seed = stream, self.seed
                base, shares = sobol(count, target.d_in, *seed), np.full(count, 1 / count)
                unit, shares = survey(target).refined(base, shares, seed)
                self._drawn[count, stream] = target.locate(unit), target.at(unit), shares
            else:
                x, y = target.examples(count, stream, self.seed)
                self._drawn[count, stream] = x, y, np.full(len(x), 1 / len(x))
        return self._drawn[count, stream]

    @cached_property
    def _scaling(self) -> Scaling:
        target, (_, y, shares) = self.task.target, self._examples(FEWEST_POINTS, Stream.FIT)
        outputs = to_unit_spread(target, y, shares, self.task.p)
        return Scaling(to_unit_variance(target, self.seed), outputs)

    def points(self, count: int, stream: Stream, p: float) -> Points:
        x, y, shares = self._examples(count, stream)
        x, y = self._scaling.points(x, y)
        x, y = np.ascontiguousarray(x.T), np.ascontiguousarray(y.T)
        fixed = FIXED_PENALTY[self.task.dtype]
        if self.task.dtype == "float64":
            fixed = min(fixed, FIXED_SHARE * self.task.tolerance**2)
        return Points(x, y, shares, p, fixed)

    def network(self, run: Runs, activation: Prepared) -> Network:
        """The first run as it is handed out: in the target's units and the task's dtype."""
        maps = self._scaling.folded(activation.form, run.shape.maps(run.weights[0]))
        stack = Stack.of(maps, self.task.dtype, run.own[0] if run.own.size else None)
        columns, plan = self._origin
        return Network(replace(stack, columns=columns), activation.activation, plan)

    def misfit(self, network: Network, count: int, stream: Stream = Stream.CHOOSE) -> Array:
        """The network's outputs less the target's, (points, outputs), in standard units."""
        x, y, _ = self._examples(count, stream)
        with torch.no_grad():
            outputs = network(torch.tensor(x), engine="torch").numpy()
        return np.asarray((outputs - y) / self._scaling.outputs.scale)

    def error(self, network: Network, count: int, p: float) -> float:
        """The network's error on the choosing points, in standard units."""
        shares = self._examples(count, Stream.CHOOSE)[2]
        error = float(norm(self.misfit(network, count), p, shares[:, None]))
        return error if math.isfinite(error) else math.inf

    @cached_property
    def _origin(self) -> tuple[tuple[str, ...], SamplePlan]:
        target, plan = self.task.target, SamplePlan(self.task.p)
        if isinstance(target, DataTarget):
            return target.columns, replace(plan, used=target.used_marks(self.seed))
        return (), plan
