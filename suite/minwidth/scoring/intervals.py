"""Means over problems and medians over seeds, with their intervals."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special  # scipy.stats has the same functions, and is slow to import

from minwidth.problem.arrays import Array, Indices

#: The chance that an interval misses its truth, or after a correction that any of a set does.
ALPHA = 0.05
#: With fewer values than this, even their range holds their median less than 95% of the time.
FEWEST_SEEDS = 6


@dataclass(frozen=True)
class Mean:
    """A mean of `count` values, whose standard error has `freedom` degrees of freedom."""

    value: float = math.nan
    se: float = math.nan
    freedom: float = math.nan
    count: int = 0

    def half_width(self, compared: int = 1) -> float:
        """Half of Student's t interval, with Bonferroni's correction for `compared` intervals."""
        return -float(special.stdtrit(self.freedom, ALPHA / (2 * compared))) * self.se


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
