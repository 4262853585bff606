"""From the rows of a score to its table, which has a row and a verdict for each activation."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from packaging.version import parse

from minwidth.arguments import as_list
from minwidth.errors import InputError, unknown_name
from minwidth.plugins.columns import BOARD_COLUMNS, Row
from minwidth.plugins.scale import Scale, decimals_for
from minwidth.problem.fingerprint import digest
from minwidth.runner.returned import FILLED_IN
from minwidth.scoring.elsewhere import named_runs, rows_from_elsewhere
from minwidth.scoring.evidence import objections
from minwidth.scoring.ladder import along_ladder, by_rung
from minwidth.scoring.leads import NO_VERDICT, Runs
from minwidth.scoring.pools import (
    latest_rows,
    option_columns,
    param_columns,
    runs_of,
    scale_of,
    score_rows,
    scored_rows,
)
from minwidth.scoring.verdicts import judged, leading

BASELINE = "gelu"
#: An activation with this among its `params` is a rescaled copy of the one that it names.
RESCALES = "rescales"
#: What a score's rows leave out where it is the usual.
_UNLESS_RECORDED = {**dict.fromkeys(["depth", "width", "budget"]), "standardise": True}
#: The decimals of a loss whose setting names none, where no interval suggests any.
_DECIMALS = 4


def scoreboard(
    table: pd.DataFrame,
    baseline: str = BASELINE,
    *,
    unit: str = "",
    better: Literal["lower", "higher"] = "lower",
    margin: float | None = None,
    ladder: Iterable[str] | str = (),
) -> pd.DataFrame:
    """The table of a score, from its stored rows or from runs that were made elsewhere.

    Args:
        table: Rows as from `mw.load_results`, with one score for each setting among them. Or a
            plain frame of `activation`, `seed` and `loss`, and perhaps a `setting` and a
            `step`. A run with several steps counts by its last.
        baseline: Each activation is compared with this one, on the problems that they share.
        ladder: The columns of the options that make these runs a ladder, the effort first.
        unit, better, margin: For a plain frame, what they are in `mw.Setting`.

    Returns:
        What `mw.score` returns.

    Examples:
        >>> rows = mw.leaderboard("signals")
        >>> mw.scoreboard(rows.query("activation in ['gelu', 'sin']")).loc["sin", "verdict"]
        'better'
    """
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"expected a DataFrame of rows, not a {type(table).__name__}")
    is_stored = "case_id" in table
    if is_stored and (unit, better, margin) != ("", "lower", None):
        raise InputError("these rows carry their setting's unit, direction and margin")
    table = scored_rows(table) if is_stored else named_runs(table)
    boards = {}
    for setting, own in table.groupby("setting"):
        rungs, parts = by_rung(own, as_list(ladder)) if ladder else ([{}], [own])
        if not is_stored:
            parts = [rows_from_elsewhere(part, unit, better, margin) for part in parts]
        boards[str(setting)] = table_of(rungs, parts, baseline)
    if not boards:
        raise InputError("these rows hold no score; `minwidth score` makes them")
    return over_settings(boards) if len(boards) > 1 else boards.popitem()[1]


def table_of(rungs: Sequence[Row], parts: Sequence[pd.DataFrame], baseline: str) -> pd.DataFrame:
    """The table of one setting, from the rows on each of its rungs."""
    boards, scored = [], []
    for part in parts:
        if len(scores := score_rows(part)) > 1:
            raise InputError(
                f"the setting {json.loads(min(scores))['setting']} has {len(scores)} scores here, "
                "and scores from different problems, methods, options or code are never pooled; "
                f"name a `ladder`, or keep the rows of one of: {_differences(sorted(scores))}"
            )
        shared, rows = scores.popitem()
        board = board_of(rows, baseline)
        board.attrs = _UNLESS_RECORDED | json.loads(shared) | {"shared": shared} | board.attrs
        boards.append(board)
        scored.append(rows)
    return along_ladder(rungs, boards, scored) if len(rungs) > 1 else boards[0]


def _differences(scores: list[str]) -> str:
    """Each score by just the values in which the scores differ."""
    each = [json.loads(shared) for shared in scores]
    keys = sorted({key for shared in each for key in shared})
    keys = [key for key in keys if any(shared.get(key) != each[0].get(key) for shared in each)]
    if len(keys) > 1 and "method_digest" in keys:  # it follows from the others, and reads worst
        keys.remove("method_digest")
    return "; ".join(", ".join(f"{k}={shared.get(k, 'default')}" for k in keys) for shared in each)


def over_settings(boards: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """One table from a board for each setting. `attrs["settings"]` keeps each board's own."""
    table = pd.concat(boards, names=["setting", "activation"])
    about = {setting: board.attrs for setting, board in boards.items()}
    table.attrs = {"baseline": next(iter(about.values()))["baseline"], "settings": about}
    return table


