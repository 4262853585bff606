"""The paper's threshold: error against width."""

import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from minwidth.errors import InputError
from minwidth.report.plot.canvas import COLUMN, legend, literal, panel, series_style, subplots
from minwidth.report.tables.threshold import Threshold, thresholds

_MOST_PANELS = 12


def threshold(table: pd.DataFrame, *, ax: Axes | None = None) -> Figure:
    """A panel for each task that ran at several widths, with its floor and its minimum width.

    Args:
        table: Rows of results.
        ax: Axes to draw on, in place of a new figure.

    Returns:
        A matplotlib figure.

    Example:
        >>> rows = mw.load_results("results/threshold").query("target == 'runge'")
        >>> mw.plot.threshold(rows).savefig("threshold.pdf")
    """
    found = list(thresholds(table))
    if not found:
        raise InputError("these rows hold no task at several widths; run the suite `threshold`")
    most = _MOST_PANELS if ax is None else 1
    if len(found) > most:
        raise InputError(f"these rows need {len(found)} panels, and {most} fit; keep fewer tasks")
    axes = [ax]
    if len(found) > 1:
        with rc_context({"font.size": 8}):
            axes = subplots(len(found), size=(COLUMN, 2.2 * len(found)))[1]
    for each, given in zip(found, axes, strict=True):
        figure, own = panel(given)
        _draw(own, each)
        if each is found[0]:
            legend(own)
    return figure


def _draw(ax: Axes, found: Threshold) -> None:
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
    ax.tick_params(which="both", labelsize=7)
    ax.margins(y=0.12)
