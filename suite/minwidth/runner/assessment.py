"""The work of a method: it builds a batch of cases, and the core measures each the same way."""

import copy
import json
import math
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.checks import require_sound
from minwidth.errors import InputError, Unsupported, describe
from minwidth.methods.builtin import minwidth_methods
from minwidth.methods.working_form import form_columns, standardised
from minwidth.network.measurement.error import Measurement, measure_with
from minwidth.network.measurement.meters import QuickMeter, is_plain, meter_for
from minwidth.network.measurement.modules import (
    evaluating,
    forward_ns,
    learnt_of,
    like,
    plan_of,
    size_of,
)
from minwidth.network.module import Network
from minwidth.network.threads import one_thread
from minwidth.plugins.columns import COLUMN_TYPES, Row, digits_of
from minwidth.plugins.method import Built, Case, Method
from minwidth.plugins.setting import Figure, Measure
from minwidth.problem.arrays import Array, Stream
from minwidth.problem.data import DataTarget
from minwidth.problem.fingerprint import digest
from minwidth.problem.target import Target
from minwidth.problem.task import DTYPES
from minwidth.runner.schema import COLUMNS

#: The fresh points of a problem. A table gives all of its reporting rows.
_MEASURE_POINTS = 2**12
#: The standard error is a jackknife's, which leaves out each of this many groups of points in turn.
_GROUPS = 8


@dataclass(frozen=True)
class Scoring:
    """What sets a score's cases apart from a run's. They are not timed, and have no tolerance."""

    standardise: bool
    measure: Measure | None


@dataclass(frozen=True)
class Building:
    """Cases of one activation that `method` builds together, on one thread."""

    method: Method
    cases: tuple[Case, ...]
    scoring: Scoring | None = None
    time_limit = 3600.0
    needs_own_process = False

    @property
    def code(self) -> Sequence[Any]:
        """A bundled method counts by its version. A plugin's may call any of them."""
        case = self.cases[0]
        known = {*self.method.variant(case), *self.method.implied}  # a row's id covers these
        unshown = {name: value for name, value in case.options.items() if name not in known}
        common = json.dumps([unshown, case.task.max_depth], sort_keys=True, default=repr)
        measure = self.scoring.measure if self.scoring else None
        if self.method.version:
            return [self.method.name, self.method.version, common, measure]
        return [self.method, *(each.version for each in minwidth_methods()), common, measure]

    @property
    def targets(self) -> list[Target]:
        return [case.target for case in self.cases]

    def __call__(self, activation: Activation, places: list[int], device: str) -> list[Row]:
        cases = [replace(self.cases[place], device=device) for place in places]
        with one_thread():
            return [{**row, "threads": 1} for row in assess(self.method, cases, self.scoring)]


def case_columns(method: Method, case: Case, score: Row | None = None, family: str = "") -> Row:
    """The columns that say which case a row is. In a score, so do its identity and the family."""
    target, variant = case.target, method.variant(case)
    if score:
        variant = {**score, **variant, "problem_family": family}
    shared = {
        "activation": case.activation.name,
        "target": target.name,
        "method": method.name,
        "tolerance": float(case.tolerance),
        "p": float(case.p),
        "dtype": case.dtype,
    }
    return {
        **shared,
        **{name: value for name, value in variant.items() if _fits_column(name, value)},
        "seed": case.seed,
        "d_in": int(target.d_in),
        "d_out": int(target.d_out),
        "length": int(target.tokens[0]) if target.tokens else None,
        "options": json.dumps(variant, default=repr) if variant else None,
        "headline": method.metric,
        "headline_better": method.better,
        "case_id": digest(shared, {**variant, "seed": case.seed}),
    }


def _fits_column(name: str, value: object) -> bool:
    """Whether an option can be a column too. A list cannot, nor text such as `width="any"`."""
    is_text_among_numbers = isinstance(value, str) and COLUMNS.get(name, "string") != "string"
    return type(value) in COLUMN_TYPES and not is_text_among_numbers


def assess(method: Method, cases: Sequence[Case], scoring: Scoring | None) -> list[Row]:
    """Build a batch of cases, and give each its status, errors, size and, unless scored, speed."""
    require_sound(cases[0].activation)
    form: Row = {}
    if scoring and scoring.standardise:
        form = form_columns(cases[0].activation)
        if "standardise" not in cases[0].options:
            activation = standardised(cases[0].activation)
            cases = [replace(case, activation=activation) for case in cases]
    start = time.perf_counter()
    batch = method.build_batch(cases)
    build_s = (time.perf_counter() - start) / len(cases)
    rows: list[Row] = []
    speed: Row | None = {} if scoring else None
    for case, built in zip(cases, batch, strict=True):
        own = {
            k: method.columns.get(k, float)(v) for k, v in built.columns.items() if v is not None
        }
        if built.model is None:
            rows.append({**own, "status": built.status, "reason": built.reason})
            continue
        model = _in_dtype(built.model, case.dtype)
        verdict = _verdict(case, built, model, scoring)
        size = size_of(model, case.target, case.activation) | built.shape
        if speed is None:  # the networks of a batch have one shape, so one is timed for all
            speed = _speed(case, model)
        shape = {"architecture": case.target.architecture, **size}
        if case.activation.learn:
            own = {"learnt": learnt_of(model, case.activation), **own}
        rows.append({"build_s": build_s, **own, **shape, **speed, **verdict, **form})
    return rows


