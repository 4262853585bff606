"""The page's charts as plain data. Its script picks the series to show, and styles them."""

import html
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from minwidth.report.page.grids import plain
from minwidth.report.tables.phrases import deciding_ends
from minwidth.report.tables.threshold import thresholds

#: The columns of the history that vary within one figure. The others tell figures apart.
_WITHIN_FIGURE = {
    "commit",
    "date",
    "activation",
    "value",
    "unit",
    "low",
    "high",
    "status",
    "version",
}
#: asv's kinds of benchmark, in the order of the menu.
_KINDS = {"time": "Time of", "track": "Measured", "peakmem": "Peak memory of"}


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


@dataclass(frozen=True)
class Chart:
    """One place on the page, with a figure for each choice in its menu."""

    title: str
    note: str
    figures: list[Figure]


def _axis(title: str, kind: str = "log", **more: Any) -> dict[str, Any]:
    return {"title": {"text": html.escape(title, quote=False)}, "type": kind, **more}


def _bar(value: float, low: float, high: float) -> dict[str, Any]:
    return {"array": [high - value], "arrayminus": [value - low], "symmetric": False, "width": 0}


def score_chart(board: pd.DataFrame) -> Chart:
    """Leads with their intervals. Plotly reads HTML in labels, so names are escaped."""
    series = [
        {
            "activation": name,
            "x": [row["delta"]],
            "y": [html.escape(str(name), quote=False)],
            "error_x": _bar(row["delta"], *deciding_ends(row)),
        }
        for name, row in board.dropna(subset="delta").iterrows()
    ]
    across = _axis(f"delta, in {board.attrs['scale']['unit'] or 'loss'}", "linear")
    down = _axis("", "category", autorange="reversed", dtick=1)
    return Chart("", "", [Figure("", series, across, down, rule=0)])


def threshold_chart(table: pd.DataFrame) -> Chart:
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
        figures.append(
            Figure(each.label, series, *axes, list(map(vars, each.floors)), each.minimum)
        )
    return Chart(
        "The threshold: error against width",
        "The dashed line is the minimum width. A black bar is a floor: the least error of any "
        "narrower network, for the activations that it binds. A function that changes direction, "
        "such as GELU, is not bound by a floor for monotone ones. An estimated floor rests on a "
        "search, so the true one may be lower.",
        figures,
    )


def _by_task(rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    for _, group in rows.groupby(["method", "target", "p", "dtype"], sort=False):
        method, target, p, dtype = group[["method", "target", "p", "dtype"]].iloc[0]
        parts = [target, method]
        if p != 2:
            parts.append(f"p = {p:g}")
        if dtype != "float64":
            parts.append(dtype)
        yield ", ".join(parts), group


def error_chart(rows: pd.DataFrame, cost: str, note: str) -> Chart:
    """Error against the column `cost`, with a point for each tolerance."""
    figures, title = [], cost.replace("_", " ")
    for label, group in _by_task(rows[(rows["error"] < np.inf) & rows[cost].notna()]):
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
        figures.append(Figure(label, series, _axis(title), _axis("relative error")))
    figures.sort(key=lambda figure: -max(len(each["x"]) for each in figure.series))
    return Chart(f"Error against {title}", f"{note} A hollow marker is a miss.", figures)


def _title(benchmark: str) -> str:
    task, *_, name = benchmark.split(".")
    kind, _, what = name.partition("_")
    return f"{_KINDS.get(kind, kind)} {what.replace('_', ' ')} ({task})"


def history_chart(history: pd.DataFrame) -> Chart:
    """Only each benchmark's latest version is drawn, as older ones timed something else."""
    history = history[history["status"] == "ok"]
    history = history[
        history["version"] == history.groupby("benchmark")["version"].transform("last")
    ]
    history = history.assign(
        activation=history.get("activation", ""),
        benchmark=history["benchmark"].map(_title),
        commit=history["date"].dt.strftime("%Y-%m-%d ") + history["commit"].str[:7],
    ).fillna({"activation": ""})
    keys = ["benchmark", *(name for name in history if name not in {*_WITHIN_FIGURE, "benchmark"})]
    figures = []
    for key, group in history.groupby(keys, dropna=False):
        series = [_history_series(str(name), own) for name, own in group.groupby("activation")]
        commits = list(group["commit"].unique())
        across = _axis("date and commit", "category", categoryarray=commits, autotickangles=[0, 90])
        label = ", ".join(str(part) for part in key if pd.notna(part))
        figures.append(Figure(label, series, across, _axis(str(group["unit"].iloc[0]))))
    # The menu has times first, and within a kind the benchmarks with the most commits.
    figures.sort(
        key=lambda figure: (
            [not figure.label.startswith(word) for word in _KINDS.values()],
            -len(figure.xaxis["categoryarray"]),
        )
    )
    note = (
        "From asv, for each benchmark and machine. A bar is asv's 99% interval over the repeats of "
        "one run, so a step within the bars may be noise. A machine also drifts between runs, "
        "which no bar shows. A hollow marker was measured once, and its noise is unknown."
    )
    return Chart("Speed over time", note, figures)


def _history_series(activation: str, rows: pd.DataFrame) -> dict[str, Any]:
    """asv gives a single measurement an infinite interval or none, and that gets no bar."""
    above, below = rows["high"] - rows["value"], rows["value"] - rows["low"]
    has_bar = (above + below) < np.inf
    bars = {"array": plain(above.where(has_bar)), "arrayminus": plain(below.where(has_bar))}
    return {
        "activation": activation,
        "x": rows["commit"].tolist(),
        "y": rows["value"].tolist(),
        "error_y": {**bars, "symmetric": False, "thickness": 1, "width": 3},
        "hollow": (~has_bar).tolist(),
    }
