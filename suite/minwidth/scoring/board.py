"""From the rows of a score to its table, which has a row and a verdict for each activation."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from packaging.version import parse

from minwidth.errors import InputError, unknown_name
from minwidth.plugins.columns import BOARD_COLUMNS, Row
from minwidth.plugins.setting import Scale, decimals_for
from minwidth.problem.fingerprint import digest
from minwidth.runner.schema import COLUMNS
from minwidth.runner.training import FILLED_IN
from minwidth.scoring.elsewhere import rows_from_elsewhere
from minwidth.scoring.leads import BETTER, EQUIVALENT, NO_VERDICT, UNDECIDED, Lead, Runs
from minwidth.scoring.pools import latest_rows, runs_of, scale_of, score_rows

BASELINE = "gelu"
#: An activation with this among its `params` is a rescaled copy of the one that it names.
RESCALES = "rescales"
#: What a score's rows leave out where it is the usual.
_UNLESS_RECORDED = {**dict.fromkeys(["depth", "width", "budget"]), "standardise": True}
#: The decimals of a loss whose setting names none, where no interval suggests any.
_DECIMALS = 4

#: How the reason starts for a lead that is not `better` because of a rescaled baseline.
UNBEATEN = "it is not shown to beat"


def scoreboard(
    table: pd.DataFrame,
    baseline: str = BASELINE,
    *,
    unit: str = "",
    better: Literal["lower", "higher"] = "lower",
    margin: float | None = None,
) -> pd.DataFrame:
    """The table of a score, from its stored rows or from runs that were made elsewhere.

    Args:
        table: Rows as from `mw.load_results`, with one score for each setting among them. Or a
            plain frame of `activation`, `seed` and `loss`, and perhaps a `setting`.
        baseline: Each activation is compared with this one, on the problems that they share.
        unit, better, margin: For a plain frame, what they are in `mw.Setting`.

    Returns:
        What `mw.score` returns.

    Example:
        >>> rows = mw.load_results("results/leaderboard/signals")
        >>> mw.scoreboard(rows.query("activation in ['gelu', 'sin']")).loc["sin", "verdict"]
        'better'
    """
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"expected a DataFrame of rows, not a {type(table).__name__}")
    if "case_id" not in table:
        table = rows_from_elsewhere(table, unit, better, margin)
    elif (unit, better, margin) != ("", "lower", None):
        raise InputError("these rows carry their setting's unit, direction and margin")
    by_setting: dict[str, dict[str, pd.DataFrame]] = {}
    for shared, rows in score_rows(table).items():
        by_setting.setdefault(json.loads(shared)["setting"], {})[shared] = rows
    if not by_setting:
        raise InputError("these rows hold no score; `minwidth score` makes them")
    boards = {}
    for setting, scores in by_setting.items():
        if len(scores) > 1:
            raise InputError(
                f"the setting {setting} has {len(scores)} scores here, and scores from different "
                "problems, methods, options or code are never pooled; keep the rows of one of: "
                + _differences(list(scores))
            )
        shared, rows = scores.popitem()
        boards[setting] = board = board_of(rows, baseline)
        board.attrs = _UNLESS_RECORDED | json.loads(shared) | board.attrs
    return over_settings(boards) if len(boards) > 1 else board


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
    scale, names = scale_of(rows), list(rows["activation"].unique())
    rows = latest_rows(rows, scale)
    rows = rows[rows.index.isin(_problems_of(rows, baseline, scale))]
    counts = _counts(rows, names)
    runs = runs_of(rows, scale)
    # One run that gave no result spoils them all, as it may have been the worst.
    complete = counts.index[(counts["failed"] == counts["diverged"]) & (counts["problems"] > 0)]
    runs = replace(runs, merits={name: runs.merits[name] for name in complete})

    each, (beside, labels) = rows.groupby("activation"), _further_columns(rows, scale, baseline)
    params = each[labels].first().dropna(axis=1, how="all").reindex(names)
    rescaled = list(params.index[params[RESCALES].isin([baseline])]) if RESCALES in params else []
    board = judged(runs, baseline, rescaled).reindex(names)
    board["verdict"] = board["verdict"].fillna(NO_VERDICT).mask(board.index == baseline)
    board["wins"] = board["wins"].astype("Int64")
    reasons = board.pop("reason").fillna("")

    board = board.join(each[beside].mean().astype(float).reindex(complete))
    families = rows.loc[~rows.index.duplicated(), "problem_family"]
    counted = pd.DataFrame({name: scale.sign * runs.counted(name) for name in complete})
    by_family = counted.groupby(families.to_numpy(), sort=False).mean().T
    # A family or a parameter may have the name of one of our columns, and then gets a suffix.
    taken = [*board, *BOARD_COLUMNS]
    board = board.join(by_family.rename(columns={name: f"{name}_problems" for name in taken}))
    board = board.join(params.rename(columns={name: f"{name}_param" for name in board}))
    board = board.join(counts)
    board["reason"] = (reasons + "; " + counts["reason"]).str.strip("; ")
    margin = scale.margin or math.nan
    board = board.assign(unit=scale.unit, margin=margin, decimals=_decimals(board, scale))

    board = board.loc[_best_first(board, scale)].rename_axis(index="activation", columns=None)
    board.insert(list(board).index("wins"), "leading", leading(board, runs))
    board.attrs = {
        "baseline": baseline,
        "scale": asdict(replace(scale, beside=beside)),
        "compared": max(len(complete) - 1, 1),
    }
    board.attrs.update(_facts(rows))
    return board


def _best_first(board: pd.DataFrame, scale: Scale) -> "pd.Index[str]":
    """A mean that leaves out runs that diverged cannot lead, so it follows the whole ones."""
    is_partial = (board["diverged"] > 0) & (scale.worst is None)
    keys = pd.DataFrame(
        {"last": board["delta"].isna(), "partial": is_partial, "gap": -board["delta"]}
    )
    return keys.sort_values(["last", "partial", "gap"], kind="stable").index


def _decimals(board: pd.DataFrame, scale: Scale) -> int:
    if scale.decimals is not None:
        return scale.decimals
    halves = board["delta_high"] - board["delta"]
    halves = halves[halves > 1e-12 * board[scale.column].abs().max()]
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


def _counts(rows: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Each activation's runs, how many of them gave no finite result, and why the first did not."""
    failed = rows[~np.isfinite(rows["merit"])].sort_values(
        "merit", na_position="first", kind="stable"
    )
    counts = {
        "problems": rows["activation"].value_counts(),
        "diverged": failed["activation"][failed["merit"].notna()].value_counts(),
        "failed": failed["activation"].value_counts(),
    }
    table = pd.DataFrame(counts).reindex(names).fillna(0).astype(int)
    return table.assign(reason=failed.groupby("activation")["reason"].first()).fillna("")


