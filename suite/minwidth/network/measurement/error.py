"""The L^p error of a network with its standard error, and its worst point."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import torch
from torch import nn

from minwidth.errors import InputError, describe
from minwidth.network.measurement.modules import Model, evaluating
from minwidth.network.measurement.sample import REPLICATES, Sample, climb, draw, refined
from minwidth.network.stack import SamplePlan
from minwidth.problem.arrays import Array, Stream, norm
from minwidth.problem.features import covered, feature_at
from minwidth.problem.survey import Survey, survey
from minwidth.problem.target import Target
from minwidth.problem.task import Task, spreads

#: A row is `ok` if its error plus this many standard errors is within the tolerance.
_OK_MARGIN = 2
#: A choice needs this many standard errors to spare, so that the reporting points rarely disagree.
_ROOM = 5
#: For p = inf there is no standard error, and a choice must meet this share of the tolerance.
_UNIFORM_ROOM = 0.9
#: If the search finds an error this many times the sample's worst, the sample missed something
#: there, and the neighbourhood of that point is sampled too.
_UNEXPLAINED = 2
#: The neighbourhood is counted if it raises the error by more than this share.
_MATERIAL = 0.01
#: n random points all miss a share of 4.6/n with a chance of 1%.
UNSEEN = math.log(100)


@dataclass(frozen=True)
class Estimate:
    """A relative error and its standard error. The error is inf if an output is not finite.

    These are the figures of the worst output, and `parts` holds every output's.
    """

    error: float
    error_se: float
    parts: tuple["Estimate", ...] = field(default=(), kw_only=True, repr=False)

    def upper(self, standard_errors: float) -> float:
        """A bound on the error that holds for each of the parts."""
        return max(part.error + standard_errors * part.error_se for part in self.parts or [self])

    def has_room(self, task: Task) -> bool:
        """Whether an error on the choosing points is safely within the tolerance."""
        return self.upper(_ROOM) <= task.tolerance * (_UNIFORM_ROOM if math.isinf(task.p) else 1)


def worst_of(parts: Iterable[Estimate]) -> Estimate:
    """The estimate of several outputs."""
    parts = tuple(parts)
    return replace(max(parts, key=lambda part: part.error), parts=parts)


@dataclass(frozen=True)
class Measurement(Estimate):
    """Also the largest absolute error that was found in any output, and its input.

    `unseen` is the share of the domain that every point may have missed, at 99%. `narrow` is the
    worst point, if it lies on a feature that a plain sample would miss. `flat` says that the
    rows of data on which it was measured hardly vary, where the whole table does.
    `output_errors` holds the error of each output against its own spread, by name.
    """

    sup_error: float
    sup_point: Array
    unseen: float = math.nan
    narrow: Array | None = None
    flat: bool = False
    output_errors: Mapping[str, float] = field(default_factory=dict, kw_only=True)

    @property
    def by_output(self) -> str:
        """Each output's error in words."""
        return ", ".join(f"{name} {error:.3g}" for name, error in self.output_errors.items())

    @property
    def whereabouts(self) -> str:
        """What to add to the reason for a miss."""
        if self.flat:
            return "; the held-out rows hardly vary, so they are no evidence for the whole table"
        if self.narrow is not None:
            point = ", ".join(f"{x:.7g}" for x in self.narrow.ravel())
            return f"; it is worst on a narrow feature at x = [{point}]"
        return ""

    def meets(self, tolerance: float) -> bool:
        """The rule behind the status `ok`."""
        return self.upper(_OK_MARGIN) <= tolerance

    def against(self, tolerance: float) -> str:
        text = f"error {self.error:.3g} ± {self.error_se:.1g} against a tolerance of {tolerance:g}"
        narrowly = self.error <= tolerance and not self.meets(tolerance)
        if narrowly:
            text += f", where ok needs {_OK_MARGIN} standard errors to spare"
        if len(self.parts) > 1:
            text += f" (by output: {self.by_output})"
        return text


