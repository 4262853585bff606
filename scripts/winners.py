"""A study of the leaderboards' best functions against GELU, in each setting.

Install plugins/torch_activations first. It resumes from .cases, and publishes the study's files in
results/study. Run: python scripts/winners.py [WORKERS]
"""

import shutil
import sys
from pathlib import Path

import pandas as pd
from compact import write_compact
from publishing import publish

import minwidth as mw

ROOT = Path(__file__).parents[1]
OUT, CASES = ROOT / "results/study", ROOT / ".cases/study"
SETTINGS = ["classify", "residual", "narrow", "wide", "signals"]
#: Under this name `minwidth report results` does not take the races for further leaderboards.
ROWS = "rows.parquet"


def best_of(setting: str, count: int = 3) -> list[str]:
    """The highest of a leaderboard that are functions, and no gates."""
    board = mw.scoreboard(mw.load_results(ROOT / "results/leaderboard" / setting))
    known = mw.activations()
    # In `classify` most functions met only half of the problems, and the board lists those last.
    by_lead = board.sort_values("delta", ascending=False, kind="stable")
    return [name for name in by_lead.index if name in known][:count]


if __name__ == "__main__":
    functions = sorted({name for setting in SETTINGS for name in best_of(setting)})
    workers = int(sys.argv[1]) if sys.argv[1:] else None
    table = mw.study(functions, out=CASES, workers=workers)
    print(mw.render(table))

    rows = mw.load_results(CASES)
    # The recipes were chosen from the trials of the winners and the baselines. The rest is large.
    compared = rows["activation"].isin([*table["activation"], *table["baseline"]])
    choosing = rows["problem_seed"] == rows["problem_seed"].min()
    rows["trials"] = rows["trials"].where(compared & choosing)
    write_compact(
        rows, OUT / ROWS, decimals=5, further=["accuracy", "standardise", "trials", "rescales"]
    )
    for file in CASES.iterdir():
        if file.suffix == ".csv":
            cells = pd.read_csv(file, dtype=str, keep_default_na=False)
            publish(cells, f"study/{file.stem}", index=False)
        elif file.suffix in (".md", ".tex", ".txt", ".pdf"):
            shutil.copy(file, OUT)
