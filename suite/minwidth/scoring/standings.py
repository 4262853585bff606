"""Where a score would stand on the published leaderboard, without running the others."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from minwidth.plugins.setting import ROUNDING

#: scripts/leaderboard.py writes it. For each setting it has what its scores share, each
#: activation's digits, and each distinct function's.
STANDINGS = Path(__file__).with_name("standings.json")
#: If the baseline's score is further than this from its published one, the fit has changed.
_DRIFT = 0.05


@cache
def _published() -> Any:
    return json.loads(STANDINGS.read_text(encoding="utf-8"))


def standing(board: pd.DataFrame, name: str) -> str:
    """A sentence, or "" if the published scores are not comparable."""
    published, baseline = _published().get(board.attrs["setting"]), board.attrs["baseline"]
    if not published or any(board.attrs.get(k) != own for k, own in published["shared"].items()):
        return ""
    digits: Any = board["digits"]
    met_every_problem = board["problems"][name] == board.attrs["problems"]
    same_fit = abs(published["digits"].get(baseline, -1) - digits[baseline]) <= _DRIFT
    if not (met_every_problem and same_fit and pd.notna(digits[name])):
        return ""
    # A function that is listed already must not be counted as ahead of itself.
    ahead = sum(other > digits[name] + ROUNDING for other in published["functions"])
    return f"It has {ahead} of the {len(published['functions'])} published functions ahead of it."
