"""What an answer rests on, as its rows record it: the form, the problems and the networks."""

import json
from typing import Any, NamedTuple

import pandas as pd

from minwidth.report.page.answer import listed
from minwidth.report.tables.phrases import cell, first_sentence
from minwidth.scoring.arena import FIRST_SEED
from minwidth.scoring.of_method import PROBLEMS_WERE
from minwidth.scoring.pools import score_rows


class Trial(NamedTuple):
    """`problems` and `networks` are sentences. What the rows do not tell is None."""

    in_standard_form: bool | None
    problems: str | None
    networks: str | None


def trial_of_score(board: pd.DataFrame) -> Trial:
    about = board.attrs
    return _trial(about["standardise"], about["families"], about["description"] or "")


def trial_of_study(line: Any, rows: pd.DataFrame) -> Trial:
    """`line` is one of the study's table, and `rows` are those of its folder.

    Those may include other rungs, stages and studies, so a fact counts only if all the scores agree
    that could have confirmed this winner.
    """
    is_own = (rows["setting"] == line["setting"]) & (rows["activation"] == line["activation"])
    trials = []
    for shared, own in score_rows(rows[is_own & (rows["problem_seed"] >= FIRST_SEED)]).items():
        if len(own) >= line["problems"]:
            families = list(own["problem_family"].dropna().unique())
            form = json.loads(shared).get("standardise", True)
            trials.append(_trial(form, families, cell(own.iloc[-1], "setting_text", "")))
    facts: list[set[Any]] = [{trial[k] for trial in trials} for k in range(len(Trial._fields))]
    trial = Trial(*(values.pop() if len(values) == 1 else None for values in facts))
    # Only a study in the standard form adds a lead as typed, and only one as typed rescales.
    for column, form in (("as_typed", True), ("rescaled", False)):
        if cell(line, column) is not None:
            return trial._replace(in_standard_form=form)
    return trial


def _trial(in_standard_form: bool, families: list[str], description: str) -> Trial:
    """A training function brings its own data, and so has no families of problems."""
    names = listed([str(name).replace("_", " ") for name in families], most=6)
    sources = [text.strip(" .") for text in description.split(PROBLEMS_WERE)[1:]]
    if sources:
        problems = f"The problems ({names}) are {'; and '.join(sources)}."
    else:
        problems = (
            f"The problems are {names}." if names else "A problem is one seed of its training."
        )
    networks = f"{first_sentence(description)}." if description else None
    return Trial(bool(in_standard_form), problems, networks)
