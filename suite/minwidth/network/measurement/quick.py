"""The error on a problem of a score, of which there are hundreds with no narrow features."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from minwidth.network.measurement.error import ErrorMeter, Estimate
from minwidth.network.measurement.sample import REPLICATES, Sample
from minwidth.network.stack import SamplePlan
from minwidth.problem.arrays import Array, Stream, sobol
from minwidth.problem.target import Target
from minwidth.problem.task import spread_of, spreads_of

#: Points in a replicate. They pin an error down to about 0.01 digit.
_POINTS = 128


def is_plain(target: Target, plan: SamplePlan) -> bool:
    """Whether neither the target nor the network has places that a sample must seek out."""
    return target.everywhere and not (target.survey or plan.gaps)


@lru_cache(maxsize=8)
def _sample(dimension: int) -> Sample:
    points = np.stack([sobol(_POINTS, dimension, Stream.REPORT, k) for k in range(REPLICATES)])
    return Sample(points, np.full(points.shape[:2], 1 / _POINTS))


class QuickMeter(ErrorMeter):
    """Every problem has the same points, and they give its spreads too.

    The error of a drawn problem is that of all its outputs together.
    """

    climb_rounds = 1

    def __init__(self, target: Target, dtype: str, p: float) -> None:
        super().__init__(target, dtype, SamplePlan(p), sample=_sample(len(target.box)))
        weights = self.sample.weights.ravel() / REPLICATES
        self.units = spreads_of(self.values, weights, p, target.d_out)
        self._pooled_unit = spread_of(self.values, weights, p)

    @property
    def _emphasis(self) -> Array:
        return np.ones(self.values.shape[1]) if self.target.pooled else super()._emphasis

    def estimate_from(self, misfit: Array, sample: Sample | None = None) -> Estimate:
        estimate = super().estimate_from(misfit, sample)
        if not self.target.pooled or self.target.d_out == 1:
            return estimate
        together = self._relative(misfit, self._pooled_unit, sample or self.sample)
        return replace(together, parts=estimate.parts)