class Meter(ABC):
    """Fixed inputs with the target's values there, to hold many models against."""

    inputs: Array
    values: Array
    #: For each output, the absolute error that counts as a relative error of 1.
    units: Array

    def __init__(self, target: Target, dtype: str, p: float) -> None:
        self.target, self.p, self.dtype = target, p, dtype

    @abstractmethod
    def estimate_from(self, misfit: Array) -> Estimate:
        """The estimate for these differences from `values`."""

    def rough_errors(self, misfits: Array) -> Array:
        """The errors of many models, (models, points, outputs), with all points weighted alike."""
        each = norm(misfits, self.p, 1 / misfits.shape[1], axis=1) / self.units
        return np.asarray(each.max(axis=1))

    @abstractmethod
    def measure(self, model: Model, scout: Model | None = None) -> Measurement:
        """Every figure comes from `model`. A faster `scout` may look for the worst point."""

    def estimate(self, model: Model) -> Estimate:
        """The error over the sample; for p = inf, at the worst point that a search finds."""
        if math.isinf(self.p):
            return self.measure(model)
        return self.estimate_from(self._misfit(model, self.inputs, self.values))

    def _misfit(self, model: Model, inputs: Array, values: Array) -> Array:
        with torch.no_grad():
            outputs = self._outputs(model, inputs).reshape(values.shape)
        return np.where(np.isfinite(outputs), np.abs(outputs - values), np.inf)

    def _outputs(self, model: Model, inputs: Array) -> Array:
        shape = (*inputs.shape[:-1], self.target.d_out)
        needs = f"target {self.target.name!r} needs a map from {inputs.shape} to {shape}"
        try:
            outputs = model(torch.tensor(inputs))
        except (RuntimeError, TypeError, IndexError) as error:
            raise InputError(f"{needs}, and the module raised {describe(error)}") from error
        if not torch.is_tensor(outputs):
            raise InputError(f"{needs}, and the module returned a {type(outputs).__name__}")
        if outputs.shape not in (shape, shape[:-1] if shape[-1] == 1 else shape):
            raise InputError(f"{needs}, and the module returned {tuple(outputs.shape)}")
        return outputs.numpy(force=True)


