"""One network from any method, outside a run: `minwidth build` and `mw.fit`."""

import math
import sys
from pathlib import Path
from typing import Any, Literal

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.checks import require_sound
from minwidth.arguments import as_list, require_count
from minwidth.errors import InputError, ToleranceMissed
from minwidth.methods.fitted.method import ANY, FITTED, best_network
from minwidth.methods.fitted.progress import showing_progress
from minwidth.network.measurement.error import Measurement
from minwidth.network.measurement.modules import record_accuracy
from minwidth.network.module import Network
from minwidth.network.threads import one_thread
from minwidth.plugins.catalogue import Catalogue, Plugins
from minwidth.plugins.method import Case, require_device
from minwidth.problem import MAX_DEPTH
from minwidth.problem.target import Target
from minwidth.problem.task import Task
from minwidth.runner.assessment import measurement_of, reason_for

#: The tolerance that asks for the smallest network that is as good as any that is found.
BEST = "best"


@one_thread()
def build(
    target: Target | str | Path,
    activation: Activation | str,
    method: str | None,
    tolerance: float | str | None,
    p: float,
    dtype: str,
    max_depth: int,
    plugins: Plugins = (),
    seed: int = 0,
    device: str = "cpu",
    **options: Any,
) -> tuple[Network, Measurement]:
    """The tolerance is 0.01 by default, and none if the `options` fix the depth."""
    require_count("seed", seed, least=0)
    require_device(device)
    catalogue = Catalogue(plugins)
    task = Task(catalogue.target(target), _numeric_tolerance(tolerance), p, dtype, max_depth)
    task.target.require_numbers()
    method = method or _method_for(task.target, tolerance, options)
    if tolerance == BEST and method != FITTED.name:
        raise InputError(f"the tolerance {BEST!r} needs the method 'fitted', not {method!r}")
    if several := [name for name, value in options.items() if len(as_list(value)) != 1]:
        raise InputError(f"{several[0]} must be one value; mw.run takes several")
    maker, sigma = catalogue.methods.find(method), catalogue.activations.find(activation)
    checked = maker.checked_options(options, f"options of {method!r}: ")
    case = Case(sigma, task, *next(maker.batches(task, checked, [seed]))[0], device)
    require_sound(sigma)
    with showing_progress():
        built = best_network(case) if tolerance == BEST else maker.build_batch([case])[0]
    if built.model is None:
        raise ToleranceMissed(str(built.reason))
    if not isinstance(built.model, Network):
        raise InputError(f"the method {method!r} gives a plain module, which has no file format")
    record_accuracy(built.model, task.target, seed)
    measured = measurement_of(case, built, built.model)
    fixed = options.get("depth") and options.get("width") != ANY and math.isfinite(measured.error)
    if not (measured.meets(task.tolerance) or tolerance == BEST or (tolerance is None and fixed)):
        reason = reason_for(case, built, measured)
        raise ToleranceMissed(f"{sigma.name!r} on {task.target.name!r}: {reason}", built.model)
    return built.model, measured


def _method_for(target: Target, tolerance: float | str | None, options: dict[str, Any]) -> str:
    """A fit where the target or the options need one, and else the construction."""
    if options.get("guaranteed"):
        if not target.everywhere:
            raise InputError(
                f"target {target.name!r} is data, and a guarantee needs a function with a bound on "
                "its slope: nothing is known between the rows"
            )
        return "constructed"
    return FITTED.name if options or tolerance == BEST or not target.everywhere else "constructed"


def _numeric_tolerance(given: float | str | None) -> float:
    """The tolerance of the task, which is 0.01 where the caller set no number."""
    if given is None or (isinstance(given, str) and given == BEST):
        return 1e-2
    if isinstance(given, str):
        raise InputError(f"tolerance must be a positive number or {BEST!r}, not {given!r}")
    return given


def expectation(measured: Measurement) -> str:
    """What a network of the tolerance "best" promises, as a sentence."""
    text = f"On new rows, expect a relative error of {measured.error:.3g}"
    if measured.error_se:
        text += f" ± {measured.error_se:.1g}"
    if len(measured.parts) > 1:
        text += " in the worst output"
    return f"{text}{measured.whereabouts}."


def fit(
    target: Target | str | Path,
    activation: Activation | str = "gelu",
    tolerance: float | Literal["best"] | None = None,
    p: float = 2,
    dtype: str = "float64",
    *,
    depth: int | None = None,
    width: int | Literal["any"] | None = None,
    budget: int | None = None,
    seed: int = 0,
    device: str = "cpu",
    plugins: Plugins = (),
) -> Network:
    """Fit a narrow network, at the least depth that meets a tolerance.

    Args:
        target: A `mw.Target`, its name, or a CSV file whose last column is the output.
            `mw.Target.from_csv` chooses other columns.
        activation: A `mw.Activation` or its name.
        tolerance: The relative error to meet: 0.01 by default, and none with `depth`.
            "best" is for noisy rows. It gives the smallest network of any width that is as good
            as any that it found, and prints the error to expect, which `mw.measure` gives too.
        p: The norm's exponent, or inf.
        dtype: "float64" or "float32". The network is chosen and verified in it.
        depth: The hidden layers. The whole budget then goes into that depth.
        width: By default max(d_in, d_out, 2). "any" searches for the fewest parameters.
        budget: The most steps.
        seed: It sets the starts and the points, and splits data.
        device: Where to take the steps.
        plugins: Plugin files that register the names.

    Returns:
        A `mw.Network`.

    Raises:
        ToleranceMissed: With what to try, and with the best network as `.network`.

    Examples:
        >>> mw.fit("runge", "tanh", 0.01, dtype="float32").width
        2
    """
    options = {"depth": depth, "width": width, "budget": budget}
    network, measured = build(
        target,
        activation,
        FITTED.name,
        tolerance,
        p,
        dtype,
        MAX_DEPTH,
        plugins,
        seed,
        device,
        **options,
    )
    if tolerance == BEST:
        print(f"Fitted {network.extra_repr()}. {expectation(measured)}", file=sys.stderr)
    return network
