"""A table of scores in words: its verdicts, and its paragraph of method."""

from pathlib import Path
from typing import Any

import pandas as pd

from minwidth.errors import InputError
from minwidth.plugins.scale import Scale, scale_from
from minwidth.report.tables import phrases
from minwidth.scoring.leaderboard import standings
from minwidth.scoring.leads import BETTER, EQUIVALENT, NO_VERDICT, UNDECIDED, WORSE


def by_setting(table: pd.DataFrame) -> list[pd.DataFrame]:
    """A table over settings as one for each, with its own `attrs`. Any other is alone."""
    if not isinstance(table, pd.DataFrame) or not {"scale", "settings"} & set(table.attrs):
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


def _top_rung(board: pd.DataFrame) -> pd.DataFrame:
    """A ladder's verdicts are those of its highest rung."""
    if "ladder" not in board.attrs:
        return board
    effort, top = next(iter(board.attrs["ladder"][-1].items()))
    is_top: pd.Series[bool] = board[effort] == top
    return board[is_top]


def scale_of(board: pd.DataFrame) -> Scale:
    return scale_from(board.attrs["scale"])


def _baselines_mean(board: pd.DataFrame) -> str:
    row: Any = board.loc[board.attrs["baseline"]]
    if pd.isna(row[scale_of(board).column]):
        return "no mean"
    mean = f"{row[scale_of(board).column]:z.{row['decimals']}f}"
    return f"{mean} {row['unit']}" if row["unit"] else f"a mean of {mean}"


def _sentence(board: pd.DataFrame, name: str) -> str:
    """One activation's verdict in plain words."""
    row: Any = board.loc[name]
    if name == board.attrs["baseline"]:
        diverged = f" {row['diverged']} of its runs diverged." if row["diverged"] else ""
        mean = _baselines_mean(board) + phrases.at_rung(row)
        return f"{name} is the baseline, with {mean}.{diverged}"
    return " ".join(phrases.verdict_sentences(name, row, board.attrs["baseline"]))


def _problems(about: Any) -> str:
    if scale_from(about["scale"]).of_own_runs:
        return f"{about['problems']} seeds"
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
        f" {len(counts)} of the activations met only {span} of the problems, so they have no "
        "mean, their leads are over those alone, and they are listed last."
    )


def _description(about: Any) -> str:
    """Rows from before settings had words of their own hold only these options."""
    options = ", ".join(f"{k} {about[k]}" for k in ("width", "depth", "budget") if about[k])
    return about.get("description") or f"Networks were fitted with {options}."


def _scope(about: Any) -> str:
    """A sentence on what the intervals speak of, where that is not a whole family of problems."""
    if about["origins"] > 1:
        return f" {phrases.recordings(about['origins'])}"
    if about["overlap"] is None:
        return ""
    text = " The intervals speak of these targets alone"
    if about["overlap"]:
        text += ", and allow for the overlap between splits of a table (Nadeau and Bengio, 2003)"
    return f"{text}."


def _setting(board: pd.DataFrame) -> str:
    is_as_typed = not (board.attrs["standardise"] or scale_of(board).of_own_runs)
    return str(board.attrs["setting"]) + ", as typed" * is_as_typed


def measured(board: pd.DataFrame) -> str:
    """What the table measured, in a sentence or three."""
    about, scale = board.attrs, scale_of(board)
    first = phrases.first_sentence(_description(about))
    return (
        f"{scale.heading} on {_problems(about)}, in the setting {_setting(board)}. "
        f"{first}.{_shortfall(board)}{_scope(about)}"
    )


def tally(board: pd.DataFrame) -> str:
    """How many activations have each verdict, and which is best."""
    count, best = board["verdict"].value_counts(), board.iloc[0]
    counts = (f"{count.get(name, 0)} {name}" for name in (BETTER, EQUIVALENT, UNDECIDED, WORSE))
    silent = f", {count[NO_VERDICT]} without a verdict" if NO_VERDICT in count else ""
    among = " of those that met every problem" if _shortfall(board) else ""
    return (
        f"Against {board.attrs['baseline']}, with {_baselines_mean(board)}: {', '.join(counts)}"
        f"{silent}. The best{among} is {best.name}, at {phrases.signed(best, 'delta')}."
    )


def conclusion(table: pd.DataFrame) -> str:
    """For each setting, what was measured and a sentence for each activation."""
    return "\n\n".join(_conclusion(_top_rung(board)) for board in by_setting(table))


def standing_sentences(table: pd.DataFrame, folder: str | Path) -> list[str]:
    """Each activation's place among the published functions. `folder` holds the table's rows."""
    return [
        f"{name} takes place {each.place} of {each.published + 1} among the published functions in "
        f"{_setting(board)}, by mean digits on their {each.problems} problems. Of those functions, "
        f"{each.better} are shown to be better than it, and {each.worse} to be worse."
        for board in by_setting(table)
        if "ladder" not in board.attrs
        for name, each in standings(board, folder).items()
    ]


def _conclusion(board: pd.DataFrame) -> str:
    names = sorted(board.index, key=lambda name: name != board.attrs["baseline"])
    return "\n".join([measured(board), *(_sentence(board, name) for name in names)])


def methods_paragraph(board: pd.DataFrame) -> str:
    """How a table of scores was made, for a paper.

    Args:
        board: A table from `mw.score` or `mw.scoreboard`.

    Returns:
        A paragraph for each setting, with its problems, its own words, versions and citations.

    Examples:
        >>> "Levenberg-Marquardt" in mw.methods_paragraph(mw.score("silu", problems=2))
        True
    """
    return "\n\n".join(_methods(_top_rung(each)) for each in by_setting(board))


def _methods(board: pd.DataFrame) -> str:
    about, scale, shortfall = board.attrs, scale_of(board), _shortfall(board)
    who = "The baseline met" if shortfall else "Each met the same"
    families = f"; the families were {', '.join(about['families'])}" if about["families"] else ""
    compared = f"the {about['compared']} comparisons" if about["compared"] > 1 else None
    is_ours = about["minwidth_version"] is not None
    parts = [
        is_ours and phrases.software(about["minwidth_version"], about["torch_version"]),
        f"{who} {_problems(about)}{families}.{shortfall}",
        is_ours and "On each problem, all had the same random draws.",
        _description(about),
        "ladder" in about and phrases.ladder(about["ladder"]),
        scale.meaning,
        phrases.intervals(about["baseline"], compared),
        compared and f"Each interval has a confidence of {100 * about['level']:.4g}%.",
        phrases.allowances(scale),
        phrases.allowances_explained([scale]) + _scope(about),
        scale.caveat,
    ]
    return " ".join(str(part).strip() for part in parts if part)
