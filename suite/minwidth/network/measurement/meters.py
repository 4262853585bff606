"""The meters for held-out rows of data and for a score's problems, and the choice of a meter."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np

from minwidth.errors import InputError
from minwidth.network.measurement.error import (
    UNSEEN,
    ErrorMeter,
    Estimate,
    Measurement,
    Meter,
    worst_of,
)
from minwidth.network.measurement.modules import Model
from minwidth.network.measurement.sample import REPLICATES, Sample
from minwidth.network.stack import SamplePlan
from minwidth.problem.arrays import Array, Indices, Stream, constant_columns, norm, sobol
from minwidth.problem.data import DataTarget
from minwidth.problem.target import Target
from minwidth.problem.task import spread_of, spreads_of

#: A choice needs no more rows than this.
_CHOOSING_ROWS = 2**13
#: A module sees no more rows than this at once.
_ROWS_AT_ONCE = 2**14
#: The fewest distinct rows on which an error is reported.
_FEWEST_FRESH = 10
#: The standard error of an output that hardly varies on the measured rows, though it does in the
#: table. Such rows prove nothing, so two standard errors reach 1, the error of a constant.
_NO_EVIDENCE = 0.5

#: Points in a replicate. They pin an error down to about 0.01 digit.
_QUICK_POINTS = 128


class RowMeter(Meter):
    """Some rows of a data target. Each output's own spread on them is its unit, unless they have
    too little of it. The error is that of the worst output."""

    def __init__(self, target: DataTarget, dtype: str, p: float, rows: Indices) -> None:
        super().__init__(target, dtype, p)
        self.inputs, self.values = target.inputs[rows].astype(dtype), target.outputs[rows]
        self.names = target.output_names
        self._groups = np.unique(target.groups[rows], return_inverse=True)[1]
        self.units = target.spreads(self.values, np.full(len(rows), 1 / len(rows)), p)
        at_least = self.units <= (1 + 1e-9) * target.least_spreads(p)
        self._flat = at_least & ~constant_columns(target.outputs)

    def _misfit(self, model: Model, inputs: Array, values: Array) -> Array:
        parts = (slice(k, k + _ROWS_AT_ONCE) for k in range(0, len(inputs), _ROWS_AT_ONCE))
        return np.vstack([Meter._misfit(self, model, inputs[k], values[k]) for k in parts])

    def estimate_from(self, misfit: Array) -> Estimate:
        misfit = np.where(np.isnan(misfit), np.inf, misfit)
        return worst_of(self._of_output(k, column) for k, column in enumerate(misfit.T))

    def _of_output(self, k: int, misfit: Array) -> Estimate:
        """The standard error is that of a ratio of sums, over the distinct rows."""
        unit, values = float(self.units[k]), self.values[:, k]
        error = float(norm(misfit, self.p, 1 / len(misfit))) / unit
        if self._flat[k]:
            return Estimate(error, _NO_EVIDENCE)
        if math.isinf(self.p) or not 0 < error < math.inf:
            return Estimate(error, 0.0)
        lost, had = (
            np.bincount(self._groups, np.abs(part / unit) ** self.p)
            for part in (misfit / error, values - values.mean())
        )
        return Estimate(error, error * float(np.linalg.norm(lost - had)) / (self.p * len(misfit)))

    def measure(self, model: Model, scout: Model | None = None) -> Measurement:
        misfit = self._misfit(model, self.inputs, self.values)
        estimate = self.estimate_from(misfit)
        errors = [part.error for part in estimate.parts]
        return Measurement(
            estimate.error,
            estimate.error_se,
            sup_error=float(misfit.max()),
            sup_point=self.inputs[misfit.max(axis=1).argmax()],
            unseen=min(UNSEEN / (self._groups.max() + 1), 1.0),
            flat=bool(self._flat.any()),
            parts=estimate.parts,
            output_errors=dict(zip(self.names, errors, strict=True)),
        )


def meter_for(target: Target, dtype: str, plan: SamplePlan, stream: Stream, seed: int) -> Meter:
    """A meter for a function, or for data, which `seed` splits unless the plan knows its rows."""
    if not isinstance(target, DataTarget):
        return ErrorMeter(target, dtype, plan, stream, seed)
    rows = target.rows(stream, seed)[: None if stream == Stream.REPORT else _CHOOSING_ROWS]
    if plan.used is not None:
        rows = np.flatnonzero(~np.isin(target.marks, plan.used))
        if (count := len(np.unique(target.groups[rows]))) < _FEWEST_FRESH:
            raise InputError(
                f"target {target.name!r} has {count} rows that played no part in fitting this "
                f"network, and an error needs {_FEWEST_FRESH}"
            )
    return RowMeter(target, dtype, plan.p, rows)


def is_plain(target: Target, plan: SamplePlan) -> bool:
    """Whether neither the target nor the network has places that a sample must seek out."""
    return target.everywhere and not (target.survey or plan.gaps)


@lru_cache(maxsize=8)
def _sample(dimension: int) -> Sample:
    points = np.stack(
        [sobol(_QUICK_POINTS, dimension, Stream.REPORT, k) for k in range(REPLICATES)]
    )
    return Sample(points, np.full(points.shape[:2], 1 / _QUICK_POINTS))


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