def _in_dtype(model: nn.Module, name: str) -> nn.Module:
    if name not in DTYPES:
        raise Unsupported(f"a network is measured in float64 or float32, not {name}")
    dtype = getattr(torch, name)
    return model if like(model).dtype == dtype else copy.deepcopy(model).to(dtype)


def measurement_of(case: Case, built: Built, model: nn.Module) -> Measurement:
    meter = built.meter or meter_for(
        case.target, case.dtype, plan_of(model, case.p), Stream.REPORT, case.seed
    )
    return measure_with(meter, model)


def _verdict(case: Case, built: Built, model: nn.Module, scoring: Scoring | None) -> Row:
    if scoring and scoring.measure:
        measured, beside = measured_by(scoring.measure, case, model)
    else:
        case.target.require_numbers()
        if scoring and not built.meter and is_plain(case.target, plan_of(model)):
            built = replace(built, meter=QuickMeter(case.target, case.dtype, case.p))
        measured, beside = measurement_of(case, built, model), {}
        if case.target.d_out > 1:
            beside["output_errors"] = json.dumps(measured.output_errors)
    met = measured.meets(case.tolerance)
    return {
        **beside,
        "status": "ok" if met else "missed",
        "reason": "" if met else reason_for(case, built, measured),
        "error": measured.error,
        "error_se": measured.error_se,
        "digits": float(digits_of(measured.error)),
        "sup_error": measured.sup_error,
        "unseen": measured.unseen,
    }


def reason_for(case: Case, built: Built, measured: Measurement) -> str:
    reason = built.reason(measured) if callable(built.reason) else built.reason
    plain = (
        "outputs are not finite" if math.isinf(measured.error) else measured.against(case.tolerance)
    )
    return (reason or plain) + measured.whereabouts


def _speed(case: Case, model: nn.Module) -> Row:
    with evaluating(model) as (exact, _):
        row = {"forward_ns": forward_ns(exact, case.target, case.dtype)}
    if isinstance(model, Network):
        with suppress(Unsupported):
            fused = partial(model, engine="fused")
            row["forward_fused_ns"] = forward_ns(fused, case.target, case.dtype)
    return row


def measured_by(measure: Measure, case: Case, model: nn.Module) -> tuple[Measurement, Row]:
    """The error, and the figures beside it."""
    target = case.target
    count = len(target.inputs) if isinstance(target, DataTarget) else _MEASURE_POINTS
    inputs, wanted = target.examples(count, Stream.REPORT, case.seed)
    outputs, wanted = _outputs(model, inputs.astype(case.dtype), wanted.shape), wanted.astype(float)
    if np.isfinite(outputs).all():
        error, error_se = _with_jackknife(measure, outputs, wanted)
    else:  # A network that diverged counts as a constant, so that no mean leaves it out.
        error, error_se, outputs = math.inf, 0.0, np.zeros_like(wanted)
    beside = {k: _called(measure, f, outputs, wanted) for k, f in measure.beside.items()}
    return Measurement(error, error_se, math.nan, np.empty(0)), beside


def _outputs(model: nn.Module, inputs: Array, shape: tuple[int, ...]) -> Array:
    with torch.no_grad(), evaluating(model) as (run, _):
        outputs = torch.cat([run(part) for part in torch.from_numpy(inputs).split(_MEASURE_POINTS)])
    if outputs.shape not in (shape, shape[:1] if shape[1] == 1 else shape):
        raise InputError(f"the module returned the shape {tuple(outputs.shape)}, not {shape}")
    return outputs.numpy(force=True).reshape(shape).astype(float)


def _with_jackknife(measure: Measure, outputs: Array, wanted: Array) -> tuple[float, float]:
    error = _called(measure, measure.error, outputs, wanted)
    if not error >= 0:
        raise InputError(
            f"the measure {measure.name!r} gave {error:g} on {len(wanted)} fresh points, and an "
            "error must be 0 or more; do the target's values vary there?"
        )
    groups = np.arange(len(wanted)) % _GROUPS
    kept = (groups != group for group in range(_GROUPS))
    partial = [_called(measure, measure.error, outputs[each], wanted[each]) for each in kept]
    with np.errstate(invalid="ignore"):
        return error, float(np.std(partial)) * math.sqrt(_GROUPS - 1)


def _called(measure: Measure, figure: Figure, outputs: Array, wanted: Array) -> float:
    try:
        with np.errstate(all="ignore"):
            return float(figure(outputs.astype(float), wanted.astype(float)))
    except Exception as error:
        raise InputError(f"the measure {measure.name!r} raised {describe(error)}") from error
