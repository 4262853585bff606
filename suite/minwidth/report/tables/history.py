"""asv's result files as one tidy table, and where a time's ratio to the reference moved in it."""

import ast
import itertools
import json
import math
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from minwidth.errors import InputError, MinwidthWarning, describe
from minwidth.plugins.columns import Row

_ASV_FORMAT = 2
#: The table has a column for each of the benchmarks' parameters between these two groups.
_LEADING = ["commit", "date", "machine", "benchmark"]
_TRAILING = [
    "ratio",
    "ratio_low",
    "ratio_high",
    "value",
    "unit",
    "low",
    "high",
    "status",
    "version",
]
HISTORY_TABLE = ["benchmark", "commit", "ratio"]

#: Runs of one commit agree more closely than this, so a larger step in a ratio is the code's.
FACTOR = 1.15


def load_history(folder: str | Path = "results/asv") -> pd.DataFrame:
    """asv's measurements as a table.

    Args:
        folder: asv's results folder, such as that of `mw.bench`.

    Returns:
        A row for each commit, benchmark and combination of parameters, oldest first. `ratio` is a
        time as a multiple of a fixed reference workload, which shows the code and not the machine.
        `value` is what was measured, in its `unit`. asv's 99% intervals go from `ratio_low` to
        `ratio_high`, and from `low` to `high`.
        `status` is `ok`, `skipped` or `failed`. Rows with different `version`s come from different
        benchmark code. `mw.render` of the table says what changed, and at which commit.

    Examples:
        In a checkout, which has the published history:

        >>> "seconds" in set(mw.load_history("results/asv")["unit"])
        True
    """
    folder = Path(folder).expanduser()
    try:
        benchmarks = json.loads((folder / "benchmarks.json").read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(
            f"no asv results in {folder} ({describe(error)}); `minwidth bench` makes them"
        ) from None
    rows: list[Row] = []
    for path in sorted(set(folder.glob("*/*.json")) - set(folder.glob("*/machine.json"))):
        try:
            rows += _with_ratios(list(_rows(json.loads(path.read_bytes()), benchmarks)), benchmarks)
        except (OSError, ValueError, KeyError, TypeError) as error:
            warnings.warn(f"{path} was left out ({describe(error)})", MinwidthWarning, stacklevel=2)
    names = dict.fromkeys(key for row in rows for key in row if key not in _LEADING + _TRAILING)
    table = pd.DataFrame(rows, columns=[*_LEADING, *names, *_TRAILING])
    table["date"] = pd.to_datetime(table["date"], unit="ms", utc=True)
    table = table.astype(
        dict.fromkeys(["ratio", "ratio_low", "ratio_high", "value", "low", "high"], float)
    )
    return table.sort_values("date", kind="stable", ignore_index=True)


def _with_ratios(rows: list[Row], benchmarks: dict[str, Any]) -> list[Row]:
    """Each `track_NAME_ratio` goes into the row of `time_NAME`, or else of `track_NAME`."""
    merged: dict[str, Row] = {}
    for row in sorted(rows, key=lambda row: row["benchmark"].endswith("_ratio")):
        ratio = {}
        if found := re.fullmatch(r"(.*)\.track_(\w+)_ratio", row["benchmark"]):
            timed = f"{found[1]}.time_{found[2]}"
            name = timed if timed in benchmarks else row["benchmark"].removesuffix("_ratio")
            ratio = {"ratio": row["value"], "ratio_low": row["low"], "ratio_high": row["high"]}
            if row["status"] != "skipped":  # the ratio is what counts, so its failure must show
                ratio["status"] = row["status"]
            row |= {"benchmark": name, "unit": benchmarks.get(name, {}).get("unit")}
            row |= dict.fromkeys(["value", "low", "high"])
        case = repr([value for key, value in row.items() if key not in _TRAILING])
        merged.setdefault(case, row).update(ratio)
    return list(merged.values())


def _rows(file: dict[str, Any], benchmarks: dict[str, Any]) -> Iterator[Row]:
    if file["version"] != _ASV_FORMAT:
        raise ValueError(f"asv's format {file['version']} is not {_ASV_FORMAT}")
    for name, cells in file["results"].items():
        # asv leaves out the last cells of a result where they are null.
        result = dict(zip(file["result_columns"], cells, strict=False))
        described = benchmarks.get(name, {})
        # A benchmark that has since been removed has no names for its parameters.
        names = itertools.chain(
            described.get("param_names", []), (f"param{k}" for k in range(1, 99))
        )
        axes = dict(zip(names, result.get("params") or [], strict=False))
        # Each list in a result has an entry for each combination of parameters, in this order.
        for index, values in enumerate(itertools.product(*axes.values())):
            value, low, high = (
                result[key][index] if result.get(key) else None
                for key in ("result", "stats_ci_99_a", "stats_ci_99_b")
            )
            yield {
                "commit": file["commit_hash"],
                "date": file["date"],
                "machine": file["params"]["machine"],
                "benchmark": name,
                **dict(zip(axes, map(_parameter, values), strict=True)),
                "value": value,
                "unit": described.get("unit"),
                "low": low,
                "high": high,
                "status": _status(value),
                "version": result.get("version"),
            }


def _status(value: float | None) -> str:
    if value is None:
        return "failed"
    return "skipped" if math.isnan(value) else "ok"


def _parameter(text: str) -> Any:
    """The value whose repr asv stored, or the text itself if it is no Python literal."""
    with suppress(ValueError, SyntaxError):
        return ast.literal_eval(text)
    return text


def labelled(history: pd.DataFrame) -> pd.DataFrame:
    """The rows that compare, each with a `label` such as "forward (franke, fused)".

    Those are the rows of each benchmark's latest version, as older ones timed something else.
    """
    rows = history[history["status"] == "ok"]
    rows = rows[rows["version"] == rows.groupby("benchmark")["version"].transform("last")]
    known = [*_LEADING, "activation", *_TRAILING]
    labels = []
    for row in rows.to_dict("records"):
        module, *_, name = row["benchmark"].split(".")
        details = [value for key, value in row.items() if key not in known and pd.notna(value)]
        what = name.removeprefix("time_").removeprefix("track_").replace("_", " ")
        labels.append(f"{what} ({', '.join(map(str, [module, *details]))})")
    return rows.assign(label=labels, activation=rows.get("activation")).fillna({"activation": ""})


def short_name(commit: str) -> str:
    """A commit's first seven digits. A time that stands in for a commit stays whole."""
    return commit[:7] if commit.isalnum() else commit


def what_changed(history: pd.DataFrame) -> str:
    """One sentence. Each commit is compared with the one before it on the same machine."""
    rows = labelled(history).dropna(subset="ratio")
    before = rows.groupby(["machine", "label", "activation"])["ratio"].shift()
    rows = rows.assign(change=rows["ratio"] / before, commit=rows["commit"].map(short_name))
    compared = rows.dropna(subset="change")
    if compared.empty:
        return "No two commits have ratios to the reference, so nothing can be said of the code."
    found = [
        f"at {commit}, where {' and '.join(phrases)}"
        for commit, own in compared.groupby("commit", sort=False)
        if (phrases := changes(own))
    ]
    if not found:
        first, last = rows["commit"].iloc[[0, -1]]
        return f"No commit from {first} to {last} changed a time by more than {FACTOR - 1:.0%}."
    return f"Against the commit measured before, the speed changed {'; '.join(found)}."


def changes(rows: pd.DataFrame) -> list[str]:
    """A phrase for each benchmark and direction, with the median `change` of those that moved."""
    phrases = []
    for label, own in rows.groupby("label", sort=False):
        for moved in (own[own["change"] > FACTOR], own[own["change"] < 1 / FACTOR]):
            if len(moved):
                names = ", ".join(moved["activation"])
                whom = names if len(moved) <= 3 else f"{len(moved)} of {len(own)} activations"
                phrases.append(f"{label} took {moved['change'].median():.2f}× as long for {whom}")
    return phrases
