"""How a lead changes with training: along a run's curve, and along a ladder."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator
from scipy import special

from minwidth.errors import InputError, unknown_name
from minwidth.plugins.scale import LossScale
from minwidth.report.plot.canvas import legend, literal, panels, series_style
from minwidth.report.tables.formats import number
from minwidth.report.tables.phrases import as_decided, effort_of
from minwidth.scoring.board import BASELINE
from minwidth.scoring.curves import measured_steps, stored_curves
from minwidth.scoring.elsewhere import named_runs
from minwidth.scoring.leads import ALPHA
from minwidth.scoring.pools import latest_rows, scale_of, score_rows

_MOST_CURVES = 10


def curves(
    runs: pd.DataFrame, baseline: str = BASELINE, *, better: Literal["lower", "higher"] = "lower"
) -> Figure:
    """Each activation's mean loss by step, and below it the paired lead with its 95% band.

    A band holds for each step alone, and for this length of training: a shorter run has another
    schedule. A line has a gap where one of its runs has no finite loss.

    Args:
        runs: The stored rows of one score whose function returned a `curve`, or a plain frame of
            `activation`, `seed`, `step` and `loss`.
        baseline: Each activation is compared with this one, on the seeds that they share.
        better: For a plain frame, whether a "lower" or a "higher" value is better.

    Returns:
        A matplotlib figure.

    Examples:
        >>> import pandas as pd
        >>> log = pd.DataFrame({"activation": ["gelu", "mine"] * 4, "seed": [0, 0, 1, 1] * 2})
        >>> log = log.assign(step=[100] * 4 + [200] * 4, loss=[9, 8, 9, 7, 5, 5, 6, 4])
        >>> mw.plot.curves(log).savefig("curves.pdf")
    """
    log, sign, unit = _log_of(runs, better)
    finite = log["loss"].mask(LossScale.diverged(log))
    wide = log.assign(loss=finite).pivot(
        index="step", columns=["activation", "seed"], values="loss"
    )
    names = list(wide.columns.unique("activation"))
    if baseline not in names:
        raise unknown_name("baseline", baseline, names)
    if len(names) > _MOST_CURVES:
        raise InputError(f"that would be {len(names)} curves; keep at most {_MOST_CURVES}")
    figure, (top, bottom) = panels(None, 2, 4.0)
    bottom.sharex(top)
    bottom.axhline(0, color="0.6", linewidth=0.7)
    for k, name in enumerate(sorted(names, key=lambda name: (name != baseline, name))):
        style = {**series_style(k), "marker": ""}
        own: Any = wide[name].dropna(how="all")
        top.plot(own.mean(axis=1, skipna=False), label=literal(name), **style)
        seeds = own.columns.intersection(wide[baseline].columns)
        if name == baseline or len(seeds) < 2:
            continue
        gaps = (sign * (own[seeds] - wide[baseline][seeds])).dropna(how="all")
        lead = gaps.mean(axis=1, skipna=False)
        half = -special.stdtrit(len(seeds) - 1, ALPHA / 2) * gaps.sem(axis=1)
        bottom.plot(lead, **style)
        bottom.fill_between(
            lead.index, lead - half, lead + half, color=style["color"], alpha=0.2, lw=0
        )
    top.set_ylabel(literal(f"mean loss{unit}" if sign < 0 else f"mean result{unit}"))
    bottom.set(xlabel="step", ylabel=literal(f"lead over {baseline}{unit}"))
    legend(top)
    return figure


def _log_of(runs: pd.DataFrame, better: str) -> tuple[pd.DataFrame, int, str]:
    """The log, the sign that makes more better, and the unit as it follows a label."""
    if not isinstance(runs, pd.DataFrame):
        raise InputError(f"expected a DataFrame of runs, not a {type(runs).__name__}")
    if "case_id" in runs:
        scores = list(score_rows(runs).values())
        if len(scores) != 1:
            raise InputError(
                f"these rows hold {len(scores)} scores; keep one, as in rows.query('steps == 500')"
            )
        scale = scale_of(scores[0])
        log = stored_curves(latest_rows(scores[0], scale).reset_index())
        return log, scale.sign, f", in {scale.unit}" if scale.unit else ""
    log = named_runs(runs)
    if "step" not in log or log["setting"].nunique() > 1:
        raise InputError("a frame of curves needs a column `step`, and a single setting")
    if better not in ("lower", "higher"):
        raise unknown_name("direction", better, ["lower", "higher"])
    return measured_steps(log), 1 if better == "higher" else -1, ""


def draw_ladder(ax: Axes, table: pd.DataFrame) -> None:
    """Each activation's lead on each rung of one setting, hollow if its interval holds 0."""
    effort, rivals = effort_of(table.iloc[0]), as_decided(table[table["verdict"].notna()])
    ax.axhline(0, color="0.6", linewidth=0.7)
    each = list(rivals.groupby(level="activation", sort=False))
    rungs = table[effort].unique()
    # The intervals of one rung stand side by side, on a tenth of the axis at most.
    apart = np.log(rungs.max() / rungs.min()) * min(0.015, 0.1 / max(len(each), 1))
    for k, (name, own) in enumerate(each):
        style, x = series_style(k), own[effort] * np.exp(apart * (k - (len(each) - 1) / 2))
        ax.vlines(x, own["delta_low"], own["delta_high"], style["color"], linewidth=0.8)
        ax.plot(x, own["delta"], label=literal(name), **style)
        holds_0 = ((own["delta_low"] <= 0) & (own["delta_high"] >= 0)).to_numpy()
        style.update(linestyle="", markerfacecolor="w")
        ax.plot(x[holds_0], own["delta"][holds_0], **style)
    ax.set(xscale="log", xlabel=literal(effort))
    ax.set_xticks(rungs, map(number, rungs))
    ax.xaxis.set_minor_locator(NullLocator())
