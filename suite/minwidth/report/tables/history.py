"""What asv's history says of the code: where a time's ratio to the reference workload moved."""

import pandas as pd

#: Runs of one commit agree more closely than this, so a larger step in a ratio is the code's.
FACTOR = 1.15
_MEASURED = ["ratio", "value", "unit", "low", "high", "status", "version"]


def is_history(table: object) -> bool:
    return isinstance(table, pd.DataFrame) and {"benchmark", "commit", "ratio"} <= set(table)


def labelled(history: pd.DataFrame) -> pd.DataFrame:
    """The rows that compare, each with a `label` such as "forward (franke, fused)".

    Those are the rows of each benchmark's latest version, as older ones timed something else.
    """
    rows = history[history["status"] == "ok"]
    rows = rows[rows["version"] == rows.groupby("benchmark")["version"].transform("last")]
    known = ["commit", "date", "machine", "benchmark", "activation", *_MEASURED]
    labels = []
    for row in rows.to_dict("records"):
        module, *_, name = row["benchmark"].split(".")
        details = [value for key, value in row.items() if key not in known and pd.notna(value)]
        what = name.removeprefix("time_").removeprefix("track_").replace("_", " ")
        labels.append(f"{what} ({', '.join(map(str, [module, *details]))})")
    return rows.assign(label=labels, activation=rows.get("activation")).fillna({"activation": ""})


def what_changed(history: pd.DataFrame) -> str:
    """One sentence. Each commit is compared with the one before it on the same machine."""
    rows = labelled(history).dropna(subset="ratio")
    before = rows.groupby(["machine", "label", "activation"])["ratio"].shift()
    rows = rows.assign(step=rows["ratio"] / before, commit=rows["commit"].str[:7])
    compared = rows.dropna(subset="step")
    if compared.empty:
        return "No two commits have ratios to the reference, so nothing can be said of the code."
    changes = [
        f"at {commit}, where {' and '.join(phrases)}"
        for commit, own in compared.groupby("commit", sort=False)
        if (phrases := _changes(own))
    ]
    if not changes:
        first, last = rows["commit"].iloc[[0, -1]]
        return f"No commit from {first} to {last} changed a time by more than {FACTOR - 1:.0%}."
    return f"Against the commit measured before, the speed changed {'; '.join(changes)}."


def _changes(steps: pd.DataFrame) -> list[str]:
    """A phrase for each benchmark and direction, with the median step of those that moved."""
    phrases = []
    for label, own in steps.groupby("label", sort=False):
        for moved in (own[own["step"] > FACTOR], own[own["step"] < 1 / FACTOR]):
            if len(moved):
                names = ", ".join(moved["activation"])
                whom = names if len(moved) <= 3 else f"{len(moved)} of {len(own)} activations"
                phrases.append(f"{label} took {moved['step'].median():.2f}× as long for {whom}")
    return phrases