def board_of(rows: pd.DataFrame, baseline: str) -> pd.DataFrame:
    """The table of rows that the caller knows to be comparable, best first.

    Its columns hold all that its cells and verdicts need. `attrs` add facts for prose alone.
    """
    scale, names = scale_of(rows), sorted(rows["activation"].unique())
    rows = latest_rows(rows, scale)
    is_paired = rows.index.isin(_problems_of(rows, baseline, scale))
    refused = objections(rows, baseline)
    # A run that the baseline lacks adds to no mean. If it has no value, it still counts against.
    has_no_value = rows["merit"].isna() | (np.isinf(rows["merit"]) & (scale.worst is None))
    paired, rows = rows[is_paired], rows[is_paired | has_no_value]
    counts = _counts(rows, paired, names)
    # One run that gave no result spoils them all, as it may have been the worst.
    complete = counts.index[(counts["failed"] == counts["diverged"]) & ~counts.index.isin(refused)]
    runs = runs_of(rows, scale)
    runs = replace(runs, merits={name: runs.merits[name] for name in complete})

    labels = ["family", *param_columns(paired, scale, baseline)]
    beside = _figures(paired, scale, labels)
    params = paired.groupby("activation")[labels].first().dropna(axis=1, how="all").reindex(names)
    rescaled = list(params.index[params[RESCALES].isin([baseline])]) if RESCALES in params else []
    board, level = judged(runs, baseline, rescaled)
    board = board.reindex(names)
    board["verdict"] = board["verdict"].fillna(NO_VERDICT).mask(board.index == baseline)
    board["wins"] = board["wins"].astype("Int64")
    reasons = board.pop("reason").fillna(pd.Series(refused, dtype=str)).fillna("")

    # A mean over some of the problems may be high because those are easy, so it is left out.
    problems = paired.index.nunique()
    whole = [name for name in complete if np.isfinite(runs.counted(name)).sum() == problems]
    board.loc[~board.index.isin(whole), [scale.column, "low", "high"]] = math.nan
    board = board.join(paired.groupby("activation")[beside].mean().astype(float).reindex(whole))
    # A family or a parameter may have the name of one of our columns, and then gets a suffix.
    suffixed = {name: f"{name}_problems" for name in [*board, *BOARD_COLUMNS]}
    board = board.join(_by_family(rows, runs, whole).rename(columns=suffixed))
    board = board.join(params.rename(columns={name: f"{name}_param" for name in board}))
    board = board.join(counts)
    board["reason"] = (reasons + "; " + counts["reason"]).str.strip("; ")
    margin = scale.margin or math.nan
    board = board.assign(unit=scale.unit, margin=margin, decimals=_decimals(board, scale))

    # With no worst, a lead leaves out a divergence on other seeds too, and may be flattered.
    ranked = [name for name in whole if scale.worst is not None or not board["diverged"][name]]
    board = board.loc[_best_first(board, ranked)].rename_axis(index="activation", columns=None)
    board.insert(list(board).index("wins"), "leading", leading(board, runs, ranked))
    board.attrs = {
        "baseline": baseline,
        "scale": asdict(replace(scale, beside=beside)),
        "compared": max(len(complete) - 1, 1),
        "level": level,
    }
    board.attrs.update(_facts(paired))
    return board


