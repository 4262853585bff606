"""The searches for the least depth, or the fewest parameters, that meet a tolerance."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

from minwidth.activation.definition.activation import Activation
from minwidth.errors import Unsupported
from minwidth.methods.fitted.prepared import Prepared
from minwidth.methods.fitted.race import Outcome, Race, best_of
from minwidth.methods.fitted.runs import Shape
from minwidth.methods.fitted.units import FEWEST_POINTS, Units
from minwidth.network.measurement.error import Measurement, Meter, measure_with
from minwidth.network.measurement.meters import meter_for
from minwidth.network.module import Network
from minwidth.network.stack import SamplePlan
from minwidth.paper.theory.widths import generic_width, minimum_width
from minwidth.problem.arrays import Stream
from minwidth.problem.task import Task

#: A step costs the cube of the parameters, and JᵀJ holds their square.
MOST_PARAMETERS = 4096
#: The depths that are tried in turn.
DEPTHS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48)
#: The bisections that go back from the first depth that passes.
_BISECTIONS = 2
#: A search goes no further than this many parameters, beyond which a step takes over 20 ms.
SEARCHED_PARAMETERS = 640
#: The default budget for one shape.
_STEPS = 4000
#: Beyond this many parameters the default budget falls with their square.
_CHEAP_PARAMETERS = 300
#: The least default budget.
_FEWEST_STEPS = 100
#: From this depth on, a search gives up if more depth has stopped helping.
_PATIENT_DEPTH = 12
#: A search goes on while the error that it predicts for its last depth is within this factor of
#: the tolerance.
_HOPE = 2.0
#: After a miss, networks that are wider by these many neurons are tried, for advice.
_WIDER = (1, 2, 4)
#: The depth of those wider networks.
_WIDER_DEPTH = 4
#: A search over widths tries at most this many layers for each neuron of a layer.
_LAYERS_A_NEURON = 4
#: A budget for a search over widths is shared among this many shapes.
_SHAPES_TRIED = 32


@dataclass(frozen=True)
class Fitted:
    """`passed` is the verdict of the choosing points. `points` is how many were fitted to.

    `advice` says, after a miss, what to try.
    """

    network: Network
    steps: int
    points: int
    passed: bool = False
    advice: str = ""


def default_width(task: Task, activation: Activation) -> int:
    """The least width that is known to be enough in the task's norm."""
    if math.isfinite(task.p):
        return task.width
    shape = task.target.d_in, task.target.d_out
    return minimum_width(*shape, activation, "uniform").upper or generic_width(*shape)


def shape_of(task: Task, width: int, depth: int) -> Shape:
    """The shape, or Unsupported if it is past a limit."""
    shape = Shape(task.target.d_in, width, depth, task.target.d_out)
    if shape.parameters > MOST_PARAMETERS:
        raise Unsupported(
            f"width {width} and depth {depth} make {shape.parameters:,} parameters, and a fit "
            f"takes at most {MOST_PARAMETERS:,}; choose a smaller width or depth"
        )
    if depth > task.max_depth:
        raise Unsupported(f"depth {depth} is over the limit of {task.max_depth:,} (max_depth)")
    return shape


def _default_steps(shape: Shape) -> int:
    return max(int(_STEPS * min(_CHEAP_PARAMETERS / shape.parameters, 1) ** 2), _FEWEST_STEPS)


def hopeless(errors: dict[int, float], deepest: int, tolerance: float) -> bool:
    """Whether even the depth `deepest` is likely to miss, given the `errors` of the depths so far.

    The error is taken to fall as a power of the depth. The power comes from what the last
    fourfold increase in depth gained.
    """
    if (depth := max(errors)) < _PATIENT_DEPTH:
        return False
    now, before = (min(e for d, e in errors.items() if d <= most) for most in (depth, depth / 4))
    return not now * (now / before) ** math.log(deepest / depth, 4) <= _HOPE * tolerance


def _holds(large: Shape, small: Shape) -> bool:
    return large.width >= small.width and large.depth >= small.depth


