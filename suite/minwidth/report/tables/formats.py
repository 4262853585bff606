"""A grid of text as a terminal table, CSV, Markdown or LaTeX. Users' names stay text in each."""

import math
import re
import shutil
from typing import Any

import pandas as pd
from tabulate import tabulate

from minwidth.errors import unknown_name
from minwidth.report.tables.latex import to_latex

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def number(value: Any) -> str:
    """A value as text: whole numbers and thousands in full, and others to three digits."""
    if pd.isna(value):
        return ""
    if isinstance(value, str | bool):
        return str(value)
    if math.isfinite(value) and value == round(value) and abs(value) < 1e8:
        return f"{value:,.0f}"
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e6 else f"{value:.3g}"


def gain(value: float) -> str:
    """A value as text, with a power of two written as 2^k."""
    mantissa, _ = math.frexp(value)
    if value > 1 and mantissa == 0.5:
        return f"2^{math.log2(value):.0f}"
    return number(value)


def to_csv(grid: pd.DataFrame) -> str:
    """Numbers in full. Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell

    return (
        grid.astype(object)
        .map(inert)
        .rename(columns=inert)
        .to_csv(index=False, lineterminator="\n")
    )


def _tabulated(grid: pd.DataFrame, style: str, labels: int) -> str:
    align = ["left"] * labels + ["right"] * (grid.shape[1] - labels)
    cells, headers = grid.to_numpy().tolist(), list(grid.columns)
    return tabulate(cells, headers, style, disable_numparse=True, colalign=align if cells else None)


def _terminal(grid: pd.DataFrame, labels: int) -> str:
    """Split into blocks that fit the window, each with the label columns."""
    room = shutil.get_terminal_size((120, 24)).columns
    blocks = [list(range(labels))]
    for column in range(labels, grid.shape[1]):
        wider = _tabulated(grid.iloc[:, [*blocks[-1], column]], "simple", labels)
        if len(blocks[-1]) > labels and max(map(len, wider.splitlines())) > room:
            blocks.append(list(range(labels)))
        blocks[-1].append(column)
    return "\n\n".join(_tabulated(grid.iloc[:, block], "simple", labels) for block in blocks)


def _markdown(grid: pd.DataFrame, labels: int) -> str:
    def literal(text: str) -> str:
        """Escape Markdown's special characters. An underscore inside a word is harmless."""
        return re.sub(
            r"([\\`*|<>\[$&~]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", text.replace("\n", " ")
        )

    return _tabulated(grid.map(literal).rename(columns=literal), "pipe", labels)


def as_text(
    grid: pd.DataFrame,
    format: str = "terminal",
    labels: int = 1,
    fold: bool = True,
    bold: pd.DataFrame | None = None,
) -> str:
    """Write `grid`, whose first `labels` columns name its rows. `fold` fits it to a terminal.

    `bold` marks cells among the other columns, for LaTeX.
    """
    if format == "csv":
        return to_csv(grid).rstrip("\n")
    cells = grid.astype(object).map(number)
    if format == "terminal":
        return _terminal(cells, labels) if fold else _tabulated(cells, "simple", labels)
    if format == "markdown":
        return _markdown(cells, labels)
    if format == "latex":
        return to_latex(cells, labels, bold)
    raise unknown_name("format", format, ["terminal", "markdown", "latex", "csv"])
