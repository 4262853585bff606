"""Measuring a module against a target that is known by its name."""

from pathlib import Path

from torch import nn

from minwidth.arguments import require_count
from minwidth.errors import InputError
from minwidth.network.measurement.derivatives import measure_derivative
from minwidth.network.measurement.error import Measurement, measure_with
from minwidth.network.measurement.modules import like, plan_of
from minwidth.network.measurement.rows import meter_for
from minwidth.network.module import Network
from minwidth.network.threads import plain_defaults
from minwidth.plugins.catalogue import Plugins, find_target
from minwidth.problem.arrays import Stream
from minwidth.problem.data import DataTarget
from minwidth.problem.target import Target
from minwidth.problem.task import DTYPES, dtype_name, require_exponent


@plain_defaults()
def measure(
    net: nn.Module,
    target: Target | str | Path,
    p: float | None = None,
    seed: int = 0,
    *,
    derivative: int = 0,
    plugins: Plugins = (),
) -> Measurement:
    """Measure any torch module, in its own dtype, on points that played no part in building it.

    Args:
        net: A module from (n, d_in) to (n, d_out).
        target: A `mw.Target`, its name or a CSV file.
        p: The norm's exponent: by default the one that the network was built for, or else 2.
        seed: It draws the points, or splits data. A `mw.Network` that was fitted to data is
            measured on all the rows that it has not met, whatever the seed.
        derivative: 1 or 2 measures the gradient or the Hessian that autograd gives.
        plugins: Plugin files that register the name.

    Returns:
        `error` (relative, in L^p), `error_se`, `sup_error` (absolute), `sup_point`, and
        `output_errors`: each output's error against its own spread, by name. `error` is the
        largest of those.

    Example:
        >>> net = mw.fit("runge", "tanh", 1e-3)
        >>> mw.measure(net, "runge").error < mw.measure(net, "runge", derivative=1).error < 0.1
        True
    """
    if derivative not in (0, 1, 2):
        raise InputError(f"derivative must be 0, 1 or 2, not {derivative!r}")
    target = find_target(target, plugins)
    target.require_numbers()
    if not isinstance(net, nn.Module):
        raise InputError(f"expected a torch module to measure, not a {type(net).__name__}")
    if isinstance(net, Network) and isinstance(target, DataTarget):
        target = target.with_columns(net.columns)
    if isinstance(net, Network) and (net.d_in, net.d_out) != (target.d_in, target.d_out):
        raise InputError(
            f"the network maps {net.d_in} -> {net.d_out}, "
            f"but target {target.name!r} maps {target.d_in} -> {target.d_out}"
        )
    plan, dtype = plan_of(net, p), dtype_name(like(net).dtype)
    require_exponent(plan.p)
    require_count("seed", seed, least=0)
    if dtype not in DTYPES:
        raise InputError(f"a module is measured in float64 or float32, not {dtype}")
    if derivative:
        return measure_derivative(net, target, int(derivative), dtype, plan, seed)
    return measure_with(meter_for(target, dtype, plan, Stream.REPORT, seed), net)
