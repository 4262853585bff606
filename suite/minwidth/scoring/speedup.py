"""What a lead is worth: how many times the effort, or the time, the baseline needs for that result.

The answer is read off between two rungs, and never beyond them. There a mean is taken to follow a
power of the effort, as scaling laws do, and a third rung gives that power. If the baseline reaches
the result on no rung, as at the top of the ladder, the two sides change places: the question is
then how little effort the other needs for the baseline's result.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special
from scipy.optimize import approx_fprime, brentq

from minwidth.plugins.columns import Row
from minwidth.problem.arrays import Array
from minwidth.scoring.leads import Runs

#: The powers of the effort that a mean may follow. The power 0 stands for the logarithm.
_POWERS = -2.0, 1.0
#: Two rungs cannot show the power. The first of these is then assumed, and intervals span all.
_USUAL_POWERS = -0.5, 0.0, -1.0


def on_rung(name: str, rung: int) -> str:
    """What a ladder's runs call an activation on one of its rungs."""
    return f"{rung} {name}"


@dataclass(frozen=True)
class Climb:
    """The runs of a whole ladder, under names from `on_rung`, and the log of their seconds."""

    runs: Runs
    efforts: Sequence[float]
    log_seconds: Mapping[str, Array]

    def speedup(self, name: str, baseline: str, rung: int, alpha: float) -> Row:
        """The columns of the speed-ups of `name` on this rung, or the reason why there are none."""
        beside = [k for k in (rung - 1, rung) if 0 <= k < len(self.efforts) - 1]
        if not any(self._improves(baseline, k) for k in beside):
            return {"speedup_reason": f"{baseline} does not improve along the ladder here"}
        for climbing, fixed, sign in ((baseline, name, 1), (name, baseline, -1)):
            wanted = self._mean(fixed, rung)
            nearest_first = sorted(range(len(self.efforts) - 1), key=lambda k: abs(k + 0.5 - rung))
            for k in nearest_first:
                is_between = self._mean(climbing, k) <= wanted <= self._mean(climbing, k + 1)
                if is_between and self._improves(climbing, k):
                    return self._read_off(climbing, fixed, rung, k, sign, alpha)
        return {"speedup_reason": "the two reach the same result nowhere on the ladder"}

    def _mean(self, name: str, rung: int) -> float:
        if on_rung(name, rung) not in self.runs.merits:
            return math.nan
        return self.runs.mean(self.runs.counted(on_rung(name, rung))).value

    def _improves(self, name: str, lower: int) -> bool:
        pair = on_rung(name, lower + 1), on_rung(name, lower)
        return set(pair) <= set(self.runs.merits) and self.runs.lead(*pair).deciding[0] > 0

    def _read_off(
        self, climbing: str, fixed: str, rung: int, lower: int, sign: int, alpha: float
    ) -> Row:
        """Where `climbing` reaches the result of `fixed`, which is above the rung `lower`.

        The intervals follow each run's influence on the answer (the delta method).
        """
        thirds = [(lower + 2, lower + 1), (lower - 1, lower - 1)]  # each with the step to it
        third = [k for k, step in thirds if step >= 0 and self._improves(climbing, step)][:1]
        rungs = [lower, lower + 1, *third]
        names = [on_rung(fixed, rung), *(on_rung(climbing, k) for k in rungs)]
        series = [self.runs.counted(name) for name in names]
        is_timed = all(np.isfinite(self.log_seconds.get(k, math.nan)).any() for k in names[:3])
        series += [self.log_seconds[name] for name in names[:3]] if is_timed else []
        values = np.array(series)
        values[:, ~np.isfinite(values).all(axis=0)] = math.nan
        if np.isfinite(values[0]).sum() < 2:
            return {"speedup_reason": "the rungs share fewer than two seeds or problems"}
        means, efforts = np.nanmean(values, axis=1), np.array(self.efforts)[rungs]
        lead = self.runs.lead(names[0], on_rung(climbing, rung), alpha)
        lead_half = (lead.deciding[1] - lead.deciding[0]) / 2

        def logs(at: Any, power: float | None) -> Any:
            """The logs of the speed-up in effort and in time."""
            reached = _effort_for(at[0], at[1 : len(names)], efforts, power)
            found = [math.log(reached / self.efforts[rung])]
            if is_timed:
                share = math.log(reached / efforts[0]) / math.log(efforts[1] / efforts[0])
                own, first, second = at[len(names) :]
                found.append(first + share * (second - first) - own)
            return sign * np.array(found)

        estimates, unrounded = [], replace(self.runs, scale=replace(self.runs.scale, rounding=0))
        for power in [None] if third else _USUAL_POWERS:
            step = 1e-5 * (means[2] - means[1])
            slopes = np.atleast_2d(approx_fprime(means, logs, step, power))
            for centre, slope in zip(logs(means, power), slopes, strict=True):
                _, low, high = unrounded.interval(slope @ (values - means[:, None]), alpha)
                # The lead's own interval has allowances, and a speed-up is no surer than that.
                half = max(high, -low, abs(slope[0]) * lead_half)
                estimates.append((centre, centre - half, centre + half))
        columns: Row = {}
        for k, name in enumerate(["speedup", "time_speedup"][: 1 + is_timed]):
            centres, lows, highs = np.exp(estimates[k :: 1 + is_timed]).T
            columns |= {name: centres[0], f"{name}_low": lows.min(), f"{name}_high": highs.max()}
        return columns


def _effort_for(wanted: float, merits: Array, efforts: Array, power: float | None) -> float:
    """The effort between the first two at which the merit is `wanted`. A third gives the power."""
    efforts, unit = efforts / efforts[0], efforts[0]

    def misfit(power: float) -> float:
        stretched = special.boxcox(efforts, power)
        return float(stretched[2] / stretched[1] - (merits[2] - merits[0]) / rise)

    rise = merits[1] - merits[0]
    if power is None and misfit(_POWERS[0]) * misfit(_POWERS[1]) < 0:
        power = brentq(misfit, *_POWERS)
    elif power is None:
        power = min(_POWERS, key=lambda each: abs(misfit(each)))
    stretched = special.boxcox(efforts[1], power) * (wanted - merits[0]) / rise
    return float(unit * special.inv_boxcox(stretched, power))
