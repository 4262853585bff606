"""The headline of each method in a table: the metric by which its rows are ranked."""

import json
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from inspect import getdoc, isfunction

import pandas as pd

from minwidth.errors import MinwidthWarning
from minwidth.plugins.catalogue import Catalogue


@dataclass(frozen=True, eq=False)
class Headline:
    """One method's rows, the metric to rank them by, and the metrics to print.

    `summary` is the first line of the docstring of its `build`.
    """

    method: str
    rows: pd.DataFrame
    metric: str
    higher_is_better: tuple[str, ...]
    shown: tuple[str, ...]
    caveat: str
    summary: str


def headlines(table: pd.DataFrame) -> Iterator[Headline]:
    """A headline for each method in the table, installed methods first.

    Rows record their method's metric, so a table can be ranked without that method's plugin.
    """
    # A broken plugin has no effect on stored rows, so it needs no warning here.
    with warnings.catch_warnings(action="ignore", category=MinwidthWarning):
        known = Catalogue().methods.items
    present = table["method"].dropna().unique().tolist()
    for name in sorted(present, key=[*known, *present].index):
        rows = table[table["method"] == name]
        method = known.get(name)
        metric, better = (method.metric, str(method.better)) if method else ("error", "lower")
        if len(recorded := rows[["headline", "headline_better"]].dropna()):
            metric, better = recorded.iloc[-1]
        if metric not in rows:
            metric, better = "error", "lower"
        shown, caveat = (method.shown, method.caveat) if method else ((), "")
        given = [json.loads(text) for text in rows["options"].fillna("{}").unique()]
        # A metric that was set as an option, such as a fixed depth, is no result to rank by.
        if any(metric in options for options in given):
            metric, better, shown = "error", "lower", ()
        higher = tuple(method.higher_is_better) if method else ()
        if better == "higher":
            higher = (metric, *higher)
        summary = getdoc(method.build) if method and isfunction(method.build) else ""
        first = (summary or "").partition("\n")[0]
        yield Headline(name, rows, metric, higher, shown or (metric,), caveat, first)
