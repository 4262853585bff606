"""The page's opening: who leads in each setting, and the words that a newcomer needs for it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from minwidth.report.page.answer import listed
from minwidth.report.tables.boards import delta_words
from minwidth.report.tables.phrases import CAVEAT
from minwidth.report.tables.scores import over_recordings

AS_TYPED = "“As typed” means that each function ran exactly as its author wrote it."
STANDARD_FORM = (
    "“In the standard form” means that each function was first shifted and scaled to one common "
    "size, so that only its shape counts."
)
DIGITS = (
    "Digits are −log10 of an error, so more is better: 0.3 more digits halve the error, and 0.01 "
    "more cut it by 2%."
)
TIES = "A tie says that these problems cannot tell two activations apart."
SELECTION = "The best of many is partly lucky, so its lead is likely to shrink on new problems."
#: How many names a sentence spells out before it counts the rest.
_MOST_NAMED = 4


@dataclass(frozen=True)
class Lead:
    """`result` goes on from the leader's name, and `about` says what the setting is."""

    leader: str
    result: str
    about: str


def lead_of(board: pd.DataFrame) -> Lead:
    leader = str(board["delta"].idxmax())
    return Lead(leader, f"{_margin(board, leader)} {_ties(board, leader)}".strip(), _about(board))


def _margin(board: pd.DataFrame, leader: str) -> str:
    """By how much the leader is ahead of the baseline, or the baseline of the runner-up."""
    baseline, decimals = board.attrs["baseline"], board.attrs["scale"]["decimals"]
    rivals = board["delta"].drop(baseline).dropna()
    if rivals.empty:
        return "is the only activation with a result."
    compared = str(rivals.idxmax())
    row: Any = board.loc[compared]
    gap = delta_words(row, decimals=decimals)
    if row["problems"] < board.attrs["problems"]:
        gap += f", on {row['problems']} of the problems"
    if leader == baseline:
        text = f"leads, and is the baseline. Next is {compared} ({gap})."
    elif row["verdict"] == "tie":
        text = f"is highest, but ties with {baseline} ({gap})."
    else:
        text = f"leads, ahead of {baseline} by {gap}."
    return text + over_recordings(board, compared)


def _ties(board: pd.DataFrame, leader: str) -> str:
    others = board[board["delta"].notna()].drop(leader)
    tied = list(others.index[others["leading"]])
    if others.empty:
        return ""
    if not tied:
        return "No other activation ties with it."
    return f"Tied with {leader}: {listed(tied, _MOST_NAMED)}."


def _about(board: pd.DataFrame) -> str:
    about = board.attrs
    form = "in the standard form" if about["standardise"] else "as typed"
    families = listed([str(name).replace("_", " ") for name in about["families"]], most=6)
    text = f"{len(board)} activations {form}, on {about['problems']} problems: {families}."
    if about["description"]:
        text += f" {about['description'].partition('. ')[0].rstrip('.')}."
    return text


def terms(boards: list[pd.DataFrame]) -> list[str]:
    """The paragraphs that explain the words of the leads."""
    return [
        f"{DIGITS} {TIES} {SELECTION} {CAVEAT}",
        forms_explained(boards),
    ]


def forms_explained(boards: Iterable[pd.DataFrame]) -> str:
    """What the forms that these boards use are."""
    forms = {bool(board.attrs["standardise"]) for board in boards}
    return " ".join(STANDARD_FORM if standardised else AS_TYPED for standardised in sorted(forms))


def prefixes_explained(rows: pd.DataFrame) -> str:
    """Where names such as `ta.CosLU` come from, if one plugin gave all with that prefix."""
    sources = rows[["activation", "plugin"]].dropna().drop_duplicates()
    prefixes = sources["activation"].str.extract(r"^([A-Za-z]+\.)[A-Za-z]", expand=False)
    return " ".join(
        f"Names that start with “{prefix}” come from the plugin {plugins.iloc[0]}."
        for prefix, plugins in sources["plugin"].groupby(prefixes)
        if plugins.nunique() == 1
    )
