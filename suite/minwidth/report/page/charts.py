"""The page's charts as plain data. Its script picks the series to show, and styles them."""

import html
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from minwidth.plugins.columns import CURVE_INPUTS
from minwidth.report.page.answer import listed
from minwidth.report.page.grids import plain
from minwidth.report.tables.history import labelled, short_name
from minwidth.report.tables.phrases import as_decided, effort_of, row_label, with_unit
from minwidth.report.tables.threshold import task_label, thresholds


@dataclass(frozen=True)
class Figure:
    """One view of a chart.

    Each of `series` is a Plotly trace with the further key `activation`, and perhaps `hollow`, a
    flag for each marker. Each of `floors` has a `width`, an `error`, a `label` and the activations
    that it `binds`. `rule` is the x of a dashed vertical line. With `side_by_side`, the markers
    at one x stand apart, so that their bars can be read. `note` stands with the legend.
    """

    label: str
    series: list[dict[str, Any]]
    xaxis: dict[str, Any]
    yaxis: dict[str, Any]
    floors: list[dict[str, Any]] = field(default_factory=list)
    rule: float | None = None
    side_by_side: bool = False
    note: str = ""


def _axis(title: str, kind: str = "log", **more: Any) -> dict[str, Any]:
    return {"title": {"text": html.escape(title, quote=False)}, "type": kind, **more}


def _bars(values: Any, low: Any, high: Any) -> dict[str, Any]:
    """Plotly's error bars, for one number or a column. One whose end is unknown is left out."""
    above, below = np.atleast_1d(high - values), np.atleast_1d(values - low)
    is_known = np.isfinite(above) & np.isfinite(below)
    sides = {"array": above, "arrayminus": below}
    known = {name: plain(np.where(is_known, side, np.nan)) for name, side in sides.items()}
    return {**known, "symmetric": False}


def score_figure(board: pd.DataFrame) -> Figure:
    """Leads with their intervals. Plotly reads HTML in labels, so names are escaped."""
    series = [
        {
            "activation": name,
            "x": [row["delta"]],
            "y": [html.escape(row_label(name, row), quote=False)],
            "error_x": _bars(row["delta"], row["delta_low"], row["delta_high"]) | {"width": 0},
        }
        for name, row in as_decided(board).dropna(subset="delta").iterrows()
    ]
    across = _axis(with_unit(f"lead over {board.attrs['baseline']}", board.iloc[0]), "linear")
    return Figure("", series, across, _axis("", "category", autorange="reversed", dtick=1), rule=0)


def ladder_figure(table: pd.DataFrame, baseline: str) -> Figure:
    """Each activation's lead on each rung, with the interval that decides its verdict there."""
    if table.empty:
        return Figure("", [], _axis("", "linear"), _axis("", "linear"))
    effort = effort_of(table.iloc[0])
    rungs = {value: f"{value:,.12g}" for value in sorted(set(table[effort]))}
    series = [
        {
            "activation": name,
            "x": own[effort].map(rungs).tolist(),
            "y": plain(own["delta"]),
            "error_y": _bars(own["delta"], own["delta_low"], own["delta_high"]),
        }
        for name, own in as_decided(table).groupby(level=0, sort=False)
    ]
    across = _axis(effort, "category", categoryarray=list(rungs.values()))
    lead = with_unit(f"lead over {baseline}", table.iloc[0])
    upwards = _axis(lead, "linear", zeroline=True, zerolinecolor="black", rangemode="tozero")
    return Figure("", series, across, upwards, side_by_side=True)


def curve_figure(names: list[str], curves: list[str | None]) -> Figure:
    """Each curve is the text of the column `activation_curve`."""
    x = plain(CURVE_INPUTS)
    series = [
        {"activation": name, "x": x, "y": plain(np.array(curve.split(), float)), "mode": "lines"}
        for name, curve in zip(names, curves, strict=True)
        if curve
    ]
    return Figure("", series, _axis("z", "linear"), _axis("σ(z)", "linear", range=[-4, 5]))


