"""The core's measurement of what a method built: the same for every method."""

import copy
import json
import math
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import torch
from torch import nn

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.checks import require_sound
from minwidth.errors import Unsupported
from minwidth.methods.working_form import shift_caveat, standardised, working_form
from minwidth.network.measurement.error import Measurement, measure_with
from minwidth.network.measurement.modules import evaluating, learnt_of, like, plan_of, size_of
from minwidth.network.measurement.quick import QuickMeter, is_plain
from minwidth.network.measurement.rows import meter_for
from minwidth.network.measurement.timing import forward_ns
from minwidth.network.module import Network
from minwidth.plugins.columns import Row, digits_of
from minwidth.plugins.method import Built, Case, Method
from minwidth.problem.arrays import Stream
from minwidth.problem.task import DTYPES
from minwidth.runner.own_measure import measured_by
from minwidth.runner.scored import Scoring


def assess(method: Method, cases: Sequence[Case], scoring: Scoring | None) -> list[Row]:
    """Build a batch of cases, and give each its status, errors, size and, unless scored, speed."""
    require_sound(cases[0].activation)
    form: Row = {}
    if scoring and scoring.standardise:
        form = _form_columns(cases[0].activation)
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


def _form_columns(activation: Activation) -> Row:
    constants = {f"form_{name}": value for name, value in vars(working_form(activation)).items()}
    return {**constants, "form_caveat": shift_caveat(activation)}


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
