"""For one method: which activations meet its tasks, and with how large a network."""

import numpy as np
import pandas as pd

from minwidth.report.tables.comparison import Comparison
from minwidth.report.tables.rendering import ranking_grid
from minwidth.report.tables.summary import has_fixed_depth

_TASK = ["target", "tolerance", "p", "dtype", "seed"]
_GAIN, _DEPTH = "gain, as a power of 2", "depth, × ReLU's"


def constructed_answer(rows: pd.DataFrame) -> pd.DataFrame:
    """A row for each activation, with its place, mean gain and mean depth.

    The means take only the tasks that every activation with the same kind of emulation met.
    Otherwise missing a hard task would make an activation look cheap. Places rank the emulations'
    levels. The levels of hand-written emulations have no common scale, so those get no place.
    """
    rows = rows.drop_duplicates(["activation", *_TASK], keep="last")
    places = ranking_grid(Comparison(rows, "emulation_level"))["place"]
    answer = places.reset_index().set_index("activation").rename(columns={"emulation_kind": "kind"})
    ok = rows[rows["status"] == "ok"]
    answer["met"] = ok.groupby("activation").size().reindex(answer.index, fill_value=0)
    answer["tasks"] = rows.groupby("activation").size()
    answer["place"] = answer["place"].where((answer["kind"] != "custom") & (answer["met"] > 0))

    rivals = ok.groupby("emulation_kind")["activation"].transform("nunique")
    met_by = ok.groupby(["emulation_kind", *_TASK])["activation"].transform("nunique")
    shared = ok[met_by == rivals]
    costs = shared.assign(exponent=np.log2(shared["emulation_gain"])).groupby("activation")
    answer[_GAIN] = costs["exponent"].mean().round(1)
    answer[_DEPTH] = costs["emulation_depth"].mean().astype(float).round(1)
    answer["averaged over"] = costs.size()
    return answer.reset_index()


def listed(names: list[str], most: int = 10) -> str:
    """The first few names, and how many more there are."""
    if len(names) <= most:
        return ", ".join(names)
    return f"{', '.join(names[:most])} and {len(names) - most} more"


def headlines(rows: pd.DataFrame, answer: pd.DataFrame) -> list[str]:
    """The answer in a few sentences."""
    rows = rows.drop_duplicates(["activation", *_TASK], keep="last")
    tasks = rows.assign(ok=rows["status"] == "ok").groupby(_TASK)["ok"]
    reachable = rows[tasks.transform("any")]
    complete = reachable["status"].eq("ok").groupby(reachable["activation"]).all().sum()
    lines = [
        f"Of {tasks.ngroups} tasks, {(~tasks.any()).sum()} were met by no activation. {complete} "
        f"of the {len(answer)} activations met every other task that they ran."
    ]
    for kind, group in answer[answer["place"].notna()].groupby("kind", sort=False):
        first = group[group["place"].isin(["1", "1="])]
        gain, depth = first[[_GAIN, _DEPTH]].max()
        cost = f", at a mean gain of up to 2^{gain:g} and {depth:g} × ReLU's depth"
        lead = "Cheapest" if len(group) > 1 else "Alone"
        names = listed(list(first["activation"]))
        lines.append(f"{lead} in the kind “{kind}”: {names}{cost if pd.notna(gain) else ''}.")
    if none := list(answer.loc[answer["met"] == 0, "activation"]):
        lines.append(f"No task is met by {listed(none)}.")
    return lines


def ranked_answer(rows: pd.DataFrame, metric: str) -> pd.DataFrame:
    """The ranking across tasks, with the share of rows that met the tolerance or collapsed."""
    answer = ranking_grid(Comparison(rows, metric)).rename(columns={"mean_rank": "mean rank"})
    shares = rows.assign(met=rows["status"] == "ok").groupby("activation")
    answer["met, %"] = (100 * shares["met"].mean()).round()
    answer["collapsed, %"] = (100 * shares["collapsed"].mean()).astype(float).round()
    return answer.dropna(axis=1, how="all").reset_index()


def counts(rows: pd.DataFrame) -> str:
    """How one method's rows ended."""
    each = ", ".join(f"{n:,} {status}" for status, n in rows["status"].value_counts().items())
    text = f"{len(rows):,} rows of {rows['activation'].nunique()} activations: {each}."
    if (fixed := has_fixed_depth(rows) & (rows["status"] == "missed")).any():
        text += f" Of the misses, {fixed.sum():,} had a fixed size, and are judged by their error."
    return text
