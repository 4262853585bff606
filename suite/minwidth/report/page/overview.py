"""The table of every activation's lead in every setting."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from minwidth.plugins.columns import CURVE_INPUTS
from minwidth.report.page.beside import Costs
from minwidth.report.page.grids import Column, Grid, column_of, plain
from minwidth.report.page.opening import DIGITS
from minwidth.report.page.scores import Score, deciding_first
from minwidth.report.tables.phrases import at_rung, cell, interval_cell, is_matched, signed, span
from minwidth.scoring.leads import NO_VERDICT

_SHADES = {"better": 0.0, "worse": 0.4}
#: What the download says of each score, besides the lead itself.
_DOWNLOADED = ["delta_low", "delta_high", "origins_low", "origins_high", "verdict", "leading"]


def overview_lines(scores: list[Score], costs: Costs | None) -> list[str]:
    baselines = " or ".join(dict.fromkeys(each.board.attrs["baseline"] for each in scores))
    cells = (
        f"A cell has the lead over {baselines} in its setting's unit, its verdict, and the 95% "
        "interval that decides the verdict. ★ marks a leader and those that are tied with it. The "
        "leaders come first. A blank cell means that "
        "the activation was not scored there: a gate, such as swiglu, has two inputs, and not "
        "every setting takes one."
    )
    if any("digits" in each.board for each in scores):
        cells += f" A number with no unit is in digits. {DIGITS}"
    others = (
        f"A curve runs from {CURVE_INPUTS[0]:g} to {CURVE_INPUTS[-1]:g}, and in the table it is "
        "scaled to fit. Choose activations at the top to see theirs in the chart."
    )
    if costs:
        others += (
            f" The time is that of the activation alone, forward and backward in {costs.dtype}, "
            f"as a multiple of {costs.baseline}'s."
        )
    return [cells, others]


def overview_grid(
    scores: list[Score], rows: pd.DataFrame, costs: Costs | None, winners: list[str]
) -> Grid:
    """`rows` are the stored rows of all the scores, and `winners` those of a study."""
    names = _leaders_first([each.board for each in scores], winners)
    about = rows.groupby("activation")[["activation_curve", "plugin", "plugin_version"]].last()
    about = about.reindex(names)
    columns = [Column("activation", names, "text")]
    columns.append(Column("curve", plain(about["activation_curve"]), "curve"))
    for score in scores:
        columns += _score_columns(score, names)
    if costs:
        columns.append(column_of(f"time, × {costs.baseline}", costs.time_ratios.reindex(names)))
    source = (about["plugin"] + " " + about["plugin_version"].fillna("")).str.strip()
    return Grid([*columns, Column("source", plain(source), "text")])


def _leaders_first(boards: list[pd.DataFrame], winners: list[str]) -> list[str]:
    """The winners, the baselines, each board's leader, and the rest as the first ranks them."""
    leaders = [str(board.index[0]) for board in boards]
    baselines = [board.attrs["baseline"] for board in boards]
    everyone = [name for board in boards for name in board.index]
    first = [name for name in winners if name in everyone] or leaders
    return list(dict.fromkeys([*first, *baselines, *leaders, *everyone]))


def _score_columns(score: Score, names: list[str]) -> Iterator[Column]:
    board = score.board.copy()
    board.loc[board.attrs["baseline"], "verdict"] = "baseline"
    board["verdict"] = board["verdict"].replace(NO_VERDICT, "no verdict")
    texts = pd.Series([_cell(row) for row in board.to_dict("records")], board.index)
    board = board.reindex(names)
    yield column_of(
        score.heading,
        board["delta"],
        higher_is_better=True,
        texts=plain(texts.reindex(names)),
        tags=plain(board["verdict"]),
        shades=plain(board["verdict"].map(_SHADES)),
    )
    for name, cells in deciding_first(board).items():
        if name in _DOWNLOADED:
            yield column_of(f"{score.heading} {name}", cells, shown=False)


def _cell(row: Any) -> str:
    if pd.isna(row["delta"]):
        return str(row["verdict"])
    star = "★ " if row["leading"] else ""
    unit = "" if row["unit"] in ("", "digits") else f" {row['unit']}"
    diverged = f", {row['diverged']} diverged" if row["diverged"] else ""
    lines = [f"{star}{signed(row, 'delta')}{unit} {row['verdict']}{diverged}"]
    if row["verdict"] != "baseline":
        lines.append(interval_cell(row) + at_rung(row))
    if is_matched(row) and cell(row, "rescaled_delta") is not None:
        lines.append(f"but {span(row, 'rescaled')} over {row['rescaled']}")
    return "\n".join(lines)
