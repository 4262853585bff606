"""One run of `mw.bench` within its history: its table, and what changed since the last run."""

from datetime import datetime

import pandas as pd

from minwidth.report.tables.formats import as_text, number
from minwidth.report.tables.history import FACTOR, changes, labelled, short_name

TIMING_TABLE = ["label", "over_baseline", "change"]
_NO_RATIOS = (
    "A time with no ratio was taken on a busy machine, or on a system without SIGALRM. "
    "Its seconds show the machine as much as the code."
)


def timings(history: pd.DataFrame, time: datetime, baseline: str) -> pd.DataFrame:
    """The rows of the run at `time`, each beside the baseline's and beside its own last run."""
    rows = labelled(history)
    last = rows.groupby(["machine", "label", "activation"])[["commit", "value", "ratio"]].shift()
    rows = rows.assign(
        last_commit=last["commit"], last_value=last["value"], change=rows["ratio"] / last["ratio"]
    )
    rows = rows[(rows["date"] - time).abs() < pd.Timedelta(milliseconds=1)]
    theirs = rows[rows["activation"] == baseline].set_index("label")["ratio"]
    rows = rows.assign(over_baseline=rows["ratio"] / rows["label"].map(theirs))
    rows.attrs["baseline"] = baseline
    return rows.sort_values("label", kind="stable", ignore_index=True)


def render_timings(table: pd.DataFrame, format: str) -> str:
    if format == "csv":
        return as_text(table, format)

    def times(value: float) -> str:
        return "" if pd.isna(value) else f"{value:.2f}×"

    grid = pd.DataFrame(
        {
            "timed": table["label"],
            "activation": table["activation"],
            "seconds": table["value"].map(number),
            "ratio": table["ratio"].map(number),
            f"over {table.attrs.get('baseline', 'baseline')}": table["over_baseline"].map(times),
            "last seconds": table["last_value"].map(number),
            "change in ratio": table["change"].map(times),
        }
    )
    return as_text(grid.loc[:, (grid != "").any()], format, labels=2)


def timing_sentences(table: pd.DataFrame) -> list[str]:
    lines = [_NO_RATIOS] if table["ratio"].isna().any() else []
    earlier = table["last_commit"].dropna().map(short_name).unique()
    if not len(earlier):
        return [*lines, "This is the first such run on this machine, so nothing is compared."]
    since = f"Since the last run ({', '.join(earlier)})"
    compared = table.dropna(subset="change")
    if compared.empty:
        return [*lines, f"{since}, no change can be told, as that takes a ratio in both runs."]
    if moved := changes(compared):
        return [*lines, f"{since}, {' and '.join(moved)}."]
    return [*lines, f"{since}, no ratio changed by more than {FACTOR - 1:.0%}."]
