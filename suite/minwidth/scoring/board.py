"""From the rows of a score to its table, which has a row for each activation."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from packaging.version import parse
from pydantic import TypeAdapter, ValidationError

from minwidth.errors import InputError, unknown_name
from minwidth.plugins.setting import DEFAULT_SETTING, Scale
from minwidth.problem.fingerprint import digest
from minwidth.runner.results.schema import COLUMNS
from minwidth.scoring.origins import over_origins
from minwidth.scoring.pools import PROBLEM, STRATUM, digits_by_problem, latest_rows, score_rows
from minwidth.scoring.verdicts import NO_VERDICT as NO_VERDICT
from minwidth.scoring.verdicts import comparisons_in, verdicts

BASELINE = "gelu"
#: What a score's rows leave out where it is the usual.
_UNLESS_RECORDED = {
    **dict.fromkeys(["depth", "width", "budget"]),
    "setting": DEFAULT_SETTING,
    "standardise": True,
}


def scoreboard(table: pd.DataFrame, baseline: str = BASELINE) -> pd.DataFrame:
    """The table of a score, from its stored rows.

    Args:
        table: Rows as from `mw.load_results`, with one score for each setting among them.
        baseline: Each activation is compared with this one, on the problems that they share.

    Returns:
        What `mw.score` returns.

    Example:
        >>> rows = mw.load_results("results/leaderboard/signals")
        >>> mw.scoreboard(rows).loc["sin", "verdict"]
        'better'
    """
    if not isinstance(table, pd.DataFrame) or "case_id" not in table:
        raise InputError("expected a result table, as from mw.load_results")
    by_setting: dict[str, dict[str, pd.DataFrame]] = {}
    for shared, rows in score_rows(table).items():
        by_setting.setdefault(json.loads(shared).get("setting", DEFAULT_SETTING), {})[shared] = rows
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
        boards[setting] = _board(*scores.popitem(), baseline)
    return over_settings(boards) if len(boards) > 1 else boards[setting]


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


def _board(shared: str, rows: pd.DataFrame, baseline: str) -> pd.DataFrame:
    """The table of one score. `shared` is what all its rows have in common, as JSON."""
    scale, rows = _scale_of(rows), latest_rows(rows)
    names = rows["activation"].unique()
    rows = rows[rows.index.isin(_problems_of(rows, baseline))]
    labels = _labels(rows.drop(columns=list(scale.beside), errors="ignore"), names, baseline)
    digits = digits_by_problem(rows).reindex(columns=names)
    digits.loc[:, names[~labels.pop("has_evidence")]] = np.nan
    problems = rows.groupby(PROBLEM)[[*STRATUM, "overlap", "problem_origin"]].first()
    problems = problems.loc[digits.index]

    board = _judged(digits, problems, baseline, scale.rounding)
    about = {"corrected": board.attrs["corrected"], "baseline": baseline, "scale": asdict(scale)}
    beside = rows.groupby("activation")[[name for name in scale.beside if name in rows]].mean()
    board = board.join(beside.where(digits.notna().any(), axis=0))
    # A family or a parameter may have the name of one of our columns, and then gets a suffix.
    taken = [*board, "problems", "failed", "reason", "decimals"]
    by_family = digits.groupby(problems["problem_family"], sort=False).mean().T
    board = board.join(by_family.rename(columns={name: f"{name}_problems" for name in taken}))
    taken = [*board, "decimals"]
    board = board.join(labels.rename(columns={name: f"{name}_param" for name in taken}))
    board["decimals"] = scale.decimals  # a column outlives a join in pandas, and `attrs` do not

    board.attrs = {"compared": comparisons_in(digits)}
    for part in (_UNLESS_RECORDED, json.loads(shared), about, _facts(rows, problems)):
        board.attrs.update(part)
    board = board.sort_values("delta", ascending=False, kind="stable")
    return board.rename_axis(index="activation", columns=None)


def _judged(
    digits: pd.DataFrame, problems: pd.DataFrame, baseline: str, rounding: float
) -> pd.DataFrame:
    """The verdicts against the baseline, who ties with the best, and intervals over recordings."""
    strata, overlap = problems.groupby(STRATUM).ngroup(), problems["overlap"].to_numpy(float)
    board = verdicts(digits, baseline, strata, overlap, rounding)
    best = str(board["delta"].idxmax())
    board["leading"] = verdicts(digits, best, strata, overlap, rounding)["verdict"] == "tie"
    origins = problems["problem_origin"]
    if origins.nunique() > 1:
        ends = _over_origins(digits, baseline, origins, board.attrs["corrected"], rounding)
        board[ends.columns] = ends
    return board


def _facts(rows: pd.DataFrame, problems: pd.DataFrame) -> dict[str, Any]:
    """What the sentences and the paragraph of methods need to know about these rows."""
    texts, overlaps = rows["setting_text"].dropna(), problems["overlap"].dropna()
    return {
        "description": texts.iloc[-1] if len(texts) else None,
        "overlap": float(overlaps.max()) if len(overlaps) else None,
        "origins": problems["problem_origin"].nunique(),
        "problems": len(problems),
        # Two sets that hold the same problems in different orders have the same digest.
        "problems_digest": digest(sorted(f"{name} {seed}" for name, seed in problems.index)),
        "families": list(problems["problem_family"].unique()),
        **{name: _newest(rows[name]) for name in ("minwidth_version", "torch_version")},
    }


def _scale_of(rows: pd.DataFrame) -> Scale:
    """As the newest row has it. Rows from before settings had scales are on the usual one."""
    texts = rows["setting_scale"].dropna()
    try:
        return TypeAdapter(Scale).validate_json(texts.iloc[-1]) if len(texts) else Scale()
    except ValidationError:
        raise InputError(f"this table is damaged: it has the scale {texts.iloc[-1]!r}") from None


def _over_origins(
    digits: pd.DataFrame, baseline: str, origins: "pd.Series[str]", compared: float, rounding: float
) -> pd.DataFrame:
    ends = {}
    for name, column in digits.items():
        lead = over_origins(column - digits[baseline], origins)
        half = 0.0 if name == baseline else lead.half_width(compared, rounding)
        ends[name] = {"origins_low": lead.value - half, "origins_high": lead.value + half}
    return pd.DataFrame(ends).T


def _problems_of(rows: pd.DataFrame, baseline: str) -> "pd.Index[Any]":
    """The baseline's problems, each of which must have its digits."""
    if not len(own := rows[rows["activation"] == baseline]):
        raise unknown_name("baseline", baseline, rows["activation"].unique())
    if len(lacking := own[own["digits"].isna()]):
        raise InputError(
            f"the baseline {baseline!r} has no result on {len(lacking)} of its {len(own)} "
            f"problems, so nothing can be compared with it: {lacking['reason'].iloc[0]}"
        )
    if len(own) < 2:
        raise InputError(f"the baseline {baseline!r} has fewer than two problems")
    return own.index


