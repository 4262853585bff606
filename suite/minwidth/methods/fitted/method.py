"""The method `fitted` as the core sees it, and `mw.fit`."""

import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.checks import require_sound
from minwidth.arguments import Count, Keys, Several, Steps, checked, plain, require_count
from minwidth.errors import InputError, ToleranceMissed, Unsupported
from minwidth.methods.fitted.noise import USE_BEST, best_allowed, stopped_by_noise
from minwidth.methods.fitted.prepared import Prepared, prepared
from minwidth.methods.fitted.progress import showing_progress
from minwidth.methods.fitted.search import Fitted, Search, default_width, shape_of
from minwidth.methods.fitted.units import Units
from minwidth.methods.floors import FLOOR_COLUMNS, floor_columns
from minwidth.methods.working_form import working_form
from minwidth.network.measurement.accuracy import record_accuracy
from minwidth.network.measurement.error import Measurement, measure_with
from minwidth.network.measurement.rows import meter_for
from minwidth.network.module import Network
from minwidth.network.threads import one_thread
from minwidth.plugins.catalogue import Plugins, find_activation, find_target
from minwidth.plugins.columns import Row
from minwidth.plugins.method import Built, Case, Method, require_device, require_plain_task
from minwidth.problem.arrays import Stream
from minwidth.problem.data import DataTarget
from minwidth.problem.target import Target
from minwidth.problem.task import Task

#: The width that asks for the fewest parameters.
ANY = "any"
#: The tolerance that asks for the smallest network that is as good as any that is found.
BEST = "best"


def numeric_tolerance(given: float | str | None) -> float:
    """The tolerance of the task, which is 0.01 where the caller set no number."""
    if given is None or (isinstance(given, str) and given == BEST):
        return 1e-2
    if isinstance(given, str):
        raise InputError(f"tolerance must be a positive number or {BEST!r}, not {given!r}")
    return given


def _width(given: Any) -> Any:
    if given is not None and given != ANY:
        require_count(f"width, if not {ANY!r},", given)
    return plain(given)


Width = Annotated[Any, BeforeValidator(_width)]


class Options(Keys):
    """A list gives a case for each value.

    A depth of None asks for the least that passes, and a width of None for the minimum width.
    """

    depth: Several[Count | None] = [None]
    width: Several[Width] = [None]
    budget: Several[Steps | None] = [None]
    standardise: Several[bool] = [True]


class _ShortOptions(Options):
    """A score's short fit: four starts take 12 steps each, and the best of them 60 more."""

    depth: Several[Count | None] = [6]
    budget: Several[Steps | None] = [108]


def _prepared(activation: Activation, standardise: bool, device: str) -> Prepared:
    return prepared(activation, working_form(activation, standardise), device)


Prepare = Callable[[Activation, bool, str], Prepared]


def _ready(case: Case, prepare: Prepare) -> Prepared:
    return prepare(case.activation, case.options.get("standardise", True), case.device)


def _search(case: Case, prepare: Prepare = _prepared) -> Search:
    require_plain_task(case.task)
    case.target.require_numbers()
    return Search(_ready(case, prepare), Units(case.task, case.seed))


def _found(case: Case, prepare: Prepare = _prepared) -> Fitted:
    search = _search(case, prepare)
    depth, width, budget = (case.options.get(name) for name in ("depth", "width", "budget"))
    width = None if width == ANY else width or default_width(case.task, case.activation)
    shape = shape_of(case.task, width or 1, depth or 1)
    if width and depth:
        return search.at_depth(shape, budget)
    # With no budget, a search on noisy rows would go through every size in vain.
    if isinstance(case.target, DataTarget) and not budget:
        noisy = stopped_by_noise(search, case.target.output_names, width, depth)
        if noisy:
            return noisy
    if width:
        return search.least_depth(shape, budget)
    return search.fewest_parameters(shape, bool(depth), budget)


def best_network(case: Case) -> tuple[Network, Measurement]:
    """The answer to the tolerance "best", and its error on points that played no part in it."""
    depth, width, budget = (case.options.get(name) for name in ("depth", "width", "budget"))
    with one_thread(), showing_progress():
        found = best_allowed(_search(case), None if width == ANY else width, depth, budget)
    return found.network, _reported(case, found.network)


