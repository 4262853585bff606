"""One metric as a table of activations by tasks, without flattering any of them."""

import json
import math
import statistics
import warnings
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from minwidth.errors import InputError, MinwidthWarning, unknown_name
from minwidth.report.tables.headlines import headlines
from minwidth.report.tables.ranking import ROUNDING, ranking_of
from minwidth.runner.schema import conformed, distinct
from minwidth.scoring.leads import FEWEST_SEEDS, median_interval

#: These metrics mean something different for each kind of emulation, so they are only compared
#: within one kind.
KIND_BOUND = ("emulation_gain", "emulation_level")
#: These metrics are meaningful even for a case that missed its tolerance. Any other, such as depth,
#: is the cost of meeting it, and counts only for a case that did.
_ANY_STATUS = (
    "error",
    "error_se",
    "digits",
    "sup_error",
    "unseen",
    "relu_error",
    "floor",
    "collapsed",
    "rate_at_end",
)
_TIMINGS = ("build_s", "blueprint_s", "forward_ns", "forward_fused_ns")
_SETTINGS = ("method", "tolerance", "p", "dtype")
#: Rows that were stored before the column `options` existed keep their training options in these
#: columns. Such a row is known by having an `init` and no `options`.
_TRAINING = ("width", "depth", "init", "steps")


def compare(
    table: pd.DataFrame,
    metric: str | None = None,
    baseline: str | None = None,
    *,
    statistic: Literal["median", "low", "high", "ranking"] = "median",
) -> pd.DataFrame:
    """Pivot `metric`, activation by target, optionally relative to the `baseline` activation.

    Where a target ran in several ways, each has a column. The cost of a case that is not `ok` is
    NaN. Gain and level are grouped by the kind of emulation, and only ranked or divided within it.
    It warns if the rows come from different code, or their times from different machines.

    A ranking averages the ranks over the tasks that all activations ran, with misses last, so rank
    one method at a time. A mean rank has a 95% Student's t interval over the seeds, or over the
    tasks if there is one seed. Going down the list, an activation shares the current place if its
    interval overlaps that of the first activation in that place.

    Args:
        table: Rows from `mw.run` or `mw.load_results`.
        metric: Any numeric column. The default is the method's own.
        baseline: The activation to divide by. Digits are logarithms, so its own are subtracted.
        statistic: "median" over the seeds, or the "low" or "high" end of its 95% interval, which
            is infinite for two to five seeds. "ranking" ranks the activations across the tasks.

    Returns:
        Activations by tasks; or for a ranking their `place`, `mean_rank` and its interval.

    Examples:
        >>> mw.compare(mw.run(["relu", "gelu"], "runge", 0.1), "width")["runge"].tolist()
        [2.0, 2.0]
    """
    comparison = Comparison(table, metric, baseline)
    if statistic == "ranking":
        return comparison.ranking
    if statistic not in ("median", "low", "high"):
        raise unknown_name("statistic", statistic, ["median", "low", "high", "ranking"])
    if statistic != "median" and comparison.too_few:
        warnings.warn(comparison.too_few, MinwidthWarning, stacklevel=2)
    if comparison.other_kinds:
        warnings.warn(comparison.other_kinds, MinwidthWarning, stacklevel=2)
    return comparison.values(statistic)


def options_of(table: pd.DataFrame) -> pd.DataFrame:
    """A column for each option that some row was given."""
    given = {text: json.loads(text) for text in table["options"].dropna().unique()}
    options = pd.DataFrame(
        [given.get(text, {}) for text in table["options"]], table.index, dtype=object
    )
    options = options.map(
        lambda value: json.dumps(value) if isinstance(value, list | dict) else value
    )
    if (unrecorded := table["options"].isna() & table["init"].notna()).any():
        options = options.combine_first(table.loc[unrecorded, list(_TRAINING)].astype(object))
    first = [name for name in _TRAINING if name in options]
    rest = [name for name in options.columns if name not in _TRAINING]
    return options[first + rest]