class ErrorMeter(Meter):
    """The meter of a function. It draws a sample of the box as `plan` says, unless given one."""

    #: Rounds of the search for the worst point. These cost about as much as the sample itself.
    climb_rounds = 6

    def __init__(
        self,
        target: Target,
        dtype: str,
        plan: SamplePlan,
        stream: Stream = Stream.REPORT,
        seed: int = 0,
        sample: Sample | None = None,
    ) -> None:
        super().__init__(target, dtype, plan.p)
        self._seed = (stream, seed)
        self._survey = survey(target)
        self.sample = refined(
            sample or draw(target, plan, stream, seed), self._survey, stream, seed
        )
        self._unit = self.sample.points.reshape(-1, len(target.box))
        self.inputs, self.values = self._pairs(self._unit)

    @cached_property
    def units(self) -> Array:  # type: ignore[override]
        return spreads(self.target, self.p)

    @property
    def _emphasis(self) -> Array:
        """A factor for each flat output's misfit, by which the small outputs count as the large."""
        return np.resize(self.units.max() / self.units, self.values.shape[1])

    def _by_output(self, misfit: Array) -> Array:
        """(points, flat outputs) as (outputs, points, tokens)."""
        return np.moveaxis(misfit.reshape(len(misfit), -1, len(self.units)), 2, 0)

    def _pairs(self, unit: Array) -> tuple[Array, Array]:
        """Inputs as the dtype holds them, and the target's values at exactly those."""
        inputs = self.target.locate(unit).astype(self.dtype)
        low, high = np.asarray(self.target.domain).T
        return inputs, self.target(np.clip(inputs, low, high)).reshape(len(unit), -1)

    def estimate_from(self, misfit: Array, sample: Sample | None = None) -> Estimate:
        """The estimate for these differences from `values`, or from those of another `sample`."""
        pairs = zip(self._by_output(misfit), self.units.tolist(), strict=True)
        return worst_of(self._relative(part, unit, sample or self.sample) for part, unit in pairs)

    def _relative(self, misfit: Array, unit: float, sample: Sample) -> Estimate:
        if math.isinf(self.p) or not np.isfinite(misfit).all():
            return Estimate(float(np.where(np.isnan(misfit), np.inf, abs(misfit)).max()) / unit, 0)
        weights = sample.weights[..., None]
        each = norm(misfit.reshape(*weights.shape[:2], -1), self.p, weights, axis=(1, 2))
        error = float(norm(each, self.p, 1 / REPLICATES))
        scatter = float(np.std((each / (error or 1)) ** self.p, ddof=1))
        relative = error / unit
        return Estimate(relative, relative * scatter / (self.p * math.sqrt(REPLICATES)))

    def at_least(self, model: Model, count: int) -> float:
        """A lower bound on `estimate(model).error`: what `count` of the points add to it."""
        misfit = self._by_output(self._misfit(model, self.inputs[:count], self.values[:count]))
        weights = self.sample.weights.reshape(-1, 1)[:count] / REPLICATES
        return float((norm(misfit, self.p, weights, axis=(1, 2)) / self.units).max())

    def measure(self, model: Model, scout: Model | None = None) -> Measurement:
        misfit = self._misfit(model, self.inputs, self.values)
        climbed = self._climbed(scout or model, misfit)
        places = np.concatenate([self._unit, climbed])
        everywhere = np.concatenate([misfit, self._misfit(model, *self._pairs(climbed))])
        relative = (everywhere * self._emphasis).max(axis=1)
        place, height = places[relative.argmax()], float(relative.max())
        narrow = bool(covered(self._survey.features, place[None])[0] or self._survey.loose)
        estimate = self.estimate_from(everywhere if math.isinf(self.p) else misfit)
        if math.isfinite(self.p):
            if height > _UNEXPLAINED * relative[: len(misfit)].max():
                closer = self._with_neighbourhood(model, place, height)
                if closer.error > (1 + _MATERIAL) * estimate.error:
                    estimate, narrow = closer, True
            estimate = self._with_doubt(model, estimate)
        worst = places[everywhere.max(axis=1).argmax()]
        return Measurement(
            estimate.error,
            estimate.error_se,
            sup_error=float(everywhere.max()),
            sup_point=self._inputs_at(worst),
            unseen=min(UNSEEN / max(self._survey.count, len(misfit)), 1.0),
            narrow=self._inputs_at(place) if narrow else None,
            parts=estimate.parts,
            output_errors={f"y{k}": part.error for k, part in enumerate(estimate.parts)},
        )

    def _inputs_at(self, place: Array) -> Array:
        return np.asarray(self.target.locate(place[None]).astype(self.dtype)[0])

    def _climbed(self, model: Model, misfit: Array) -> Array:
        """The points that a search finds for the largest absolute and relative errors."""
        found = []
        for emphasis in np.unique([np.ones_like(self._emphasis), self._emphasis], axis=0):
            error_at = partial(self._largest_misfits, model, emphasis)
            errors = (misfit * emphasis).max(axis=1)
            found.append(climb(error_at, self._unit, errors, self._seed, self.climb_rounds))
        return np.concatenate(found)

    def _with_neighbourhood(self, model: Model, place: Array, height: float) -> Estimate:
        """The estimate once the surroundings of an unexplained point have a sample of their own."""
        if math.isinf(height):
            return worst_of([Estimate(math.inf, 0.0)] * len(self.units))
        feature = feature_at(partial(self._largest_misfits, model, self._emphasis), place, height)
        sample = refined(self.sample, Survey(self.target, 0, features=(feature,)), *self._seed, 1)
        inputs, values = self._pairs(sample.points.reshape(-1, len(place)))
        return self.estimate_from(self._misfit(model, inputs, values), sample)

    def _with_doubt(self, model: Model, estimate: Estimate) -> Estimate:
        """Widen the standard errors for a narrow feature that runs on beyond its sampling boxes.

        Only the few points of the survey that fell on it measure it there. The doubt is what one
        more such point, at the feature's peak, would add to the error.
        """
        if not self._survey.loose or math.isinf(estimate.error):
            return estimate
        misfit = self._misfit(model, *self._pairs(np.stack(self._survey.loose)))
        peaks = self._by_output(misfit).max(axis=(1, 2)) / self.units
        weights, parts = np.array([1, self._survey.share]), []
        for part, peak in zip(estimate.parts, peaks, strict=True):
            more = float(norm(np.array([part.error, peak]), self.p, weights)) - part.error
            parts.append(Estimate(part.error, math.hypot(part.error_se, more)))
        return worst_of(parts)

    def _largest_misfits(self, model: Model, emphasis: Array, unit: Array) -> Array:
        """The largest error of any output times its `emphasis`, at each point of the unit cube."""
        return np.asarray((self._misfit(model, *self._pairs(unit)) * emphasis).max(axis=1))


def measure_with(meter: Meter, module: nn.Module) -> Measurement:
    """Measure with the plugin's own function under torch, on the module's device."""
    with evaluating(module) as (exact, fast):
        return meter.measure(exact, scout=fast)
