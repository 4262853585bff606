"""What converting a model costs with each activation: error against gain."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from minwidth.errors import InputError
from minwidth.report.plot.canvas import literal, panel, series_style


def conversions(table: pd.DataFrame, *, ax: Axes | None = None) -> Figure:
    """Each converted model's error against its gain. A hollow marker missed; ×3 is the depth.

    Args:
        table: The result of `mw.conversion_table`.
        ax: Axes to draw on, in place of a new figure.

    Returns:
        A matplotlib figure.

    Example:
        >>> model = torch.nn.Sequential(torch.nn.Linear(2, 8), torch.nn.ReLU())
        >>> table = mw.conversion_table(model, ["gelu", "elu"], torch.randn(4, 100, 2).unbind())
        >>> mw.plot.conversions(table).savefig("conversions.pdf")
    """
    if not {"status", "gain", "depth", "error"} <= set(table.columns):
        raise InputError("this plot takes the table of mw.conversion_table")
    rows = table[np.isfinite(table["error"].astype(float))].sort_values("gain", kind="stable")
    if rows.empty:
        raise InputError("no activation in this table has an error to draw")
    figure, ax = panel(ax, height=2.6 + len(rows) / 24)
    for k, (name, row) in enumerate(rows.iterrows()):
        fill = "full" if row["status"] == "ok" else "none"
        look = series_style(k)
        look.update(linestyle="none", fillstyle=fill, clip_on=False)
        label = literal(name) + (f" ×{row['depth']:.0f}" if row["depth"] > 1 else "")
        ax.plot(row["gain"], row["error"], label=label, **look)
    # An exact conversion has the error 0, for which a logarithmic axis has no place.
    least = min(rows["error"][rows["error"] > 0], default=1.0)
    ax.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(least)), linscale=0.5)
    ax.set(xscale="log", xlabel="gain", ylabel="relative error")
    ax.set_ylim(0, 3 * max(rows["error"].max(), least))
    ax.legend(loc="lower center", bbox_to_anchor=(0.45, 1), ncols=3, frameon=False, fontsize=6)
    return figure
