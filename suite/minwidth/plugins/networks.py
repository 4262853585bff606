"""Loading and measuring a network whose activation or target is known by its name."""

from pathlib import Path

from torch import nn

from minwidth.activation.definition.activation import Activation
from minwidth.arguments import require_count
from minwidth.errors import InputError
from minwidth.network.file import read_network
from minwidth.network.measurement.derivatives import measure_derivative
from minwidth.network.measurement.error import Measurement, measure_with
from minwidth.network.measurement.meters import meter_for
from minwidth.network.measurement.modules import like, plan_of
from minwidth.network.module import Network
from minwidth.network.recurrent import network_of
from minwidth.network.threads import plain_defaults
from minwidth.plugins.catalogue import Catalogue, Plugins, find_target
from minwidth.problem.arrays import Stream
from minwidth.problem.data import DataTarget
from minwidth.problem.target import Target
from minwidth.problem.task import DTYPES, dtype_name, require_exponent


@plain_defaults()
def load_network(
    path: str | Path,
    activation: Activation | str | None = None,
    *,
    plugins: Plugins = (),
) -> Network:
    """The network that `net.save` wrote. The file holds no code, only the activation's name.

    Args:
        path: The file.
        activation: The activation itself, if it is not installed.
        plugins: Plugin files that register its name.

    Returns:
        A `mw.Network`.

    Examples:
        >>> _ = mw.construct("runge", "relu", 0.1).save("net.safetensors")
        >>> mw.load_network("net.safetensors").width
        2
    """
    stored, shelf = read_network(Path(path).expanduser()), Catalogue(plugins).activations
    if activation is None and stored.activation not in shelf.items:
        raise InputError(
            f"{path} needs the activation {stored.activation!r}, and no installed plugin has it; "
            "install its plugin, or pass plugins=[FILE] or activation=mw.Activation(...)"
        )
    found = shelf.find(stored.activation if activation is None else activation)
    if not stored.made_with(found):
        raise InputError(
            f"{path} was built with an activation {stored.activation!r} whose values differ from "
            f"those of the {found.name!r} at hand; its weights are wrong for this one"
        )
    network = network_of(stored.stack, found, stored.origin)
    network.accuracy, network.sup_bound = stored.accuracy, stored.sup_bound
    return network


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
        derivative: 1 or 2 holds autograd's gradient or Hessian against central differences of the
            target, leaving out 0.4% of each axis at both ends. The target is refused if two step
            sizes disagree by 0.1%, as they do at a kink or in float32.
        plugins: Plugin files that register the name.

    Returns:
        `error` (relative, in L^p), `error_se`, `sup_error` (absolute), `sup_point`, and
        `output_errors`: each output's error against its own spread, by name. `error` is the
        largest of those.

    Examples:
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
