"""The searches for the least emulation level that meets a tolerance, and for its slack."""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from minwidth.activation.emulation.emulator import Emulator, Level
from minwidth.network.measurement.error import Estimate
from minwidth.network.measurement.modules import Model, cross_checked
from minwidth.network.module import Network
from minwidth.network.recurrent import network_of
from minwidth.paper.construction.design import Design
from minwidth.paper.construction.substitution import identity_chain, substitute

#: A level must pass by this many standard errors, so that fresh points rarely disagree.
_ROOM = 5
#: Most levels fail by far. So each is tried on 128 points first, and then on 1,024.
_SCREENS = (128, 1024)
#: An error of this many times the target's range cannot come from a gap.
_SPIKE = 4
#: The two engines agree if they differ at no point by more than this share of the tolerance.
_NEGLIGIBLE = 1e-3

#: The search starts this many halvings further from ReLU than the least whole level is.
_HEAD_START = 1
#: From there it halves or doubles the distance, at most this often, until the verdict changes.
_MOST_HALVINGS = 24
#: Bisection then leaves 2% between a distance that passes and one that does not.
_BISECTIONS = 5


@dataclass(frozen=True)
class Emulated:
    """The least level that passed. If none did, the best, and `obstacle` says what stopped it."""

    network: Network
    level: Level
    obstacle: str = ""


@dataclass(frozen=True)
class Found:
    """A plugin's network with its design, and the seconds that the design and the level took.

    `why_wider` says what stopped the network of the minimum width, if this is not it.
    """

    design: Design
    emulated: Emulated
    blueprint_s: float
    build_s: float
    why_wider: str = ""


class _Failed(NamedTuple):
    """A level that missed, with its network's error; inf if a few points already ruled it out."""

    level: Level
    error: float


def emulate(design: Design, emulator: Emulator, level: float) -> Network:
    """The plugin's network at one level."""
    chains = partial(emulator.chain, level), partial(identity_chain, emulator.activation)
    stack = substitute(design.blueprint, *chains, design.task.dtype)
    return network_of(stack, emulator.activation, design.origin)


def with_own_function(design: Design, network: Network, step: int) -> Model:
    """The network as torch runs it, but for a difference that could change no verdict."""
    allowed = _NEGLIGIBLE * design.task.tolerance * design.choosing_meter.units
    return cross_checked(network, step, allowed)


def _screened_out(design: Design, network: Network) -> bool:
    bounds = (design.choosing_meter.at_least(network, count) for count in _SCREENS)
    return any(not bound <= design.task.tolerance for bound in bounds)


def within_tolerance(design: Design, network: Network) -> bool:
    """The verdict of the choosing points alone."""
    if _screened_out(design, network):
        return False
    return design.choosing_meter.estimate(network).upper(_ROOM) <= design.task.tolerance


def least_level(design: Design, emulator: Emulator) -> Emulated:
    """Try every level in turn: the error need not fall steadily, so none may be skipped."""
    task, meter, depth = design.task, design.choosing_meter, design.blueprint.block.depth
    # Closer to ReLU than this, an emulation changes nothing that rounding would not.
    enough = task.epsilon * min(1.0, design.blueprint.gap_width) / 16
    tried: list[_Failed] = []
    obstacle = ""
    for level in emulator.levels(getattr(torch, task.dtype), enough):
        if tried and depth * level.chain.depth > task.max_depth:
            obstacle = (
                f"level {level.number} needs {depth * level.chain.depth:,} layers, "
                f"over the limit of {task.max_depth:,} (max_depth)"
            )
            break
        if math.isinf(level.error):
            obstacle = f"the function overflows or is NaN at gain {level.chain.gain:g}"
        network = emulate(design, emulator, level.number)
        if _screened_out(design, network):
            tried.append(_Failed(level, math.inf))
            continue
        estimate = meter.estimate(network)
        if estimate.upper(_ROOM) <= task.tolerance and _holds_up(design, network, estimate):
            # The fused engine runs a table of the activation. The real function must pass too.
            estimate = meter.estimate(with_own_function(design, network, step=16))
            if estimate.upper(_ROOM) <= task.tolerance:
                return Emulated(network, level)
        tried.append(_Failed(level, estimate.error))

    best = min(tried, key=lambda failed: (failed.error, failed.level.error)).level
    obstacle = obstacle or _floor(design, best, last=tried[-1].level)
    return Emulated(emulate(design, emulator, best.number), best, obstacle)


def _holds_up(design: Design, network: Network, estimate: Estimate) -> bool:
    """Look for errors that are too rare for the choosing points to show.

    A gap gives a point some other point's value, so an error far beyond their range is a spike.
    """
    meter, larger = design.choosing_meter, design.larger_meter
    span = max(np.ptp(meter.values, axis=0).max(), meter.units.max())
    goal = design.task.tolerance - _ROOM * estimate.error_se
    found = (each.measure(network) for each in (larger, meter) if each)
    return all(measured.error <= goal and measured.sup_error <= _SPIKE * span for measured in found)


def _floor(design: Design, best: Level, last: Level) -> str:
    """Why no level passed, when neither the depth limit nor an overflow ended the search."""
    task = design.task
    if best.error > math.sqrt(task.epsilon) and design.budget_used <= 1:
        return f"the emulation does not converge: it stays {best.error:.2g} from ReLU"
    if design.budget_used > 1:
        return (
            f"rounding floor of {task.dtype}, or a target too rough to resolve: "
            f"the ReLU blueprint itself reaches only {design.estimate.error:.2g}"
        )
    return f"rounding floor of {task.dtype}: no level up to {last.number} is accurate enough"


def emulation_slack(design: Design, emulator: Emulator, least: Level) -> float | None:
    """The largest distance that passes, or None for an exact emulation.

    The distances that are tried are powers of 2, and the level is worked out from them. So every
    rescaled copy of a function tries the same networks. Where a level counts layers, it cannot be
    split, and the distance is that of the least one.
    """
    convergence = emulator.convergence()
    if not convergence.rate > 0 or not 0 < least.error < math.inf:
        return None
    if not getattr(emulator.emulation, "continuous", False) or convergence.rate >= 1:
        return least.error

    def passes(halvings: float) -> bool:
        level = (halvings + math.log2(convergence.constant)) / -math.log2(convergence.rate)
        return within_tolerance(design, emulate(design, emulator, level))

    start = math.floor(-math.log2(least.error)) - _HEAD_START
    first = passes(start)
    step = -1 if first else 1
    walk = range(start + step, start + step * _MOST_HALVINGS, step)
    turn = next((k for k in walk if passes(k) != first), None)
    if turn is None:
        return least.error
    failing, passing = map(float, sorted([turn, turn - step]))
    for _ in range(_BISECTIONS):
        middle = (failing + passing) / 2
        if passes(middle):
            passing = middle
        else:
            failing = middle
    return float(2**-passing)
