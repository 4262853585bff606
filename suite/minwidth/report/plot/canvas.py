"""The figure that every picture starts from."""

import re
from typing import Any, cast

from matplotlib import pyplot, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from minwidth.errors import InputError


class PaperFigure(Figure):
    """A figure whose PDF and PostScript embed TrueType fonts, as publishers reject Type 3."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):
            super().savefig(*arguments, **options)


def subplots(*shape: int, size: tuple[float, float]) -> tuple[Figure, Any]:
    """A figure and its axes. It is closed in pyplot, or a notebook would show it twice."""
    figure = pyplot.figure(figsize=size, layout="constrained", FigureClass=PaperFigure)
    pyplot.close(figure)
    return figure, figure.subplots(*shape)


def canvas(title: str, rows: int, columns: int, panel: float = 3.8) -> tuple[Figure, Any]:
    """Panels under one title."""
    size = columns * panel, rows * panel * 0.9 + 0.4
    figure, axes = subplots(rows, columns, size=size)
    figure.suptitle(title, parse_math=False)
    return figure, axes


#: The width of one column of a two-column paper, in inches.
COLUMN = 3.4
#: The height of one line of a chart that lists activations, in inches.
LINE = 0.16
_MARKERS = "os^Dv<P>"
_DASHES = ["-", "--", "-.", (0, (1, 1)), (0, (4, 1, 1, 1, 1, 1))]


def panels(ax: Axes | None, count: int, height: float) -> tuple[Figure, list[Axes]]:
    """The caller's axes, or new ones as wide as a paper's column, with a font size to match."""
    axes = [ax] if ax else []
    if ax is None:
        with rc_context({"font.size": 8}):
            axes = subplots(count, size=(COLUMN, height))[0].axes
        for each in axes:
            each.tick_params(which="both", labelsize=7)
    elif count > 1:
        raise InputError(f"this figure needs {count} panels, and so takes no `ax`")
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
    return cast(Figure, axes[0].get_figure(root=True)), axes


def panel(ax: Axes | None, height: float = 2.6) -> tuple[Figure, Axes]:
    figure, (only,) = panels(ax, 1, height)
    return figure, only


def series_style(k: int) -> dict[str, Any]:
    """The look of series k. Its marker and dashes tell it apart even when printed in grey."""
    look = {"marker": _MARKERS[k % len(_MARKERS)], "linestyle": _DASHES[k % len(_DASHES)]}
    return {**look, "color": f"C{k % 10}", "markersize": 3.5, "linewidth": 1}


def literal(text: object) -> str:
    """Text that matplotlib shows as typed. It would read `$` as maths, and hide a `_label`."""
    return re.sub("^_", " _", str(text).replace("$", r"\$"))


def legend(ax: Axes) -> None:
    """Put the legend above the axes, where it hides nothing, in as many columns as fit."""
    labels = ax.get_legend_handles_labels()[1]
    columns = max(48 // (max(map(len, labels), default=0) + 8), 1)
    place: Any = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0.2}
    ax.legend(**place, ncols=columns, frameon=False, fontsize=7, columnspacing=1, handlelength=2.4)
