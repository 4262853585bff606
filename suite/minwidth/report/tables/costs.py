"""A table of costs as text: its cells, and what was timed."""

from typing import Any

import pandas as pd

from minwidth.report.tables.formats import as_text, require_columns
from minwidth.scoring.cost import COST_COLUMNS

#: Tables of earlier releases have no interval for both passes.
COST_TABLE = [name for name in COST_COLUMNS if name not in ("time_low", "time_high", "reason")]


def render_costs(table: pd.DataFrame, format: str) -> str:
    """A time is the median and its quartiles, and is followed by its ratio to the baseline's."""
    if any(table.index.names):
        labels = table.index.nlevels
        table = table.reset_index(allow_duplicates=True)
    else:
        labels = 1
    if format == "csv":
        return as_text(table, format)
    require_columns(table, ["activation", *COST_TABLE], "costs")
    ratio = f"× {table.attrs['baseline']}" if "baseline" in table.attrs else "ratio"
    headers = ["forward, ns", ratio, "backward, ns", ratio, f"both, {ratio}", "saved, bytes", ratio]
    rows: Any = table.to_dict("records")
    cells = pd.DataFrame([_cells(row) for row in rows], table.index, headers)
    return as_text(pd.concat([table.iloc[:, :labels], cells], axis=1), format, labels)


def _cells(row: Any) -> list[str]:
    if pd.isna(row["forward_ns"]):
        return ["failed", *[""] * 6]
    cells = []
    for which in ("forward", "backward"):
        times = (_nanoseconds(row[f"{which}_{end}"]) for end in ("ns", "low", "high"))
        cells += ["{} [{}, {}]".format(*times), f"{row[f'{which}_ratio']:.2f}"]
    cells.append(f"{row['time_ratio']:.2f}")
    if pd.notna(row.get("time_low")):  # it takes six rounds
        cells[-1] += f" [{row['time_low']:.2f}, {row['time_high']:.2f}]"
    saved_ratio = "" if pd.isna(row["saved_ratio"]) else f"{row['saved_ratio']:.2f}"
    return [*cells, f"{row['saved_bytes']:.3g}", saved_ratio]


def _nanoseconds(value: float) -> str:
    """Two decimals suit a CPU. An accelerator takes far less than a nanosecond an element."""
    return f"{value:.2f}" if value >= 0.1 else f"{value:.2g}"


def cost_sentences(table: pd.DataFrame) -> list[str]:
    """What was timed, and a sentence for each activation that could not be."""
    about: Any = table.attrs
    what = (
        "Times and bytes are for one of {size:,} elements of {dtype} on {device}, in {mode} "
        "PyTorch {torch_version} on one thread. A time is the median of {rounds} rounds, with "
        "its quartiles. The ratio of both passes has a 95% interval."
    ).format(**about, mode="compiled" if about["compile"] else "eager")
    failures = [f"{name} has no cost: {why}" for name, why in table["reason"].items() if why]
    return [what, *failures]