def expectation(measured: Measurement) -> str:
    """What a network of the tolerance "best" promises, as a sentence."""
    text = f"On new rows, expect a relative error of {measured.error:.3g}"
    if measured.error_se:
        text += f" ± {measured.error_se:.1g}"
    if len(measured.parts) > 1:
        text += " in the worst output"
    return f"{text}{measured.whereabouts}."


def _reported(case: Case, network: Network) -> Measurement:
    """Measure a network that is about to be handed out."""
    record_accuracy(network, case.target, case.seed)
    meter = meter_for(case.target, case.dtype, network.origin, Stream.REPORT, case.seed)
    return measure_with(meter, network)


def _reason(case: Case, found: Fitted, measured: Measurement) -> str:
    if math.isinf(measured.error):
        return "outputs are not finite"
    parts = [measured.against(case.tolerance)]
    if found.passed:
        parts.append("it passed on the points that chose it, but not on fresh ones")
    else:
        parts.append(f"the best of {found.steps:,} steps, at depth {found.network.depth}")
    if found.advice:
        parts.append(found.advice)
    if isinstance(case.target, DataTarget) and USE_BEST not in found.advice:
        parts.append(f"if the data is noisy, {USE_BEST}")
    return "; ".join(parts)


def _build(case: Case, prepare: Prepare = _prepared) -> Built:
    """Fits a narrow network by Levenberg-Marquardt, at a given depth or the least that passes."""
    found = _found(case, prepare)
    gradient = _ready(case, prepare).gradient
    columns = {"steps": found.steps, "fit_points": found.points, "gradient": gradient}
    columns |= floor_columns(case, found.network.width)
    return Built(found.network, columns, partial(_reason, case, found))


class _Fitted(Method):
    def build_batch(self, cases: Sequence[Case]) -> list[Built]:
        prepare = cache(_prepared)  # preparing looks the function up by its code and its values
        return [_build(case, prepare) for case in cases]

    def estimate(self, case: Case) -> Row:
        depth, width = (case.options[name] for name in ("depth", "width"))
        try:
            shape_of(case.task, 1 if width == ANY else width or case.task.width, depth or 1)
        except Unsupported as error:
            return {"estimated_depth": depth, "note": str(error)}
        return {"estimated_depth": depth}


FITTED = _Fitted(
    "fitted",
    _build,
    options=Options,
    columns={"budget": int, "steps": int, "fit_points": int, "gradient": str, **FLOOR_COLUMNS},
    metric="depth",
    shown=("depth", "error"),
    caveat="A fitted depth is an upper bound: another seed or a larger budget may need less.",
    usual={"standardise": True},
)
#: The same method with the defaults of a score, under the name that a score's rows have.
SCORED = replace(
    FITTED,
    name="score",
    options=_ShortOptions,
    metric="digits",
    better="higher",
    shown=(),
    caveat="",
)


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

    Example:
        >>> mw.fit("runge", "tanh", 0.01, dtype="float32").width
        2
    """
    options = {"depth": depth, "width": width, "budget": budget}
    for name in ("depth", "budget"):
        require_count(name, 1 if options[name] is None else options[name])
    checked(Options, options)
    require_count("seed", seed, least=0)
    require_device(device)
    task = Task(find_target(target, plugins), numeric_tolerance(tolerance), p, dtype)
    case = Case(find_activation(activation, plugins), task, seed, options, device)
    require_sound(case.activation)
    if tolerance == BEST:
        network, measured = best_network(case)
        print(f"Fitted {network.extra_repr()}. {expectation(measured)}", file=sys.stderr)
        return network
    with one_thread(), showing_progress():
        found = _found(case)
    measured = _reported(case, found.network)
    unasked = depth and width != ANY and tolerance is None and math.isfinite(measured.error)
    if not (unasked or measured.meets(task.tolerance)):
        reason = _reason(case, found, measured) + measured.whereabouts
        names = f"{case.activation.name!r} on {task.target.name!r}"
        raise ToleranceMissed(f"{names}: {reason}", found.network)
    return found.network
