"""The scores among the stored rows: their order on the page, their headings and their tables."""

import warnings
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from minwidth.errors import InputError, MinwidthWarning
from minwidth.plugins.catalogue import Catalogue
from minwidth.report.page.grids import Column, column_of, with_decimals
from minwidth.scoring.board import BASELINE, scoreboard
from minwidth.scoring.pools import score_rows

#: These columns of a board are in the download only.
_HIDDEN = ["delta_se", "reason", "unit", "margin", "decimals"]
_DIFFERENCES = ["delta", "delta_low", "delta_high", "origins_low", "origins_high"]


@dataclass(frozen=True, eq=False)
class Score:
    """A board under a heading that no other on the page has.

    Each setting has one `main` score, which answers the page's question. A `variant` met problems
    of the same seed under other options, such as as typed. A `further` score has another seed, as
    the stages of a study do.
    """

    heading: str
    board: pd.DataFrame
    role: Literal["main", "variant", "further"]


def scores_of(table: pd.DataFrame) -> list[Score]:
    """The main scores in the order in which their settings are registered, and then the others."""
    boards = _boards(table)
    usually_standardised = _registered_forms() if boards else {}

    def is_unusual(board: pd.DataFrame) -> bool:
        usual = usually_standardised.get(board.attrs["setting"], "digits" in board)
        return bool(board.attrs["standardise"] != usual)

    settings = [*usually_standardised, *(board.attrs["setting"] for board in boards)]
    boards.sort(
        key=lambda board: (
            settings.index(board.attrs["setting"]),
            bool(board.attrs["problem_seed"]),
            is_unusual(board),
            -board["problems"].sum(),
        )
    )
    scores: list[Score] = []
    main_seeds: dict[str, int] = {}
    for board in boards:
        setting, seed = board.attrs["setting"], board.attrs["problem_seed"]
        heading = _heading(board, is_unusual(board))
        if heading in {"activation", "curve", "source", *(each.heading for each in scores)}:
            heading += f" (score {len(scores) + 1})"
        if setting not in main_seeds:
            main_seeds[setting] = seed
            scores.append(Score(heading, board, "main"))
        else:
            role: Literal["variant", "further"]
            role = "variant" if seed == main_seeds[setting] else "further"
            scores.append(Score(heading, board, role))
    return sorted(scores, key=lambda score: score.role != "main")


def _boards(table: pd.DataFrame) -> list[pd.DataFrame]:
    boards = []
    for rows in score_rows(table).values():
        names = rows["activation"].unique()
        try:
            boards.append(scoreboard(rows, BASELINE if BASELINE in names else names[0]))
        except InputError as error:
            warnings.warn(f"a score was left out: {error}", MinwidthWarning, stacklevel=2)
    return boards


def _registered_forms() -> dict[str, bool]:
    """For each installed setting, whether it takes the standard form unless told otherwise."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", MinwidthWarning)  # a broken plugin spoils no stored row
        return {name: bool(each.standardise) for name, each in Catalogue().settings.items.items()}


def _heading(board: pd.DataFrame, name_the_form: bool) -> str:
    parts = [board.attrs["setting"]]
    if name_the_form:
        parts.append("standard form" if board.attrs["standardise"] else "as typed")
    if board.attrs["problem_seed"]:
        parts.append(f"seed {board.attrs['problem_seed']}")
    return ", ".join(parts)


def board_columns(board: pd.DataFrame) -> list[Column]:
    """Results have the setting's own decimals, and sort with the best first."""
    scale, decimals = board.attrs["scale"], int(board["decimals"].iloc[0])
    means = [scale["column"], "low", "high", *board.attrs["families"]]
    if scale["column"] == "digits":
        means += scale["beside"]
    columns = [column_of("activation", board.index.to_series())]
    for name, cells in board.items():
        if name in [*means, *_DIFFERENCES] and cells.dtype == float:
            texts = with_decimals(cells, decimals, signed=name in _DIFFERENCES)
            is_better = name in _DIFFERENCES or scale["better"] == "higher"
            columns.append(column_of(str(name), cells, texts=texts, higher_is_better=is_better))
        else:
            is_better = name in ("leading", "wins", "problems")
            shown = name not in _HIDDEN
            columns.append(column_of(str(name), cells, shown=shown, higher_is_better=is_better))
    return columns
