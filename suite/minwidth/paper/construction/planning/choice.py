"""Choosing a task's layout, and refusing a task that is out of reach."""

import math

import numpy as np

from minwidth.errors import ToleranceMissed, Unsupported
from minwidth.paper.construction.blueprint.blueprint import gap_share
from minwidth.paper.construction.planning.grids import MOST_INPUTS
from minwidth.paper.construction.planning.jumps import refuse_if_it_jumps
from minwidth.paper.construction.planning.layouts import CellLayout, Layout, LineLayout
from minwidth.paper.construction.planning.segments import Lines, strip_errors
from minwidth.paper.construction.planning.sequences import SequenceLayout
from minwidth.paper.construction.planning.uniform import PlaneLayout
from minwidth.problem import MAX_DEPTH
from minwidth.problem.arrays import Stream, sobol
from minwidth.problem.sequence import SequenceTarget
from minwidth.problem.task import Task

#: The part of the tolerance that a first plan spends outside the gaps.
FIRST_BUDGET = 0.86
#: A refusal advises a tolerance that fits. Its depth is only an estimate, so it must fit this many
#: times into the limit.
_DEPTH_SLACK = 1.5
#: Its gaps must also span about 2^7 steps of the dtype, as narrower ones drown in rounding.
_GAP_SLACK = 1.5**12
#: With more inputs than this even a first plan is slow, so a few slopes give a rough depth first.
_FEW_INPUTS = 6
#: Those slopes are taken over this share of a side.
_SECANT = 1 / 16
#: A task is refused at once if that rough depth has this many more digits than the limit.
_HOPELESS_DIGITS = 4
_INSTEAD = "the method `fitted` needs far fewer layers"


def choose_layout(task: Task) -> Layout:
    """Of the layouts that serve this target and norm, the one of least estimated depth."""
    target, axes = task.target, range(task.target.d_in)
    if isinstance(target, SequenceTarget):
        return _sequence_layout(task, target)
    if math.isinf(task.p):
        refuse_if_it_jumps(task)
        if target.d_in > MOST_INPUTS:
            raise ToleranceMissed(
                f"{target.name!r} has {target.d_in} inputs, and a grid for p = inf takes at most "
                f"{MOST_INPUTS}; {_INSTEAD}"
            )
        if target.d_in > 1:
            return PlaneLayout(task)
    refuse_if_hopeless(task)
    width = target.d_out + 1 if math.isinf(task.p) else task.width
    difficulty = strip_difficulties(task)
    if target.d_out == width:
        return CellLayout(task, difficulty)
    layouts = [
        LineLayout(
            task,
            axis,
            width,
            {other: difficulty[other] for other in axes if other != axis},
            Lines.probes(task, axis).segment_errors.difficulty(),
        )
        for axis in axes
    ]
    return min(layouts, key=lambda layout: layout.size(FIRST_BUDGET * task.tolerance).depth)


def rounded(depth: float) -> str:
    return f"{depth:,.0f}" if depth < 1e9 else _power(math.log10(min(depth, 1e308)))


def _limit(task: Task) -> str:
    return f"over the limit of {task.max_depth:,} (max_depth)"


def _power(digits: float) -> str:
    return f"1e{digits:.0f}"


def refuse_if_hopeless(task: Task) -> None:
    """Before any plan: the strips of many axes multiply, which a few slopes already show."""
    target, dimension = task.target, len(task.target.box)
    if target.d_in <= _FEW_INPUTS:
        return
    points = sobol(64, dimension, Stream.PLAN)
    axes = range(0, target.d_in, math.ceil(target.d_in / 64))  # at most 64 stand for them all
    budget = FIRST_BUDGET * task.tolerance / math.sqrt(target.d_in)
    values, counts = target.at(points), []
    for axis in axes:
        moved = points.copy()
        moved[:, axis] += np.where(points[:, axis] < 0.5, _SECANT, -_SECANT)
        slope = (np.abs(target.at(moved) - values) / task.scale).max(axis=1).mean() / _SECANT
        counts.append(max(slope / math.sqrt(12) / budget, 1.0))
    digits = np.log10(counts).sum() * target.d_in / len(axes) - np.log10(max(counts))
    if digits > math.log10(task.max_depth) + _HOPELESS_DIGITS:
        raise ToleranceMissed(
            f"{target.name!r} at tolerance {task.tolerance:g} and p = {task.p:g} needs about "
            f"{_power(digits)} layers, {_limit(task)}; {_INSTEAD}"
        )


def strip_difficulties(task: Task) -> tuple[float, ...]:
    """For each axis, the relative error of n strips, times n."""
    return tuple(strip_errors(task, axis).difficulty() for axis in range(task.target.d_in))


def _sequence_layout(task: Task, target: SequenceTarget) -> Layout:
    if math.isinf(task.p):
        raise Unsupported("there is no uniform construction (p = inf) for a sequence target")
    if target.length > math.log2(max(task.max_depth, MAX_DEPTH)):
        raise ToleranceMissed(
            f"{target.name!r} needs at least 2^{target.length} layers, over the limit of "
            f"{task.max_depth:,} (max_depth); no tolerance would fit, only a shorter sequence"
        )
    if target.causal:
        target.require_causal()
    refuse_if_hopeless(task)
    return SequenceLayout(task, strip_difficulties(task), target.length, target.causal)


def finest_gap(task: Task) -> float:
    """The distance between neighbouring inputs of the dtype, as a share of the box's side."""
    box = task.target.box
    return task.epsilon * max(float((abs(box).max(axis=1) / (box[:, 1] - box[:, 0])).max()), 1.0)


def refuse_if_out_of_reach(
    layout: Layout, excess: float = 1.0, thinning: float = 1.0, budget_share: float = FIRST_BUDGET
) -> None:
    """Raise ToleranceMissed, naming a tolerance that fits, if the estimate passes a limit.

    `excess` and `thinning` correct the estimated depth and gap, once a build has shown them off.
    `budget_share` is the part of a tolerance that the layout may spend.
    """
    task, finest = layout.task, finest_gap(layout.task)

    def obstacle(tolerance: float, depth_slack: float = 1.0, gap_slack: float = 1.0) -> str:
        size = layout.size(budget_share * tolerance)
        depth = excess * size.depth
        if depth * depth_slack > task.max_depth:
            return f"needs about {rounded(depth)} layers, {_limit(task)}"
        gap = gap_share(tolerance, task.p, task.epsilon) * size.gap / thinning
        if math.isfinite(size.gap) and gap < finest * gap_slack:
            return (
                f"needs gaps of {gap:.1e} of a side (at about {rounded(depth)} layers), "
                f"which {task.dtype} cannot represent (its spacing is {finest:.1e})"
            )
        return ""

    if not (problem := obstacle(task.tolerance)):
        return
    first = max(math.floor(math.log10(task.tolerance)), -17)
    round_numbers = [
        float(f"{digit}e{power}") for power in range(first, 0) for digit in range(1, 10)
    ]
    fits = (
        t for t in round_numbers if t > task.tolerance and not obstacle(t, _DEPTH_SLACK, _GAP_SLACK)
    )
    fitting = next(fits, None)
    advice = f"{fitting:g} would fit" if fitting else "no tolerance below 1 would fit"
    asked = f"{task.target.name!r} at tolerance {task.tolerance:g} and p = {task.p:g}"
    other = "" if task.target.tokens else f"; {_INSTEAD}"
    raise ToleranceMissed(f"{asked} {problem}; {advice}{other}")