def _by_family(rows: pd.DataFrame, runs: Runs, names: list[str]) -> pd.DataFrame:
    families = rows.loc[~rows.index.duplicated(), "problem_family"]
    counted = {name: runs.scale.sign * runs.counted(name) for name in names}
    table = pd.DataFrame(counted, range(len(families)))
    return table.groupby(families.to_numpy(), sort=False).mean().T


def _best_first(board: pd.DataFrame, ranked: list[str]) -> "pd.Index[str]":
    """Only those in `ranked` compete for the top. The others follow, in an order of their own."""
    keys = pd.DataFrame(
        {"last": board["delta"].isna(), "apart": ~board.index.isin(ranked), "gap": -board["delta"]}
    )
    return keys.sort_values(["last", "apart", "gap"], kind="stable").index


def _decimals(board: pd.DataFrame, scale: Scale) -> int:
    if scale.decimals is not None:
        return scale.decimals
    halves = board["delta_high"] - board["delta"]
    halves = halves[halves > 0]
    return decimals_for(halves.median()) if len(halves) else _DECIMALS


def _problems_of(rows: pd.DataFrame, baseline: str, scale: Scale) -> "pd.Index[Any]":
    """The baseline's problems, each of which must have its result."""
    if not len(own := rows[rows["activation"] == baseline]):
        raise unknown_name("baseline", baseline, rows["activation"].unique())
    lacking = own[own["merit"].isna()]
    if scale.worst is None and np.isfinite(own["merit"]).sum() < 2 <= len(own):
        lacking = own[~np.isfinite(own["merit"])]
    if len(lacking):
        raise InputError(
            f"the baseline {baseline!r} has no result on {len(lacking)} of its {len(own)} "
            f"problems, so nothing can be compared with it: {lacking['reason'].iloc[0]}"
        )
    if len(own) < 2:
        raise InputError(f"the baseline {baseline!r} has fewer than two problems")
    return own.index


def _counts(rows: pd.DataFrame, paired: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Each activation's runs, how many of them gave no finite result, and why the first did not."""
    failed = rows[~np.isfinite(rows["merit"])].sort_values(
        "merit", na_position="first", kind="stable"
    )
    counts = {
        "problems": paired["activation"].value_counts(),
        "diverged": failed["activation"][failed["merit"].notna()].value_counts(),
        "failed": failed["activation"].value_counts(),
    }
    table = pd.DataFrame(counts).reindex(names).fillna(0).astype(int)
    reasons = failed["reason"].replace("", None).fillna("a run has the status " + failed["status"])
    return table.assign(reason=reasons.groupby(failed["activation"]).first()).fillna("")


def _figures(rows: pd.DataFrame, scale: Scale, params: list[str]) -> list[str]:
    """The columns to average. A training function declares none, so all its numbers count."""
    if not scale.of_own_runs:
        return [name for name in scale.beside if name in rows]
    numbers = rows.select_dtypes(["number", "boolean"]).dropna(axis=1, how="all")
    others = {*FILLED_IN, *option_columns(rows), *params, "loss", "merit"}
    return [name for name in numbers.columns if name not in others]


def _facts(rows: pd.DataFrame) -> dict[str, Any]:
    """What the sentences and the paragraph of methods need to know about these rows."""
    problems = rows[~rows.index.duplicated()]
    texts = rows.sort_values("time", na_position="first", kind="stable")["setting_text"].dropna()
    overlaps = problems["overlap"].dropna()
    return {
        "description": texts.iloc[-1] if len(texts) else None,
        "overlap": float(overlaps.max()) if len(overlaps) else None,
        "origins": problems["problem_origin"].nunique(),
        "problems": len(problems),
        "problems_digest": digest(sorted(f"{name} {seed}" for name, seed in problems.index)),
        "families": list(problems["problem_family"].dropna().unique()),
        **{name: _newest(rows[name]) for name in ("minwidth_version", "torch_version")},
    }


def _newest(versions: "pd.Series[str]") -> str | None:
    return max(versions.dropna().unique(), key=parse, default=None)