def threshold_figures(table: pd.DataFrame) -> list[Figure]:
    """The views that show the threshold come first: those with a floor and the minimum width."""
    figures = []
    views = sorted(
        thresholds(table), key=lambda each: (not each.floors, each.minimum not in each.errors.index)
    )
    for each in views:
        series = [
            {"activation": name, "x": errors.dropna().index.tolist(), "y": errors.dropna().tolist()}
            for name, errors in each.errors.items()
        ]
        axes = _axis("width", "linear", dtick=1), _axis("median relative error")
        floors = [floor._asdict() for floor in each.floors]
        figures.append(Figure(each.label, series, *axes, floors, each.minimum))
    return figures


def error_figures(rows: pd.DataFrame, cost: str) -> list[Figure]:
    """Error against the column `cost`, with a point for each tolerance."""
    figures, task = [], ["target", "method", "p", "dtype"]
    for _, group in rows[(rows["error"] < np.inf) & rows[cost].notna()].groupby(task, sort=False):
        series = [
            {
                "activation": name,
                "x": own[cost].tolist(),
                "y": own["error"].tolist(),
                "text": [f"tolerance {each:g}" for each in own["tolerance"]],
                "hollow": (own["status"] != "ok").tolist(),
            }
            for name, own in group.sort_values("tolerance").groupby("activation")
        ]
        axes = _axis(cost.replace("_", " ")), _axis("relative error")
        figures.append(Figure(task_label(group[task].iloc[0]), series, *axes))
    return sorted(figures, key=lambda figure: -max(len(each["x"]) for each in figure.series))


def history_figures(history: pd.DataFrame) -> list[Figure]:
    """For each benchmark and machine, a view of its ratios, and one in seconds if a run has none.

    The views of ratios come first.
    """
    rows, figures = labelled(history), []
    rows["commit"] = [_run_label(*run) for run in zip(rows["date"], rows["commit"], strict=True)]
    for (label, machine), group in rows.groupby(["label", "machine"]):
        unit, lacks_ratio = group["unit"].fillna("its own unit").iloc[0], group["ratio"].isna()
        if not lacks_ratio.all():
            runs = listed(list(group.loc[lacks_ratio, "commit"].unique()), most=3)
            note = runs and f"Some times have no ratio, and are in the view in {unit}: {runs}."
            ratios = _over_time(group, "time ÷ reference", "ratio", "ratio_low", "ratio_high")
            figure = Figure(f"{label}, on {machine}", *ratios, note=note)
            figures.append(((False, -len(group)), figure))
        if lacks_ratio.any():
            values = _over_time(group, str(unit), "value", "low", "high")
            figure = Figure(f"{label}, on {machine}, in {unit}", *values)
            figures.append(((True, -len(group)), figure))
    return [figure for _, figure in sorted(figures, key=lambda each: each[0])]


def _run_label(date: pd.Timestamp, commit: str) -> str:
    """A run with no commit is named by its time, which needs no second date."""
    name = html.escape(short_name(commit), quote=False)
    return name if re.match(r"\d{4}-\d\d-", name) else f"{date:%Y-%m-%d} {name}"


def _over_time(
    rows: pd.DataFrame, title: str, value: str, low: str, high: str
) -> tuple[list[dict[str, Any]], dict[str, Any], dict[str, Any]]:
    """The series and the two axes. A run that lacks this value keeps its place, as a gap."""
    series = [
        {
            "activation": name,
            "x": own["commit"].tolist(),
            "y": plain(own[value]),
            "error_y": _bars(own[value], own[low], own[high]),
        }
        for name, own in rows.groupby("activation")
        if own[value].notna().any()
    ]
    runs = list(rows["commit"].unique())
    places = {"categoryarray": runs, "range": [-0.5, len(runs) - 0.5], "autotickangles": [0, 90]}
    return series, _axis("date and commit", "category", **places), _axis(title)
