"""The page's opening: who leads in each setting, the words for it, and the table of all leads."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from minwidth.plugins.columns import CURVE_INPUTS
from minwidth.report.page.answer import listed
from minwidth.report.page.beside import Costs
from minwidth.report.page.grids import Column, Grid, column_of, plain
from minwidth.report.page.scores import Score
from minwidth.report.tables.phrases import CAVEAT, LEADS, lead_words, signed
from minwidth.scoring.leads import BETTER, NO_VERDICT

AS_TYPED = "“As typed” means that each function ran exactly as its author wrote it."
STANDARD_FORM = (
    "“In the standard form” means that each function was first shifted and scaled to one common "
    "size, so that only its shape counts."
)
DIGITS = (
    "Digits are −log10 of an error, so more is better: 0.3 more digits halve the error, and 0.01 "
    "more cut it by 2%."
)
VERDICTS = (
    "“Level” and “undecided” mean that these problems cannot tell two activations apart, and "
    "“equivalent” that any difference is too small to matter."
)
SELECTION = "The best of many is partly lucky, so its lead is likely to shrink on new problems."
#: How many names a sentence spells out before it counts the rest.
_MOST_NAMED = 4
_SHADES = {"better": 0.0, "worse": 0.4}
#: What the download says of each score, besides the lead itself.
_DOWNLOADED = ["delta_low", "delta_high", "origins_low", "origins_high", "verdict", "leading"]


def lead_of(board: pd.DataFrame) -> tuple[str, str, str]:
    """The leader, a sentence that goes on from its name, and what the setting is."""
    leader = str(board.index[0])
    return leader, f"{_margin(board, leader)} {_level(board, leader)}".strip(), _about(board)


def _margin(board: pd.DataFrame, leader: str) -> str:
    """By how much the leader is ahead of the baseline, or the baseline of the runner-up."""
    baseline = board.attrs["baseline"]
    rivals = board.drop(baseline).dropna(subset="delta")
    if rivals.empty:
        return "is the only activation with a result."
    row: Any = rivals.iloc[0]
    gap = lead_words(row)
    if row["problems"] < board.attrs["problems"]:
        gap += f", on {row['problems']} of the problems"
    if leader == baseline:
        return f"leads, and is the baseline. Next is {row.name} ({gap})."
    if row["verdict"] == BETTER:
        return f"leads, ahead of {baseline} by {gap}."
    return f"comes first, but its verdict against {baseline} is “{row['verdict']}” ({gap})."


def _level(board: pd.DataFrame, leader: str) -> str:
    others = board[board["delta"].notna()].drop(leader)
    level = list(others.index[others["leading"]])
    if others.empty:
        return ""
    if not level:
        return "No other activation is level with it."
    return f"Level with {leader}: {listed(level, _MOST_NAMED)}."


def _about(board: pd.DataFrame) -> str:
    about = board.attrs
    form = "in the standard form" if about["standardise"] else "as typed"
    families = listed([str(name).replace("_", " ") for name in about["families"]], most=6)
    problems = f"problems: {families}" if families else "seeds"
    text = f"{len(board)} activations {form}, on {about['problems']} {problems}."
    if about["description"]:
        text += f" {about['description'].partition('. ')[0].rstrip('.')}."
    return text


def terms(boards: list[pd.DataFrame]) -> list[str]:
    """The paragraphs that explain the words of the leads."""
    text = f"{VERDICTS} {SELECTION}"
    if any("loss" in board for board in boards):
        text = f"{LEADS} {text}"
    if any("digits" in board for board in boards):
        text = f"{DIGITS} {CAVEAT} {text}"
    forms = {bool(board.attrs["standardise"]) for board in boards}
    return [text, " ".join(STANDARD_FORM if each else AS_TYPED for each in sorted(forms))]


def prefixes_explained(rows: pd.DataFrame) -> str:
    """Where names such as `ta.CosLU` come from, if one plugin gave all with that prefix."""
    sources = rows[["activation", "plugin"]].dropna().drop_duplicates()
    prefixes = sources["activation"].str.extract(r"^([A-Za-z]+\.)[A-Za-z]", expand=False)
    return " ".join(
        f"Names that start with “{prefix}” come from the plugin {plugins.iloc[0]}."
        for prefix, plugins in sources["plugin"].groupby(prefixes)
        if plugins.nunique() == 1
    )


def overview_lines(scores: list[Score], costs: Costs | None) -> list[str]:
    baselines = " or ".join(dict.fromkeys(each.board.attrs["baseline"] for each in scores))
    cells = (
        f"A cell is the lead over {baselines} in its setting's unit, and its verdict. ★ marks a "
        "leader and those that are level with it. The leaders come first. A blank cell means that "
        "the activation was not scored there: a gate, such as swiglu, has two inputs, and not "
        "every setting takes one."
    )
    others = f"A curve runs from {CURVE_INPUTS[0]:g} to {CURVE_INPUTS[-1]:g}, scaled to fit."
    if costs:
        others += (
            f" The time is that of the activation alone, forward and backward in {costs.dtype}, "
            f"as a multiple of {costs.baseline}'s."
        )
    return [cells, others]


def overview_grid(scores: list[Score], rows: pd.DataFrame, costs: Costs | None) -> Grid:
    """`rows` are the stored rows of all the scores."""
    names = _leaders_first([each.board for each in scores])
    columns = [Column("activation", names, "text")]
    for score in scores:
        columns += _score_columns(score, names)
    if costs:
        columns.append(column_of(f"time, × {costs.baseline}", costs.time_ratios.reindex(names)))
    about = rows.groupby("activation")[["activation_curve", "plugin", "plugin_version"]].last()
    about = about.reindex(names)
    source = (about["plugin"] + " " + about["plugin_version"].fillna("")).str.strip()
    columns.append(Column("curve", plain(about["activation_curve"]), "curve"))
    return Grid([*columns, Column("source", plain(source), "text")])


def _leaders_first(boards: list[pd.DataFrame]) -> list[str]:
    """Each board's leader, the baselines, and then the rest as the first board ranks them."""
    leaders = [str(board.index[0]) for board in boards]
    baselines = [board.attrs["baseline"] for board in boards]
    everyone = [name for board in boards for name in board.index]
    return list(dict.fromkeys([*leaders, *baselines, *everyone]))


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
    for name in _DOWNLOADED:
        if name in board:
            yield column_of(f"{score.heading} {name}", board[name], shown=False)


def _cell(row: Any) -> str:
    if pd.isna(row["delta"]):
        return str(row["verdict"])
    star = "★ " if row["leading"] else ""
    unit = "" if row["unit"] in ("", "digits") else f" {row['unit']}"
    diverged = f", {row['diverged']} diverged" if row["diverged"] else ""
    return f"{star}{signed(row, 'delta')}{unit} {row['verdict']}{diverged}"
