"""The scores among the stored rows: their order on the page, their headings and their tables."""

import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from minwidth.errors import InputError, MinwidthWarning
from minwidth.plugins.catalogue import Catalogue
from minwidth.report.page.grids import Column, column_of
from minwidth.report.tables.phrases import as_decided, ladder_options
from minwidth.report.tables.scores import scale_of
from minwidth.scoring.arena import FIRST_SEED
from minwidth.scoring.board import BASELINE, scoreboard, table_of
from minwidth.scoring.ladder_notes import LadderNote
from minwidth.scoring.pools import score_rows

#: These columns of a board are in the download only.
_HIDDEN = ["delta_se", "reason", "unit", "margin", "decimals"]
_OVER_PROBLEMS, _OVER_RECORDINGS = ["delta_low", "delta_high"], ["origins_low", "origins_high"]
_DIFFERENCES = ["delta", *_OVER_PROBLEMS, *_OVER_RECORDINGS]


class Score(NamedTuple):
    """A table of scores, perhaps along a ladder, under a heading that no other on the page has.

    Its role is "main" if it answers the page's question for its setting. A "variant" met problems
    of the same seed under other options, such as as typed. A "further" score has another seed.
    """

    heading: str
    table: pd.DataFrame
    role: str

    @property
    def board(self) -> pd.DataFrame:
        """A row for each activation, with the verdict that counts."""
        return top_rung(self.table)


def top_rung(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of a ladder's highest rung, or all if it is no ladder. It needs no `attrs`."""
    for effort in ladder_options(table.iloc[0])[:1]:
        table = table[table[effort] == table[effort].max()]
    return table


def scores_of(table: pd.DataFrame, ladders: Sequence[LadderNote], has_study: bool) -> list[Score]:
    """The main scores in the order in which their settings are registered or ran, then others.

    A study's stage is never a main one: it holds the winner's luck, or lacks the study's controls.
    """
    boards = list(_tables(table, ladders))
    usually_standardised = {k: each.standardise for k, each in Catalogue().settings.items.items()}

    def is_unusual(board: pd.DataFrame) -> bool:
        usual = usually_standardised.get(board.attrs["setting"], not scale_of(board).of_own_runs)
        return bool(board.attrs["standardise"] != usual)

    first_run = table.sort_values("time", kind="stable")["setting"].dropna().unique()
    settings = [*usually_standardised, *first_run, *(board.attrs["setting"] for board in boards)]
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
        if setting not in main_seeds and not (has_study and seed >= FIRST_SEED):
            role, main_seeds[setting] = "main", seed
        elif seed == main_seeds.get(setting) or "ladder" in board.attrs:
            role = "variant"
        else:
            role = "further"
        scores.append(Score(heading, board, role))
    return sorted(scores, key=lambda score: score.role != "main")


def _tables(table: pd.DataFrame, ladders: Sequence[LadderNote]) -> Iterator[pd.DataFrame]:
    """A table for each ladder whose rungs are all here, and for each score that is on none."""
    pools, rungs = score_rows(table), set()
    for ladder in (each for each in ladders if set(each.scores) <= set(pools)):
        try:
            yield table_of(ladder.rungs, [pools[key] for key in ladder.scores], ladder.baseline)
            rungs.update(ladder.scores)
        except InputError as error:
            warnings.warn(f"a ladder was left out: {error}", MinwidthWarning, stacklevel=2)
    for rows in (rows for key, rows in pools.items() if key not in rungs):
        names = rows["activation"].unique()
        try:
            yield scoreboard(rows, BASELINE if BASELINE in names else names[0])
        except InputError as error:
            warnings.warn(f"a score was left out: {error}", MinwidthWarning, stacklevel=2)


def _heading(board: pd.DataFrame, name_the_form: bool) -> str:
    parts = [board.attrs["setting"]]
    if name_the_form:
        parts.append("standard form" if board.attrs["standardise"] else "as typed")
    if board.attrs["problem_seed"]:
        parts.append(f"seed {board.attrs['problem_seed']}")
    return ", ".join(parts)


def deciding_first(board: pd.DataFrame) -> pd.DataFrame:
    """The board with the interval that decides beside the verdict, and any other at the end."""
    if "origins_low" not in board:
        return board
    ends = as_decided(board)[_OVER_PROBLEMS].set_axis(_OVER_RECORDINGS, axis=1)
    swapped = dict(zip(_OVER_PROBLEMS, _OVER_RECORDINGS, strict=True))
    order = [swapped.get(name, name) for name in board.columns if name not in _OVER_RECORDINGS]
    return board.assign(**{name: ends[name] for name in _OVER_RECORDINGS})[order + _OVER_PROBLEMS]


def board_columns(board: pd.DataFrame) -> list[Column]:
    """Results have the setting's own decimals, and sort with the best first."""
    scale, decimals = board.attrs["scale"], int(board["decimals"].iloc[0])
    means = [scale["column"], "low", "high", *board.attrs["families"]]
    if not scale_of(board).of_own_runs:  # a measure's figures suit the decimals of its digits
        means += scale["beside"]
    hidden = _HIDDEN + _OVER_PROBLEMS if "origins_low" in board else _HIDDEN
    columns = [column_of("activation", board.index.to_series())]
    for name, cells in deciding_first(board).items():
        is_lead, texts = name in _DIFFERENCES, None
        is_higher = is_lead or name in ("leading", "wins", "problems")
        if (is_lead or name in means) and cells.dtype == float:
            # An end that rounds to 0 keeps its sign, which says whether the interval holds 0.
            style = f"{'+' * is_lead}.{decimals}f"
            texts = [None if pd.isna(number) else format(number, style) for number in cells]
            is_higher = is_lead or scale["better"] == "higher"
        title = "result" if name == "loss" and is_higher else str(name)
        details = {"shown": name not in hidden, "texts": texts, "higher_is_better": is_higher}
        columns.append(column_of(title, cells, **details))
    return columns
