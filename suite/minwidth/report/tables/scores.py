"""A table of scores in words: its verdicts, and its paragraph of method."""

from typing import Any

import pandas as pd

from minwidth.errors import InputError
from minwidth.plugins.setting import DEFAULT_SETTING, Scale
from minwidth.report.tables import phrases
from minwidth.report.tables.boards import delta_words, is_board
from minwidth.scoring.board import NO_VERDICT
from minwidth.scoring.standings import standing


def by_setting(table: pd.DataFrame) -> list[pd.DataFrame]:
    """A table over settings as one for each, with its own `attrs`. Any other is alone."""
    if not is_board(table) or "baseline" not in table.attrs:
        raise InputError("expected a table from mw.score or mw.scoreboard")
    if "settings" not in table.attrs:
        return [table]
    if "setting" not in table.index.names:
        raise InputError(
            "this table has lost its index `setting`; pick one with a list, as in "
            "table.loc[['wide']]"
        )
    boards = []
    for setting, rows in table.groupby(level="setting", sort=False):
        boards.append(rows.droplevel("setting"))
        boards[-1].attrs = table.attrs["settings"][setting]
    return boards


def _scale(board: pd.DataFrame) -> Scale:
    return Scale(**board.attrs.get("scale", {}))


def sentence(board: pd.DataFrame, name: str) -> str:
    """One activation's verdict in plain words."""
    row: Any = board.loc[name]
    baseline, decimals = board.attrs["baseline"], _scale(board).decimals
    if row["verdict"] == NO_VERDICT:
        return phrases.without_verdict(name, row)
    gap = delta_words(row, decimals=decimals)
    if row["problems"] < board.attrs["problems"]:
        gap += f", on {row['problems']} of the problems"
    text = f"{phrases.claim(name, row, baseline)} ({gap}){standing(board, name)}."
    if name == baseline:
        text = f"{name} is the baseline, with {row['digits']:.{decimals}f} correct digits."
    else:
        text += over_recordings(board, name)
    if row["failed"]:
        text += f" {row['failed']} of its fits diverged, and count as 0 digits: {row['reason']}"
    return text


def over_recordings(board: pd.DataFrame, name: str) -> str:
    """A sentence to follow a lead, if the problems are cut from recordings; and otherwise ""."""
    row: Any = board.loc[name]
    if pd.isna(row.get("origins_low")):
        return ""
    return (
        f" That holds for these {board.attrs['origins']} recordings; for others like them the "
        f"interval is {phrases.span(row, 'origins', _scale(board).decimals)}."
    )


def _problems(about: Any) -> str:
    where = f"{about['problem_set']}, seed {about['problem_seed']}"
    if about.get("overlap") is None:
        return f"{about['problems']} random problems ({where})"
    return f"{about['problems']} seeded runs of the given targets ({where})"


def _shortfall(board: pd.DataFrame) -> str:
    """A sentence on the activations that were scored on only some of the baseline's problems."""
    scored = board[board["verdict"] != NO_VERDICT]
    counts = [n for n in scored.get("problems", []) if n < board.attrs["problems"]]
    if not counts:
        return ""
    span = " to ".join(map(str, sorted({min(counts), max(counts)})))
    return (
        f" {len(counts)} of the activations met only {span} of the problems, and their digits and "
        "differences are over those alone."
    )


def _description(about: Any) -> str:
    """Rows from before settings had words of their own hold only these options."""
    options = ", ".join(f"{k} {about[k]}" for k in ("width", "depth", "budget") if about[k])
    return about.get("description") or f"Networks were fitted with {options}."


def _scope(about: Any) -> str:
    """A sentence on what the intervals speak of, where that is not a whole family of problems."""
    if about.get("origins", 0) > 1:
        return f" {phrases.recordings(about['origins'])}"
    if about.get("overlap") is None:
        return ""
    text = " The intervals speak of these targets alone"
    if about["overlap"]:
        text += ", and allow for the overlap between splits of a table (Nadeau and Bengio, 2003)"
    return f"{text}."


def measured(board: pd.DataFrame) -> str:
    """What the table measured, in a sentence or three."""
    about = {"setting": DEFAULT_SETTING, "standardise": True, **board.attrs}
    first = _description(about).partition(". ")[0].rstrip(".")
    setting = about["setting"] if about["standardise"] else f"{about['setting']}, as typed"
    return (
        f"Mean correct digits on {_problems(about)}, in the setting {setting}. "
        f"{first}.{_shortfall(board)}{_scope(about)}"
    )


def tally(board: pd.DataFrame) -> str:
    """How many activations beat the baseline, tie with it and lose, and which is highest."""
    baseline, best = board.attrs["baseline"], str(board["delta"].idxmax())
    count = board["verdict"].drop(baseline).value_counts()
    silent = f"; {count[NO_VERDICT]} gave no result" if NO_VERDICT in count else ""
    decimals = _scale(board).decimals
    return (
        f"Against {baseline}, with {board['digits'][baseline]:.{decimals}f} digits: "
        f"{count.get('better', 0)} better, {count.get('tie', 0)} tied and "
        f"{count.get('worse', 0)} worse{silent}. "
        f"The highest is {best}, at {board['delta'][best]:+z.{decimals}f}."
    )


def conclusion(table: pd.DataFrame) -> str:
    """For each setting, what was measured and a sentence for each activation."""
    return "\n\n".join(map(_conclusion, by_setting(table)))


def _conclusion(board: pd.DataFrame) -> str:
    names = sorted(board.index, key=lambda name: name != board.attrs["baseline"])
    return "\n".join([measured(board), *(sentence(board, name) for name in names)])


def methods_paragraph(board: pd.DataFrame) -> str:
    """How a table of scores was made, for a paper.

    Args:
        board: A table from `mw.score` or `mw.scoreboard`.

    Returns:
        A paragraph for each setting, with its problems, its own words, versions and citations.

    Example:
        >>> "Levenberg-Marquardt" in mw.methods_paragraph(mw.score("silu", problems=2))
        True
    """
    return "\n\n".join(map(_methods, by_setting(board)))


def _methods(board: pd.DataFrame) -> str:
    about, scale = board.attrs, _scale(board)
    count, shortfall = about["compared"], _shortfall(board)
    who = "The baseline met" if shortfall else "Each met the same"
    correction = "Bonferroni" if about.get("corrected", count) >= count else "the max-t method"
    return (
        f"{phrases.software(about['minwidth_version'], about['torch_version'])} {who} "
        f"{_problems(about)}; the families were {', '.join(about['families'])}.{shortfall} On each "
        f"problem, all had the same random draws. {_description(about)} {scale.meaning} "
        f"{phrases.intervals(about['baseline'], count, correction)} They are widened by "
        f"{scale.rounding:g} digit for rounding.{_scope(about)} {phrases.CAVEAT}"
    )