def _newest(versions: "pd.Series[str]") -> str:
    return str(max(versions.dropna().unique(), key=parse, default="unknown"))


def _labels(rows: pd.DataFrame, names: Any, baseline: str) -> pd.DataFrame:
    """Each activation's family and parameters, and how many of its fits gave no network and why.

    A fit that diverged has 0 digits, and counts. One that did not run has none, and then the
    activation's `has_evidence` is false.
    """
    options = json.loads(rows["options"].fillna("{}").iloc[0])
    params = [name for name in rows if name not in COLUMNS and name not in options]
    each = rows.groupby("activation")
    labels = each[["family", *params]].first().dropna(axis=1, how="all").reindex(names)
    lost = rows[~(rows["error"] < np.inf) & ~(rows["digits"] > 0)]
    lost = lost.sort_values("digits", na_position="first", kind="stable")
    reasons = lost.groupby("activation")["reason"]
    labels["problems"] = each.size().reindex(names, fill_value=0)
    labels["failed"] = reasons.size().reindex(names, fill_value=0)
    labels["reason"] = reasons.first().reindex(names).fillna("")
    too_few = labels["problems"] < 2
    unexplained = too_few & (labels["reason"] == "")
    labels.loc[unexplained, "reason"] = f"it shares fewer than two problems with {baseline}"
    all_ran = each["digits"].count().reindex(names, fill_value=0) == labels["problems"]
    return labels.assign(has_evidence=all_ran & ~too_few)
