"""One table from the scores on a ladder's rungs: what a lead is worth, and whether it lasts."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from minwidth.errors import InputError
from minwidth.plugins.columns import LADDER_COLUMNS, Row
from minwidth.plugins.ladder import rungs_of
from minwidth.plugins.scale import Scale
from minwidth.scoring.leads import NO_VERDICT
from minwidth.scoring.pools import latest_rows, runs_of, scale_of
from minwidth.scoring.speedup import Climb, on_rung

GROWS, HOLDS, FADES, REVERSES, UNCLEAR = "grows", "holds", "fades", "reverses", "unclear"


def by_rung(table: pd.DataFrame, names: Sequence[str]) -> tuple[list[Row], list[pd.DataFrame]]:
    """The rungs that the runs in `table` make with these options, and the runs on each."""
    # A stored row has an option under another name if the core has a use for its own.
    columns = [f"own_{name}" if f"own_{name}" in table else name for name in names]
    for column in columns:
        if column not in table or table[column].isna().any():
            raise InputError(f"a ladder of {column} needs that option's value for every run")
    parts = list(table.groupby(columns, observed=True))
    values = zip(*(key for key, _ in parts), strict=True)
    return rungs_of(dict(zip(names, values, strict=True))), [rows for _, rows in parts]


def seconds_of(rows: pd.DataFrame, scale: Scale) -> "pd.Series[float]":
    """Each run's own `seconds`, or else the time of its call.

    A method has none: it trains a batch together, and reads any activation from a table.
    """
    if not scale.of_own_runs:
        return pd.Series(math.nan, rows.index)
    is_given = "seconds" in rows and pd.api.types.is_numeric_dtype(rows["seconds"])
    return rows["seconds" if is_given and rows["seconds"].notna().any() else "build_s"].astype(
        float
    )


def with_costs(board: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """The board with each activation's median `parameters` and `seconds`, if it has a mean."""
    scale = scale_of(rows)
    costs = pd.DataFrame({"parameters": rows["parameters"], "seconds": seconds_of(rows, scale)})
    usual = costs.astype(float).groupby(rows["activation"].to_numpy()).median()
    usual = usual.reindex(board.index[board[scale.column].notna()]).dropna(axis=1, how="all")
    return board.assign(**{str(name): column for name, column in usual.items()})


def along_ladder(
    rungs: Sequence[Row], boards: Sequence[pd.DataFrame], parts: Sequence[pd.DataFrame]
) -> pd.DataFrame:
    """`boards` has the table of each rung, and `parts` its rows. The highest gives the `attrs`."""
    climb, baseline, tables = _climb(rungs, parts), boards[-1].attrs["baseline"], []
    for k, (rung, board, rows) in enumerate(zip(rungs, boards, parts, strict=True)):
        alpha, lines = 1 - board.attrs["level"], {}
        for name in board.index[board["verdict"].notna() & (board["verdict"] != NO_VERDICT)]:
            lines[name] = {"speedup_reason": "a run diverged"}
            if board["diverged"][name] == 0 or climb.runs.scale.worst is not None:
                lines[name] = climb.speedup(name, baseline, k, alpha)
            if k == len(rungs) - 1:
                lines[name]["trend"] = _trend(climb, boards, name, alpha)
        worth = pd.DataFrame(list(lines.values()), list(lines), list(LADDER_COLUMNS))
        own = with_costs(board, rows).drop(columns=list(rung), errors="ignore")
        own = pd.DataFrame(rung, own.index).join([own, worth.reindex(own.index)])
        tables.append(own.assign(ladder=", ".join(rung)))
    table = pd.concat(tables).infer_objects().rename_axis("activation")
    table.attrs = boards[-1].attrs | {"ladder": list(rungs)}
    return table


def _climb(rungs: Sequence[Row], parts: Sequence[pd.DataFrame]) -> Climb:
    scale, named = scale_of(parts[-1]), []
    for k, rows in enumerate(parts):
        rows = latest_rows(rows, scale)
        seconds = seconds_of(rows, scale)
        names = [on_rung(name, k) for name in rows["activation"]]
        named.append(rows.assign(activation=names, seconds=np.log(seconds.where(seconds > 0))))
    rows = pd.concat(named)
    times = runs_of(rows.assign(merit=rows["seconds"]), scale).merits
    return Climb(runs_of(rows, scale), [next(iter(rung.values())) for rung in rungs], times)


def _trend(climb: Climb, boards: Sequence[pd.DataFrame], name: str, alpha: float) -> str:
    """What becomes of a lead, or of a deficit, from the lowest rung to the highest."""
    runs, baseline, top = climb.runs, boards[0].attrs["baseline"], len(boards) - 1
    if name not in boards[0].index or pd.isna(boards[0]["delta"][name]):
        return UNCLEAR
    signs, gaps = [], []
    for k in (0, top):
        pair = on_rung(name, k), on_rung(baseline, k)
        low, high = runs.lead(*pair, 1 - boards[k].attrs["level"]).deciding
        signs.append(int(low > 0) - int(high < 0))
        gaps.append(runs.counted(pair[0]) - runs.counted(pair[1]))
    if np.isinf(gaps).any():  # the means leave out a run that diverged
        return UNCLEAR
    first, last = signs
    if first * last < 0:
        return REVERSES
    _, low, high = runs.interval((last or first) * (gaps[1] - gaps[0]), alpha)
    if low > 0 and last:
        return GROWS
    if high < 0:
        return FADES
    return HOLDS if first and last else UNCLEAR
