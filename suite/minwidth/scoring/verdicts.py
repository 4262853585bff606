"""The verdicts of a table: each activation against the baseline, its rescalings and the best."""

from dataclasses import replace

import numpy as np
import pandas as pd

from minwidth.plugins.columns import Row
from minwidth.scoring.leads import BETTER, EQUIVALENT, UNDECIDED, Lead, Runs

#: How the reason starts for a lead that is not `better` because of a rescaled baseline.
UNBEATEN = "it is not shown to beat"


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
    low, high = rival.origins or (rival.low, rival.high)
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
