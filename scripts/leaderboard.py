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
from minwidth.plugins.catalogue import Catalogue
from minwidth.plugins.setting import DEFAULT_SETTING
from minwidth.scoring.contestants import arena_of
from minwidth.scoring.standings import STANDINGS

ROOT = Path(__file__).parents[1]
OUT, CASES = ROOT / "results/leaderboard", ROOT / ".cases/leaderboard"
#: The problems of every function, where they are not the setting's own number. These keep
#: each leaderboard under 45 minutes on two cores.
PROBLEMS = {"residual": 15, "wide": 50, "signals": 24}
#: A score has a standing only if it agrees with the published one in these.
_SHARED = ["method", "problems_digest", "problems", "depth", "width", "budget", "standardise"]


def published(name: str, setting: mw.Setting, activations: list[str], **options) -> pd.DataFrame:
    """The score's table, from the rows that it writes to one more decimal than a table prints."""
    count, catalogue = PROBLEMS.get(setting.name, setting.problems), Catalogue()
    mw.score(activations, setting=setting, problems=count, out=CASES / name, **options)
    jobs = arena_of(catalogue, setting).jobs(catalogue.activations.find("gelu"), count)
    problems = [row["target"] for job in jobs for row in job.rows]
    rows = mw.load_results(CASES / name)  # other scripts share this folder, and add rows to it
    rows = rows[rows["activation"].isin(activations) & rows["target"].isin(problems)]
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
    catalogue = Catalogue()
    setting = catalogue.settings.find(name)
    bundled = [each.name for each in catalogue.activations.bundled()]
    functions = pd.read_csv(OUT / "functions.csv", index_col=0)["function"]
    gates = catalogue.gates.bundled() if arena_of(catalogue, setting).takes_gates else []
    everyone = list(dict.fromkeys([*bundled, *(each.name for each in gates), *functions]))
    publish = partial(published, workers=workers, progress=True)
    board = publish(name, setting, everyone)
    if name == DEFAULT_SETTING:
        write_standings(board, functions)
    if setting.scale_matters:
        publish(f"{name}-as-typed", setting, bundled, standardise=False)
