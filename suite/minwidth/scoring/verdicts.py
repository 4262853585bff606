"""The verdicts of a whole table, in which few of the discoveries may be false.

Of m comparisons, Benjamini and Hochberg's procedure finds the most, R, that still exclude 0 with
intervals of confidence 1 − 0.05·R/m. On average at most 5% of those are false, and at most 5% of
their intervals miss the truth (Benjamini and Yekutieli, 2005).
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from minwidth.plugins.columns import Row
from minwidth.scoring.leads import ALPHA, BETTER, NO_VERDICT, UNDECIDED, WORSE, Lead, Runs

#: How the reason starts for a lead that is not `better` because of a rescaled baseline.
UNBEATEN = "it is not shown to beat"


def leads_over(runs: Runs, other: str) -> tuple[dict[str, Lead], float]:
    """Every other activation's lead over `other`, and the chance of a miss that each allows."""
    names = [name for name in runs.merits if name != other]
    discoveries = len(names)
    while True:
        alpha = ALPHA * max(discoveries, 1) / max(len(names), 1)
        leads = {name: runs.lead(name, other, alpha) for name in names}
        found = sum(lead.verdict in (BETTER, WORSE) for lead in leads.values())
        if max(found, 1) >= discoveries:
            return leads, alpha
        discoveries = found


def judged(runs: Runs, baseline: str, rescaled: list[str]) -> tuple[pd.DataFrame, float]:
    """Each activation's mean and its leads over the baseline and the best rescaled copy.

    The second value is the confidence of the intervals.
    """
    scale, (leads, alpha) = runs.scale, leads_over(runs, baseline)
    lines: dict[str, Row] = {}
    for name in runs.merits:
        own = runs.mean(scale.sign * runs.counted(name))
        half = own.half_width(alpha) + scale.rounding
        lead = leads.get(name, Lead(replace(own, value=0.0, se=0.0), 0.0, 0.0))
        lines[name] = {
            scale.column: own.value,
            "low": own.value - half,
            "high": own.value + half,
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
            lines[name] |= _against_rescaled(runs, name, lead, rescaled, alpha)
    return pd.DataFrame.from_dict(lines, orient="index"), 1 - alpha


def _against_rescaled(runs: Runs, name: str, lead: Lead, copies: list[str], alpha: float) -> Row:
    """A lead is `better` only if it beats every rescaled baseline too. The closest is shown."""
    if name in copies:
        return {"verdict": UNDECIDED} if lead.verdict == BETTER else {}
    if failed := [copy for copy in copies if copy not in runs.merits]:
        reason = f"{UNBEATEN} {failed[0]}, of which a run failed"
        return {"verdict": UNDECIDED, "reason": reason} if lead.verdict == BETTER else {}
    leads = {copy: runs.lead(name, copy, alpha) for copy in copies}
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


def leading(board: pd.DataFrame, runs: Runs, ranked: Sequence[str]) -> "pd.Series[bool]":
    """Those in `ranked` that never diverged, and are not shown to be behind another.

    `board` has the best first. Its runs may scatter too much to show anything, so all are also held
    against the baseline, and against the activation whose lead over that is surest.
    """
    behind = set(board.index[board["verdict"].isin([WORSE, NO_VERDICT]) | (board["diverged"] > 0)])
    behind.discard(board.index[0])
    for rival in {board.index[0], str(board["delta_low"].idxmax())}:
        leads, _ = leads_over(runs, rival)
        behind |= {name for name, lead in leads.items() if lead.verdict == WORSE}
    return pd.Series(board.index.isin(ranked) & ~board.index.isin(behind), board.index)
