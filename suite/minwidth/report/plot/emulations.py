"""Pictures of emulations: how they close in on ReLU, and what they cost in a converted model."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import torch
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from minwidth.activation.definition.activation import Activation
from minwidth.activation.emulation.emulator import emulator_for
from minwidth.arguments import as_list
from minwidth.errors import InputError, Unsupported
from minwidth.plugins.catalogue import Plugins, find_activation
from minwidth.report.plot.canvas import canvas, legend, literal, panel, panels, series_style

#: How many levels have their chains drawn.
_CURVES = 5


def emulation(
    activation: Iterable[Activation | str] | Activation | str,
    *,
    ax: Axes | None = None,
    plugins: Plugins = (),
) -> Figure:
    """The function, its chains at the first levels, and each level's distance from ReLU.

    For several activations, or on `ax`, it draws the distances alone.

    Args:
        activation: One or more activations, or their names.
        ax: Axes to draw on, in place of a new figure.
        plugins: Plugin files that register the names.

    Returns:
        A matplotlib figure.

    Examples:
        >>> mw.plot.emulation(["gelu", "elu"]).savefig("emulation.pdf")
    """
    found = [find_activation(each, plugins) for each in as_list(activation)]
    if not found:
        raise InputError("name at least one activation")
    return _in_detail(found[0]) if len(found) == 1 and ax is None else _distances(found, ax)


def _distances(activations: list[Activation], ax: Axes | None) -> Figure:
    figure, ax = panel(ax)
    for k, activation in enumerate(activations):
        try:
            levels = list(emulator_for(activation).levels(torch.float64, 1e-6))
        except Unsupported:
            levels = []
        inexact = [level for level in levels if level.error > 1e-12]
        if not levels:
            note = " (none)"
        elif not inexact:
            note = " (exact)"
        else:
            note = ""
        x, y = [level.number for level in inexact], [level.error for level in inexact]
        ax.plot(x, y, label=literal(activation.name) + note, **series_style(k))
    ax.set(xlabel="level", ylabel="largest distance from ReLU on [−1, 1]", yscale="log")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    legend(ax)
    return figure


def _in_detail(activation: Activation) -> Figure:
    emulator = emulator_for(activation)
    levels = list(emulator.levels(torch.float64, 1e-6))
    title = f"{activation.name} emulates ReLU ({emulator.kind}): {emulator.convergence()}"
    figure, (plain, chains, distances) = canvas(title, 1, 3)

    z = torch.linspace(-1, 1, 1001, dtype=torch.float64)
    plain.plot(8 * z, activation(8 * z))
    plain.set(title="the activation", xlabel="z", ylabel="σ(z)")
    plain.grid(alpha=0.3)

    for k, level in enumerate(levels[:_CURVES]):
        colour = colormaps["viridis"](0.85 * (1 - k / _CURVES))
        chains.plot(z, level.chain(activation, z), color=colour, label=f"level {level.number}")
    chains.plot(z, z.relu(), "k--", label="ReLU")
    chains.set(title="its width-1 network", xlabel="z")
    chains.legend()

    distances.plot([level.number for level in levels], [level.error for level in levels], "o-")
    distances.set(title="largest distance from ReLU on [−1, 1]", xlabel="level")
    distances.set_yscale("log" if levels[0].error > 1e-12 else "linear")
    distances.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure


def conversions(table: pd.DataFrame, *, ax: Axes | None = None) -> Figure:
    """Each converted model's error: against its gain for a chain, and its width for a sum.

    A hollow marker missed its tolerance, and ×3 is a chain's depth. The rows of one activation are
    joined, so tables for several tolerances or values of `max_width` give a curve.

    Args:
        table: The result of `mw.conversion_table`, or several joined by `pd.concat`.
        ax: Axes to draw on, in place of a new figure, if there are only chains or only sums.

    Returns:
        A matplotlib figure.

    Examples:
        >>> model = torch.nn.Sequential(torch.nn.Linear(2, 8), torch.nn.ReLU())
        >>> table = mw.conversion_table(model, ["gelu", "elu"], torch.randn(4, 100, 2).unbind())
        >>> mw.plot.conversions(table).savefig("conversions.pdf")
    """
    if not {"status", "level", "gain", "depth", "error"} <= set(table.columns):
        raise InputError("this plot takes the table of mw.conversion_table")
    rows = table[np.isfinite(table["error"].astype(float))]
    if rows.empty:
        raise InputError("no activation in this table has an error to draw")
    kinds = {"gain": rows[rows["level"].notna()], "width": rows[rows["level"].isna()]}
    kinds = {size: own for size, own in kinds.items() if not own.empty}
    figure, axes = panels(ax, len(kinds), 2.6 * len(kinds) + rows.index.nunique() / 24)
    for each, (size, own) in zip(axes, kinds.items(), strict=True):
        _errors_against(size, own.sort_values(size, kind="stable"), each)
    return figure


def _errors_against(size: str, rows: pd.DataFrame, ax: Axes) -> None:
    for k, (name, own) in enumerate(rows.groupby(level=0, sort=False)):
        depth, look = own["depth"].max(), series_style(k)
        label = literal(name) + (f" ×{depth:.0f}" if depth > 1 else "")
        met = own[own["status"] == "ok"]
        look.update(clip_on=False, linestyle=look["linestyle"] if len(own) > 1 else "none")
        fill = "full" if len(met) == len(own) else "none"
        ax.plot(own[size], own["error"], label=label, fillstyle=fill, **look)
        if 0 < len(met) < len(own):
            look.update(linestyle="none")
            ax.plot(met[size], met["error"], **look)
    # An exact conversion has the error 0, for which a logarithmic axis has no place.
    least = min(rows["error"][rows["error"] > 0], default=1.0)
    floor = 10 ** np.floor(np.log10(least))
    ax.set_yscale("symlog", linthresh=floor, linscale=0.5)
    ax.set_ylim(floor if rows["error"].all() else 0, 3 * max(rows["error"].max(), least))
    ax.set(xscale="log", xlabel=size, ylabel="relative error")
    if size == "width":
        ax.set_xscale("log", base=2)
        ax.xaxis.set_major_formatter("{x:g}")
    ax.legend(loc="lower center", bbox_to_anchor=(0.45, 1), ncols=3, frameon=False, fontsize=6)
