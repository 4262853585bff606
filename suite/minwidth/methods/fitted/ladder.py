"""The search for noisy rows: ever larger networks, each under a prior, until size stops helping.

Each shape is a rung, and is judged on the choosing rows. Where noise sets the error, the rungs
level off at that noise.

The prior is that of the evidence approximation (MacKay, 1992). The weights fall into groups, and
each group is taken to be drawn from a normal distribution of its own. Rounds of steps alternate
with a new estimate of those distributions and of the noise, so nothing is tuned on held-out rows.
The weights that leave each input are a group, which lets a fit switch off an idle input.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from minwidth.methods.fitted.prepared import Prepared, workspace_bytes
from minwidth.methods.fitted.progress import report_progress
from minwidth.methods.fitted.runs import FIRST_DAMPING, Points, Runs, Shape
from minwidth.methods.fitted.start import starts
from minwidth.methods.fitted.units import MOST_POINTS, Units
from minwidth.network.module import Network
from minwidth.plugins.method import require_memory
from minwidth.problem.arrays import Array, Indices, Stream

#: The steps of a round.
ROUND_STEPS = 12
#: The penalty on every weight in the first round. It is weak, so that a fit can bend at all.
_FIRST_PRIOR = 1e-4
#: The evidence takes the fit for a linear one, which understates how well it can learn the noise.
#: So the penalty is this many times what the evidence gives.
_CAUTION = 3.0
#: A round changes a group's penalty by at most this factor.
_MOST_CHANGE = 10.0
#: Each group is estimated as if it also held this many weights of size 1. Without them a group
#: that is near 0 would be held there for good.
_SPARE_WEIGHTS = 1e-3
#: The noise is estimated from at least this share of the rows, however many the fit uses up.
_LEAST_FREE_SHARE = 0.05
#: A clean output counts at most this many times as much as the noisiest one.
_MOST_EMPHASIS = 30.0

#: How far each start of a rung is bent; see `start.starts`.
_BENDS = (0.03, 0.1, 0.3, 0.6)
#: The rounds that every start takes, before the best one goes on alone.
_HEAT_ROUNDS = 2
#: The most rounds that the best start takes after that.
_FINAL_ROUNDS = 16
#: It stops early once this many rounds in a row have each gained less than `_ROUND_GAIN`.
_IDLE_ROUNDS = 3
_ROUND_GAIN = 0.005
#: The rounds on the fitting and the choosing rows together, once a network is chosen.
_LAST_ROUNDS = 4
#: A rung is fitted to at least this many rows, if the table has them.
_FEWEST_ROWS = 2**11
#: Beyond that, this many rows for each parameter leave little to gain from more.
_ROWS_EACH = 16
#: More size has stopped helping once this many times the parameters gave no better network.
_PATIENCE = 3
#: Small networks can all fail alike, so the climb goes on to at least this many parameters.
_FEWEST_PARAMETERS = 150
#: A network is as good as another if it is within this many standard errors of it.
_STANDARD_ERRORS = 2
#: However few the rows, it is not as good if its error is larger by this share.
_MOST_LOSS = 0.05
#: For p = inf, networks are fitted and compared in this norm.
_NEARLY_UNIFORM = 8.0


@dataclass(frozen=True)
class Posterior:
    """One run in standard units, with the penalty on each of its weights.

    `noise` is each output's estimated noise. It is 1 until a round has been taken.
    """

    run: Runs
    prior: Array
    noise: Array

    @classmethod
    def at_start(cls, run: Runs) -> "Posterior":
        return cls(run, np.full(run.shape.parameters, _FIRST_PRIOR), np.ones(run.shape.d_out))


def groups_of(shape: Shape) -> Indices:
    """The group of each weight. The first map has one for each input and one for its biases, each
    later hidden map is one, and the last has one for each output's weights and each one's bias."""
    groups = np.empty(shape.parameters, dtype=int)
    first, *hidden, last = shape.maps(groups)
    first[:] = np.arange(shape.d_in + 1)
    for layer, affine in enumerate(hidden):
        affine[:] = shape.d_in + 1 + layer
    last[:] = shape.d_in + shape.depth + np.arange(shape.d_out)[:, None]
    last[:, -1] += shape.d_out
    return groups


def next_round(activation: Prepared, state: Posterior, points: Points) -> Posterior:
    """Steps under the present prior, and then a new estimate of the prior and the noise."""
    shape, count = state.run.shape, len(points.shares)
    # Outputs are fitted in units of their own noise, or a noisy one would drown a clean one.
    emphasis = np.minimum(state.noise.max() / state.noise, _MOST_EMPHASIS)
    stretch = np.ones(shape.parameters)
    list(shape.maps(stretch))[-1][:] = emphasis[:, None]
    points = replace(points, y=points.y * emphasis[:, None], prior=state.prior / stretch**2)
    damping = state.run.damping.clip(max=FIRST_DAMPING)
    run = replace(state.run, weights=state.run.weights * stretch, damping=damping)
    run = activation.steps(run, points, ROUND_STEPS)
    if not 0 < run.errors[0] < np.inf:
        return replace(state, run=replace(run, weights=run.weights / stretch))

    misfit, settled = activation.reference.settled_shares(run, points)
    weights = run.weights[0] / stretch
    free_rows = max(count - settled.sum() / shape.d_out, _LEAST_FREE_SHARE * count)
    variances = (misfit**2 @ points.shares) * count / free_rows
    groups = groups_of(shape)
    precisions = (np.bincount(groups, settled) + _SPARE_WEIGHTS) / (
        np.bincount(groups, weights**2) + _SPARE_WEIGHTS
    )
    prior = _CAUTION * precisions[groups] * variances.mean() / count
    prior = prior.clip(state.prior / _MOST_CHANGE, state.prior * _MOST_CHANGE)
    noise = np.maximum(np.sqrt(variances) / emphasis, np.finfo(float).eps)
    return Posterior(replace(run, weights=weights[None]), prior, noise)


@dataclass(frozen=True)
class Rung:
    """`losses` is |misfit|^p of `network` on the choosing rows: (rows, outputs)."""

    state: Posterior
    network: Network
    losses: Array

    @property
    def shape(self) -> Shape:
        return self.state.run.shape

    @property
    def loss(self) -> float:
        """The geometric mean over the outputs, so that each counts by its relative change."""
        return float(np.exp(np.log(self.losses.mean(axis=0)).mean()))


@dataclass
class Ladder:
    """`spent` counts steps. A `budget` ends the climb early, and is never exceeded."""

    activation: Prepared
    units: Units
    budget: int | None = None
    spent: int = 0
    _rng: np.random.Generator = field(init=False)

    def __post_init__(self) -> None:
        self._rng = np.random.default_rng([Stream.FIT, self.units.seed, 1])

    @property
    def _p(self) -> float:
        p = self.units.task.p
        return p if math.isfinite(p) else _NEARLY_UNIFORM

    def climb(
        self, shapes: Sequence[Shape], enough: Callable[[Network], bool] = lambda _: False
    ) -> list[Rung]:
        """The rungs up to the first that is `enough`, or up to where more size stopped helping."""
        rungs: list[Rung] = []
        for shape in shapes:
            if rungs and (self._has_levelled_off(rungs) or not self._can_afford(self._rung_rounds)):
                break
            rungs.append(self._rung(shape))
            if enough(rungs[-1].network):
                break
        return rungs

    def smallest_of_the_best(self, rungs: Sequence[Rung]) -> Rung:
        """The first rung that is no worse than the best beyond chance, compared row by row."""
        best = min(rungs, key=lambda rung: rung.loss)
        for rung in rungs:
            excess = ((rung.losses - best.losses) / best.losses.mean(axis=0)).mean(axis=1)
            standard_error = excess.std() / math.sqrt(len(excess))
            if excess.mean() <= min(_STANDARD_ERRORS * standard_error, self._p * _MOST_LOSS):
                return rung
        return best

    def finished(self, rung: Rung) -> tuple[Network, int]:
        """The rung fitted on to the choosing rows too, and the number of its rows."""
        fitting, choosing = (
            self.units.points(self._count(rung.shape), stream, self._p)
            for stream in (Stream.FIT, Stream.CHOOSE)
        )
        points, state = fitting + choosing, rung.state
        for _ in range(_LAST_ROUNDS):
            if self._can_afford(1):
                state = self._round(state, points)
        finished = self._judged(state)
        # These rows now flatter it, so it can only be worse there if the steps went wrong.
        return min(finished, rung, key=lambda each: each.loss).network, len(points.shares)

    def _has_levelled_off(self, rungs: Sequence[Rung]) -> bool:
        largest, enough = (
            r.shape.parameters for r in (rungs[-1], self.smallest_of_the_best(rungs))
        )
        return largest >= max(_PATIENCE * enough, _FEWEST_PARAMETERS)

    @property
    def _rung_rounds(self) -> int:
        return len(_BENDS) * _HEAT_ROUNDS + _LAST_ROUNDS

    def _can_afford(self, rounds: int) -> bool:
        return self.budget is None or self.spent + rounds * ROUND_STEPS <= self.budget

    def _count(self, shape: Shape) -> int:
        wanted = max(_ROWS_EACH * shape.parameters // shape.d_out, _FEWEST_ROWS)
        return min(1 << (wanted - 1).bit_length(), MOST_POINTS)

    def _rung(self, shape: Shape) -> Rung:
        points = self.units.points(self._count(shape), Stream.FIT, self._p)
        # The estimate of the prior holds a few more copies of the Jacobian than the steps do.
        needed = 4 * workspace_bytes(shape, len(points.shares))
        require_memory(needed, width=shape.width, depth=shape.depth, d_out=shape.d_out)
        heat = []
        for bend in _BENDS:
            weights = starts(self.activation.curve, shape, points, 1, self._rng, bend)
            state = Posterior.at_start(Runs.of(shape, weights, self.activation.own))
            for _ in range(_HEAT_ROUNDS):
                if self._can_afford(1):
                    state = self._round(state, points)
            heat.append(self._judged(state))
        best = latest = min(heat, key=lambda rung: rung.loss)
        idle = 0
        for _ in range(_FINAL_ROUNDS):
            if idle == _IDLE_ROUNDS or not self._can_afford(1 + _LAST_ROUNDS):
                break
            latest = self._judged(self._round(latest.state, points))
            gained = latest.loss < (1 - _ROUND_GAIN) ** self._p * best.loss
            idle = 0 if gained else idle + 1
            best = min(best, latest, key=lambda rung: rung.loss)
        return best

    def _round(self, state: Posterior, points: Points) -> Posterior:
        self.spent += ROUND_STEPS
        return next_round(self.activation, state, points)

    def _judged(self, state: Posterior) -> Rung:
        network = self.units.network(state.run, self.activation)
        misfit = self.units.misfit(network, _FEWEST_ROWS)
        # An output that overflows or is exact must not turn the comparisons into NaN.
        sizes = np.nan_to_num(np.abs(misfit), nan=np.inf).clip(1e-15, 1e15)
        rung = Rung(state, network, np.minimum(sizes**self._p, 1e100) + 1e-100)
        report_progress(rung.shape, (rung.shape.d_out * rung.loss) ** (1 / self._p), self.spent)
        return rung
