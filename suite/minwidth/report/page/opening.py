"""The page's first screen: one answer for each setting, and the words that it needs."""

from typing import Any, NamedTuple

import pandas as pd

from minwidth.plugins.scale import CAVEAT
from minwidth.report.page.answer import listed
from minwidth.report.page.beside import Study
from minwidth.report.page.scores import Score
from minwidth.report.page.trials import Trial, trial_of_score, trial_of_study
from minwidth.report.tables.phrases import (
    LEADS,
    at_rung,
    cell,
    is_matched,
    ladder_options,
    ladder_sentences,
    lead_words,
    signed,
    span,
    unit_of,
    verdict_sentences,
)
from minwidth.scoring.leads import BETTER, NO_VERDICT, WORSE

DIGITS = "Digits are −log10 of an error: 0.3 more halve it, and 0.01 more cut it by 2%."
_AS_TYPED = "“As typed” means that each activation ran exactly as its author wrote it."
_STANDARD_FORM = (
    "“In the standard form” means that each activation was first shifted and scaled to one common "
    "size, so that only its shape counts."
)
_VERDICTS = (
    "“Tied” and “undecided” mean that these problems cannot tell two activations apart, and "
    "“equivalent” that any difference is too small to matter."
)
_CONFIRMED = "Quote a confirmed answer: it comes from a study, on problems that chose nothing."
_SELECTION = "A leader that is not confirmed is partly lucky, and its lead is likely to shrink."
_CAPPED = (
    "“Capped” means that the study reached its limit on problems before it had reached its "
    "precision or ruled out rare failures."
)
#: How many names a sentence spells out before it counts the rest.
_MOST_NAMED = 4
_SAME_IN_A_TWIN = ["setting", "version", "baseline", "problem_set", "problem_seed", "ladder"]


class Answer(NamedTuple):
    """`result` goes on from the `leader`'s name, and `section` is where its figures are."""

    heading: str
    section: str
    leader: str
    result: str
    #: In which form the activations ran, and what is left of the lead as typed.
    form: str
    about: str
    capped: bool = False


class Opening(NamedTuple):
    """`units` stands before the answers, so that a phone shows it with them."""

    units: str
    answers: list[Answer]
    terms: list[str]


def opening(scores: list[Score], study: Study | None) -> Opening:
    answers, boards = {}, [score.board for score in scores]
    forms: set[bool | None] = {board.attrs["standardise"] for board in boards}
    for number, score in enumerate(scores):
        if score.role == "main":
            answers[score.board.attrs["setting"]] = _from_a_score(score, f"scores-{number}", scores)
    found = confirmed(study)
    if study:
        for setting, row in found.items():
            trial = trial_of_study(row, study.rows)
            answers[setting] = _from_the_study(row, trial)
            forms.add(trial.in_standard_form)

    units = {unit_of(row) for row in [*found.values(), *(board.iloc[0] for board in boards)]}
    words = [_VERDICTS]
    if found:
        words.append(_CONFIRMED)
    if any(answer.capped for answer in answers.values()):
        words.append(_CAPPED)
    if len(found) < len(answers):
        words.append(_SELECTION)
    if "digits" in units:
        words.append(CAVEAT)
    # An answer in the standard form speaks of its lead as typed, so it needs both terms.
    named = [_AS_TYPED] * bool(forms - {None}) + [_STANDARD_FORM] * (True in forms)
    terms = [" ".join(named), " ".join(words)]
    explained = dict.fromkeys(DIGITS if unit == "digits" else LEADS for unit in sorted(units))
    return Opening(" ".join(explained), list(answers.values()), terms)


def confirmed(study: Study | None) -> dict[str, Any]:
    """For each setting in which the study has a verdict, its row against the first baseline."""
    if study is None:
        return {}
    rows = study.table[study.table["verdict"] != NO_VERDICT].drop_duplicates("setting")
    return {row["setting"]: row for row in rows.to_dict("records")}


def _from_the_study(row: Any, trial: Trial) -> Answer:
    result = " ".join(verdict_sentences("", row, row["baseline"])).strip()
    typed = ""
    if cell(row, "as_typed") is not None:
        words = f"{signed(row, 'as_typed')}, 95% interval {span(row, 'as_typed')}"
        typed = _as_typed(row["as_typed_low"] > 0, row["as_typed_high"] < 0, words)
    count = f"Confirmed on {row['problems']:,} fresh problems"
    if row.get("candidates", 1) > 1:
        count += f", as the winner among {row['candidates']:,} candidates"
    said = result, _form(trial, typed), _about(count, trial)
    return Answer(row["setting"], "study", row["activation"], *said, bool(row["capped"]))


