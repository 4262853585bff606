"""Ranks, their intervals, and places that chance and rounding do not decide."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from minwidth.problem.arrays import Array
from minwidth.scoring.leads import stratified_mean

#: Values within this share of each other differ by rounding alone.
ROUNDING = 1e-6
#: A mean rank's interval is widened by this, so that ranks which are nearly equal share a place.
_SLACK = 0.01


def tied_ranks(costs: Array) -> Array:
    """1 for the least. Costs that are equal up to rounding share the mean of their ranks."""
    ordered = np.sort(costs)
    apart = ~np.isclose(ordered[1:], ordered[:-1], rtol=ROUNDING, atol=0)
    groups = np.append(0, apart.cumsum())[np.searchsorted(ordered, costs)]
    return pd.Series(groups).rank().to_numpy()


def ranking_of(costs: pd.DataFrame) -> pd.DataFrame:
    """From activations by (task, seed), where inf is no result and NaN was not run.

    If the index has a level of kinds, each kind is ranked by itself.
    """
    kinds = costs.index.get_level_values(0) if costs.index.nlevels > 1 else [""] * len(costs)
    has_result = (costs.abs() < math.inf).any(axis=1)
    shared = costs.dropna(axis=1)
    shared = shared if shared.size else costs.isna() * 0.0
    order = sorted(set(kinds), key=lambda kind: (kind == "none", kind))
    groups = (shared[np.asarray(kinds) == kind] for kind in order)
    ranking = pd.concat([_placed(_mean_ranks(own), has_result) for own in groups])
    ranking.loc[~has_result, "place"] = max(has_result.sum(), 1) + 1
    ranking.loc[~has_result, "tied"] = (~has_result).sum() > 1
    return ranking


def _mean_ranks(costs: pd.DataFrame) -> pd.DataFrame:
    ranks = costs.apply(lambda task: tied_ranks(task.to_numpy(float)))
    middle, half = np.array([_mean_rank(own) for _, own in ranks.iterrows()]).T
    ends = {"low": (middle - half).clip(min=1), "high": (middle + half).clip(max=len(ranks))}
    return pd.DataFrame({"mean_rank": middle, **ends}, ranks.index)


def _mean_rank(ranks: "pd.Series[float]") -> tuple[float, float]:
    """The mean, and the half-width of its interval: over the seeds, or with one over the tasks.

    Ranks are whole numbers, and a few seeds often agree by chance. So the standard error also
    holds what one more rank, a place away, would add.
    """
    by_seed = ranks.groupby(level="seed").mean().to_numpy()
    if len(by_seed) == 1:
        half = stratified_mean(ranks.to_numpy()).half_width() + _SLACK if len(ranks) > 1 else 0.0
        return float(ranks.mean()), half
    mean = stratified_mean(by_seed)
    return mean.value, replace(mean, se=math.hypot(mean.se, 1 / len(ranks))).half_width() + _SLACK


def _placed(ranks: pd.DataFrame, has_result: "pd.Series[bool]") -> pd.DataFrame:
    """Down the table, each shares the place of the last leader if their intervals touch."""
    ranks = ranks.iloc[np.lexsort([ranks["mean_rank"], ~has_result[ranks.index]])]
    places, leader = [], 0
    for k, low in enumerate(ranks["low"]):
        leader = leader if low <= ranks["high"].iloc[leader] else k
        places.append(leader + 1)
    place = pd.Series(places, ranks.index)
    tied = place.where(has_result[ranks.index], 0).duplicated(keep=False)
    return pd.concat([pd.DataFrame({"place": place, "tied": tied}), ranks], axis=1)
