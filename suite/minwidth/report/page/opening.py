"""The page's first screen: one answer for each setting, and the words that it needs."""

from typing import Any, NamedTuple

import pandas as pd

from minwidth.plugins.scale import CAVEAT
from minwidth.report.page.answer import listed
from minwidth.report.page.beside import Study
from minwidth.report.page.scores import Score
from minwidth.report.tables.phrases import (
    LEADS,
    first_sentence,
    ladder_options,
    lead_words,
    unit_of,
    verdict_sentences,
)
from minwidth.scoring.leads import BETTER, NO_VERDICT

DIGITS = "Digits are −log10 of an error: 0.3 more halve it, and 0.01 more cut it by 2%."
_AS_TYPED = "“As typed” means that each function ran exactly as its author wrote it."
_STANDARD_FORM = (
    "“In the standard form” means that each function was first shifted and scaled to one common "
    "size, so that only its shape counts."
)
_VERDICTS = (
    "“Level” and “undecided” mean that these problems cannot tell two activations apart, and "
    "“equivalent” that any difference is too small to matter."
)
_CONFIRMED = "Quote a confirmed answer: it comes from a study, on problems that chose nothing."
_SELECTION = "A leader that is not confirmed is partly lucky, and its lead is likely to shrink."
#: How many names a sentence spells out before it counts the rest.
_MOST_NAMED = 4


class Answer(NamedTuple):
    """`result` goes on from the `leader`'s name, and `section` is where its figures are."""

    heading: str
    section: str
    leader: str
    result: str
    about: str


class Opening(NamedTuple):
    """`units` stands before the answers, so that a phone shows it with them."""

    units: str
    answers: list[Answer]
    terms: list[str]


def opening(scores: list[Score], study: Study | None) -> Opening:
    answers, boards = {}, [score.board for score in scores]
    for number, (heading, board, role) in enumerate(scores):
        if role == "main":
            answer = Answer(heading, f"scores-{number}", *lead_of(board))
            answers[board.attrs["setting"]] = answer
    found = confirmed(study)
    described = {board.attrs["setting"]: _short_description(board) for board in boards}
    for setting, row in found.items():
        # Each rung has a description of its own, and this may be that of a lower one.
        about = "" if ladder_options(row) else described.get(setting, "")
        answers[setting] = _from_the_study(row, about)

    units = {unit_of(row) for row in [*found.values(), *(board.iloc[0] for board in boards)]}
    words = [_VERDICTS]
    if found:
        words.append(_CONFIRMED)
    if len(found) < len(answers):
        words.append(_SELECTION)
    if "digits" in units:
        words.append(CAVEAT)
    forms = sorted({bool(board.attrs["standardise"]) for board in boards})
    terms = [" ".join(words), " ".join(_STANDARD_FORM if each else _AS_TYPED for each in forms)]
    explained = dict.fromkeys(DIGITS if unit == "digits" else LEADS for unit in sorted(units))
    return Opening(" ".join(explained), list(answers.values()), terms)


def confirmed(study: Study | None) -> dict[str, Any]:
    """For each setting in which the study has a verdict, its row against the first baseline."""
    if study is None:
        return {}
    rows = study.table[study.table["verdict"] != NO_VERDICT].drop_duplicates("setting")
    return {row["setting"]: row for row in rows.to_dict("records")}


def _from_the_study(row: Any, setting: str) -> Answer:
    result = " ".join(verdict_sentences("", row, row["baseline"])).strip()
    about = f"Confirmed on {row['problems']:,} fresh problems"
    if row.get("candidates", 1) > 1:
        about += f", as the winner among {row['candidates']:,} candidates"
    return Answer(row["setting"], "study", row["activation"], result, f"{about}. {setting}")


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
    if not board["leading"][leader]:
        surest = board["delta_low"].idxmax()
        return (
            f"comes first of those with a result on every problem, but is behind {surest} on "
            "the ones that they share."
        )
    if leader == baseline:
        return f"leads, and is the baseline. Next is {row.name} ({gap})."
    if row["verdict"] == BETTER:
        return f"leads, ahead of {baseline} by {gap}."
    return f"comes first, but its verdict against {baseline} is “{row['verdict']}” ({gap})."


def _level(board: pd.DataFrame, leader: str) -> str:
    others = board[board["delta"].notna()].drop(leader)
    level = list(others.index[others["leading"]])
    if others.empty or not board["leading"][leader]:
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
    return f"{text} {_short_description(board)}".strip()


def _short_description(board: pd.DataFrame) -> str:
    """The first sentence of the setting's own description, if it has one."""
    description = board.attrs["description"]
    return f"{first_sentence(description)}." if description else ""


def prefixes_explained(rows: pd.DataFrame) -> str:
    """Where names such as `ta.CosLU` come from, if one plugin gave all with that prefix."""
    sources = rows[["activation", "plugin"]].dropna().drop_duplicates()
    prefixes = sources["activation"].str.extract(r"^([A-Za-z]+\.)[A-Za-z]", expand=False)
    return " ".join(
        f"Names that start with “{prefix}” come from the plugin {plugins.iloc[0]}."
        for prefix, plugins in sources["plugin"].groupby(prefixes)
        if plugins.nunique() == 1
    )