def _from_a_score(score: Score, section: str, scores: list[Score]) -> Answer:
    board, trial = score.board, trial_of_score(score.board)
    leader, result = lead_of(board)
    about = _about(f"{len(board)} activations on {board.attrs['problems']:,} problems", trial)
    typed = None
    if leader != board.attrs["baseline"]:
        twins = (each.board for each in scores if _is_twin(each.board, board))
        rows = (twin.loc[leader] for twin in twins if leader in twin["delta"].dropna().index)
        row: Any = next(rows, None)
        typed = ""
        if row is not None:
            typed = _as_typed(row["verdict"] == BETTER, row["verdict"] == WORSE, lead_words(row))
    return Answer(score.heading, section, leader, result, _form(trial, typed), about)


def _is_twin(typed: pd.DataFrame, board: pd.DataFrame) -> bool:
    """Whether `typed` ran the functions as typed, and was otherwise made as `board` was."""
    own, theirs = (
        (*map(each.attrs.get, _SAME_IN_A_TWIN), trial_of_score(each).networks)
        for each in (typed, board)
    )
    return not typed.attrs["standardise"] and own == theirs


def _as_typed(is_ahead: bool, is_behind: bool, lead: str) -> str:
    outcome = "is ahead" if is_ahead else "is behind" if is_behind else "has no clear lead"
    return f"As typed, it {outcome} ({lead})."


def _form(trial: Trial, typed: str | None) -> str:
    """`typed` is empty if the lead as typed is not known, and None for the baseline's."""
    if trial.in_standard_form is None:
        return "The study's files do not say in which form the activations ran."
    if not trial.in_standard_form:
        return "The activations ran as typed."
    unknown = "" if typed is None else "Its lead as typed is not known."
    return f"The activations ran in the standard form. {typed or unknown}".strip()


def _about(count: str, trial: Trial) -> str:
    problems = trial.problems or "The study's files do not name them."
    return f"{count}. {problems} {trial.networks or ''}".strip()


def lead_of(board: pd.DataFrame) -> tuple[str, str]:
    """The leader, and the sentences that go on from its name."""
    leader, baseline, row = str(board.index[0]), board.attrs["baseline"], board.iloc[0]
    sentences = [_margin(board, leader), _ties(board, leader)]
    if ladder_options(row) and pd.notna(row["trend"]):
        sentences[1:1] = ladder_sentences(row, baseline)
    return leader, " ".join(sentences).strip()


def _margin(board: pd.DataFrame, leader: str) -> str:
    """By how much the leader is ahead of the baseline, or the baseline of the runner-up."""
    baseline = board.attrs["baseline"]
    rivals = board.drop(baseline).dropna(subset="delta")
    if rivals.empty:
        return "is the only activation with a result."
    row: Any = rivals.iloc[0]
    gap = lead_words(row) + ("," + at_rung(row) if at_rung(row) else "")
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
    why = f", as {row['reason']}" if is_matched(row) else ""
    return f"comes first, but its verdict against {baseline} is “{row['verdict']}” ({gap}){why}."


def _ties(board: pd.DataFrame, leader: str) -> str:
    others = board[board["delta"].notna()].drop(leader)
    tied = list(others.index[others["leading"]])
    if others.empty or not board["leading"][leader]:
        return ""
    if not tied:
        return "No other activation is tied with it."
    return f"Tied with {leader}: {listed(tied, _MOST_NAMED)}."


def prefixes_explained(rows: pd.DataFrame) -> str:
    """Where names such as `ta.CosLU` come from, if one plugin gave all with that prefix."""
    sources = rows[["activation", "plugin"]].dropna().drop_duplicates()
    prefixes = sources["activation"].str.extract(r"^([A-Za-z]+\.)[A-Za-z]", expand=False)
    return " ".join(
        f"Names that start with “{prefix}” come from the plugin {plugins.iloc[0]}."
        for prefix, plugins in sources["plugin"].groupby(prefixes)
        if plugins.nunique() == 1
    )
