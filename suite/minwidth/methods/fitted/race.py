"""The fit of one shape, as a race: many starts take a few steps, and the best take many.

The starts first run in heats, each of which keeps the best quarter. The winner then takes the
rest of the budget in rounds. After each round it is judged on fresh points, and its best state is
kept. If it suits only the points that it was fitted to, their number doubles.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from minwidth.methods.fitted.prepared import Prepared, workspace_bytes
from minwidth.methods.fitted.progress import report_progress
from minwidth.methods.fitted.runs import FIRST_DAMPING, Points, Runs, Shape, Steps
from minwidth.methods.fitted.start import deepened, starts, starts_bytes
from minwidth.methods.fitted.units import FEWEST_POINTS, MOST_POINTS, Units
from minwidth.network.module import Network
from minwidth.plugins.method import require_memory
from minwidth.problem.arrays import Stream

#: A budget of n steps has √n / this many starts: 4 for 108 steps, and 21 for 3,000.
_ROOT_PER_START = 2.6
#: The budget's share for the one heat that picks a winner from up to four starts.
_ONE_HEAT = (0.45,)
#: The budget's shares for the two heats of a race with more starts.
_TWO_HEATS = (0.25, 0.2)
#: The steps in a round.
_STEPS_AT_ONCE = 60
#: A fit starts with at least this many output values to fit for each parameter.
_VALUES_EACH = 3
#: The points double whenever the error on fresh ones is this many times the fit's own.
_OVERFIT = 1.5
#: The most entries of the Jacobian.
_MOST_ENTRIES = 2**25
#: There are four fresh points for each fitted one, up to this many.
_MOST_FRESH = 2**14
#: A network with an error under this clearly beats a constant, which is then not tried.
_CLEARLY_FITTED = 0.2
#: For p = inf, the winner minimises these norms in turn.
_TOWARDS_UNIFORM = (8.0, 32.0)
#: The most lines of descent that a search keeps.
_LINES = 6
#: A smaller budget keeps fewer lines, so that each has at least this many steps.
_LEAST_LINE_STEPS = 500
#: The leader of the lines keeps at least as many steps as this many lines get.
_LEADER_SHARES = 1
#: The most starts that deepen one parent.
_CHILDREN = 6
#: A line stops once a round lowers its error by less than this share.
_LINE_PROGRESS = 0.02
#: The leader of the lines goes on down to this share.
_LEADER_PROGRESS = 0.002
#: Fits whose errors are within this ratio are taken to be the same fit.
_SAME_FIT = 1.03


@dataclass(frozen=True)
class Outcome:
    """One run, the network that it hands out, and that network's error on the choosing points.

    `points` is how many the run was fitted to.
    """

    run: Runs
    network: Network
    error: float
    points: int

    @property
    def is_constant(self) -> bool:
        return not self.run.weights.any()


def best_of(outcomes: Iterable[Outcome]) -> Outcome:
    return min(outcomes, key=lambda outcome: outcome.error)


def _distinct(outcomes: Iterable[Outcome]) -> list[Outcome]:
    """From the best to the worst, with one of each group that reached the same error."""
    kept: list[Outcome] = []
    for outcome in sorted(outcomes, key=lambda outcome: outcome.error):
        if not kept or outcome.error > _SAME_FIT * kept[-1].error:
            kept.append(outcome)
    return kept


#: Whether a fit is good enough to stop at.
Enough = Callable[[Outcome], bool]


def _never(_: Outcome) -> bool:
    return False


@dataclass
class Race:
    """`spent` counts steps, and `count` is the number of points to fit."""

    activation: Prepared
    units: Units
    spent: int = 0
    count: int = FEWEST_POINTS
    _rng: np.random.Generator = field(init=False)

    def __post_init__(self) -> None:
        self._rng = np.random.default_rng([Stream.FIT, self.units.seed])

    def run(self, shape: Shape, budget: int, enough: Enough = _never) -> Outcome:
        """The best that the winner ever did, or else a constant."""
        end = self.spent + budget
        return self._final(self._winner(shape, budget), end, enough)

    def lines(
        self, shape: Shape, budget: int, parents: Sequence[Outcome], enough: Enough
    ) -> list[Outcome]:
        """The distinct fits of several lines of descent, the best first.

        A deepened network starts at its parent's error, so in one race the children of the best
        parent beat every other start. Yet the best shallow fit is often a dead end, above all
        for an activation that cannot fold. So each of the `parents` has a race of its own, and
        so have fresh starts. The leader then takes what is left of the budget.
        """
        end, found = self.spent + budget, []
        count = min(budget // _LEAST_LINE_STEPS, _LINES)
        ancestors = [parent.run for parent in parents if not parent.is_constant]
        if count < 2:
            run = self._winner(shape, budget, next(iter(ancestors), None), fresh_too=True)
            return [self._final(run, end, enough)]
        for line in range(count):
            share = (end - self.spent) // (count - line + _LEADER_SHARES)
            stop = self.spent + share
            parent = ancestors[line] if line < min(len(ancestors), count - 1) else None
            run = self._winner(shape, share, parent)
            found.append(self._final(run, stop, enough, _LINE_PROGRESS, more_points=False))
            if enough(found[-1]):
                return found[-1:]
        if not (leader := best_of(found)).is_constant:
            found.append(self._final(leader.run, end, enough, _LEADER_PROGRESS))
        return _distinct(found)

    def _winner(
        self, shape: Shape, budget: int, parent: Runs | None = None, fresh_too: bool = False
    ) -> Runs:
        """The best start after the heats. With a `parent` the starts deepen it, or half of them."""
        p, curve = self.units.task.p, self.activation.curve
        while self.count * shape.d_out < _VALUES_EACH * shape.parameters and self._has_room(shape):
            self.count *= 2
        entrants = max(round(budget**0.5 / _ROOT_PER_START), 1)
        needed = workspace_bytes(shape, self.count) + starts_bytes(shape, entrants)
        require_memory(
            needed, width=shape.width, depth=shape.depth, budget=budget, d_out=shape.d_out
        )
        points = self.units.points(self.count, Stream.FIT, p if math.isfinite(p) else 2.0)
        if parent is None:
            weights = starts(curve, shape, points, entrants, self._rng)
        elif fresh_too:
            children = deepened(curve, parent, shape, points, entrants // 2, self._rng)
            fresh = starts(curve, shape, points, entrants - len(children), self._rng)
            weights = np.vstack([fresh, children])
        else:
            weights = deepened(curve, parent, shape, points, min(entrants, _CHILDREN), self._rng)
        runs = Runs.of(shape, weights, self.activation.own)
        for share in _TWO_HEATS if len(runs) > 4 else _ONE_HEAT:
            runs = self._stepped(
                self.activation.frozen, runs, points, int(share * budget / len(runs))
            )
            runs = runs.best(math.ceil(len(runs) / 4))
        return runs.best(1)

    def _final(
        self, run: Runs, end: int, enough: Enough, progress: float = 0.0, more_points: bool = True
    ) -> Outcome:
        """Step on until `spent` reaches `end`, or until the fit is `enough`, or until a round
        lowers its error by less than the share `progress`."""
        p, length, best = self.units.task.p, max(end - self.spent, 1), None
        before = math.inf
        while best is None or (self.spent < end and not enough(best)):
            stage = int((1 - (end - self.spent) / length) * len(_TOWARDS_UNIFORM))
            exponent = p if math.isfinite(p) else _TOWARDS_UNIFORM[min(stage, 1)]
            points = self.units.points(self.count, Stream.FIT, exponent)
            steps = min(_STEPS_AT_ONCE, end - self.spent)
            run = self._stepped(self.activation.steps, run, points, steps)
            found = self._judged(run, len(points.shares))
            best = best_of([best or found, found])
            report_progress(run.shape, best.error, self.spent)
            stalled = progress and math.isfinite(p) and run.errors[0] > (1 - progress) * before
            before = run.errors[0]
            may_grow = more_points and self.spent < end and self._has_room(run.shape)
            if may_grow and self._overfits(run, exponent):
                self.count, before = 2 * self.count, math.inf
                run = replace(run, damping=run.damping.clip(max=FIRST_DAMPING))
            elif stalled:
                break
        if best.error < _CLEARLY_FITTED:
            return best
        constant = Runs.of(run.shape, np.zeros_like(run.weights), self.activation.own)
        return best_of([self._judged(constant, best.points), best])

    def _stepped(self, steps: Steps, runs: Runs, points: Points, count: int) -> Runs:
        self.spent += count * len(runs)
        return steps(runs, points, count)

    @property
    def _fresh_count(self) -> int:
        return min(4 * self.count, _MOST_FRESH)

    def _judged(self, run: Runs, points: int) -> Outcome:
        network, p = self.units.network(run, self.activation), self.units.task.p
        exponent = p if math.isfinite(p) else _TOWARDS_UNIFORM[-1]
        return Outcome(run, network, self.units.error(network, self._fresh_count, exponent), points)

    def _overfits(self, run: Runs, p: float) -> bool:
        """It is judged in float64: more points would not cure an error from rounding."""
        points = self.units.points(self._fresh_count, Stream.CHOOSE, p)
        return bool(self.activation.steps(run, points, 0).errors[0] > _OVERFIT * run.errors[0])

    def _has_room(self, shape: Shape) -> bool:
        entries = 2 * self.count * shape.d_out * shape.parameters
        return self.count < MOST_POINTS and entries <= _MOST_ENTRIES
