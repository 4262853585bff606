"""Comparisons as text. A case that did not succeed shows its status in place of a cost."""

import math
from collections.abc import Callable
from typing import Any

import pandas as pd

from minwidth.report.tables.boards import SCORE_TABLE, render_board
from minwidth.report.tables.comparison import KIND_BOUND, Comparison
from minwidth.report.tables.costs import COST_TABLE, render_costs
from minwidth.report.tables.formats import as_text, gain, number
from minwidth.report.tables.history import HISTORY_TABLE, what_changed
from minwidth.report.tables.studies import STUDY_TABLE, render_study
from minwidth.report.tables.timings import TIMING_TABLE, render_timings

_SHORT: dict[object, str] = {"tolerance": "tol"}
#: The interval of a median over too few seeds. It is not printed.
_UNKNOWN = -math.inf, math.inf

Renderer = Callable[[pd.DataFrame, str], str]
#: The columns that each kind of table declares, and what renders it. Rows of results come first.
_KINDS: list[tuple[list[str], Renderer | None]] = [
    (["activation", "target", "method", "status"], None),
    (STUDY_TABLE, render_study),
    (SCORE_TABLE, render_board),
    (COST_TABLE, render_costs),
    (TIMING_TABLE, render_timings),
    (HISTORY_TABLE, lambda table, _: what_changed(table)),
]


def render(
    table: pd.DataFrame,
    metric: str | None = None,
    baseline: str | None = None,
    *,
    format: str = "terminal",
    ranking: bool = False,
) -> str:
    """`compare`, a score or a study as text.

    With enough seeds, a cell is the median and its interval. CSV holds the medians in full, and
    LaTeX has the best and its ties in bold.

    Args:
        table: Rows of results, or the table of `mw.score`, `mw.study`, `mw.cost` or `mw.bench`.
            That of `mw.load_history` gives one sentence on what changed.
        metric: Any numeric column. The default is the method's own.
        baseline: The activation to divide by, or whose digits to subtract.
        format: "terminal", "csv", "markdown" or "latex".
        ranking: Rank the activations across the tasks.

    Returns:
        The table as one string.

    Examples:
        >>> mw.render(mw.run("relu", "runge", 0.1), "width", format="csv").split()
        ['activation,runge', 'relu,2.0']
    """
    if isinstance(table, pd.DataFrame) and (renderer := _renderer(table)):
        return renderer(table, format)
    comparison = Comparison(table, metric, baseline)
    if ranking:
        grid = comparison.ranking if format == "csv" else ranking_grid(comparison)
        told_apart = comparison.ranking["place"].nunique() > 1
        bold = grid.apply(lambda _: (comparison.ranking["place"] == 1) & told_apart)
    else:
        grid = comparison.values() if format == "csv" else cell_grid(comparison)
        glue = "\n" if format in ("terminal", "latex") else " "
        labels = column_labels(grid.columns, None if format == "csv" else table)
        grid = grid.set_axis([glue.join(label) for label in labels], axis=1)
        bold = comparison.best()
        if comparison.metric not in KIND_BOUND:
            bold = _with_equals(bold, grid)
    text = as_text(grid.reset_index(allow_duplicates=True), format, grid.index.nlevels, bold=bold)
    note = (
        comparison.caveat if ranking else f"{comparison.too_few} {comparison.other_kinds}".strip()
    )
    if note and format != "csv":
        text += ("\n% " if format == "latex" else "\n\n") + note
    return text


def _renderer(table: pd.DataFrame) -> Renderer | None:
    """That of the kind whose columns the table has most fully. They outlive pandas and CSV."""
    present = {*table.columns, *table.index.names}
    return max(_KINDS, key=lambda kind: len(present.intersection(kind[0])) / len(kind[0]))[1]


def _with_equals(best: pd.DataFrame, grid: pd.DataFrame) -> pd.DataFrame:
    """Also mark each cell whose text is the same as a best one's, since a reader sees a tie."""
    marks = best.set_axis(grid.columns, axis=1)
    return marks | grid.isin({name: grid[name][marks[name]].tolist() for name in grid})


def column_labels(columns: "pd.Index[Any]", table: pd.DataFrame | None) -> list[list[str]]:
    """The parts of each column's label: its target, and the settings that set it apart.

    If `table` is given, the tolerance is always among them.
    """

    def part(name: object, value: object) -> str:
        return value if isinstance(value, str) else f"{_SHORT.get(name, name)}={value:g}"

    tasks = columns.to_frame(index=False)
    if table is not None and "tolerance" not in tasks:
        tasks.insert(
            1, "tolerance", tasks["target"].map(table.groupby("target")["tolerance"].max())
        )
    return [
        [part(name, value) for name, value in task.items() if value != "" and pd.notna(value)]
        for task in tasks.to_dict("records")
    ]


def cell_grid(comparison: Comparison) -> pd.DataFrame:
    """The text of every cell."""
    shown = gain if comparison.metric == "emulation_gain" else number

    def cell(median: float, low: float, high: float, status: Any) -> str:
        if pd.isna(status):
            return "not run"
        if pd.isna(median):
            return "n/a" if status == "ok" else str(status)
        text = shown(median)
        if low != high and (low, high) != _UNKNOWN:
            text += f" [{shown(low)}, {shown(high)}]"
        if status != "ok":
            text += f" {status}"
        return text

    grids = [*map(comparison.values, ("median", "low", "high")), comparison.statuses()]
    rows = zip(*(grid.to_numpy() for grid in grids), strict=True)
    return pd.DataFrame([list(map(cell, *row)) for row in rows], grids[0].index, grids[0].columns)


def ranking_grid(comparison: Comparison) -> pd.DataFrame:
    """The ranking, with = on a shared place."""
    ranking = comparison.ranking
    place = ranking["place"].astype(str) + ranking["tied"].map({True: "=", False: ""})
    return ranking.drop(columns="tied").assign(place=place)
