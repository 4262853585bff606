"""One network from any method, outside a run."""

import math

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.checks import require_sound
from minwidth.arguments import require_count
from minwidth.errors import InputError, ToleranceMissed
from minwidth.methods.fitted.method import ANY, BEST, FITTED, best_network, numeric_tolerance
from minwidth.methods.fitted.progress import showing_progress
from minwidth.network.measurement.accuracy import record_accuracy
from minwidth.network.measurement.error import Measurement
from minwidth.network.module import Network
from minwidth.network.threads import one_thread
from minwidth.plugins.catalogue import Catalogue, Plugins
from minwidth.plugins.method import Case
from minwidth.problem.target import Target
from minwidth.problem.task import Task
from minwidth.runner.assessment import measurement_of, reason_for


def build(
    target: Target | str,
    activation: Activation | str,
    method: str | None,
    tolerance: float | str | None,
    p: float,
    dtype: str,
    max_depth: int,
    plugins: Plugins = (),
    seed: int = 0,
    **options: int | str,
) -> tuple[Network, Measurement]:
    """The tolerance is 0.01 by default, and none if the `options` fix the depth.

    With no `method`, data and the tolerance "best" are fitted, and all else is constructed.
    """
    require_count("seed", seed, least=0)
    catalogue = Catalogue(plugins)
    task = Task(catalogue.target(target), numeric_tolerance(tolerance), p, dtype, max_depth)
    task.target.require_numbers()
    if method is None:
        method = "constructed" if task.target.everywhere and tolerance != BEST else FITTED.name
    maker, sigma = catalogue.methods.find(method), catalogue.activations.find(activation)
    checked = maker.checked_options(options, f"options of {method!r}: ")
    case = Case(sigma, task, *next(maker.batches(task, checked, [seed]))[0])
    require_sound(sigma)
    if tolerance == BEST:
        if method != FITTED.name:
            raise InputError(f"the tolerance {BEST!r} needs the method 'fitted', not {method!r}")
        return best_network(case)
    with one_thread(), showing_progress():
        (built,) = maker.build_batch([case])
    if built.model is None:
        raise ToleranceMissed(str(built.reason))
    if not isinstance(built.model, Network):
        raise InputError(f"the method {method!r} gives a plain module, which has no file format")
    record_accuracy(built.model, task.target, seed)
    measured = measurement_of(case, built, built.model)
    fixed = "depth" in options and options.get("width") != ANY and math.isfinite(measured.error)
    if not (measured.meets(task.tolerance) or (tolerance is None and fixed)):
        reason = reason_for(case, built, measured)
        raise ToleranceMissed(f"{sigma.name!r} on {task.target.name!r}: {reason}", built.model)
    return built.model, measured