def task_columns(table: pd.DataFrame) -> pd.DataFrame:
    """The columns that tell tasks apart: `target`, and each setting that varies for one target.

    A setting that a row does not have is "".
    """
    tasks = table[["target", *_SETTINGS]].join(options_of(table))
    several = tasks.groupby("target").nunique().max().gt(1)
    # Within one method, an option also varies if some rows have it and others do not.
    within_method = tasks.groupby(["target", "method"]).nunique(dropna=False).max().gt(1)
    varying = several | within_method.reindex(several.index, fill_value=False)
    shown = tasks[["target", *varying.index[varying]]].astype(object)
    return shown.where(shown.notna(), "")


class Comparison:
    """The rows of a result table, arranged for one metric: by default the first headline."""

    def __init__(
        self, table: pd.DataFrame, metric: str | None = None, baseline: str | None = None
    ) -> None:
        if not isinstance(table, pd.DataFrame) or table.empty or "case_id" not in table:
            raise InputError("expected a result table with all its columns and at least one row")
        self.table = table = distinct(conformed(table.reset_index(drop=True)))
        self._headlines = list(headlines(table))
        measured = (each.metric for each in self._headlines if table[each.metric].notna().any())
        self.metric, self.baseline = metric or next(measured, "error"), baseline
        metrics, names = table.select_dtypes(["number", "boolean"]).columns, table["activation"]
        if self.metric not in metrics:
            raise unknown_name("metric", self.metric, metrics)
        if baseline is not None and baseline not in set(names):
            raise unknown_name("baseline", baseline, names.unique())
        for caveat in self._caveats():
            warnings.warn(caveat, MinwidthWarning, stacklevel=3)

        higher = {"digits", *(name for each in self._headlines for name in each.higher_is_better)}
        #: 1 if lower is better, and −1 if higher is.
        self.sign = -1 if self.metric in higher else 1
        values = table[self.metric].astype(float)
        if self.metric not in _ANY_STATUS:
            values = values.where(table["status"] == "ok")
        #: A row with no value is infinitely bad, so it counts against a median.
        self._costs = values.fillna(self.sign * math.inf)
        kinds = table.groupby("activation")["emulation_kind"].transform("first").fillna("none")
        self._index = [kinds, names] if self.metric in KIND_BOUND else [names]
        self._tasks = [column for _, column in task_columns(table).items()]

    def _caveats(self) -> list[str]:
        """A warning for each way in which these rows may not be comparable."""
        table = self.table
        caveats = []
        blueprints = table.groupby(["target", *_SETTINGS])["blueprint_id"].nunique()
        if mixed := sorted(set(blueprints[blueprints > 1].index.get_level_values("target"))):
            caveats.append(
                f"blueprints differ on {', '.join(mixed)}: these rows are not comparable"
            )
        for name in ("activation", "target"):
            versions = table.groupby(name)[f"{name}_digest"].nunique()
            if mixed := list(versions.index[versions > 1]):
                caveats.append(f"rows of {', '.join(mixed)} come from different code or machines")
        timed = table.loc[table[self.metric].notna(), ["cpu", "device", "workers"]]
        if self.metric in _TIMINGS and len(timed.drop_duplicates()) > 1:
            caveats.append("these times come from different machines or numbers of workers")
        return caveats

    @cached_property
    def _lacks_seeds(self) -> "pd.Series[bool]":
        """For each task, whether some cell has several seeds, but too few for an interval."""
        seeds = self._pivot(self._costs, "size")
        return ((seeds > 1) & (seeds < FEWEST_SEEDS)).any()

    @property
    def too_few(self) -> str:
        if not self._lacks_seeds.any():
            return ""
        return (
            f"With fewer than {FEWEST_SEEDS} seeds a median has no 95% interval: "
            "these are too few seeds to tell which is best."
        )

    @property
    def other_kinds(self) -> str:
        """Why some activations have no ratio to the baseline, though they have the metric."""
        if self.baseline is None or self.metric not in KIND_BOUND:
            return ""
        kinds = {name: kind for kind, name in self._medians.index}
        own, measured = kinds[self.baseline], self._medians.dropna(how="all").index
        others = ", ".join(f"{name} ({kind})" for kind, name in measured if kind != own)
        return others and (
            f"{self.metric} compares only within one kind of emulation, and {self.baseline}'s is "
            f"{own}. So these have no ratio: {others}. Leave out the baseline to see their values."
        )

    @cached_property
    def caveat(self) -> str:
        """What must be said with a ranking by this metric."""
        if self.metric in KIND_BOUND:
            return " ".join(h.caveat for h in self._headlines if h.metric in KIND_BOUND)
        seeds = self.table["seed"].nunique()
        if seeds >= FEWEST_SEEDS:
            return ""
        if seeds > 1:
            return f"With too few seeds ({seeds}), a shared place may hide a real difference."
        # One seed is enough for a constructed network, which has a blueprint and is not random.
        if self.table["blueprint_id"].isna().any():
            return "With one seed, the places leave out the scatter between seeds."
        return ""

    def _pivot(self, cells: "pd.Series[Any]", summary: Any) -> pd.DataFrame:
        """Activations by tasks, with each cell's seeds reduced to one value by `summary`."""
        grouped = cells.groupby([*self._index, *self._tasks], sort=False).agg(summary)
        levels = [column.name for column in self._tasks]
        order = pd.concat(self._tasks, axis=1).drop_duplicates().set_index(levels).index
        pivot = pd.DataFrame(grouped.unstack(levels)).reindex(columns=order)
        if self.metric in KIND_BOUND:
            return pivot.reindex(self.ranking.index)
        return pivot.reindex(self.table["activation"].unique())

    @cached_property
    def _medians(self) -> pd.DataFrame:
        return self._pivot(self._costs, "median").replace([-math.inf, math.inf], math.nan)

    def values(self, statistic: str = "median") -> pd.DataFrame:
        """The median over seeds, or the `low` or `high` end of its interval."""
        median = self._medians
        cells = median.copy()
        if statistic != "median":
            end = int(statistic == "high")
            cells = self._pivot(self._costs, lambda seeds: median_interval(seeds)[end])
            cells = cells.where(median.notna())
        if self.baseline is None:
            return cells
        own = median.index.get_level_values("activation") == self.baseline
        if self.metric == "digits":
            return cells - median[own].iloc[0]
        ratios = cells / median[own].iloc[0].replace(0, math.nan)
        if self.metric in KIND_BOUND:
            kinds = median.index.get_level_values(0)
            ratios.loc[kinds != kinds[own][0]] = math.nan
        return ratios

    def best(self) -> pd.DataFrame:
        """Whether each cell is the best of its task and kind, or has an interval that touches it.

        If any cell of a task has too few seeds for an interval, none of that task's is marked.
        """
        # Times the sign, lower is better for every metric.
        low, median, high = (self.sign * self.values(end) for end in ("low", "median", "high"))
        best_end, worst_end = (low, high) if self.sign == 1 else (high, low)
        if self.metric in KIND_BOUND:
            kinds = np.asarray(median.index.get_level_values(0))
        else:
            kinds = np.zeros(len(median), dtype=int)
        leading = median == median.groupby(kinds).transform("min")
        reach = worst_end.where(leading).groupby(kinds).transform("max")
        return (best_end <= reach + ROUNDING * reach.abs()) & ~self._lacks_seeds.to_numpy()

    def statuses(self) -> pd.DataFrame:
        """`ok` if most seeds are, or else the commonest other status."""

        def verdict(seeds: "pd.Series[str]") -> str:
            others = sorted(status for status in seeds.tolist() if status != "ok")
            return "ok" if 2 * len(others) < len(seeds) else statistics.mode(others)

        return self._pivot(self.table["status"].astype(object), verdict)

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """Each activation's mean rank over the tasks, with its interval and its place."""
        keys = [*self._index, *self._tasks, self.table["seed"]]
        cells = (self.sign * self._costs).groupby(keys, sort=False).median()
        return ranking_of(cells.unstack(list(range(len(self._index), len(keys)))))
