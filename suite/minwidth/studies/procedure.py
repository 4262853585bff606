"""How a study picks its winner, and how many problems it takes to confirm the lead.

Both ask for runs through a function, so that a simulation can stand in for the real ones.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from minwidth.plugins.scale import Scale
from minwidth.scoring.contestants import MOST_PROBLEMS
from minwidth.scoring.leads import ALPHA, UNSEEN_FAILURES, Mean, Runs

#: A pilot takes a third of the setting's own number of problems, but not under this many of them.
_LEAST_PILOT = 25
#: A study stops at this many times the setting's own number of problems, unless told.
_CAP = 6
#: The first round of a race takes this share of the pilot's problems.
_FIRST_ROUND = 1 / 5
#: A race gets this many runs for each problem that the scatter of the differences calls for.
_RACE_RUNS = 3
#: The later rounds of a race get at least this share of the first round's runs.
_LEAST_LATER = 0.4
#: Beyond this many candidates, a race's budget grows with the root of their number, and its
#: first round gets shorter.
_USUAL_CANDIDATES = 20
#: A confirmation that has to go on takes at least this many times the problems that it has.
_LEAST_GROWTH = 1.1
#: A confirmation takes this many problems more than their scatter calls for. Otherwise it would
#: often stop early just because the scatter was low by chance, and its interval would be too short.
SPARE = 10

#: The runs of the named activations on the first so many problems. None is done twice.
Ask = Callable[[Sequence[str], int], Runs]


@dataclass(frozen=True)
class Sizes:
    """A confirmation starts with `pilot` problems, and ends at the precision or at `cap`.

    If `runs_are_cheap`, it goes on past the cap until rare failures are ruled out.
    """

    scale: Scale
    pilot: int
    cap: int
    runs_are_cheap: bool = False

    @classmethod
    def of(
        cls, scale: Scale, usual: int, cap: int | None = None, is_bundled: bool = False
    ) -> "Sizes":
        """`usual` is a score's number of problems. With no precision, there is one size."""
        if scale.precision is None:
            return cls(scale, cap or usual, cap or usual)
        pilot = max(round(usual / 3), min(usual, _LEAST_PILOT))
        if cap is None:
            return cls(scale, pilot, _CAP * usual, runs_are_cheap=is_bundled)
        return cls(scale, min(pilot, cap), cap)

    def needed_for_scatter(self, gap: Mean, compared: int = 1, spare: int = 0) -> int:
        """The problems at which this mean's interval would reach the precision (Stein, 1945)."""
        if self.scale.precision is None or math.isnan(gap.se):
            return self.pilot
        room = self.scale.precision - self.scale.rounding
        problems = gap.count * (gap.half_width(ALPHA / compared) / room) ** 2
        return math.ceil(min(max(problems + spare, self.pilot), self.cap))

    def needed_for_failures(self, stake: float) -> int:
        """The problems at which failures that none of them shows stay within the precision."""
        problems = UNSEEN_FAILURES * stake / (self.scale.precision or math.inf)
        most = MOST_PROBLEMS if self.runs_are_cheap else self.cap
        return math.ceil(min(max(problems, self.pilot), most))


def mean_merit(runs: Runs, name: str) -> float:
    """−inf if a run is missing, or diverged and has no value, so that such a one never wins."""
    return float(np.nan_to_num(runs.counted(name).mean(), nan=-math.inf, neginf=-math.inf))


def race(candidates: Sequence[str], baseline: str, sizes: Sizes, ask: Ask) -> str:
    """The winner. The baseline only shows how much problems scatter.

    Each round keeps the better half, less any that are clearly worse than the leader.
    """
    if len(candidates) == 1:
        return candidates[0]
    count = _first_round(len(candidates), sizes)
    runs = ask(list(dict.fromkeys([baseline, *candidates])), count)
    deviation = _usual_deviation(runs, candidates, baseline)
    as_in_a_pilot = Mean(0, deviation / math.sqrt(sizes.pilot), sizes.pilot - 1, sizes.pilot)
    needed = sizes.needed_for_scatter(as_in_a_pilot)
    left, alive = _later_runs(len(candidates), len(runs.merits) * count, needed), list(candidates)
    while len(alive := _survivors(runs, alive)) > 1:
        rounds = math.ceil(math.log2(len(alive)))
        if extra := int(left / (rounds * len(alive))):
            runs = ask(alive, count := count + extra)
            left -= extra * len(alive)
    return alive[0]


def race_runs(candidates: Sequence[str], baseline: str, sizes: Sizes, done: int) -> tuple[int, int]:
    """The least and the most runs of a race, in which each has the first `done` runs already."""
    entrants, count = len({baseline, *candidates}), _first_round(len(candidates), sizes)
    least = entrants * max(count - done, 0)
    if len(candidates) == 2:  # the better half of two is the winner
        return least, least
    return least, least + int(_later_runs(len(candidates), entrants * count, sizes.cap))


def _crowd(candidates: int) -> float:
    return math.sqrt(max(candidates / _USUAL_CANDIDATES, 1))


def _first_round(candidates: int, sizes: Sizes) -> int:
    return max(round(_FIRST_ROUND * sizes.pilot / math.sqrt(_crowd(candidates))), 2)


def _later_runs(candidates: int, spent: int, needed: int) -> float:
    """The runs for the later rounds, if a confirmation would need so many problems."""
    return max(_RACE_RUNS * _crowd(candidates) * needed - spent, _LEAST_LATER * spent)


def _usual_deviation(runs: Runs, candidates: Sequence[str], baseline: str) -> float:
    """Of a candidate's difference from the baseline, or from another candidate if that is less.

    What all candidates share, such as a lead that differs between strata, hinders no race.
    """
    whole = [runs.counted(name) for name in candidates if mean_merit(runs, name) > -math.inf]
    if len(whole) < 2:
        return 0.0
    gaps = [np.diff(whole, axis=0)]
    if mean_merit(runs, baseline) > -math.inf:
        gaps.append(whole - runs.counted(baseline))
    return min(float(np.median(each.std(axis=1, ddof=1))) for each in gaps)


def _survivors(runs: Runs, alive: Sequence[str]) -> list[str]:
    """Best first. One without a mean is out, unless all are."""
    order = [name for name in alive if mean_merit(runs, name) > -math.inf]
    order.sort(key=lambda name: -mean_merit(runs, name))
    if not order:
        return [max(alive, key=lambda name: np.isfinite(runs.merits[name]).sum())]
    half = order[: math.ceil(len(order) / 2)]
    return [name for name in half if not runs.lead(name, order[0], ALPHA / len(order)).high < 0]


def confirm(winner: str, rivals: Sequence[str], sizes: Sizes, ask: Ask) -> Runs:
    """The runs that decide. Their number rests on their scatter, and never on the lead."""
    names = [*rivals, winner]
    runs = ask(names, sizes.pilot)
    while not any(np.isnan(runs.merits[name]).any() for name in names):
        count = len(runs.merits[winner])
        needed = sizes.needed_for_failures(runs.stake(*names))
        if count >= needed or count > sizes.pilot:  # the scatter is best taken from many problems
            gaps = (runs.lead(winner, name).gap for name in rivals)
            needed = max(needed, *(sizes.needed_for_scatter(g, len(rivals), SPARE) for g in gaps))
        if needed <= count:
            break
        runs = ask(names, max(needed, min(math.ceil(_LEAST_GROWTH * count), sizes.cap)))
    return runs