def _further_columns(
    rows: pd.DataFrame, scale: Scale, baseline: str
) -> tuple[list[str], list[str]]:
    """The columns to average, and those that describe an activation: its family and `params`.

    A training function does not declare its columns, so those are the ones that the baseline has.
    """
    options = {name for text in rows["options"].dropna().unique() for name in json.loads(text)}
    taken = {*options, *(f"own_{name}" for name in options), "loss", "loss_option", "merit"}
    others = [name for name in rows.columns if name not in taken]
    beside = [name for name in scale.beside if name in rows]
    if scale.column == "loss":
        numbers = rows.loc[rows["activation"] == baseline, others].select_dtypes(
            ["number", "boolean"]
        )
        beside = [name for name in numbers.columns[numbers.notna().any()] if name not in FILLED_IN]
    params = [name for name in others if name not in COLUMNS and name not in beside]
    values = rows.groupby("activation")[params].nunique()
    return beside, ["family", *(name for name in params if values[name].max() == 1)]


def _facts(rows: pd.DataFrame) -> dict[str, Any]:
    """What the sentences and the paragraph of methods need to know about these rows."""
    problems, texts = rows[~rows.index.duplicated()], rows["setting_text"].dropna()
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


def judged(runs: Runs, baseline: str, rescaled: list[str]) -> pd.DataFrame:
    """Each activation's mean, and its lead over the baseline and over the best rescaled copy."""
    scale, compared = runs.scale, max(len(runs.merits) - 1, 1)
    lines: dict[str, Row] = {}
    for name in runs.merits:
        own = runs.mean(scale.sign * runs.counted(name))
        half = own.half_width(compared) + scale.rounding
        lines[name] = {scale.column: own.value, "low": own.value - half, "high": own.value + half}
        lead = runs.lead(name, baseline, compared)
        if name == baseline:
            lead = Lead(replace(own, value=0.0, se=0.0), 0.0, 0.0)
        lines[name] |= {
            "delta": lead.gap.value,
            "delta_low": lead.low,
            "delta_high": lead.high,
            "verdict": lead.verdict,
            "delta_se": lead.gap.se,
            "wins": None if name == baseline else lead.wins,
            "reason": lead.reason,
        }
        if lead.origins:
            lines[name]["origins_low"], lines[name]["origins_high"] = lead.origins
        if rescaled and name != baseline:
            lines[name] |= _against_rescaled(runs, name, lead, rescaled, compared)
    return pd.DataFrame.from_dict(lines, orient="index")


def _against_rescaled(runs: Runs, name: str, lead: Lead, copies: list[str], compared: int) -> Row:
    """A lead is `better` only if it beats every rescaled baseline too. The closest is shown."""
    if name in copies:
        return {"verdict": UNDECIDED} if lead.verdict == BETTER else {}
    if failed := [copy for copy in copies if copy not in runs.merits]:
        reason = f"{UNBEATEN} {failed[0]}, of which a run failed"
        return {"verdict": UNDECIDED, "reason": reason} if lead.verdict == BETTER else {}
    leads = {copy: runs.lead(name, copy, compared) for copy in copies}
    copy = min(leads, key=lambda k: (leads[k].verdict == BETTER, np.nan_to_num(leads[k].gap.value)))
    rival = leads[copy]
    low, high = rival.deciding
    found = {"rescaled": copy, "rescaled_delta": rival.gap.value}
    found |= {"rescaled_low": low, "rescaled_high": high}
    if lead.verdict == BETTER and rival.verdict != BETTER:
        found |= {
            "verdict": UNDECIDED,
            "reason": f"{UNBEATEN} {copy}, so scale may explain its lead",
        }
    return found


def leading(board: pd.DataFrame, runs: Runs) -> list[bool]:
    """The best, and those that never diverged and that the runs cannot tell from it."""
    best, compared = board.index[0], max(len(runs.merits) - 1, 1)

    def is_level(name: str) -> bool:
        if name not in runs.merits or board["diverged"][name]:
            return False
        return runs.lead(name, best, compared).verdict in (EQUIVALENT, UNDECIDED)

    return [True, *map(is_level, board.index[1:])]
