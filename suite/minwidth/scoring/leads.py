"""The one statistics of scores and studies: a lead over paired runs, its interval and its verdict.

It works on *merits*: results with the sign that makes more better. A merit is NaN for a run that is
missing, and −inf for one that diverged.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special  # scipy.stats has the same functions, and is slow to import

from minwidth.plugins.scale import Scale
from minwidth.problem.arrays import Array, Indices
from minwidth.scoring.evidence import ROUNDING_SHARE

#: The chance that an interval misses its truth, before any correction for a whole table.
ALPHA = 0.05
#: With fewer values than this, even their range holds their median less than 95% of the time.
FEWEST_SEEDS = 6

BETTER, WORSE, EQUIVALENT, UNDECIDED = "better", "worse", "equivalent", "undecided"
#: The verdict where the runs are no evidence.
NO_VERDICT = "none"
#: A failure that n runs did not show has a rate under 3.3/n, at 96%. The usual 3/n would spend all
#: of the 5% on this risk, and leave none for the scatter.
UNSEEN_FAILURES = 3.3


@dataclass(frozen=True)
class Mean:
    """A mean of `count` values, whose standard error has `freedom` degrees of freedom."""

    value: float = math.nan
    se: float = math.nan
    freedom: float = math.nan
    count: int = 0

    def half_width(self, alpha: float = ALPHA) -> float:
        """Half of Student's t interval, which misses the truth with the chance `alpha`."""
        return -float(special.stdtrit(self.freedom, alpha / 2)) * self.se


def stratified_mean(values: Array, strata: Indices | int = 0, overlap: Array | float = 0) -> Mean:
    """The mean of the finite values. Only the scatter within a stratum counts as chance.

    That is so because each stratum has a fixed share of the problems. If one has a single problem,
    all count as one stratum. For splits of one table, `overlap` is the reporting rows for each
    fitting row: that share of the variance stays however many splits are taken (Nadeau and Bengio,
    2003).
    """
    finite = np.isfinite(values)
    values, strata, overlap = (
        each[finite] for each in np.broadcast_arrays(values, strata, overlap)
    )
    if len(values) < 2:
        return Mean(count=len(values))
    _, strata, sizes = np.unique(strata, return_inverse=True, return_counts=True)
    if sizes.min() < 2:
        strata, sizes = 0 * strata, np.array([len(values)])
    centred = values - (np.bincount(strata, values) / sizes)[strata]
    variances = np.bincount(strata, centred**2) / (sizes - 1)
    parts = variances * sizes * (1 + np.bincount(strata, overlap))
    freedom = float(len(values) - len(sizes))
    if parts.any():  # Welch and Satterthwaite, as one stratum may hold all the scatter
        shares = parts / parts.sum()
        freedom = 1 / (shares**2 / (sizes - 1)).sum()
    return Mean(float(values.mean()), math.sqrt(parts.sum()) / len(values), freedom, len(values))


def median_interval(values: ArrayLike) -> tuple[float, float]:
    """Order statistics that hold the median.

    With one value the interval is that value. With two to five it is infinite.
    """
    ordered = np.sort(values)
    if 1 < len(ordered) < FEWEST_SEEDS:
        return -math.inf, math.inf
    at_most_below = special.bdtr(np.arange(len(ordered)), len(ordered), 0.5)
    outer = max(int(np.searchsorted(at_most_below, ALPHA / 2)) - 1, 0)
    return float(ordered[outer]), float(ordered[-1 - outer])


@dataclass(frozen=True)
class Lead:
    """The interval of the mean gap is `low` to `high`. `origins` is the one over recordings."""

    gap: Mean = field(default_factory=Mean)
    low: float = math.nan
    high: float = math.nan
    origins: tuple[float, float] | None = None
    wins: int = 0
    verdict: str = NO_VERDICT
    reason: str = ""

    @property
    def deciding(self) -> tuple[float, float]:
        """The interval that the verdict follows."""
        return self.origins or (self.low, self.high)


