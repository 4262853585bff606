"""A study of every published function against GELU and SiLU, in each setting.

Install plugins/torch_activations first. It resumes from .cases, and publishes the study's files in
results/study. Run: python scripts/winners.py [WORKERS]
"""

import shutil
import sys
from pathlib import Path

import pandas as pd
from compact import write_compact

import minwidth as mw
from minwidth.studies.folder import FILES

ROOT = Path(__file__).parents[1]
OUT, CASES = ROOT / "results/study", ROOT / ".cases/study"
#: Under this name `minwidth report results` does not take the races for further leaderboards.
ROWS = "rows.parquet"

if __name__ == "__main__":
    functions = pd.read_csv(ROOT / "results/leaderboard/functions.csv")["function"].unique()
    workers = int(sys.argv[1]) if sys.argv[1:] else None
    table = mw.study(functions, ["gelu", "silu"], out=CASES, workers=workers)
    print(mw.render(table))

    rows = mw.load_results(CASES)
    # The recipes were chosen from the trials of the winners and the baselines. The rest is large.
    compared = rows["activation"].isin([*table["activation"], *table["baseline"]])
    choosing = rows["problem_seed"] == rows["problem_seed"].min()
    rows["trials"] = rows["trials"].where(compared & choosing)
    write_compact(rows, OUT / ROWS, decimals=5, further=["standardise", "trials"])
    for name in FILES:
        shutil.copy(CASES / name, OUT)
