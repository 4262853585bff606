"""From a target and an activation to a verified network."""

import math
import time
import warnings
from dataclasses import dataclass, replace
from functools import cached_property

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.checks import require_sound
from minwidth.activation.emulation.emulator import Emulator, emulator_for
from minwidth.errors import InputError, MinwidthWarning, ToleranceMissed
from minwidth.network.measurement.error import Measurement, measure_with
from minwidth.network.measurement.modules import record_accuracy
from minwidth.network.module import Network
from minwidth.network.threads import plain_defaults
from minwidth.paper.construction.design import Design, find_design
from minwidth.paper.construction.guarantee import (
    guaranteed_network,
    require_within_bound,
    why_no_guarantee,
)
from minwidth.paper.construction.level import (
    Emulated,
    Found,
    emulate,
    least_level,
    with_own_function,
)
from minwidth.paper.construction.planning.jumps import Jump
from minwidth.paper.construction.planning.layouts import Layout
from minwidth.paper.construction.planning.ridges import RidgeLayout
from minwidth.plugins.catalogue import Plugins, find_activation, find_target
from minwidth.problem import MAX_DEPTH
from minwidth.problem.arrays import Stream
from minwidth.problem.target import Target
from minwidth.problem.task import Task


@dataclass(frozen=True)
class Search:
    """What a search gave: a design or a refusal, and the seconds that it took."""

    outcome: Design | ToleranceMissed
    seconds: float


@dataclass(frozen=True)
class Designs:
    """Each is searched for once, on first need, and then serves every activation."""

    task: Task

    @cached_property
    def narrowest(self) -> Search:
        return self._search(None)

    @cached_property
    def _ridges(self) -> Search | None:
        task = self.task
        has_grid = math.isinf(task.p) and task.target.d_in > 1
        if not has_grid or isinstance(self.narrowest.outcome, Jump):
            return None
        layout = RidgeLayout(task)
        return None if layout.is_hopeless() else self._search(layout)

    def _search(self, layout: Layout | None) -> Search:
        start = time.perf_counter()
        outcome: Design | ToleranceMissed
        try:
            outcome = find_design(self.task, layout)
        except ToleranceMissed as refusal:
            outcome = refusal
        return Search(outcome, time.perf_counter() - start)

    def network_for(self, emulator: Emulator) -> Found:
        """The narrowest network, even if it misses, unless the ridges then pass.

        Raises ToleranceMissed if the task is refused, and the ridges are no help.
        """
        narrowest = _emulated(self.narrowest, emulator)
        if narrowest is not None and not narrowest.emulated.obstacle:
            return narrowest
        wider = _emulated(self._ridges, emulator) if self._ridges else None
        if wider is not None and not wider.emulated.obstacle:
            cause = narrowest.emulated.obstacle if narrowest else str(self.narrowest.outcome)
            return replace(wider, why_wider=cause)
        if narrowest is None:
            raise ToleranceMissed(str(self.narrowest.outcome))
        return narrowest


def _emulated(search: Search, emulator: Emulator) -> Found | None:
    design = search.outcome
    if not isinstance(design, Design):
        return None
    # This compiles the kernel, outside the timing.
    emulate(design, emulator, 0)(design.choosing_meter.inputs[:1])
    start = time.perf_counter()
    emulated = least_level(design, emulator)
    return Found(design, emulated, search.seconds, time.perf_counter() - start)


def shortfall(task: Task, emulated: Emulated, measured: Measurement) -> str:
    """Why the network misses the task's tolerance, or "" if it meets it."""
    if measured.meets(task.tolerance):
        return ""
    if math.isinf(measured.error):
        found = f"overflow at gain {emulated.level.chain.gain:g}: outputs are not finite"
    else:
        found = measured.against(task.tolerance)
    cause = emulated.obstacle or "it passed on the points that chose it, but not on fresh ones"
    return f"{found}; {cause}"


@plain_defaults()
def construct(
    target: Target | str,
    activation: Activation | str = "relu",
    tolerance: float = 1e-2,
    p: float = 2,
    dtype: str = "float64",
    *,
    guaranteed: bool = False,
    max_depth: int = MAX_DEPTH,
    plugins: Plugins = (),
) -> Network:
    """Write down a network of width max(d_in, d_out, 2) within `tolerance` of the target in L^p.

    For p = inf the width is d_in + d_out. Where that is out of reach and one more neuron is not,
    the network has one more, with a warning.

    Args:
        target: A `mw.Target` or its name. A `mw.SequenceTarget` gets a recurrent network.
        activation: A `mw.Activation` or its name.
        tolerance: The error to meet, in each output, relative to its ‖f − mean f‖_p.
        p: The norm's exponent, or inf.
        dtype: "float64" or "float32".
        guaranteed: Prove that the error is at most `net.sup_bound` at every point of the box. It
            needs p = inf, a target with `lipschitz`, and an activation that is exactly a ReLU.
        max_depth: A task that needs more layers is refused.
        plugins: Plugin files that register the names.

    Returns:
        A `mw.Network`, verified on fresh points.

    Raises:
        ToleranceMissed: If the tolerance cannot be met.
        Unsupported: If no construction applies.

    Examples:
        >>> mw.construct("runge", "gelu", 0.1).width
        2
    """
    task = Task(find_target(target, plugins), tolerance, p, dtype, max_depth)
    activation = find_activation(activation, plugins)
    require_sound(activation)
    emulator = emulator_for(activation)
    if not guaranteed:
        return verified_network(Designs(task).network_for(emulator))
    if reason := why_no_guarantee(task):
        raise InputError(reason)
    return verified_network(guaranteed_network(task, emulator))


def verified_network(found: Found) -> Network:
    """The network, once fresh points have confirmed it."""
    task, emulated = found.design.task, found.emulated
    meter = found.design.meter(Stream.REPORT)
    checked = with_own_function(found.design, emulated.network, step=4)
    measured = meter.measure(checked, scout=emulated.network)
    if not measured.meets(task.tolerance):  # its error is then reported, so torch runs every point
        measured = measure_with(meter, emulated.network)
    require_within_bound(task, emulated.network.sup_bound, measured)
    record_accuracy(emulated.network, task.target)
    if reason := shortfall(task, emulated, measured):
        names = f"{emulated.network.activation.name!r} on {task.target.name!r}"
        raise ToleranceMissed(
            f"{names}: {reason}{measured.whereabouts}",
            emulated.network,
        )
    if found.why_wider:
        warnings.warn(
            f"this network is of random ridges, at width {emulated.network.width}. At width "
            f"d_in + d_out: {found.why_wider}",
            MinwidthWarning,
            stacklevel=3,
        )
    return emulated.network
