"""The method `fitted` as the core sees it."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Annotated, Any

from pydantic import BeforeValidator

from minwidth.activation.definition.activation import Activation
from minwidth.arguments import Count, Keys, Several, Steps, plain, require_count
from minwidth.errors import Unsupported
from minwidth.methods.fitted.noise import USE_BEST, best_allowed, stopped_by_noise
from minwidth.methods.fitted.prepared import Prepared, prepared
from minwidth.methods.fitted.search import Fitted, Search, default_width, shape_of
from minwidth.methods.fitted.units import Units
from minwidth.methods.working_form import working_form
from minwidth.network.measurement.error import Measurement
from minwidth.paper.theory.floors import FLOOR_COLUMNS, floor_columns
from minwidth.plugins.columns import Row
from minwidth.plugins.method import Built, Case, Method, require_plain_task
from minwidth.problem.data import DataTarget

#: The width that asks for the fewest parameters.
ANY = "any"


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


def best_network(case: Case) -> Built:
    """The answer to the tolerance "best"."""
    depth, width, budget = (case.options.get(name) for name in ("depth", "width", "budget"))
    return Built(
        best_allowed(_search(case), None if width == ANY else width, depth, budget).network
    )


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
    version = 1
    implied = {"standardise": True}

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
)
