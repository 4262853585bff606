"""A study in one figure: the curves, and for each setting the race and the intervals."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.shape import values_at
from minwidth.activation.standard.standard_form import StandardForm
from minwidth.errors import MinwidthError
from minwidth.problem.arrays import Array
from minwidth.report.plot.canvas import COLUMN, literal, series_style, subplots
from minwidth.report.plot.training import draw_ladder
from minwidth.report.tables.phrases import LEADS, as_decided, with_unit
from minwidth.scoring.leads import NO_VERDICT

#: With more candidates than this and no parameter, the race is drawn by rank and without names.
_MOST_NAMES = 8
#: Beside the winners and baselines, other candidates' curves are drawn up to this many in all.
_MOST_CURVES = 8
#: Inches for a row of panels.
_ROW = 1.9
_BAND = "0.9"
_LEAD = ["delta", "delta_low", "delta_high"]


class _Marker(NamedTuple):
    """One kind of lead: its column, the prefix of its ends, and how it is drawn and named."""

    column: str
    prefix: str
    shape: str
    label: str


_MARKERS = [
    _Marker("delta", "delta", "o", "lead"),
    _Marker("rescaled_delta", "rescaled", "P", "over the rescaled baseline"),
    _Marker("recipe_delta", "recipe", "s", "with one recipe"),
    _Marker("as_typed", "as_typed", "D", "as typed"),
]


def _markers_in(lines: pd.DataFrame) -> list[_Marker]:
    return [each for each in _MARKERS if lines[each.column].notna().any()]


@dataclass(frozen=True, eq=False)
class StudyFigure:
    """`means` has each activation's row on each rung, and `learnt` its layers as they ended.

    `forms` has the standard forms that were trained, and `jumps` the neighbours that jump.
    """

    table: pd.DataFrame
    means: pd.DataFrame
    sweep: pd.DataFrame
    activations: Mapping[str, Activation]
    learnt: Mapping[str, Sequence[Activation]]
    forms: Mapping[str, StandardForm]
    jumps: Sequence[tuple[str, str]]

    def drawn(self) -> Figure:
        """It spans two columns of a paper. Each setting has axes of its own, as scales differ."""
        settings, rows = (
            self.table["setting"].unique(),
            2 + bool(len(self.sweep)) + self._has_ladder,
        )
        with rc_context({"font.size": 7}):
            figure, unused = subplots(size=(2.05 * COLUMN, rows * _ROW))
            unused.remove()
            top, rest = cast(Any, figure.subfigures(2, height_ratios=[1, rows - 1]))
            self._draw_curves(top)
            grid = rest.subplots(rows - 1, len(settings), squeeze=False)
            for setting, column in zip(settings, grid.T, strict=True):
                own = self.table[self.table["setting"] == setting]
                title = f"{with_unit(setting, own.iloc[0])}\n{own['activation'].iloc[0]}"
                column[0].set_title(literal(title), fontsize=7)
                if len(self.sweep):
                    self._draw_race(column[0], self.sweep[self.sweep["setting"] == setting])
                _draw_leads(column[-1], as_decided(own))
                if self._has_ladder:
                    self._draw_ladder(column[-2], own.iloc[0])
            grid[0, 0].set_ylabel("in the race,\nlead over the winner")
            grid[-1, 0].set_ylabel("the winner's lead")
            if self._has_ladder:
                grid[-2, 0].set_ylabel(literal(f"lead over {self.table['baseline'].iloc[0]}"))
            rest.legend(handles=self._keys(), loc="outside lower center", ncols=6, frameon=False)
            for ax in figure.axes:
                ax.spines[["top", "right"]].set_visible(False)
                ax.tick_params(which="both", labelsize=6.5)
        return figure

    @property
    def _has_ladder(self) -> bool:
        return "ladder" in self.table

    def _draw_ladder(self, ax: Axes, line: Any) -> None:
        if pd.isna(line["ladder"]):
            ax.set_axis_off()
            return
        own: Any = self.means.loc[line["setting"]]
        draw_ladder(ax, own[own.index == line["activation"]])

    def caption(self) -> str:
        parts = ["Top: the activations as typed"]
        if self.forms:
            parts[0] += " (left), and in the standard forms that were trained (right)"
        if self.learnt:
            parts.append("Thin lines are the shapes that layers had learnt by the end of a run")
        if any(self.activations[name].gate for name in self._curves):
            parts.append("For a gate σ(a)·b, the curve is σ")
        if len(self.sweep):
            how = "in order of rank" if self._is_by_rank else "with 95% intervals"
            parts.append(
                f"Below that: in each setting, each candidate's lead over the winner, {how}, "
                "on the problems that it stayed in the race for. These differences include the "
                "winner's luck"
            )
        if self._parameter and self.jumps:
            parts.append("The standard form jumps at a dotted line")
        if self._has_ladder:
            parts.append("Then: the winner's lead on each rung of the ladder")
        parts += [
            "Bottom: the winner, named under its setting, against each baseline on problems that "
            "took no part in any choice",
            "Bars are 95% intervals, and a marker is filled if its interval excludes 0",
            "An arrowhead marks an interval that goes on beyond the axis",
        ]
        if self.table["margin"].notna().any():
            parts.append("The grey band is the margin within which two count as equivalent")
        return ". ".join([*parts, LEADS])

    def _keys(self) -> list[Any]:
        look: Any = {"color": "k", "linestyle": "none", "markersize": 3.5}
        markers = _markers_in(self.table)
        return [
            *(Line2D([], [], marker=m.shape, label=m.label, **look) for m in markers),
            Line2D([], [], marker="o", markerfacecolor="w", label="interval holds 0", **look),
            *[Patch(color=_BAND, label="margin")] * int(self.table["margin"].notna().any()),
        ]

    @cached_property
    def _curves(self) -> list[str]:
        """The baselines and winners, and then others as there is room: first those that jump."""
        winners = self.table.loc[self.table["verdict"] != NO_VERDICT, "activation"]
        names = dict.fromkeys([*self.table["baseline"], *winners])
        others = [name for pair in self.jumps for name in pair]
        if self.sweep["activation"].nunique() <= _MOST_CURVES:
            ran = self.sweep["reason"].eq("").groupby(self.sweep["activation"], sort=False).all()
            others += list(ran.index[ran])
        return list(names | dict.fromkeys(others))[: max(len(names), _MOST_CURVES)]

    def _draw_curves(self, figure: Any) -> None:
        axes = figure.subplots(1, 2 if self.forms else 1, squeeze=False)[0]
        for k, name in enumerate(self._curves):
            activation, style = self.activations[name], {**series_style(k), "marker": ""}
            _curve(axes[0], partial(values_at, activation), 4, label=literal(name), **style)
            for each in self.learnt.get(name, []):
                _curve(axes[0], partial(values_at, each), 4, c=style["color"], lw=0.4, alpha=0.6)
            if name in self.forms:
                _curve(axes[1], partial(self.forms[name].of, activation), 3, **style)
        axes[0].set(xlabel="z", ylabel="σ(z), as typed")
        # One curve that is far larger than the others would flatten them all, so it is cut off.
        sizes = [np.abs(np.nan_to_num(line.get_ydata())).max() for line in axes[0].lines]
        room = 2 * float(np.median(sizes or 0))
        if room and max(sizes) > 4 * room:
            axes[0].set_ylim(-room, room)
        if self.forms:
            axes[1].set(xlabel="u", ylabel="standard form, as trained")
        figure.legend(loc="outside right upper", frameon=False)

    @cached_property
    def _parameter(self) -> str | None:
        """The first numeric parameter of which each candidate has a value of its own."""
        names = self.sweep["activation"].unique()
        params = pd.DataFrame([self.activations[name].params for name in names])
        for parameter, values in params.select_dtypes("number").items():
            if values.nunique() == len(names):
                return str(parameter)
        return None

    @cached_property
    def _is_by_rank(self) -> bool:
        """Whether the race has too many candidates for a name and an interval each."""
        return not self._parameter and self.sweep["activation"].nunique() > _MOST_NAMES

    def _draw_race(self, ax: Axes, sweep: pd.DataFrame) -> None:
        ax.axhline(0, color="0.6", linewidth=0.7)
        if self._parameter:
            self._draw_over_parameter(ax, sweep, self._parameter)
        elif not self._is_by_rank:
            x = np.arange(len(sweep), dtype=float)
            _intervals(ax, x, sweep[_LEAD], "o", _limits(sweep))
            ax.set_xticks(x, map(literal, sweep["activation"]), rotation=90)
            ax.set_xlim(-0.6, len(x) - 0.4)
        else:
            ranked = sweep["delta"].sort_values(ascending=False)
            ax.plot(np.arange(1, len(ranked) + 1), ranked, color="k", linewidth=1)
            ax.set_xlabel("candidates, by rank")

    def _draw_over_parameter(self, ax: Axes, sweep: pd.DataFrame, parameter: str) -> None:
        values = {
            name: float(self.activations[name].params[parameter]) for name in sweep["activation"]
        }
        sweep = sweep.assign(x=sweep["activation"].map(values)).sort_values("x")
        x = sweep["x"].to_numpy()
        logarithmic = 0 < 20 * x.min() <= x.max()
        if logarithmic:
            ax.set_xscale("log")
        ax.plot(x, sweep["delta"], color="0.6", linewidth=0.7)
        _intervals(ax, x, sweep[_LEAD], "o", _limits(sweep))
        for pair in self.jumps if sweep["centre"].notna().any() else []:
            low, high = (float(self.activations[name].params[parameter]) for name in pair)
            between = (low * high) ** 0.5 if logarithmic else (low + high) / 2
            ax.axvline(between, color="C3", linestyle=":", linewidth=1)
        ax.set_xlabel(literal(parameter))


def _draw_leads(ax: Axes, lines: pd.DataFrame) -> None:
    margin, places = lines["margin"].fillna(0).iloc[0], np.arange(len(lines))
    ax.axhspan(-margin, margin, color=_BAND, zorder=0, linewidth=0)
    ax.axhline(0, color="0.6", linewidth=0.7)
    shown = _markers_in(lines)
    columns = ([each.column, f"{each.prefix}_low", f"{each.prefix}_high"] for each in shown)
    leads = [lines[names].set_axis(_LEAD, axis=1) for names in columns]
    for k, (marker, own) in enumerate(zip(shown, leads, strict=True)):
        x = places + 0.2 * (k - (len(shown) - 1) / 2)
        _intervals(ax, x, own, marker.shape, _limits(pd.concat(leads), margin))
    ax.set_xticks(places, map(literal, "against\n" + lines["baseline"] + ":\n" + lines["verdict"]))
    ax.set_xlim(-0.6, len(lines) - 0.4)


def _curve(ax: Axes, function: Callable[[Array], Array], reach: float, **style: Any) -> None:
    inputs = np.linspace(-reach, reach, 401)
    with suppress(MinwidthError):
        ax.plot(inputs, function(inputs), **style)


def _limits(leads: pd.DataFrame, margin: float = 0.0) -> tuple[float, float]:
    """An axis for the points and the band. Intervals can at most triple its length."""
    points = np.array([*leads["delta"].dropna(), -margin, margin])
    room = np.ptp(points) or 1.0
    ends = np.array([*leads["delta_low"].dropna(), *leads["delta_high"].dropna(), *points])
    low, high = max(ends.min(), points.min() - room), min(ends.max(), points.max() + room)
    padding = 0.06 * ((high - low) or room)
    return float(low - padding), float(high + padding)


def _intervals(
    ax: Axes, x: Array, leads: pd.DataFrame, shape: str, limits: tuple[float, float]
) -> None:
    """`leads` has the columns of a value, its low end and its high end."""
    value, low, high = leads.to_numpy(float).T
    ax.vlines(x, low, high, color="k", linewidth=0.9)
    faces = np.where((low > 0) | (high < 0), "k", "w").tolist()
    ax.scatter(x, value, s=12, c=faces, marker=shape, edgecolors="k", linewidths=0.8, zorder=3)
    for beyond, limit, arrow in (
        (low < limits[0], limits[0], "v"),
        (high > limits[1], limits[1], "^"),
    ):
        if beyond.any():
            ax.plot(x[beyond], [limit] * beyond.sum(), f"k{arrow}", markersize=3, clip_on=False)
    ax.set_ylim(*limits)
