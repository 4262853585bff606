"""A table of scores as cells of text. It needs only the columns, as pandas often drops `attrs`."""

from typing import Any

import pandas as pd

from minwidth.report.tables.formats import as_text, number, require_columns
from minwidth.report.tables.phrases import (
    cell,
    ladder_options,
    lead_cell,
    lead_heading,
    ratio_cell,
    unit_of,
    wins_cell,
)

_SHORT = {"oscillating": "osc.", "discontinuous": "disc."}
#: The columns that name a row, once `reset_index` has taken them out of the index.
_LABELS = ("setting", "activation")
_BESIDE_A_MEAN = ("unit", "diverged", "parameters", "seconds")
SCORE_TABLE = ["low", "high", "delta", "delta_low", "delta_high", "verdict"]


def mean_column(row: Any) -> str:
    """The column with the mean that this row's setting compares."""
    return "digits" if unit_of(row) == "digits" and "digits" in row else "loss"


def render_board(table: pd.DataFrame, format: str) -> str:
    """In LaTeX, the best score is bold, with those that a paired test cannot tell from it."""
    board = _labelled(table)
    if format == "csv":
        return as_text(board.reset_index(), format)
    require_columns(board, ["loss" if "loss" in board else "digits", *SCORE_TABLE], "scores")
    grid = _grid(board)
    bold = pd.DataFrame(False, grid.index, grid.columns)
    if "leading" in board:
        bold.iloc[:, 0] = board["leading"].eq(True).to_numpy()
    cells = grid.reset_index(allow_duplicates=True)
    return as_text(cells, format, labels=grid.index.nlevels, bold=bold)


def render_means(table: pd.DataFrame, format: str) -> str:
    """The table that a paper leads with: each activation's mean, size and time."""
    board = _labelled(table)
    grid = _grid(board)
    lead = lead_heading(board) if "ladder" in board else ""  # no other table has every rung's
    shown = [name for k, name in enumerate(grid) if k == 0 or name in (*_BESIDE_A_MEAN, lead)]
    return as_text(grid[shown].reset_index(allow_duplicates=True), format, grid.index.nlevels)


def _labelled(table: pd.DataFrame) -> pd.DataFrame:
    """The table with all that names a row in its index, and a name for each level."""
    if labels := [name for name in _LABELS if name in list(table.columns)]:
        has_names = any(table.index.names)
        table = table.set_index(labels, append=has_names)
        if set(table.index.names) == set(_LABELS):
            table = table.reorder_levels(list(_LABELS))
    rungs = [name for row in table.to_dict("records") for name in ladder_options(row)]
    if rungs := [name for name in dict.fromkeys(rungs) if name in list(table.columns)]:
        table = table.set_index(rungs, append=True)
        *others, last = range(table.index.nlevels - len(rungs))  # the activation stays last
        table = table.reorder_levels([*others, *range(last + 1, table.index.nlevels), last])
    names = [str(name or " " * (level + 1)) for level, name in enumerate(table.index.names)]
    return table.rename_axis(index=names)


def _grid(board: pd.DataFrame) -> pd.DataFrame:
    """The text of every cell, after the labels. Units that differ get a column."""
    rows: Any = board.to_dict("records")
    units, lead = [unit_of(row) for row in rows] or ["digits"], lead_heading(board)
    mean = units[0] if len(set(units)) == 1 and units[0] else "mean"
    lines = [_cells(row, mean, lead, _further_columns(board)) for row in rows]
    headers = [mean, lead, "verdict", *(header for line in lines for header in line)]
    grid = pd.DataFrame(lines, board.index, list(dict.fromkeys(headers)))
    if len(set(units)) > 1:
        grid.insert(1, "unit", units)
    return grid.fillna("")


def _further_columns(board: pd.DataFrame) -> list[str]:
    """What the settings put beside their results; and for one setting, the digits by family."""
    abouts = board.attrs.get("settings", {"": board.attrs}).values()
    names = [name for about in abouts for name in about.get("scale", {}).get("beside", [])]
    if len(board.attrs.get("families", [])) > 1:
        names += board.attrs["families"]
    return [name for name in dict.fromkeys([*names, "parameters", "seconds"]) if name in board]


def _cells(row: Any, mean: str, lead: str, further: list[str]) -> dict[str, str]:
    """The baseline's own row has no verdict, and no lead."""
    places, value = int(cell(row, "decimals", 2)), row[mean_column(row)]
    cells = {"verdict": cell(row, "verdict", "baseline")}
    if pd.notna(value):
        cells[mean] = f"{value:z.{places}f} [{row['low']:z.{places}f}, {row['high']:z.{places}f}]"
    if pd.notna(row["verdict"]):
        cells |= {lead: lead_cell(row), "wins": wins_cell(row)}
    if ladder_options(row):
        worth = {"speed-up": ratio_cell(row, "speedup"), "in time": ratio_cell(row, "time_speedup")}
        cells |= {k: text for k, text in (worth | {"trend": cell(row, "trend")}).items() if text}
    if cell(row, "diverged"):
        cells["diverged"] = number(row["diverged"])
    shown = f"{{:.{places}f}}".format if mean_column(row) == "digits" else number
    cells |= {_SHORT.get(name, name): shown(row[name]) for name in further if pd.notna(row[name])}
    if cell(row, "parameters") is not None:
        cells["parameters"] = f"{row['parameters']:,.0f}"
    return cells
