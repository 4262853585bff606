"""From a target and an activation to a verified network."""

import math
import warnings

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.checks import require_sound
from minwidth.activation.emulation.derivation import emulator_for
from minwidth.errors import InputError, MinwidthWarning, ToleranceMissed
from minwidth.network.measurement.accuracy import record_accuracy
from minwidth.network.measurement.error import Measurement, measure_with
from minwidth.network.module import Network
from minwidth.network.threads import plain_defaults
from minwidth.paper.construction.designs import Designs, Found
from minwidth.paper.construction.guarantee import (
    guaranteed_network,
    require_within_bound,
    why_no_guarantee,
)
from minwidth.paper.construction.level import Emulated, with_own_function
from minwidth.plugins.catalogue import Plugins, find_activation, find_target
from minwidth.problem import MAX_DEPTH
from minwidth.problem.arrays import Stream
from minwidth.problem.target import Target
from minwidth.problem.task import Task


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

    Example:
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