@dataclass(frozen=True)
class Search:
    activation: Prepared
    units: Units

    @cached_property
    def _race(self) -> Race:
        return Race(self.activation, self.units)

    @cached_property
    def _meter(self) -> Meter:
        task = self.units.task
        return meter_for(
            task.target, task.dtype, SamplePlan(task.p), Stream.CHOOSE, self.units.seed
        )

    def at_depth(self, shape: Shape, budget: int | None) -> Fitted:
        """The least error that the budget buys, whatever the tolerance."""
        return self._fitted(self._race.run(shape, budget or _default_steps(shape)))

    def least_depth(self, first: Shape, budget: int | None) -> Fitted:
        """A `budget` is shared equally among the depths that might be tried."""
        task = self.units.task
        shapes = [replace(first, depth=d) for d in DEPTHS if d <= task.max_depth]
        shapes = [first, *(s for s in shapes[1:] if s.parameters <= SEARCHED_PARAMETERS)]
        failed: dict[int, Outcome] = {}
        parents: list[Outcome] = []

        def attempt(shape: Shape) -> Outcome | None:
            share = budget // (len(shapes) + _BISECTIONS) if budget else _default_steps(shape)
            lines = self._race.lines(shape, share, parents, self._passes)
            if self._passes(lines[0]):
                return lines[0]
            failed[shape.depth], parents[:] = lines[0], lines
            return None

        for shape in shapes:
            if found := attempt(shape):
                break
            errors = {depth: outcome.error for depth, outcome in failed.items()}
            if shape == shapes[-1] or hopeless(errors, shapes[-1].depth, task.tolerance):
                advice = self._advice(shape, shapes[-1], budget)
                return replace(self._fitted(best_of(failed.values())), advice=advice)
        assert found
        for _ in range(_BISECTIONS):
            low, high = max(failed, default=0), found.run.shape.depth
            if high - low > 1:
                found = attempt(replace(first, depth=(low + high) // 2)) or found
        return replace(self._fitted(found), passed=True)

    def _advice(self, last: Shape, deepest: Shape, budget: int | None) -> str:
        """A given budget is never exceeded, so with one no wider network is tried."""
        stop = "" if last == deepest else f"more depth stopped helping at {last.depth}; "
        depth = min(_WIDER_DEPTH, last.depth)
        for extra in () if budget else _WIDER:
            shape = replace(last, width=last.width + extra, depth=depth)
            if shape.parameters <= _CHEAP_PARAMETERS and self._passes(self._attempt(shape, None)):
                return f"{stop}width {shape.width} passes at depth {depth}"
        return f"{stop}try width='any', another activation or a larger tolerance or budget"

    def fewest_parameters(self, first: Shape, fixed_depth: bool, budget: int | None) -> Fitted:
        """The search over widths and depths together.

        It tries the largest shapes under a cap on the parameters, and doubles the cap until one
        passes. From then on it tries only shapes with fewer parameters than the last that passed.
        A miss rules out every shape that is neither wider nor deeper.
        """
        shapes, failed, found = self._shapes(first, fixed_depth), [], None
        cap, share = 2 * first.parameters, max(budget // _SHAPES_TRIED, 1) if budget else None
        while shapes:
            if budget and share and self._race.spent + share > budget:
                break
            if not (under := [shape for shape in shapes if shape.parameters <= cap]):
                cap *= 2
                continue
            shape = next(s for s in under if not any(o != s and _holds(o, s) for o in under))
            if self._passes(outcome := self._attempt(shape, share)):
                found, shapes = outcome, [s for s in shapes if s.parameters < shape.parameters]
            else:
                failed.append(outcome)
                shapes = [s for s in shapes if not _holds(shape, s)]
        if found:
            return replace(self._fitted(found), passed=True)
        advice = "try another activation or a larger tolerance or budget"
        return replace(self._fitted(best_of(failed)), advice=advice)

    def _shapes(self, first: Shape, fixed_depth: bool) -> list[Shape]:
        """From `first`, of width 1, to all that a search over widths may try, shallowest first."""
        depths = [d for d in DEPTHS if d <= self.units.task.max_depth]
        shapes = (
            replace(first, width=width, depth=depth)
            for depth in ([first.depth] if fixed_depth else depths)
            for width in range(1, SEARCHED_PARAMETERS // 3)
            if fixed_depth or depth <= _LAYERS_A_NEURON * width
        )
        return [s for s in shapes if s == first or s.parameters <= SEARCHED_PARAMETERS]

    def _attempt(self, shape: Shape, budget: int | None) -> Outcome:
        """A race of its own, which does not inherit the points that another shape needed."""
        self._race.count = FEWEST_POINTS
        return self._race.run(shape, budget or _default_steps(shape), enough=self._passes)

    def _passes(self, outcome: Outcome) -> bool:
        task = self.units.task
        if not outcome.error <= 1.25 * task.tolerance:  # a quick, rough test; the meter is slow
            return False
        return self.passes(outcome.network)

    def passes(self, network: Network) -> bool:
        """The verdict of the choosing points."""
        return self.measured(network).has_room(self.units.task)

    def measured(self, network: Network) -> Measurement:
        return measure_with(self._meter, network)

    def count_steps(self, steps: int) -> None:
        """Add steps that were taken elsewhere to those that this search reports."""
        self._race.spent += steps

    def _fitted(self, outcome: Outcome) -> Fitted:
        return Fitted(outcome.network, self._race.spent, outcome.points)
