"""Time HEAD against the last release, and fail if it is slower or has lost a case.

It times ReLU and GELU, and asks of every activation whether it still has an emulation. It changes
no tracked file, and leaves asv's own output in .asv/bench.log. Run: make bench
"""

import logging
import shutil
import sys
from contextlib import redirect_stdout

import pandas as pd
from commits import RELEASE, SCRATCH, full, time_commits

import minwidth as mw
from minwidth.report.tables.formats import as_text, number
from minwidth.report.tables.history import FACTOR, labelled

RESULTS, LOG = SCRATCH / "bench", SCRATCH / "bench.log"
BENCHMARKS = [
    r"^(franke|conversion|fitting.(Fit|Forward)).*_ratio\('(gelu|relu)'",
    r"^franke.Emulation",
]


def compared(history: pd.DataFrame, before: str, after: str) -> pd.DataFrame:
    """A line for each case that ran at either commit, with its `problem` if it has one."""
    rows = labelled(history).assign(result=lambda rows: rows["ratio"].fillna(rows["value"]))
    table = rows.pivot(index=["label", "activation"], columns="commit", values="result")
    table = table.reindex(columns=[before, after]).set_axis(["release", "HEAD"], axis=1)
    table["change"], table["problem"] = table["HEAD"] / table["release"], ""
    table.loc[table["change"] > FACTOR, "problem"] = "slower"
    table.loc[table["HEAD"].isna(), "problem"] = "no longer runs"
    return table


if __name__ == "__main__":
    shutil.rmtree(RESULTS, ignore_errors=True)
    SCRATCH.mkdir(exist_ok=True)
    print(f"Timing {RELEASE} and HEAD; asv writes to {LOG}", flush=True)
    with LOG.open("w") as log, redirect_stdout(log):
        logging.basicConfig(stream=log, level=logging.INFO)
        time_commits(["HEAD", RELEASE], BENCHMARKS, RESULTS)
    history = mw.load_history(RESULTS)
    table = compared(history, full(RELEASE), full("HEAD"))
    is_timed = table.index.get_level_values("label") != "emulation (franke)"
    shown = table[is_timed | (table["problem"] != "")].map(number)
    print(as_text(shown.reset_index(), labels=2))
    emulating = table.loc[~is_timed, "HEAD"].count()
    print(f"\nTimes are ratios to the reference. {emulating} activations have an emulation.")
    failed = history.query("status == 'failed'")[["commit", "benchmark"]].drop_duplicates()
    for commit, benchmark in failed.to_numpy():
        print(f"{benchmark} failed at {commit[:7]}")
    sys.exit(int(len(failed) > 0 or (table["problem"] != "").any()))
