"""The data of the threshold chart: error against width, and the floors below the minimum width."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from minwidth.report.tables.comparison import options_of
from minwidth.runner.schema import conformed, distinct


class Bound(NamedTuple):
    """A floor: at `width`, no network of the activations in `binds` gets below `error`."""

    width: int
    error: float
    label: str
    binds: list[str]


class Threshold(NamedTuple):
    """One task's errors at each width, with its minimum width and its floors.

    `errors` is a table of widths by activations. A cell is the median over seeds, or NaN if that is
    infinite.
    """

    label: str
    errors: pd.DataFrame
    minimum: int
    floors: list[Bound]


def thresholds(table: pd.DataFrame) -> Iterator[Threshold]:
    """A `Threshold` for each group of rows that differ in their width and in no other option."""
    rows = distinct(conformed(table.reset_index(drop=True)))
    rows = rows[rows["problem_set"].isna() & rows["error"].notna()]
    options = options_of(rows)
    if "width" not in options:
        return
    settings = rows[["target", "method", "p", "dtype"]].join(options.drop(columns="width"))
    for _, own in rows[options["width"].notna()].groupby(
        [settings[name].astype(str) for name in settings], sort=False, dropna=False
    ):
        if own["width"].nunique() > 1:
            errors = own.pivot_table("error", "width", "activation", "median", sort=False)
            errors = errors.where(errors < np.inf)
            minimum = max(int(own["d_in"].max()), int(own["d_out"].max()), 2)
            label = task_label(settings.loc[own.index[0]])
            yield Threshold(label, errors.sort_index(), minimum, list(_floors(own)))


def task_label(settings: Any) -> str:
    """From a row of `target`, `method` and further settings. Those at their defaults go unsaid."""
    (_, target), (_, method), *rest = settings.dropna().items()
    named = (
        f"{name} {value:g}" if isinstance(value, float) else f"{name} {value}"
        for name, value in rest
        if (name, value) not in [("p", 2), ("dtype", "float64")]
    )
    return ", ".join([target, method, *named])


def _floors(rows: pd.DataFrame) -> Iterator[Bound]:
    for _, own in rows.groupby(["width", "floor", "floor_exact"]):
        width, floor, exact = own[["width", "floor", "floor_exact"]].iloc[0]
        label = "exact floor" if exact else "estimated floor"
        there = rows[rows["width"] == width]
        # A floor holds only for monotone activations if the task has one input and one output, or
        # if other activations have a lower floor at the same width.
        if max(own["d_in"].max(), own["d_out"].max()) == 1 or (there["floor"] < floor).any():
            label += ", if monotone"
        yield Bound(int(width), float(floor), label, list(own["activation"].unique()))