@dataclass(frozen=True)
class Runs:
    """The merits of each activation on the same problems, and what is known of those problems.

    `origins` names the recording that each is cut from. `stratified_mean` explains the others.
    """

    scale: Scale
    merits: Mapping[str, Array]
    strata: Indices | int = 0
    overlap: Array | float = 0.0
    origins: Any = None

    def counted(self, name: str) -> Array:
        """The merits, with the setting's worst for each run that diverged, if it has a worst."""
        own = self.merits[name]
        if self.scale.worst is None:
            return own
        return np.where(own == -math.inf, self.scale.sign * self.scale.worst, own)

    def mean(self, values: Array) -> Mean:
        return stratified_mean(values, self.strata, self.overlap)

    def interval(self, values: Array, alpha: float = ALPHA) -> tuple[float, float, float]:
        """The mean of a value on each problem, and its ends: over recordings, if there are some."""
        mean = self.mean(values)
        half = mean.half_width(alpha) + self.scale.rounding
        ends = mean.value - half, mean.value + half
        return mean.value, *(self.over_origins(values, *ends, alpha) or ends)

    def stake(self, *names: str) -> float:
        """What a run that diverges costs the best of these, or 0 if the setting has no worst."""
        if self.scale.worst is None:
            return 0.0
        best = max(float(np.nanmean(self.counted(name))) for name in names)
        return max(best - self.scale.sign * self.scale.worst, 0.0)

    def lead(self, name: str, other: str, alpha: float = ALPHA) -> Lead:
        """The lead of `name` over `other`, with an interval that misses with the chance `alpha`."""
        own, theirs = self.counted(name), self.counted(other)
        with np.errstate(invalid="ignore"):
            gaps = own - theirs
        gap, wins = self.mean(gaps), int((own > theirs).sum())
        if gap.count < 2:
            reason = (
                f"it and {other} both have a finite result on fewer than two seeds or problems; "
                "run both on more of the same ones"
            )
            return Lead(Mean(count=gap.count), wins=wins, reason=reason)

        # Runs that scatter little would give an interval that rare failures break. So none is
        # narrower than those could move the mean, up to the precision that a study reaches.
        unseen = UNSEEN_FAILURES * self.stake(name, other) / gap.count
        half = gap.half_width(alpha) + self.scale.rounding
        half = max(half, min(unseen, self.scale.precision or 0))
        low, high = gap.value - half, gap.value + half
        lead = Lead(gap, low, high, self.over_origins(gaps, low, high, alpha), wins)
        verdict = self._verdict(*lead.deciding)
        if reason := self._why_no_evidence(own, theirs, other, verdict):
            return Lead(Mean(count=gap.count), wins=wins, reason=reason)

        # The mean leaves out a divergence that has no value, and so flatters the side that has it.
        if verdict != WORSE and np.isinf(own).any():
            verdict = UNDECIDED
        if verdict != BETTER and np.isinf(theirs).any():
            verdict = UNDECIDED
        return replace(lead, verdict=verdict)

    def may_fail(self, name: str, other: str, half: float) -> float:
        """The share of runs that may diverge for all that these show.

        It is NaN if a lead's interval, of this half-width, allows for them already.
        """
        count = len(self.merits[name])
        allowed = UNSEEN_FAILURES * self.stake(name, other) / count <= half * (1 + 1e-9)
        if self.scale.worst is not None and allowed:
            return math.nan
        seen = max(int(np.isinf(self.merits[each]).sum()) for each in (name, other))
        # Clopper and Pearson's upper limit, which is about 3.3/n if none was seen.
        return float(special.betaincinv(seen + 1, count - seen, 1 - math.exp(-UNSEEN_FAILURES)))

    def _verdict(self, low: float, high: float) -> str:
        """A lead that is sure and small is still a lead."""
        if low > 0:
            return BETTER
        if high < 0:
            return WORSE
        margin = self.scale.margin
        return EQUIVALENT if margin and -margin <= low and high <= margin else UNDECIDED

    def over_origins(
        self, gaps: Array, low: float, high: float, alpha: float = ALPHA
    ) -> tuple[float, float] | None:
        """Crops of one recording are alike, so each recording's mean gap is one value here.

        A claim about other recordings cannot be surer than that about these, from `low` to `high`.
        """
        if self.origins is None:
            return None
        mean = stratified_mean(pd.Series(gaps).groupby(self.origins).mean().to_numpy(float))
        if mean.count < 2:
            return None
        half = mean.half_width(alpha) + self.scale.rounding
        return min(mean.value - half, low), max(mean.value + half, high)

    def _why_no_evidence(self, own: Array, theirs: Array, other: str, verdict: str) -> str:
        """Runs can agree closely for reasons that say nothing of the activations."""
        shared = np.isfinite(own) & np.isfinite(theirs)
        own, theirs, scale = own[shared], theirs[shared], self.scale
        if scale.worst is not None and verdict not in (BETTER, WORSE):
            at_worst = np.maximum(own, theirs) <= scale.sign * scale.worst + scale.rounding
            if at_worst.mean() > 0.5:
                return (
                    f"neither side learnt anything in {at_worst.sum()} of {len(own)} runs; train "
                    "longer, or on easier problems"
                )
        gaps, rounding = own - theirs, ROUNDING_SHARE * np.abs(theirs).max()
        if not scale.of_own_runs or np.ptp(gaps) > rounding:
            return ""
        if np.abs(gaps).max() <= rounding:
            return (
                f"its loss is that of {other} on every seed; if they are two functions, see that "
                "the loss depends on the activation"
            )
        return (
            f"its gap to {other} is the same on every seed, which leaves no scatter to judge by; "
            "let each seed draw another run, and give the losses with all their digits"
        )
