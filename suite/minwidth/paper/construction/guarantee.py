"""A network whose error is bounded at every point of the box; docs/construction.md proves it."""

import math
import time

import numpy as np
import torch

from minwidth.activation.definition.chain import Chain
from minwidth.activation.emulation.emulator import Emulator, distance_to_relu
from minwidth.errors import InputError, ToleranceMissed, Unsupported
from minwidth.network.measurement.error import Measurement
from minwidth.paper.construction.blueprint.blueprint import Blueprint
from minwidth.paper.construction.design import UNIFORM_POINTS, Design
from minwidth.paper.construction.designs import Found
from minwidth.paper.construction.level import Emulated, emulate
from minwidth.paper.construction.planning.choice import refuse_if_out_of_reach
from minwidth.paper.construction.planning.flat import FlatLayout
from minwidth.problem.arrays import Array
from minwidth.problem.slope import require_slope
from minwidth.problem.task import Task

#: The shares of the tolerance that the grid may take, tried in turn. The rest is for rounding.
GRID_SHARES = (0.99, 0.9, 0.7, 0.5)
#: An exact emulation is at most this many units in the last place from ReLU.
_EMULATION_ULPS = 4
#: The weights are themselves rounded, in working them out and in storing them. That may move a
#: neuron by this many units in the last place.
_WEIGHT_ULPS = 4
#: The proof needs each neuron to stay within its bound, which has room for this much rounding.
_MOST_DRIFT = 1 / 32
#: Exactness is tried on these bounds before any plan, and later on those of the blueprint.
_FIRST_BOUNDS = (1.0, 2.0**16)


def why_no_guarantee(task: Task) -> str:
    """What the task itself lacks for a guarantee, or ""."""
    if math.isfinite(task.p):
        return f"a guarantee bounds the largest error, so it needs p = inf, not p = {task.p:g}"
    if task.target.tokens:
        return "there is no uniform construction (p = inf) for a sequence target"
    if task.target.lipschitz is None:
        return (
            f"a guarantee needs a bound on the slope of target {task.target.name!r}; declare one "
            "with mw.Target(..., lipschitz=L)"
        )
    return ""


def guaranteed_network(task: Task, emulator: Emulator) -> Found:
    """The network has its `sup_bound`. Raises ToleranceMissed if no bound meets the tolerance."""
    if reason := why_no_guarantee(task):
        raise Unsupported(reason)
    start = time.perf_counter()
    for bound in _FIRST_BOUNDS:
        _exact_chain(emulator, bound, task)
    require_slope(task.target)
    layout = FlatLayout(task)
    allowed = task.tolerance * layout.unit
    for share in GRID_SHARES:
        refuse_if_out_of_reach(layout, budget_share=share)
        blueprint = layout.build(share * task.tolerance, 0.0)
        counts = layout.counts(share * task.tolerance)
        rounding = _rounding(task, blueprint, emulator, layout.largest_slopes(counts))
        bound = layout.bound(counts) + rounding
        if bound <= allowed and rounding <= _MOST_DRIFT * layout.unit:
            design = Design(task, blueprint, UNIFORM_POINTS, layout.name)
            planned = time.perf_counter()
            network = emulate(design, emulator, 0)
            network.sup_bound = bound
            emulated = Emulated(network, emulator.level(0, getattr(torch, task.dtype)))
            return Found(design, emulated, planned - start, time.perf_counter() - planned)
        if rounding > (1 - GRID_SHARES[-1]) * allowed:
            break  # a finer grid would only round more
    remedy = "use float64" if task.dtype == "float32" else "loosen the tolerance"
    raise ToleranceMissed(
        f"{task.target.name!r} at tolerance {task.tolerance:g} has no guarantee in {task.dtype}: "
        f"rounding over {blueprint.block.depth:,} layers could add {rounding / layout.unit:.2g} to "
        f"the error; {remedy}"
    )


def require_within_bound(task: Task, bound: float | None, measured: Measurement) -> None:
    """A point past the bound, if there is one, refutes what the proof assumed."""
    if bound is not None and measured.sup_error > bound:
        raise InputError(
            f"target {task.target.name!r} declares lipschitz={task.target.lipschitz:g}, which "
            f"would bound the error by {bound:.6g}, but it is {measured.sup_error:.6g} at "
            f"x = {measured.sup_point.tolist()}"
        )


def _exact_chain(emulator: Emulator, bound: float, task: Task) -> Chain:
    """The one neuron that is ReLU on [−bound, bound], but for rounding."""
    chain = emulator.chain(0, bound)
    size = bound + _offset(chain)
    for dtype in {torch.float64, getattr(torch, task.dtype)}:
        distance = distance_to_relu(emulator.activation, chain, bound, dtype)
        if chain.depth > 1 or not distance <= _EMULATION_ULPS * torch.finfo(dtype).eps * size:
            raise Unsupported(
                f"a guarantee needs an exact emulation of ReLU by one neuron, and "
                f"{emulator.activation.name!r} has none: its emulation is of the kind "
                f"{emulator.kind!r}. Take a function with a sharp corner and a flat side, or do "
                "without the guarantee"
            )
    return chain


def _offset(chain: Chain) -> float:
    """How far from 0 the chain works, in the blueprint's units. Rounding grows with it."""
    (gain, corner), (_, value) = chain.maps[0], chain.maps[-1]
    return abs(corner / (gain or 1.0)) + abs(value)


def _rounding(task: Task, blueprint: Blueprint, emulator: Emulator, slopes: Array) -> float:
    """The most that rounding adds to an output's absolute error.

    Each neuron is off by a few units in the last place of the terms that it adds up. The exact rest
    of the network passes that on times at most 1 from an output's register, and times at most
    `slopes[i]` from that of input i.
    """
    target, block = task.target, blueprint.block
    bounds, classes = blueprint.bound_classes
    offsets = [_offset(_exact_chain(emulator, float(bound), task)) for bound in bounds]
    sizes = (bounds + offsets)[classes]
    inputs = np.pad(np.abs(target.box).max(axis=1), (0, target.d_out))
    terms = np.einsum("kij,kj->ki", np.abs(block.weights), np.vstack([inputs, sizes]))
    terms += np.abs(block.biases)
    hidden = (terms[:-1] + sizes).sum(axis=0)
    passed_on = hidden[: target.d_in] @ slopes + hidden[target.d_in :]
    ulps = len(hidden) + _EMULATION_ULPS + _WEIGHT_ULPS
    return ulps * task.epsilon * float((task.scale * passed_on + terms[-1, : target.d_out]).max())
