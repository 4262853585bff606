"""Score the published functions in one setting, and publish the rows compactly.

Each distinct function runs once, so it needs plugins/torch_activations.
The gates run where a setting takes them, and where scale matters the bundled functions also run as
typed. It resumes from .cases. Run: python scripts/leaderboard.py SETTING [WORKERS]
"""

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
#: The problems of every function, where they are not the setting's own number. These keep
#: each leaderboard under an hour on two cores.
PROBLEMS = {"residual": 15, "wide": 50, "signals": 24}
#: Here the functions of torch-activation meet only the first few, as many of them are very slow.
FEWER = {"classify": 5}


def scored(name: str, activations: list[str], **options) -> pd.DataFrame:
    """The rows of one score. Other scripts share its folder, and add activations and problems."""
    mw.score(activations, out=CASES / name, progress=True, **options)
    rows = mw.load_results(CASES / name).query("activation in @activations")
    return rows[rows.groupby("target")["activation"].transform("nunique") == len(activations)]


def publish(name: str, setting: mw.Setting, rows: pd.DataFrame) -> None:
    """The rows get one more decimal than a table prints."""
    write_compact(rows, OUT / name / "results.parquet", setting.decimals + 1, setting.scale.beside)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*shifted copy")
    name, workers = sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else None
    (setting,) = (each for each in minwidth_settings() if each.name == name)
    bundled = [each for each in mw.activations() if not each.startswith("ta.")]
    functions = pd.read_csv(OUT / "functions.csv", index_col=0)["function"]
    gated = [] if name == "narrow" else [each.name for each in gates()]
    everyone = list(dict.fromkeys([*bundled, *gated, *functions]))
    count = PROBLEMS.get(name, setting.problems)
    score = partial(scored, setting=setting, workers=workers)
    others = score(name, everyone, problems=FEWER.get(name, count))
    rows = pd.concat([score(name, [*bundled, *gated], problems=count), others])
    publish(name, setting, rows.drop_duplicates("case_id"))
    if setting.scale_matters:
        name += "-as-typed"
        publish(name, setting, score(name, bundled, problems=count, standardise=False))
