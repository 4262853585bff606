"""The published scores that come with the package, and where a new function stands among them."""

from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from pyarrow import parquet

from minwidth.errors import InputError, unknown_name
from minwidth.plugins.scale import Scale
from minwidth.runner.schema import conformed
from minwidth.runner.store import TABLE, load_results
from minwidth.scoring.leads import BETTER, NO_VERDICT, WORSE, Runs
from minwidth.scoring.pools import STRATUM, latest_rows, runs_of, scale_of, score_rows
from minwidth.scoring.verdicts import leads_over

#: The wheel holds the folder results/leaderboard under this name.
_PACKAGE = "minwidth_leaderboard"
#: The columns that a place rests on. The others hold long texts, and would take half a gigabyte.
_NEEDED = ["activation", "target", "seed", "status", "error", "digits", "problem_origin", *STRATUM]


class Standing(NamedTuple):
    """A function's `place` by its mean on `problems`, when it joins the `published` ones.

    Of those, `better` and `worse` count the ones that get that verdict against it.
    """

    place: int
    published: int
    problems: int
    better: int
    worse: int


def leaderboard(setting: str) -> pd.DataFrame:
    """The published rows of about 250 functions in one setting.

    Args:
        setting: "classify", "residual", "narrow", "wide" or "signals". "wide-as-typed" and
            "signals-as-typed" have the bundled functions without their standard form.

    Returns:
        A row for each function and problem, as from `mw.load_results`. `mw.scoreboard` ranks them.

    Examples:
        >>> rows = mw.leaderboard("signals")
        >>> mw.scoreboard(rows.query("activation in ['gelu', 'sin']")).loc["sin", "verdict"]
        'better'
    """
    if not (files := _files()):
        raise InputError("this installation lacks the leaderboards; install minwidth again")
    if not isinstance(setting, str) or setting not in files:
        raise unknown_name("leaderboard", str(setting), files)
    return load_results(files[setting])


def _files() -> dict[str, Path]:
    try:
        folders = resources.files(_PACKAGE).iterdir()
    except ModuleNotFoundError:  # a checkout that is on the path, and was not installed
        return {}
    return {each.name: Path(str(each), TABLE) for each in folders if each.joinpath(TABLE).is_file()}


def standings(board: pd.DataFrame, folder: str | Path) -> dict[str, Standing]:
    """Where each activation of one score stands, if it met the problems of a leaderboard.

    Those are the problems that all of its functions met. `folder` holds the score's rows. A
    function is not held against the published one of its own name.
    """
    published = _published_like(board)
    if published is None:
        return {}
    met = published.groupby("target")["activation"].nunique()
    problems = met.index[met == published["activation"].nunique()]
    judged = board.index[board["verdict"].notna() & (board["verdict"] != NO_VERDICT)]
    # The folder may hold more problems, from an earlier score and perhaps from earlier code.
    if board.attrs["problems"] < len(problems) or judged.empty:
        return {}
    rows = score_rows(load_results(folder))[board.attrs["shared"]]
    rows = rows[rows["activation"].isin(judged)]
    if not problems.isin(rows["target"]).all():  # it met only some of the families
        return {}
    scale = scale_of(rows)
    ours, theirs = (_runs(each[each["target"].isin(problems)], scale) for each in (rows, published))
    whole = {name: each for name, each in theirs.merits.items() if not np.isnan(each).any()}
    return {
        name: _standing(name, replace(theirs, merits=whole | {name: ours.merits[name]}))
        for name in judged
    }


def _published_like(board: pd.DataFrame) -> pd.DataFrame | None:
    """The leaderboard with the same set of problems, seed, method and options."""
    for file in _files().values():
        first = next(parquet.ParquetFile(file).iter_batches(batch_size=1)).to_pandas()
        if board.attrs["shared"] in score_rows(first):
            return conformed(pd.read_parquet(file, columns=_NEEDED))
    return None


def _runs(rows: pd.DataFrame, scale: Scale) -> Runs:
    """With the problems in the order of their names, so that two tables pair up."""
    return runs_of(latest_rows(rows.sort_values("target"), scale), scale)


def _standing(name: str, runs: Runs) -> Standing:
    leads = leads_over(runs, name)[0].values()
    verdicts = [lead.verdict for lead in leads]
    # The published digits are rounded, so a copy of this function may seem a little behind it.
    ahead = sum(lead.gap.value > -runs.scale.rounding / 10 for lead in leads)
    problems = len(runs.merits[name])
    return Standing(ahead + 1, len(leads), problems, verdicts.count(BETTER), verdicts.count(WORSE))
