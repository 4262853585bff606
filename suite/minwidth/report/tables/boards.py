"""A table of scores as cells of text. It needs only the columns, as pandas often drops `attrs`."""

from typing import Any

import pandas as pd

from minwidth.errors import InputError
from minwidth.plugins.columns import SCORE_COLUMNS
from minwidth.plugins.setting import DECIMALS
from minwidth.report.tables.formats import as_text
from minwidth.scoring.board import NO_VERDICT

_SHORT = {"oscillating": "osc.", "discontinuous": "disc."}
#: The columns that name a row, once `reset_index` has taken them out of the index.
_LABELS = ("setting", "activation")
_MOST_DECIMALS = 6


def is_board(table: object) -> bool:
    """Whether it has some of a score's columns, and is no table of result rows."""
    if not isinstance(table, pd.DataFrame) or {"case_id", "status"} & set(table):
        return False
    return any(name in str(column) for column in table for name in ("digits", "delta", "verdict"))


def _delta_parts(row: Any, margin: float, decimals: int) -> list[str]:
    """The ends get more decimals where they would round onto 0 or the margin."""
    ends, places = (row["delta_low"], row["delta_high"]), decimals
    while places < _MOST_DECIMALS and any(
        0 < abs(abs(end) - mark) <= 10**-places / 2 for end in ends for mark in (0, margin)
    ):
        places += 1
    return [f"{row['delta']:+z.{decimals}f}", *(f"{end:+z.{places}f}" for end in ends)]


def delta_cell(row: Any, margin: float = 0.0, decimals: int = DECIMALS) -> str:
    return "{} [{}, {}]".format(*_delta_parts(row, margin, decimals))


def delta_words(row: Any, margin: float = 0.0, decimals: int = DECIMALS) -> str:
    return "{} digits, 95% interval {} to {}".format(*_delta_parts(row, margin, decimals))


def render_board(table: pd.DataFrame, format: str) -> str:
    """In LaTeX, the best score is bold, with those that a paired test cannot tell from it."""
    board = _labelled(table)
    if format == "csv":
        return as_text(board.reset_index(), format)
    if missing := [name for name in SCORE_COLUMNS if name not in list(board.columns)]:
        raise InputError(
            f"this table of scores lacks the column{'s' if len(missing) > 1 else ''} "
            f"{', '.join(missing)}; filter its rows, or stack tables with pd.concat"
        )
    grid = _grid(board)
    bold = pd.DataFrame(False, grid.index, grid.columns)
    if "leading" in board:
        bold["digits"] = board["leading"].eq(True).to_numpy()
    cells = grid.reset_index(allow_duplicates=True)
    return as_text(cells, format, labels=grid.index.nlevels, bold=bold)


def _labelled(table: pd.DataFrame) -> pd.DataFrame:
    """The table with all that names a row in its index, and a name for each level."""
    if labels := [name for name in _LABELS if name in list(table.columns)]:
        has_names = any(table.index.names)
        table = table.set_index(labels, append=has_names)
        if set(table.index.names) == set(_LABELS):
            table = table.reorder_levels(list(_LABELS))
    names = [str(name or " " * (level + 1)) for level, name in enumerate(table.index.names)]
    return table.rename_axis(index=names)


def _grid(board: pd.DataFrame) -> pd.DataFrame:
    """The text of every cell, after the labels."""
    rows: Any = board.to_dict("records")
    names = list(board.index.get_level_values(-1))
    baselines = {name for name, row in zip(names, rows, strict=True) if _is_baseline(row)}
    if not baselines and "baseline" in board.attrs:
        baselines = {board.attrs["baseline"]}
    delta = f"Δ {baselines.pop()}" if len(baselines) == 1 else "Δ baseline"
    lines = [_cells(row, delta, _further_columns(board)) for row in rows]
    headers = ["digits", delta, "verdict", *(header for line in lines for header in line)]
    grid = pd.DataFrame(lines, board.index, list(dict.fromkeys(headers)))
    if "problems" in board and board["problems"].nunique() > 1:
        grid.insert(3, "problems", board["problems"].astype(str), allow_duplicates=True)
    return grid.fillna("")


def _is_baseline(row: Any) -> bool:
    return bool(row["delta_low"] == row["delta_high"] == 0)


def _further_columns(board: pd.DataFrame) -> list[str]:
    """What the measures put beside the digits; and for one setting, the digits by family."""
    if "settings" not in board.attrs and board.attrs.get("setting"):
        names = list(board.attrs.get("scale", {}).get("beside", []))
        if len(board.attrs.get("families", [])) > 1:
            names += board.attrs["families"]
    else:
        abouts = board.attrs.get("settings", {}).values()
        names = [name for about in abouts for name in about["scale"]["beside"]]
    return [name for name in dict.fromkeys(names) if name in board and board[name].notna().any()]


def _cells(row: Any, delta: str, further: list[str]) -> dict[str, str]:
    if row["verdict"] == NO_VERDICT:
        return {"digits": "", delta: "", "verdict": NO_VERDICT}
    places = int(row["decimals"]) if pd.notna(row.get("decimals")) else DECIMALS
    cells = {
        "digits": "{digits:.{n}f} [{low:.{n}f}, {high:.{n}f}]".format_map({**row, "n": places}),
        delta: delta_cell(row, decimals=places),
        "verdict": "baseline" if _is_baseline(row) else row["verdict"],
    }
    if pd.notna(row.get("origins_low")):
        ends = (f"{row[end]:+z.{places}f}" for end in ("origins_low", "origins_high"))
        cells["Δ over recordings"] = "[{}, {}]".format(*ends)
    numbers = {name: row[name] for name in further if pd.notna(row[name])}
    return cells | {_SHORT.get(k, k): f"{value:.{places}f}" for k, value in numbers.items()}
