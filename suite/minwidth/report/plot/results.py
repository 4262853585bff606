"""Scores and result tables as figures for a paper."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from minwidth.errors import InputError, unknown_name
from minwidth.report.plot.canvas import LINE, legend, literal, panel, panels, series_style
from minwidth.report.plot.training import draw_ladder
from minwidth.report.tables.boards import mean_column
from minwidth.report.tables.comparison import Comparison
from minwidth.report.tables.phrases import as_decided, lead_heading, row_label, unit_of, with_unit
from minwidth.report.tables.rendering import column_labels
from minwidth.report.tables.scores import by_setting
from minwidth.report.tables.threshold import Threshold, thresholds
from minwidth.scoring.board import scoreboard
from minwidth.scoring.leads import BETTER, WORSE

#: With more tasks than this, the number of markers, their ranking is drawn in place of each task.
_MOST_TASKS = 8
#: An axis is logarithmic if its values are positive and span this ratio.
_WIDE = 20
_MOST_PANELS = 12

#: Values, their low ends and their high ends, each as a table of activations by series.
Cells = list[pd.DataFrame]


def scores(board: pd.DataFrame, *, ax: Axes | None = None) -> Figure:
    """Each activation's lead over the baseline, with its interval. A filled one is decided.

    Args:
        board: A table from `mw.score` or `mw.scoreboard`. Each setting gets a panel, which
            for a ladder shows the leads along it.
        ax: Axes to draw on, in place of a new figure.

    Returns:
        A matplotlib figure.

    Examples:
        >>> mw.plot.scores(mw.score("silu", problems=2)).savefig("scores.pdf")
    """
    boards = by_setting(board)
    heights = [2.6 if "ladder" in each.attrs else 0.75 + LINE * len(each) for each in boards]
    figure, axes = panels(ax, len(boards), sum(heights))
    for own, each in zip(axes, boards, strict=True):
        label = literal(with_unit(f"lead over {each.attrs['baseline']}", each.iloc[0]))
        if "ladder" in each.attrs:
            draw_ladder(own, each)
            own.set_ylabel(label)
            legend(own)
        else:
            _leads(own, as_decided(each))
            own.set_xlabel(label)
        if len(boards) > 1:
            own.set_title(literal(each.attrs["setting"]), fontsize=8, loc="left")
    return figure


def _leads(ax: Axes, board: pd.DataFrame) -> None:
    places = np.arange(len(board))
    ax.axvline(0, color="0.6", linewidth=0.7)
    ax.hlines(places, board["delta_low"], board["delta_high"], color="k", linewidth=1)
    faces = np.where(board["verdict"].isin([BETTER, WORSE]), "k", "w").tolist()
    ax.scatter(board["delta"], places, s=14, c=faces, edgecolors="k", linewidths=0.8, zorder=3)
    ax.locator_params("x", nbins=5)
    _list_names(ax, [row_label(name, row) for name, row in board.iterrows()])


def _list_names(ax: Axes, names: list[str]) -> None:
    """Label the y axis with one name for each line, the first at the top."""
    ax.set_yticks(range(len(names)), map(literal, names))
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.grid(axis="y", color="0.92", linewidth=0.5)
    ax.set_axisbelow(True)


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
        against: The name of a parameter. Each sweep is then a curve over it.
        ax: Axes to draw on, in place of a new figure.

    Returns:
        A matplotlib figure.

    Examples:
        >>> mw.plot.comparison(mw.run(["gelu", "relu"], "runge", 0.1), "depth").savefig("d.pdf")
    """
    if "problem_set" in table and table["problem_set"].notna().all():
        table = scoreboard(table, table["activation"].iloc[0])
    if "verdict" in table:
        label, cells = _score_cells(as_decided(table), metric)
        names, params = [row_label(name, row) for name, row in table.iterrows()], table
    else:
        label, cells = _cells(table, metric)
        lacking = cells[0].isna().all(axis=1)
        names = [f"{name}{' (no result)' * lacks}" for name, lacks in lacking.items()]
        params = table.groupby("activation").first()
    middle = cells[0]
    if against is None:
        figure, ax = panel(ax, 1 + LINE * len(middle) * max(middle.shape[1] / 2.5, 1))
        _dots(ax, cells)
        _list_names(ax, names)
        ax.set(xlabel=literal(label), xscale=_scale(middle))
    else:
        if against not in params or params[against].isna().all():
            raise unknown_name("parameter", against, params.dropna(axis=1, how="all").columns)
        figure, ax = panel(ax)
        _curves(ax, cells, params.reindex(index=middle.index, columns=["family", against]))
        ax.set(xlabel=literal(against), ylabel=literal(label), yscale=_scale(middle))
    if ax.get_legend_handles_labels()[1]:
        legend(ax)
    return figure


