"""The page's opening: who leads in each setting, and the words that a newcomer needs for it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from minwidth.report.page.answer import listed
from minwidth.report.tables.phrases import CAVEAT, lead_words
from minwidth.scoring.leads import BETTER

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


@dataclass(frozen=True)
class Lead:
    """`result` goes on from the leader's name, and `about` says what the setting is."""

    leader: str
    result: str
    about: str


def lead_of(board: pd.DataFrame) -> Lead:
    leader = str(board.index[0])
    return Lead(leader, f"{_margin(board, leader)} {_level(board, leader)}".strip(), _about(board))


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
    return f"is highest, but its verdict against {baseline} is “{row['verdict']}” ({gap})."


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
    if any("digits" in board for board in boards):
        text = f"{DIGITS} {text} {CAVEAT}"
    return [text, forms_explained(boards)]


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
