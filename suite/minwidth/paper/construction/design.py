"""The search for a blueprint: the shallowest one within its part of the tolerance.

A layout turns a budget of error into a blueprint, but only predicts the error. So the search builds
one, measures it, and scales the budget by how far it was off. It ends when a blueprint uses nearly
all of its part, or when further attempts stop helping.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from minwidth.activation.definition.activation import Activation
from minwidth.activation.emulation.emulations import Fit
from minwidth.errors import ToleranceMissed
from minwidth.network.measurement.error import ErrorMeter, Estimate
from minwidth.network.module import Network
from minwidth.network.recurrent import network_of
from minwidth.network.stack import SamplePlan, Stack
from minwidth.paper.construction.blueprint.blueprint import Blueprint, gap_share
from minwidth.paper.construction.planning.choice import (
    FIRST_BUDGET,
    choose_layout,
    finest_gap,
    refuse_if_out_of_reach,
)
from minwidth.paper.construction.planning.layouts import Layout, require_depth
from minwidth.paper.construction.planning.partition import TooDeep
from minwidth.problem.arrays import Array, Stream
from minwidth.problem.task import Task

RELU = Activation("relu", torch.relu, emulation=Fit(), monotone=True)

#: The blueprint's part of the tolerance, gaps included. The rest is the emulation's.
BLUEPRINT_SHARE = 0.9
#: The sample grows until the standard error is this share of the tolerance.
_NOISE = 0.008
#: The points in each replicate of the sample, at first and at most.
_FEWEST_POINTS, _MOST_POINTS = 256, 2**14
#: For p = inf the worst point counts, so the sample starts larger.
UNIFORM_POINTS = 2048
#: On a sample of up to this many points an emulation can pass by luck, so it is tried on a larger.
_SMALL_SAMPLE = 1024
#: The blueprint's error counts with this many standard errors added.
_ROOM = 4
#: A blueprint that uses this much of its part cannot get noticeably shallower.
_CLOSE_ENOUGH = 0.985
#: Each correction of the budget aims to use this much of that part.
_AIM = 0.994
#: The error follows the budget only roughly, so one correction stays within these factors.
_LEAST_FACTOR, _MOST_FACTOR = 0.6, 1.5
_ATTEMPTS = 12
#: The attempts in a row that may bring no progress: 2 if some blueprint fits, and 3 if none does.
_PATIENCE_WITH_ONE, _PATIENCE_WITHOUT = 2, 3
#: An attempt whose error is this many times the tolerance is not worth a larger sample.
_HOPELESS = 1.5


@dataclass(frozen=True, eq=False)
class Design:
    """A task with its blueprint.

    `points` sets the size of the sample that every plugin shares. `layout` names the kind of
    blueprint.
    """

    task: Task
    blueprint: Blueprint
    points: int
    layout: str = ""

    @cached_property
    def origin(self) -> SamplePlan:
        def located(axes: Iterable[Array]) -> tuple[Array, ...]:
            sides = zip(self.task.target.box, axes, strict=False)
            return tuple(low + (high - low) * intervals for (low, high), intervals in sides)

        gaps = located(cut.gaps for cut in self.blueprint.strips)
        slivers = located(self.blueprint.slivers)
        length = next(iter(self.task.target.tokens), None)
        return SamplePlan(self.task.p, gaps, slivers, self.points, length)

    @cached_property
    def relu(self) -> Network:
        """The blueprint as it stands, in the task's dtype."""
        blueprint, block = self.blueprint, self.blueprint.block
        with np.errstate(over="ignore"):
            weights, biases = (
                np.asarray(a, self.task.dtype) for a in (block.weights, block.biases)
            )
        stack = Stack(weights, biases, blueprint.d_in, blueprint.d_out, blueprint.recurrence)
        return network_of(stack, RELU, self.origin)

    def meter(self, stream: Stream, seed: int = 0) -> ErrorMeter:
        return ErrorMeter(self.task.target, self.task.dtype, self.origin, stream, seed)

    @cached_property
    def choosing_meter(self) -> ErrorMeter:
        """The points that choose the resolution and the level. No reported figure uses them."""
        return self.meter(Stream.CHOOSE)

    @cached_property
    def larger_meter(self) -> ErrorMeter | None:
        """Other points, where luck matters: for the worst point, and on a small sample."""
        if math.isinf(self.task.p):
            return self.meter(Stream.CHOOSE, seed=1)
        if self.points > _SMALL_SAMPLE:
            return None
        return replace(self, points=4 * self.points).meter(Stream.CHOOSE, seed=1)

    @cached_property
    def estimate(self) -> Estimate:
        return self.choosing_meter.estimate(self.relu)

    @property
    def budget_used(self) -> float:
        """The blueprint's error, with room for chance, as a share of what it may spend."""
        return self.estimate.upper(_ROOM) / (BLUEPRINT_SHARE * self.task.tolerance)