def _score_cells(board: pd.DataFrame, metric: str | None) -> tuple[str, Cells]:
    """The axis label and the values to draw, from a table of scores."""
    if len({unit_of(row) for row in board.to_dict("records")}) != 1:
        raise InputError("one axis needs one unit; pick a setting, as in table.loc['wide']")
    first, numbers = board.iloc[0], board.select_dtypes("number").columns
    label = metric = metric or mean_column(first)
    if metric not in numbers:
        raise unknown_name("metric", metric, numbers)
    ends = metric, metric  # most columns have no interval
    if metric == mean_column(first):
        label, ends = with_unit("mean", first), ("low", "high")
    elif metric == "delta":
        label, ends = with_unit(lead_heading(board), first), ("delta_low", "delta_high")
    return label, [board[name].to_frame("") for name in (metric, *ends)]


def _cells(table: pd.DataFrame, metric: str | None) -> tuple[str, Cells]:
    """The axis label and the values to draw, from rows of results."""
    compared = Comparison(table, metric)
    label, cells = compared.metric, [compared.values(each) for each in ("median", "low", "high")]
    tasks = [" ".join(parts) for parts in column_labels(cells[0].columns, compared.table)]
    if len(tasks) > _MOST_TASKS:
        label, tasks = f"mean rank by {label}", [""]
        cells = [compared.ranking[[name]] for name in ("mean_rank", "low", "high")]
    names = cells[0].index.get_level_values("activation")
    return label, [pd.DataFrame(each.to_numpy(float), names, tasks) for each in cells]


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


def _curves(ax: Axes, cells: Cells, labels: pd.DataFrame) -> None:
    """Draw each sweep as a curve over a parameter. `labels` has the columns family and parameter.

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


def threshold(table: pd.DataFrame, *, ax: Axes | None = None) -> Figure:
    """A panel for each task that ran at several widths, with its floor and its minimum width.

    Args:
        table: Rows of results.
        ax: Axes to draw on, in place of a new figure.

    Returns:
        A matplotlib figure.

    Examples:
        In a checkout, which has the published rows:

        >>> rows = mw.load_results("results/threshold").query("target == 'runge'")
        >>> mw.plot.threshold(rows).savefig("threshold.pdf")
    """
    found = list(thresholds(table))
    if not found:
        raise InputError("these rows hold no task at several widths; run the suite `threshold`")
    if len(found) > _MOST_PANELS:
        raise InputError(f"these rows need {len(found)} panels; keep at most {_MOST_PANELS} tasks")
    figure, axes = panels(ax, len(found), 0.4 + 2.2 * len(found))
    for own, each in zip(axes, found, strict=True):
        _errors_by_width(own, each)
    legend(axes[0])
    return figure


def _errors_by_width(ax: Axes, found: Threshold) -> None:
    for k, (name, errors) in enumerate(found.errors.items()):
        ax.plot(errors.index.astype(int), errors, label=literal(name), **series_style(k))
    ax.axvline(found.minimum, color="0.85", linewidth=5, zorder=0)
    for floor in found.floors:
        ax.hlines(floor.error, floor.width - 0.2, floor.width + 0.2, color="k", zorder=1)
        at = floor.width + 0.23, floor.error
        ax.annotate(floor.label, at, (0, 2), textcoords="offset points", fontsize=7, va="bottom")
    widths = list(found.errors.index)
    ax.set_xticks(widths, [f"{w} (minimum)" if w == found.minimum else str(w) for w in widths])
    ax.set(xlabel=f"width ({literal(found.label)})", ylabel="relative error", yscale="log")
    ax.margins(y=0.12)
