"""Score the published functions in one setting, and publish the rows compactly.

Each distinct function runs once, so it needs plugins/torch_activations. All meet the same problems.
The gates run where a setting takes them, and where scale matters the bundled functions also run as
typed. It resumes from .cases. Run: python scripts/leaderboard.py SETTING [WORKERS]
"""

import json
import sys
import warnings
from functools import partial
from pathlib import Path

import pandas as pd
from compact import write_compact

import minwidth as mw
from minwidth_activations.gates import minwidth_activations as gates
from minwidth_activations.settings import minwidth_settings

ROOT = Path(__file__).parents[1]
OUT, CASES = ROOT / "results/leaderboard", ROOT / ".cases/leaderboard"
#: Where a score in this setting finds the published digits, to say how many are ahead of it.
STANDINGS, DEFAULT_SETTING = ROOT / "suite/minwidth/scoring/standings.json", "narrow"
#: The problems of every function, where they are not the setting's own number. These keep
#: each leaderboard under an hour on two cores.
PROBLEMS = {"residual": 15, "wide": 50, "signals": 24}
#: A score has a standing only if it agrees with the published one in these.
_SHARED = ["method", "problems_digest", "problems", "depth", "width", "budget", "standardise"]


def published(name: str, setting: mw.Setting, activations: list[str], **options) -> pd.DataFrame:
    """The score's table, from the rows that it writes to one more decimal than a table prints."""
    count = PROBLEMS.get(setting.name, setting.problems)
    mw.score(activations, setting=setting, problems=count, out=CASES / name, **options)
    # Other scripts share this folder, and add activations and problems to it.
    rows = mw.load_results(CASES / name).query("activation in @activations")
    rows = rows[rows.groupby("target")["activation"].transform("nunique") == len(activations)]
    path = OUT / name / "results.parquet"
    return mw.scoreboard(write_compact(rows, path, setting.decimals + 1, setting.scale.beside))


def write_standings(board: pd.DataFrame, functions: pd.Series) -> None:
    digits = board["digits"].round(3)
    standings = {
        "shared": {key: board.attrs[key] for key in _SHARED},
        "digits": functions.map(digits).dropna().to_dict(),
        "functions": digits[functions.unique()].dropna().sort_values(ascending=False).tolist(),
    }
    text = json.dumps({DEFAULT_SETTING: standings}, separators=(",", ":"))
    STANDINGS.write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*shifted copy")
    name, workers = sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else None
    (setting,) = (each for each in minwidth_settings() if each.name == name)
    bundled = [each for each in mw.activations() if not each.startswith("ta.")]
    functions = pd.read_csv(OUT / "functions.csv", index_col=0)["function"]
    gated = [] if name == "narrow" else [each.name for each in gates()]
    everyone = list(dict.fromkeys([*bundled, *gated, *functions]))
    publish = partial(published, workers=workers, progress=True)
    board = publish(name, setting, everyone)
    if name == DEFAULT_SETTING:
        write_standings(board, functions)
    if setting.scale_matters:
        publish(f"{name}-as-typed", setting, bundled, standardise=False)
