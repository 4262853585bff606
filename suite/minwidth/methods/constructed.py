"""The methods that write a network down: `constructed` on the box, and `unbounded` beyond it."""

import math
import time
from functools import lru_cache, partial

from minwidth.activation.emulation.emulator import emulator_for
from minwidth.activation.emulation.traits import is_relu
from minwidth.errors import MinwidthError, ToleranceMissed, Unsupported
from minwidth.network.measurement.error import ErrorMeter, Measurement
from minwidth.network.measurement.modules import Model
from minwidth.paper.construction.blueprint.blueprint import gap_share
from minwidth.paper.construction.construct import Designs, shortfall
from minwidth.paper.construction.design import Design, find_design
from minwidth.paper.construction.guarantee import (
    GRID_SHARES,
    FlatLayout,
    guaranteed_network,
    require_within_bound,
    why_no_guarantee,
)
from minwidth.paper.construction.level import emulation_slack
from minwidth.paper.construction.planning.choice import (
    FIRST_BUDGET,
    choose_layout,
    refuse_if_out_of_reach,
)
from minwidth.paper.construction.planning.partition import TooDeep
from minwidth.paper.theory.unbounded import on_cube, unbounded_design
from minwidth.plugins.columns import Row
from minwidth.plugins.method import Built, Case, Method
from minwidth.problem.arrays import Stream
from minwidth.problem.task import SameTask, Task

#: Up to this depth, the whole search for a blueprint takes about a second.
_QUICK_DEPTH = 50_000
BLUEPRINT_COLUMNS = {"blueprint_id": str, "gap_width": float, "blueprint_s": float}

#: The error is taken over the cube that reaches this many times as far as the box.
_REACH = 100


def blueprint_columns(design: Design, seconds: float) -> Row:
    blueprint = design.blueprint
    return {"blueprint_id": blueprint.id, "gap_width": blueprint.gap_width, "blueprint_s": seconds}


@lru_cache(maxsize=1)
def _designs(same: SameTask) -> Designs:
    return Designs(same.task)


@lru_cache(maxsize=1)
def _report_points(design: Design, seed: int) -> tuple[ErrorMeter, float]:
    meter = design.meter(Stream.REPORT, seed)
    return meter, meter.estimate(partial(design.relu, engine="torch")).error


def _build(case: Case) -> Built:
    """Writes a network of the minimum width down from the proof, with no training.

    The seed moves only the points on which errors are reported.
    """
    case.target.require_everywhere()
    emulator = emulator_for(case.activation)
    guaranteed = case.options.get("guaranteed", False)
    try:
        if guaranteed:
            found = guaranteed_network(case.task, emulator)
        else:
            found = _designs(SameTask.of(case.task)).network_for(emulator)
    except ToleranceMissed as refusal:
        return Built(None, {"emulation_kind": emulator.kind}, str(refusal))
    design, emulated = found.design, found.emulated
    meter, relu_error = _report_points(design, case.seed)
    if guaranteed:
        require_within_bound(case.task, emulated.network.sup_bound, meter.measure(emulated.network))

    level = emulated.level
    columns = {
        **blueprint_columns(design, found.blueprint_s),
        "layout": design.layout,
        "sup_bound": emulated.network.sup_bound,
        "relu_error": relu_error,
        "emulation_kind": emulator.kind,
        "emulation_level": level.number,
        "emulation_gain": level.chain.gain,
        "emulation_depth": level.chain.depth,
        "emulation_error": level.error,
        "emulation_slack": None if emulated.obstacle else emulation_slack(design, emulator, level),
        "build_s": found.build_s,
    }
    return Built(emulated.network, columns, partial(shortfall, case.task, emulated), meter)


@lru_cache(maxsize=1)
def _estimate(task: Task, guaranteed: bool) -> Row:
    """The blueprint's depth: an emulation may multiply it."""
    if guaranteed and (reason := why_no_guarantee(task)):
        return {"note": reason}
    estimate: Row = {}
    try:
        layout = FlatLayout(task) if guaranteed else choose_layout(task)
        share = GRID_SHARES[0] if guaranteed else FIRST_BUDGET
        depth = layout.size(share * task.tolerance).depth
        estimate["estimated_depth"] = float(math.ceil(depth)) if math.isfinite(depth) else depth
        refuse_if_out_of_reach(layout, budget_share=share)
        if task.target.tokens:  # most of a sequence's knots may merge, which only a plan shows
            plan = layout.build(
                FIRST_BUDGET * task.tolerance, gap_share(task.tolerance, task.p, task.epsilon)
            )
            plan = find_design(task, layout).blueprint if plan.block.depth < _QUICK_DEPTH else plan
            estimate["estimated_depth"] = float(plan.block.depth)
    except MinwidthError as error:
        estimate["note"] = str(error)
    except TooDeep as error:
        estimate["estimated_depth"] = float(error.depth)
    return estimate


class _Constructed(Method):
    version = 1
    implied = {"guaranteed": False}

    def estimate(self, case: Case) -> Row:
        return _estimate(case.task, case.options.get("guaranteed", False))


CONSTRUCTED = _Constructed(
    "constructed",
    _build,
    options={"guaranteed": False},
    columns={
        **BLUEPRINT_COLUMNS,
        "layout": str,
        "sup_bound": float,
        "relu_error": float,
        "emulation_kind": str,
        "emulation_level": int,
        "emulation_gain": float,
        "emulation_depth": int,
        "emulation_error": float,
        "emulation_slack": float,
    },
    metric="emulation_gain",
    shown=("depth", "emulation_gain"),
    caveat=(
        "Gain is the largest weight that stands in for one ReLU, at the least level that meets the "
        "tolerance. Compare it only within one kind of emulation and one task. It follows the gap "
        "width and the activation's input scale, so it does not say which function is better: "
        "emulation_slack is free of that scale, and `minwidth score` compares functions."
    ),
    higher_is_better=("emulation_error", "emulation_slack"),
    uses_device=False,
)


class _CubeMeter(ErrorMeter):
    """It adds what the network gives outside the box, where the target is 0."""

    def __init__(self, design: Design, seed: int) -> None:
        super().__init__(design.task.target, design.task.dtype, design.origin, seed=seed)
        self._design = design

    def measure(self, model: Model, scout: Model | None = None) -> Measurement:
        radius = _REACH * float(abs(self.target.box).max())
        return on_cube(self._design, super().measure(model, scout), radius)


def _build_unbounded(case: Case) -> Built:
    """Writes down a ReLU network that is the target on its box, and 0 outside it."""
    if not is_relu(case.activation):
        raise Unsupported("an emulation holds on a bounded interval only; this method needs ReLU")
    start = time.perf_counter()
    design = unbounded_design(case.task)
    columns = blueprint_columns(design, time.perf_counter() - start)
    reason = f"rounding floor of {case.dtype}"
    return Built(design.relu, columns, reason, _CubeMeter(design, case.seed))


class _Unbounded(Method):
    version = 1


UNBOUNDED = _Unbounded(
    "unbounded",
    _build_unbounded,
    columns=BLUEPRINT_COLUMNS,
    shown=("parameters",),
    uses_device=False,
)
