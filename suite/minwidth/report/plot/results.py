"""Scores and result tables as figures for a paper."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from minwidth.errors import InputError, unknown_name
from minwidth.report.plot.canvas import (
    COLUMN,
    LINE,
    legend,
    list_names,
    literal,
    panel,
    series_style,
    subplots,
)
from minwidth.report.tables.boards import is_board
from minwidth.report.tables.comparison import Comparison, default_metric
from minwidth.report.tables.phrases import deciding_ends
from minwidth.report.tables.rendering import column_labels
from minwidth.report.tables.scores import by_setting
from minwidth.scoring.board import scoreboard
from minwidth.scoring.leads import BETTER, WORSE

#: With more tasks than this, the number of markers, their ranking is drawn in place of each task.
_MOST_TASKS = 8
#: An axis is logarithmic if its values are positive and span this ratio.
_WIDE = 20


class Cells(NamedTuple):
    """Values and the ends of their intervals, each as a table of activations by series."""

    middle: pd.DataFrame
    low: pd.DataFrame
    high: pd.DataFrame


def scores(board: pd.DataFrame, *, ax: Axes | None = None) -> Figure:
    """Each activation's lead over the baseline, with its interval. A filled one is decided.

    Args:
        board: A table from `mw.score` or `mw.scoreboard`. Each setting gets a panel.
        ax: Axes to draw on, in place of a new figure.

    Returns:
        A matplotlib figure.

    Example:
        >>> mw.plot.scores(mw.score("silu", problems=2)).savefig("scores.pdf")
    """
    boards = by_setting(board)
    units = {each.attrs["scale"]["unit"] or "loss" for each in boards}
    label = literal(f"lead over {board.attrs['baseline']}, in {' or '.join(sorted(units))}")
    if len(boards) == 1:
        figure, ax = panel(ax, 0.7 + LINE * len(board))
        _leads(ax, boards[0])
        ax.set_xlabel(label)
        return figure
    if ax is not None:
        raise InputError("a table over settings takes a panel for each, and so no `ax`")
    height = 0.3 + 0.5 * len(boards) + LINE * len(board)
    with rc_context({"font.size": 8}):
        figure, axes = subplots(len(boards), size=(COLUMN, height))
    for own, each in zip(axes, boards, strict=True):
        _leads(panel(own)[1], each)
        own.set_title(literal(each.attrs["setting"]), fontsize=8, loc="left")
    axes[-1].set_xlabel(label)
    return figure


def _leads(ax: Axes, board: pd.DataFrame) -> None:
    places = np.arange(len(board))
    ax.axvline(0, color="0.6", linewidth=0.7)
    low, high = np.transpose([deciding_ends(row) for row in board.to_dict("records")])
    ax.hlines(places, low, high, color="k", linewidth=1)
    faces = np.where(board["verdict"].isin([BETTER, WORSE]), "k", "w").tolist()
    ax.scatter(board["delta"], places, s=14, c=faces, edgecolors="k", linewidths=0.8, zorder=3)
    list_names(ax, list(board.index))


def comparison(
    table: pd.DataFrame,
    metric: str | None = None,
    *,
    against: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """A metric for each activation and task, with its interval over seeds. A miss has no cost.

    Args:
        table: Rows of results, a table of scores, or a score's rows.
        metric: Any numeric column. The default is the method's own.
        against: The name of a parameter. Each family is then a curve over it.
        ax: Axes to draw on, in place of a new figure.

    Returns:
        A matplotlib figure.

    Example:
        >>> mw.plot.comparison(mw.run(["gelu", "relu"], "runge", 0.1), "depth").savefig("d.pdf")
    """
    if not is_board(table) and "problem_set" in table and table["problem_set"].notna().all():
        table = scoreboard(table, table["activation"].iloc[0])
    label, cells = _score_cells(table, metric) if is_board(table) else _cells(table, metric)
    if against is None:
        lines, series = cells.middle.shape
        figure, ax = panel(ax, 1 + LINE * lines * max(series / 2.5, 1))
        _dots(ax, cells)
        ax.set(xlabel=label, xscale=_scale(cells.middle))
    else:
        labels = table if is_board(table) else table.groupby("activation").first()
        if against not in labels or labels[against].isna().all():
            raise unknown_name("parameter", against, labels.dropna(axis=1, how="all").columns)
        figure, ax = panel(ax)
        _curves(ax, cells, labels.reindex(index=cells.middle.index, columns=["family", against]))
        ax.set(xlabel=literal(against), ylabel=label, yscale=_scale(cells.middle))
    if ax.get_legend_handles_labels()[1]:
        legend(ax)
    return figure


def _score_cells(board: pd.DataFrame, metric: str | None) -> tuple[str, Cells]:
    """The axis label and the values to draw, from a table of scores."""
    metric = metric or ("digits" if "digits" in board else "loss")
    numbers = board.select_dtypes("number").columns
    if metric not in numbers:
        raise unknown_name("metric", metric, numbers)
    intervals = dict.fromkeys(["digits", "loss"], ("low", "high"))
    intervals["delta"] = "delta_low", "delta_high"
    low, high = intervals.get(metric, (metric, metric))  # other columns have no interval
    return literal(metric), Cells(*(board[name].to_frame("") for name in (metric, low, high)))


def _cells(table: pd.DataFrame, metric: str | None) -> tuple[str, Cells]:
    """The axis label and the values to draw, from rows of results."""
    compared = Comparison(table, metric or default_metric(table))
    label = literal(compared.metric)
    cells = Cells(*(compared.values(statistic) for statistic in ("median", "low", "high")))
    tasks = [" ".join(parts) for parts in column_labels(cells.middle.columns, compared.table)]
    if len(tasks) > _MOST_TASKS:
        label, tasks = f"mean rank by {label}", [""]
        cells = Cells(*(compared.ranking[[name]] for name in ("mean_rank", "low", "high")))
    names = cells.middle.index.get_level_values("activation")
    return label, Cells(*(pd.DataFrame(each.to_numpy(float), names, tasks) for each in cells))


def _scale(values: Any) -> str:
    low, high = (pd.Series(np.ravel(values)).agg(end) for end in ("min", "max"))
    return "log" if low > 0 and high >= _WIDE * low else "linear"


def _dots(ax: Axes, cells: Cells) -> None:
    """Draw a line for each activation, on which each task has a dot with its interval."""
    middle, low, high = cells
    for k, task in enumerate(middle):
        places = np.arange(len(middle)) + 0.7 * ((k + 0.5) / middle.shape[1] - 0.5)
        style = {**series_style(k), "linestyle": "none"}
        ax.hlines(places, low[task], high[task], color=style["color"], linewidth=1)
        ax.plot(middle[task], places, label=literal(task), **style)
    lacking = middle.isna().all(axis=1)
    list_names(ax, [f"{name} (no result)" if lacks else name for name, lacks in lacking.items()])


def _curves(ax: Axes, cells: Cells, labels: pd.DataFrame) -> None:
    """Draw each family as a curve over a parameter. `labels` has the columns family and parameter.

    An activation without that parameter, such as a baseline, is drawn as a horizontal line.
    """
    middle, low, high = cells
    family, parameter = labels.iloc[:, 0], labels.iloc[:, 1]
    names = family.astype(object).fillna("").where(parameter.notna(), labels.index.to_series())
    curves = [(name, task) for name in names.unique() for task in middle]
    if len(curves) > 2 * _MOST_TASKS:
        raise InputError(f"that would be {len(curves)} curves; keep fewer tasks or activations")
    for k, (name, task) in enumerate(curves):
        x = parameter[names == name].sort_values()
        style = series_style(k)
        label = literal(f"{name} {task}" if middle.shape[1] > 1 else name)
        if x.isna().all():
            ax.axhline(middle[task][x.index[0]], label=label, **{**style, "marker": ""})
        else:
            ax.plot(x, middle[task][x.index], label=label, **style)
            ax.vlines(x, low[task][x.index], high[task][x.index], style["color"], linewidth=0.8)
    if parameter.dtype.kind in "if":
        ax.set_xscale(_scale(parameter.astype(float)))