def find_design(task: Task, layout: Layout | None = None) -> Design:
    """Build, measure the real ReLU network, correct the budget, and repeat.

    If rounding keeps every attempt above its share, this returns the most accurate one.
    """
    layout = layout or choose_layout(task)
    refuse_if_out_of_reach(layout)
    budget, share = FIRST_BUDGET * task.tolerance, gap_share(task.tolerance, task.p, task.epsilon)
    best, stalled = None, 0
    points = UNIFORM_POINTS if math.isinf(task.p) else _FEWEST_POINTS
    for _ in range(_ATTEMPTS):
        try:
            blueprint = _build(layout, budget, share)
        except ToleranceMissed:
            # A refusal stands if a smaller budget was needed, and smaller ones were still helping.
            if best is None or (best.budget_used > 1 and not stalled):
                raise
            break
        if best is not None and blueprint.id == best.blueprint.id and math.isinf(task.p):
            attempt = best  # it need not be measured again
        else:
            attempt = _sampled_enough(Design(task, blueprint, points, layout.name))
        points = attempt.points
        if best is None or _cost(attempt) < _cost(best):
            best, stalled = attempt, 0
        else:
            stalled += 1
        patience = _PATIENCE_WITH_ONE if best.budget_used <= 1 else _PATIENCE_WITHOUT
        if _CLOSE_ENOUGH <= best.budget_used <= 1 or stalled >= patience:
            break
        budget *= min(max(_AIM / max(attempt.budget_used, 1e-9), _LEAST_FACTOR), _MOST_FACTOR)
    assert best is not None
    return best


def _cost(attempt: Design) -> tuple[float, int]:
    """Blueprints that fit rank by their depth, ahead of the others, which rank by their error."""
    return max(attempt.budget_used, 1.0), attempt.blueprint.block.depth


def _build(layout: Layout, budget: float, share: float) -> Blueprint:
    """Build within the task's limits, which the first estimate may have misjudged."""
    task = layout.task
    size = layout.size(FIRST_BUDGET * task.tolerance)
    try:
        blueprint = layout.build(budget, share)
        require_depth(task, blueprint.block.depth)
    except TooDeep as error:
        refuse_if_out_of_reach(layout, excess=(error.depth + 0.25) / size.depth)
        raise
    if blueprint.gap_width < finest_gap(task) and math.isfinite(size.gap):
        refuse_if_out_of_reach(layout, thinning=share * size.gap / blueprint.gap_width)
    return blueprint


def _sampled_enough(attempt: Design) -> Design:
    task = attempt.task
    while True:
        noise = attempt.estimate.error_se / (_NOISE * task.tolerance)
        hopeless = attempt.estimate.upper(-2) > _HOPELESS * task.tolerance
        if noise <= 1 or hopeless or attempt.points >= _MOST_POINTS:
            return attempt
        more = attempt.points * (4 if noise > 2 else 2)
        attempt = replace(attempt, points=min(more, _MOST_POINTS))
