"""The page's charts as plain data. Its script picks the series to show, and styles them."""

import html
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from minwidth.plugins.columns import CURVE_INPUTS
from minwidth.report.page.grids import plain
from minwidth.report.tables.history import labelled
from minwidth.report.tables.phrases import as_decided, row_label, with_unit
from minwidth.report.tables.threshold import task_label, thresholds


@dataclass(frozen=True)
class Figure:
    """One view of a chart.

    Each of `series` is a Plotly trace with the further key `activation`, and perhaps `hollow`, a
    flag for each marker. Each of `floors` has a `width`, an `error`, a `label` and the activations
    that it `binds`. `rule` is the x of a dashed vertical line.
    """

    label: str
    series: list[dict[str, Any]]
    xaxis: dict[str, Any]
    yaxis: dict[str, Any]
    floors: list[dict[str, Any]] = field(default_factory=list)
    rule: float | None = None


def _axis(title: str, kind: str = "log", **more: Any) -> dict[str, Any]:
    return {"title": {"text": html.escape(title, quote=False)}, "type": kind, **more}


def _bars(values: Any, low: Any, high: Any) -> dict[str, Any]:
    """Plotly's error bars, for one number or a column of them."""
    return {"array": plain(high - values), "arrayminus": plain(values - low), "symmetric": False}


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
    """A view for each benchmark and machine: its ratios if it has any, and those views first."""
    rows, figures = labelled(history), []
    rows["commit"] = rows["date"].dt.strftime("%Y-%m-%d ") + rows["commit"].str[:7]
    for (label, machine), group in rows.groupby(["label", "machine"]):
        has_ratios = group["ratio"].notna().any()
        column, unit = (
            ("ratio", "time ÷ reference") if has_ratios else ("value", group["unit"].iloc[0])
        )
        group = group.dropna(subset=column)
        series = [
            {"activation": name, "x": own["commit"].tolist(), "y": own[column].tolist()}
            for name, own in group.groupby("activation")
        ]
        commits = list(group["commit"].unique())
        across = _axis("date and commit", "category", categoryarray=commits, autotickangles=[0, 90])
        figure = Figure(f"{label}, on {machine}", series, across, _axis(str(unit)))
        figures.append(((not has_ratios, -len(group)), figure))
    return [figure for _, figure in sorted(figures, key=lambda each: each[0])]
